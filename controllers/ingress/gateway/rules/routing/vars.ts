import { inAnyRange } from './addresses.js';
import { asList } from './bodies.js';
import { search } from './pcre.js';
import type { Variable, Variables } from './traffic.js';

/** Whether something holds for a request. With a `doubt`, `holds` is only a guess. */
export interface Finding {
  holds: boolean;
  doubt?: string;
}

type Condition = (variables: Variables) => Finding;
type Comparison = (actual: Variable['value'], wanted: unknown) => boolean | Finding;

class BadExpression extends Error {}

function equals(actual: Variable['value'], wanted: unknown): boolean {
  return typeof wanted === 'number' ? toNumber(actual) === wanted : actual === (wanted ?? undefined);
}

const matches =
  (ignoreCase: boolean): Comparison =>
  (actual, wanted) =>
    typeof actual === 'string' && patternFinding(String(wanted), actual, { ignoreCase });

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
  // It looks inside a list, and no variable that is known here is one.
  ['has', () => false],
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

export function evaluate(vars: unknown[], variables: Variables): Finding {
  return varsProblem(vars) === undefined ? compileVars(vars)(variables) : { holds: false };
}

export function patternFinding(pattern: string, text: string, { ignoreCase = false, isWhole = false } = {}): Finding {
  const { match, isCertain } = search(pattern, text, ignoreCase);
  const holds = isWhole ? match === text : match !== undefined;
  return isCertain ? { holds } : { holds, doubt: 'a pattern that only the gateway can evaluate' };
}

/** One that certainly fails settles it, whatever the doubts about the rest. */
export function allOf(findings: readonly Finding[]): Finding {
  if (findings.some(({ holds, doubt }) => !holds && !doubt)) return { holds: false };
  return { holds: findings.every(({ holds }) => holds), doubt: findings.find(({ doubt }) => doubt)?.doubt };
}

export function anyOf(findings: readonly Finding[]): Finding {
  return not(allOf(findings.map(not)));
}

function not({ holds, doubt }: Finding): Finding {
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
    const finding = (all ? allOf : anyOf)(conditions.map((condition) => condition(variables)));
    return negated ? not(finding) : finding;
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
    const finding = typeof result === 'boolean' ? { holds: result } : result;
    return { holds: finding.holds !== negated, doubt: doubt ?? finding.doubt };
  };
}

function toNumber(value: unknown): number {
  return typeof value === 'number' || (typeof value === 'string' && value.trim() !== '') ? Number(value) : NaN;
}
