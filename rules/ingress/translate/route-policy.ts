import type { Problem } from '../../engine/fault.js';
import type { Json } from '../../json.js';
import { keyOf } from '../../kubernetes/ref.js';
import { compareText, someOf } from '../../text.js';
import type { RoutePolicy } from '../resources.js';

/** What the HTTPRoutePolicies on one Ingress add to each of its routes. */
export interface RouteConditions {
  priority?: number;
  vars: Json[];
  /** The policies disagree, so none is applied. */
  conflict?: Problem;
  /** A condition cannot be applied, and a route without it would match more than was asked. */
  invalid?: Problem;
}

export function routeConditions(policies: readonly RoutePolicy[] = []): RouteConditions {
  const ordered = policies.toSorted((left, right) => compareText(left.metadata.name, right.metadata.name));
  if (new Set(ordered.map(({ spec }) => spec?.priority)).size > 1) {
    const names = someOf(ordered.map(({ metadata }) => metadata.name));
    const message = `the HTTPRoutePolicies ${names} disagree on spec.priority, so none of them is applied`;
    return { vars: [], conflict: { reason: 'PolicyConflict', message, fix: 'Give them all the same priority.' } };
  }
  return {
    priority: ordered[0]?.spec?.priority,
    vars: ordered.flatMap(({ spec }) => spec?.vars ?? []),
    invalid: ordered.map(invalidVars).find(Boolean),
  };
}

export function invalidVars({ metadata, spec }: RoutePolicy): Problem | undefined {
  const index = spec?.vars?.findIndex((condition) => !Array.isArray(condition)) ?? -1;
  if (index < 0) return undefined;
  return {
    reason: 'InvalidPolicy',
    message: `HTTPRoutePolicy ${keyOf(metadata)}: spec.vars[${index}] is not a list`,
    fix: 'Write each condition as a list, such as [http_x_tier, "==", gold].',
  };
}
