import { accepted, type Parsed, refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';

const DNS_LABEL = /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/;
const LABEL_TOKEN = /^[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?$/;

/** What a namespace may be called. */
export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && DNS_LABEL.test(text);
}

/** What most objects may be called. */
export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split('.').every((part) => DNS_LABEL.test(part));
}

export function isLabelValue(text: string): boolean {
  return text === '' || (text.length <= 63 && LABEL_TOKEN.test(text));
}

export function isLabelKey(text: string): boolean {
  const slash = text.indexOf('/');
  const name = text.slice(slash + 1);
  return name !== '' && isLabelValue(name) && (slash < 0 || isDnsSubdomain(text.slice(0, slash)));
}

export function parseNamespace(text: string): Parsed<string> {
  return isDnsLabel(text) ? accepted(text) : refused(`${quote(text)} is not a namespace name`);
}
