import { isObject } from '../../../util/json.js';
import { truncate } from '../../../util/text.js';

const QUOTA = /^\S+ "[^"]+" is forbidden: (?:exceeded quota: [\w.-]+, (.*)|failed quota: [\w.-]+: (.*))/;
const POLICY = /denied (?:the )?request: (.*)/s;

const WORD = /[^\s"'`,;:=()[\]{}]+/g;
/** Matches words that may be secrets: digits mixed with letters, a long run of either, or an escape. */
const OPAQUE = /(?=\w*\d)(?=\w*[a-z])\w{8}|\w{24}|\\/i;

/** Says why a quota refused a write. That text holds only amounts, so it is safe to show. */
export function quotaDenialIn(message: string): string | undefined {
  const [, exceeded, failed] = QUOTA.exec(message) ?? [];
  return exceeded ?? failed;
}

/**
 * Why an admission policy refused to create an object, in its own words. A policy can quote the object, so each word
 * that one of its values could have given is removed.
 */
export function policyDenialIn(message: string, object: unknown): string | undefined {
  const said = POLICY.exec(message)?.[1];
  if (said === undefined) return undefined;
  const values = valuesIn(object);
  const couldBeFrom = (word: string, value: string) =>
    word.length >= 4
      ? value.includes(word) || (value.length >= 4 && word.includes(value))
      : value.match(WORD)?.includes(word) === true;
  const isSecret = (word: string) => OPAQUE.test(word) || values.some((value) => couldBeFrom(word, value));
  const scrubbed = said
    .slice(0, 600)
    .replace(WORD, (word) => ([word, word.replace(/[.!?…]+$/, '')].some(isSecret) ? '***' : word));
  return truncate(scrubbed.replace(/\s+/g, ' ').trim(), 300);
}

/** Collects an object's strings, except those that name it. It does not recurse, since a spec can be of any depth. */
function valuesIn(body: unknown): string[] {
  if (!isObject(body)) return [];
  const { apiVersion, kind, metadata, ...rest } = body;
  const pending: unknown[] = [rest, isObject(metadata) ? metadata.annotations : undefined];
  const values: string[] = [];
  for (const value of pending) {
    if (typeof value === 'string') values.push(value);
    else if (typeof value === 'object' && value !== null) for (const inner of Object.values(value)) pending.push(inner);
  }
  return values;
}
