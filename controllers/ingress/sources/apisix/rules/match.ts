import type { Problem } from 'evenkeel';

import { type Fields, type Json, unlessEmpty } from '../../../../../util/json.js';
import { quote } from '../../../../../util/text.js';
import { isAddressRange } from '../../shared/rules/address-range.js';
import { LIMITS, overLimit, PRIORITY_BOUND } from '../../shared/rules/limits.js';
import { firstIn, ignored, invalid, invalidHost, invalidPattern, tooMany, unknownChoice } from './fields.js';
import type { Expression, HttpRule } from './resources.js';

const METHODS = ['GET', 'POST', 'PUT', 'DELETE', 'PATCH', 'HEAD', 'OPTIONS', 'CONNECT', 'TRACE', 'PURGE'];

/** The gateway's variable for each scope of a subject. */
const SCOPES = new Map<string, (name: string) => string>([
  ['Header', (name) => `http_${name.toLowerCase().replaceAll('-', '_')}`],
  ['Query', (name) => `arg_${name}`],
  ['Cookie', (name) => `cookie_${name}`],
  ['Body', (name) => `post_arg.${name}`],
  ['Variable', (name) => name],
  ['Path', () => 'uri'],
]);

const OPERATORS = new Map([
  ['Equal', ['==']],
  ['NotEqual', ['~=']],
  ['GreaterThan', ['>']],
  ['GreaterThanEqual', ['>=']],
  ['LessThan', ['<']],
  ['LessThanEqual', ['<=']],
  ['In', ['in']],
  ['NotIn', ['!', 'in']],
  ['RegexMatch', ['~~']],
  ['RegexNotMatch', ['!', '~~']],
  ['RegexMatchCaseInsensitive', ['~*']],
  ['RegexNotMatchCaseInsensitive', ['!', '~*']],
]);

/** The fields of a route that say which requests it takes. Its hosts are on its service. */
export function matchFields({ match, priority = 0 }: HttpRule): Fields {
  return {
    uris: match?.paths ?? [],
    methods: unlessEmpty(match?.methods),
    remote_addrs: unlessEmpty(match?.remoteAddrs),
    vars: unlessEmpty(match?.exprs?.map(conditionOf)),
    filter_func: unlessEmpty(match?.filter_func),
    priority,
  };
}

function conditionOf({ subject: { scope, name = '' }, op, value = '', set }: Expression): Json[] {
  return [SCOPES.get(scope)?.(name) ?? name, ...(OPERATORS.get(op) ?? []), takesSet(op) ? (set ?? []) : value];
}

function takesSet(op: string): boolean {
  return op === 'In' || op === 'NotIn';
}

/** With any of these, the route would take other requests than were asked for. */
export function invalidMatch(rule: string, { match, priority = 0 }: HttpRule): Problem[] {
  const field = `${rule}.match`;
  const paths = match?.paths ?? [];
  const long = paths.findIndex((path) => path.length > LIMITS.pathLength);
  return [
    paths.length === 0 ? invalid(`${field}.paths`, 'is empty', 'List a path. /* matches every one.') : [],
    long < 0 ? [] : overLimit(`${field}.paths[${long}] is longer than ${LIMITS.pathLength} characters`),
    Math.abs(priority) < PRIORITY_BOUND ? [] : overLimit(`${rule}.priority has more than 13 digits`),
    firstIn(match?.hosts, (host, index) => invalidHost(`${field}.hosts[${index}]`, host)),
    firstIn(match?.methods, (method, index) => unknownChoice(`${field}.methods[${index}]`, method, METHODS)),
    firstIn(match?.remoteAddrs, (range, index) =>
      isAddressRange(range)
        ? []
        : [invalid(`${field}.remoteAddrs[${index}]`, `is ${quote(range)}, which is no IP address or CIDR range`)],
    ),
    tooMany(`${field}.exprs`, match?.exprs, LIMITS.entries),
    firstIn(match?.exprs?.slice(0, LIMITS.entries), (each, index) =>
      invalidExpression(`${field}.exprs[${index}]`, each),
    ),
  ].flat();
}

/** No message quotes an operand, which may be a token that a header is compared with. */
function invalidExpression(field: string, { subject: { scope, name }, op, value, set }: Expression): Problem[] {
  const unknown = [
    ...unknownChoice(`${field}.subject.scope`, scope, SCOPES.keys()),
    ...unknownChoice(`${field}.op`, op, OPERATORS.keys()),
  ];
  if (unknown.length > 0) return unknown;
  if (!name && scope !== 'Path') return [invalid(`${field}.subject.name`, `is missing, which scope ${scope} needs`)];
  if (takesSet(op)) return set?.length ? [] : [invalid(`${field}.set`, `is empty, and ${op} needs it`)];
  if (value === undefined) return [invalid(`${field}.value`, `is missing, and ${op} needs it`)];
  // The gateway takes a malformed pattern as never matching, which under a negation lets every request in.
  return op.startsWith('Regex') ? invalidPattern(`${field}.value`, value) : [];
}

export function unmatchablePaths(rule: string, { match }: HttpRule): Problem[] {
  return firstIn(match?.paths, (path, index) =>
    /^[/*]/.test(path)
      ? []
      : [
          ignored(
            `${rule}.match.paths[${index}]`,
            'does not begin with /, so no request matches it',
            'Begin it with /.',
          ),
        ],
  );
}
