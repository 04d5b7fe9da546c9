import type { Flag } from 'evenkeel';
import { isLabelValue, oneOf, optional } from 'evenkeel/engine';

import { accepted, type Parsed, refused } from '../../util/parsed.js';
import { quote } from '../../util/text.js';
import type { SecretMode } from './rules/secret.js';

export const SECRET_MODE: Flag<SecretMode> = {
  name: 'azure-secret-mode',
  placeholder: 'shared|takeover',
  description: 'whether CAPZ may also write the azure.json Secrets',
  default: 'shared',
  parse: oneOf('shared', 'takeover'),
};

export const WATCH_FILTER: Flag<string | undefined> = {
  name: 'azure-watch-filter',
  placeholder: 'value',
  description: 'serve only pools whose label cluster.x-k8s.io/watch-filter has this value',
  default: '',
  parse: optional((text) => (isLabelValue(text) ? accepted(text) : refused(`${quote(text)} is not a label value`))),
};

export const LOOKUP_RATE: Flag<number> = {
  name: 'azure-lookups-per-second',
  placeholder: 'rate',
  description: 'limit on identity lookups in Azure, over all workers together',
  default: '10',
  parse: (text) =>
    /^\d{0,6}\.?\d{1,6}$/.test(text) && Number(text) > 0
      ? accepted(Number(text))
      : refused(`${quote(text)} is not a number above 0`),
};

export const AUTHORITY_HOST: Flag<string | undefined> = {
  name: 'azure-authority-host',
  placeholder: 'url',
  description: "where to sign in, instead of each cloud's own authority; turns instance discovery off",
  default: '',
  parse: optional(parseEndpoint),
};

export const RESOURCE_MANAGER_ENDPOINT: Flag<string | undefined> = {
  name: 'azure-resource-manager-endpoint',
  placeholder: 'url',
  description: "where to look identities up, instead of each cloud's own Resource Manager",
  default: '',
  parse: optional(parseEndpoint),
};

/** The text is not quoted back, since a URL can hold a password. */
function parseEndpoint(text: string): Parsed<string> {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:' || url.href !== url.origin + url.pathname) {
    return refused('expected an https:// address with no user, query or fragment');
  }
  return accepted(url.href.replace(/\/+$/, ''));
}
