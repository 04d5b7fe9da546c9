import { inAnyRange } from './addresses.js';
import { asList } from './objects.js';
import { firstMatch } from './pcre.js';

/** Looks up an nginx variable, such as `uri` or `http_x_tier`. A repeated query argument is a list. */
export type Variables = (name: string) => string | string[] | undefined;

type Condition = (variables: Variables) => boolean;
type Comparison = (actual: ReturnType<Variables>, wanted: unknown) => boolean;

class BadExpression extends Error {}

const equals: Comparison = (actual, wanted) =>
  typeof wanted === 'number' ? toNumber(actual) === wanted : actual === (wanted ?? undefined);

const matches =
  (ignoreCase: boolean): Comparison =>
  (actual, wanted) =>
    typeof actual === 'string' && firstMatch(String(wanted), actual, ignoreCase) !== undefined;

const COMPARISONS = new Map<string, Comparison>([
  ['==', equals],
  ['~=', (actual, wanted) => !equals(actual, wanted)],
  ['>', (actual, wanted) => toNumber(actual) > toNumber(wanted)],
  ['>=', (actual, wanted) => toNumber(actual) >= toNumber(wanted)],
  ['<', (actual, wanted) => toNumber(actual) < toNumber(wanted)],
  ['<=', (actual, wanted) => toNumber(actual) <= toNumber(wanted)],
  ['~~', matches(false)],
  ['~*', matches(true)],
  ['in', (actual, wanted) => asList(wanted).includes(actual)],
  ['has', (actual, wanted) => asList(actual).includes(wanted)],
  ['ipmatch', (actual, wanted) => typeof actual === 'string' && inAnyRange(actual, [wanted].flat().map(String))],
]);

const LOGIC = /^(!?)(AND|OR)$/i;

/** Why APISIX would refuse a `vars` expression. A regular expression that does not compile is no reason. */
export function varsProblem(vars: unknown[]): string | undefined {
  try {
    compileVars(vars);
    return undefined;
  } catch (error) {
    if (error instanceof BadExpression) return error.message;
    throw error;
  }
}

export function varsHold(vars: unknown[], variables: Variables): boolean {
  return varsProblem(vars) === undefined && compileVars(vars)(variables);
}

function compileVars(vars: unknown[]): Condition {
  if (vars.length === 0) return () => true;
  if (!Array.isArray(vars[0]) && !LOGIC.test(String(vars[0]))) {
    throw new BadExpression('rule should be wrapped inside brackets');
  }
  return compileRule(vars);
}

function compileRule(rule: unknown): Condition {
  const terms = asList(rule);
  if (terms.length === 0) throw new BadExpression('rule too short');
  if (Array.isArray(terms[0])) return combine(terms, { all: true, negated: false });
  const [, not, word] = LOGIC.exec(String(terms[0])) ?? [];
  if (word === undefined) return compileComparison(terms);
  if (terms.length < 3) throw new BadExpression('rule too short');
  return combine(terms.slice(1), { all: word.toUpperCase() === 'AND', negated: not === '!' });
}

function combine(rules: unknown[], { all, negated }: { all: boolean; negated: boolean }): Condition {
  const conditions = rules.map(compileRule);
  return (variables) => {
    const results = conditions.map((condition) => condition(variables));
    return (all ? results.every(Boolean) : results.some(Boolean)) !== negated;
  };
}

function compileComparison([name, ...terms]: unknown[]): Condition {
  const negated = terms.length === 3;
  if (negated && terms.shift() !== '!') throw new BadExpression("bad 'not' expression");
  if (terms.length === 0) throw new BadExpression('invalid expression');
  // `[name, value]` is short for `[name, "==", value]`.
  if (terms.length === 1 && !COMPARISONS.has(String(terms[0]))) terms.unshift('==');
  const operator = String(terms[0]).toLowerCase();
  const compare = COMPARISONS.get(operator);
  if (!compare) throw new BadExpression(`invalid operator '${operator}'`);
  return (variables) => compare(variables(String(name)), terms[1]) !== negated;
}

function toNumber(value: unknown): number {
  return typeof value === 'number' || (typeof value === 'string' && value.trim() !== '') ? Number(value) : NaN;
}
