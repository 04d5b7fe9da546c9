import { type Json, type JsonObject, sameJson } from '../../../../util/json.js';
import { hostsOf } from './links.js';
import { labelOf, textOf, textsOf } from './objects.js';
import { decoded, exactMatch, prefixMatch, textIn, type UriMatch, wildcardMatch } from './uris.js';

/**
 * Which requests a route serves, as text. A held route and the rule that it was made from give the same text, even if
 * the Go controller wrote the path in another form. IDs cannot serve for this, because they follow positions.
 */
export function matchOf(route: JsonObject, service: JsonObject | undefined): string {
  const hosts = hostsOf(route, service);
  if (isAsWritten(route)) return JSON.stringify([hosts, route.uris, ...conditionsOf(route)]);
  if (/_default(?:-\d+)?$/.test(textOf(route.name))) return 'default';
  const condition = textsOf(Array.isArray(route.vars) ? route.vars[0] : undefined);
  return JSON.stringify([hosts, ...pathOf(textsOf(route.uris), condition)]);
}

/** Whether a manifest gave this route in the gateway's own terms, with its priority. An Ingress gives only paths. */
export function isAsWritten(route: JsonObject): boolean {
  return route.server_port !== undefined || !['', 'Ingress'].includes(labelOf(route, 'k8s/kind'));
}

/** All that a request has to meet besides a host and a URI. */
export function conditionsOf(route: JsonObject): (Json | undefined)[] {
  return [route.methods, route.remote_addrs, route.vars, route.filter_func, route.server_port, route.sni];
}

/** Conditions as they may be shown. What a header, a cookie, a query or a body is compared with may be a token. */
export function withoutOperands(conditions: Json | undefined): Json | undefined;
export function withoutOperands(conditions: unknown): unknown;
export function withoutOperands(conditions: unknown): unknown {
  if (!Array.isArray(conditions)) return conditions;
  const items: unknown[] = conditions;
  const [variable] = items;
  const isFromClient = typeof variable === 'string' && /^(?:http_|cookie_|arg_|args$|post_arg)/i.test(variable);
  return isFromClient ? [...items.slice(0, -1), '(secret)'] : items.map((item) => withoutOperands(item));
}

export function priorityOf({ priority }: JsonObject): number {
  return typeof priority === 'number' ? priority : 0;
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
    if ((operator === '~~' || operator === '~*') && last === '/*')
      return ['text', decoded(operand.replace(/^\^\(\?:(.*)\)$|^\^/s, '$1'))];
  }
  // Only a Prefix has two URIs, and its second is the same with or without a trailing slash.
  if (uris.length === 2 || last === '') return ['prefix', decoded(last.slice(0, -2))];
  return ['text', decoded(last)];
}
