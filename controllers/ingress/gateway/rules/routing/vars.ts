import { inAnyRange } from './addresses.js';
import { asList } from './bodies.js';
import { search } from './pcre.js';
import type { Variable, Variables } from './traffic.js';

/** Whether something holds for a request. With a `doubt`, `holds` is only a guess. */
export interface Evaluation {
  holds: boolean;
  doubt?: string;
}

type Condition = (variables: Variables) => Evaluation;
type Comparison = (actual: Variable['value'], wanted: unknown) => boolean | Evaluation;

class BadExpression extends Error {}

function equals(actual: Variable['value'], wanted: unknown): boolean {
  return typeof wanted === 'number' ? toNumber(actual) === wanted : actual === (wanted ?? undefined);
}

const matches =
  (ignoreCase: boolean): Comparison =>
  (actual, wanted) =>
    typeof actual === 'string' && evaluatePattern(String(wanted), actual, { ignoreCase });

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
  // `has` searches a list, and none of the variables that are known here holds a list.
  ['has', () => false],
  ['ipmatch', (actual, wanted) => typeof actual === 'string' && inAnyRange(actual, [wanted].flat().map(String))],
]);

const LOGIC = /^(!?)(AND|OR)$/i;

/** Why APISIX would refuse a `vars` expression. APISIX accepts a regular expression that does not compile. */
export function varsProblem(vars: unknown[]): string | undefined {
  try {
    compileVars(vars);
    return undefined;
  } catch (error) {
    if (error instanceof BadExpression) return error.message;
    throw error;
  }
}

export function evaluate(vars: unknown[], variables: Variables): Evaluation {
  return varsProblem(vars) === undefined ? compileVars(vars)(variables) : { holds: false };
}

export function evaluatePattern(
  pattern: string,
  text: string,
  { ignoreCase = false, isWhole = false } = {},
): Evaluation {
  const { match, isCertain } = search(pattern, text, ignoreCase);
  const holds = isWhole ? match === text : match !== undefined;
  return isCertain ? { holds } : { holds, doubt: 'a pattern that only the gateway can evaluate' };
}

/** If one condition certainly fails, doubts about the others do not matter. */
export function allOf(evaluations: readonly Evaluation[]): Evaluation {
  if (evaluations.some(({ holds, doubt }) => !holds && !doubt)) return { holds: false };
  return { holds: evaluations.every(({ holds }) => holds), doubt: evaluations.find(({ doubt }) => doubt)?.doubt };
}

export function anyOf(evaluations: readonly Evaluation[]): Evaluation {
  return not(allOf(evaluations.map(not)));
}

function not({ holds, doubt }: Evaluation): Evaluation {
  return { holds: !holds, doubt };
}

function compileVars(vars: unknown[]): Condition {
  if (vars.length === 0) return () => ({ holds: true });
  if (!Array.isArray(vars[0]) && !LOGIC.test(String(vars[0]))) {
    throw new BadExpression('rule should be wrapped inside brackets');
  }
  return compileRule(vars);
}

function compileRule(rule: unknown): Condition {
  const terms = asList(rule);
  if (terms.length === 0) throw new BadExpression('rule too short');
  if (Array.isArray(terms[0])) return combine(terms, { all: true, negated: false });
  const [, bang, word] = LOGIC.exec(String(terms[0])) ?? [];
  if (word === undefined) return compileComparison(terms);
  if (terms.length < 3) throw new BadExpression('rule too short');
  return combine(terms.slice(1), { all: word.toUpperCase() === 'AND', negated: bang === '!' });
}

function combine(rules: unknown[], { all, negated }: { all: boolean; negated: boolean }): Condition {
  const conditions = rules.map(compileRule);
  return (variables) => {
    const evaluation = (all ? allOf : anyOf)(conditions.map((condition) => condition(variables)));
    return negated ? not(evaluation) : evaluation;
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
  return (variables) => {
    const { value, doubt } = variables(String(name));
    const result = compare(value, terms[1]);
    const evaluation = typeof result === 'boolean' ? { holds: result } : result;
    return { holds: evaluation.holds !== negated, doubt: doubt ?? evaluation.doubt };
  };
}

function toNumber(value: unknown): number {
  return typeof value === 'number' || (typeof value === 'string' && value.trim() !== '') ? Number(value) : NaN;
}
