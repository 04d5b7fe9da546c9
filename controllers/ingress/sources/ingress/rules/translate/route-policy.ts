import type { Problem } from 'evenkeel';
import { keyOf } from 'evenkeel/engine';

import type { Json } from '../../../../../../util/json.js';
import { compareText, quote, someOf } from '../../../../../../util/text.js';
import { NETWORKING_GROUP } from '../../../../gateway/rules/resources.js';
import { excessOf, judgedOnce, LIMITS, overLimit, PRIORITY_BOUND } from '../../../shared/rules/limits.js';
import { isMalformed } from '../../../shared/rules/pattern.js';
import { ingressTargetsOf } from '../references.js';
import type { RoutePolicy } from '../resources.js';

/** What the HTTPRoutePolicies on one Ingress add to each of its routes. */
export interface RouteConditions {
  priority?: number;
  vars: Json[];
  /** The policies disagree, so no priority is applied. */
  conflict?: Problem;
  /** A condition cannot be applied, and a route without it would match more than was asked. */
  unmet?: Problem;
}

const OPERATORS = new Set(['==', '~=', '>', '>=', '<', '<=', '~~', '~*', 'in', 'has', 'ipmatch']);

export function routeConditions(policies: readonly RoutePolicy[] = []): RouteConditions {
  const ordered = policies.toSorted((left, right) => compareText(left.metadata.name, right.metadata.name));
  const invalid = ordered.map(invalidPolicy).find(Boolean);
  if (invalid) return { vars: [], unmet: invalid };
  const vars = ordered.flatMap(({ spec }) => spec?.vars ?? []);
  if (new Set(ordered.map(({ spec }) => spec?.priority)).size <= 1)
    return { priority: ordered[0]?.spec?.priority, vars };

  const names = someOf(ordered.map(({ metadata }) => metadata.name));
  const message = `the HTTPRoutePolicies ${names} disagree on spec.priority, so none of them is applied`;
  const conflict = { reason: 'PolicyConflict', message, fix: 'Give them all the same priority.' };
  return { vars, conflict, unmet: vars.length > 0 ? conflict : undefined };
}

export const invalidPolicy = judgedOnce(judge);

function judge(policy: RoutePolicy): Problem | undefined {
  const source = `HTTPRoutePolicy ${keyOf(policy.metadata)}`;
  const invalid = (cause: string, fix: string) => ({ reason: 'InvalidPolicy', message: `${source}: ${cause}`, fix });
  const [vars, priority] = [policy.spec?.vars ?? [], policy.spec?.priority ?? 0];

  if (ingressTargetsOf(policy).some(({ isMisspelt }) => isMisspelt)) {
    const fix = `Write group: ${NETWORKING_GROUP} and kind: Ingress.`;
    return invalid('spec.targetRefs names an Ingress with the wrong group or kind', fix);
  }
  const excess = excessOf(vars);
  if (excess) return overLimit(`${source}: spec.vars ${excess}`);
  if (Math.abs(priority) >= PRIORITY_BOUND) return overLimit(`${source}: spec.priority has more than 13 digits`);
  for (const [index, condition] of vars.entries()) {
    const fault = faultIn(condition);
    const fix = 'Write each condition as a list, such as [http_x_tier, "==", gold].';
    if (fault) return invalid(`spec.vars[${index}] ${fault}`, fix);
  }
  return undefined;
}

/**
 * Checks a condition against the gateway's grammar. Left to itself, the gateway fails on some that are malformed, and
 * takes others as always false, which under a `!` lets every request in.
 */
function faultIn(condition: Json): string | undefined {
  if (!Array.isArray(condition)) return 'is not a list';
  const [first, ...terms] = condition;
  if (Array.isArray(first)) return condition.map(faultIn).find(Boolean);
  if (typeof first !== 'string') return 'does not begin with the name of a variable';
  if (/^!?(?:and|or)$/i.test(first)) {
    return terms.length < 2 ? 'joins fewer than two conditions' : terms.map(faultIn).find(Boolean);
  }

  const [word, operand, ...rest] = terms.length === 3 && terms[0] === '!' ? terms.slice(1) : terms;
  // `[name, value]` is short for `[name, "==", value]`.
  if (typeof word === 'number' && operand === undefined) return undefined;
  if (typeof word !== 'string' || rest.length > 0) return 'is not a variable, an operator and a value';
  const operator = word.toLowerCase();
  if (operand === undefined) return OPERATORS.has(operator) ? 'has no value to compare with' : undefined;
  if (!OPERATORS.has(operator)) return `has the unknown operator ${quote(word)}`;
  if (operator === 'in' && !Array.isArray(operand)) return 'needs a list after "in"';
  if (operator !== '~~' && operator !== '~*') return undefined;
  const isPattern = typeof operand === 'string' && operand.length <= LIMITS.pathLength && !isMalformed(operand);
  return isPattern || typeof operand === 'number' ? undefined : `needs a regular expression after "${operator}"`;
}
