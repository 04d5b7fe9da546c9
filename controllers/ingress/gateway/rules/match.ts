import { type JsonObject, sameJson } from '../../../../engine/rules/json.js';
import { textOf, textsOf } from './objects.js';
import { decoded, exactMatch, prefixMatch, textIn, type UriMatch, wildcardMatch } from './uris.js';

/**
 * Which host and path a route serves, as text that is equal for a held route and the path it was made from, also when
 * the Go controller wrote that path in another form. IDs cannot say that: they follow a path's position, which an
 * edit may change.
 */
export function matchOf(route: JsonObject, service: JsonObject | undefined): string {
  if (textOf(route.name).endsWith('_default')) return 'default';
  const condition = textsOf(Array.isArray(route.vars) ? route.vars[0] : undefined);
  return JSON.stringify([textsOf(service?.hosts), ...pathOf(textsOf(route.uris), condition)]);
}

export function pathOf(uris: string[], condition: string[]): [form: 'text' | 'prefix', path: string] {
  const [variable, operator, operand = ''] = condition;
  const last = uris.at(-1) ?? '';
  if (variable === 'uri') {
    // A policy's condition can be on the URI too, so only one that a path would give is taken for the path.
    const isFrom = (match: UriMatch) => sameJson(match, { uris, condition });
    const text = textIn(operand);
    if (isFrom(exactMatch(operand))) return ['text', operand];
    if (isFrom(prefixMatch(text))) return ['prefix', text];
    if (isFrom(wildcardMatch(text))) return ['text', text];
    // A pattern counts as its text, so that a slip in use-regex loses no route.
    if (operator === '~~' && last === '/*') return ['text', decoded(operand.replace(/^\^\(\?:(.*)\)$|^\^/s, '$1'))];
  }
  // Only a Prefix has two URIs, and its second is the same with or without a trailing slash.
  if (uris.length === 2 || last === '') return ['prefix', decoded(last.slice(0, -2))];
  return ['text', decoded(last)];
}
