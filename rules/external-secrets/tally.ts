import type { Problem } from '../engine/fault.js';
import { blocked, converged, type Outcome, retrying, waiting } from '../engine/outcome.js';
import { MAX_SCOPE_KEYS } from '../engine/work.js';
import { counted, someOf } from '../text.js';
import type { Goal } from './goal.js';
import type { NamespacePlan } from './namespace-plan.js';

/** A scope key that no namespace can have. It asks for a full pass that also finds children of other names. */
export const ANY_NAME = '*/*';

/** The API server will refuse the same child again, unless its CRD changes. */
const INVALID_RECHECK_MS = 60_000;

interface Namespaces {
  count: number;
  /** Enough to make a scope, or to overflow one. */
  names: string[];
}

export interface NamespaceResult {
  /** As last decided, which after a lost race is not how it began. */
  plan: NamespacePlan;
  failure?: {
    problem: Problem;
    /** With the server's own words. It belongs in the parent's status, beside the spec that it may quote. */
    statusReason: string;
  };
}

/** What the batches of a pass have left unfinished. Its size is bounded. */
export interface Tally {
  failed: Namespaces;
  /** Why the first of those failed. */
  failure?: Problem;
  foreign: Namespaces;
  lingering: Namespaces;
  /** A child of an earlier name may be left. */
  hasStrays: boolean;
  /** A pause, the guard or a wave held a step back. */
  hasHeld: boolean;
}

export function emptyTally(): Tally {
  const none = (): Namespaces => ({ count: 0, names: [] });
  return { failed: none(), foreign: none(), lingering: none(), hasStrays: false, hasHeld: false };
}

export function addToTally(before: Tally, goal: Goal, results: NamespaceResult[]): Tally {
  const tally = structuredClone(before);
  for (const { plan, failure } of results) {
    const { standing, site, steps } = plan;
    if (failure) note(tally.failed, site.name);
    else if (standing === 'foreign' || standing === 'lingering') note(tally[standing], site.name);
    tally.failure ??= failure?.problem;
    tally.hasHeld ||= steps.some(({ heldBy }) => heldBy !== undefined);
    tally.hasStrays ||= steps.some(
      (step) =>
        step.type === 'delete' &&
        (failure !== undefined || step.heldBy !== undefined) &&
        goal.kind === 'serve' &&
        step.child.metadata.name !== goal.template.name,
    );
  }
  return tally;
}

function note(namespaces: Namespaces, name: string): void {
  if (namespaces.count++ <= MAX_SCOPE_KEYS) namespaces.names.push(name);
}

export function unfinishedKeys({ failed, foreign, lingering, hasStrays }: Tally): string[] {
  return [...(hasStrays ? [ANY_NAME] : []), ...failed.names, ...foreign.names, ...lingering.names];
}

/** @param hold What keeps the parent from converging whatever its namespaces do: a pause, the guard, a rollout. */
export function outcomeOf(tally: Tally, hold: Outcome | undefined, success: string): Outcome {
  const { failed, failure, foreign, lingering } = tally;
  if (failure) {
    const problem = { ...failure, message: `${named(failed)} failed: ${failure.message}` };
    return failure.reason === 'Invalid'
      ? blocked(problem, hold?.retryAfterMs ?? INVALID_RECHECK_MS)
      : retrying(problem);
  }
  if (hold) return hold;
  if (foreign.count > 0) {
    return blocked({
      reason: 'ForeignExternalSecret',
      message: `an ExternalSecret that is not ours has the wanted name in ${named(foreign)}`,
      fix: 'Delete that ExternalSecret, set another spec.externalSecretName, or stop selecting the namespace.',
    });
  }
  if (lingering.count > 0) {
    return waiting({
      reason: 'ChildTerminating',
      message: `the ExternalSecret is still being deleted in ${named(lingering)}, and will then be made again`,
      fix: 'If this lasts, check that External Secrets Operator is running: it holds a finalizer on the ExternalSecret.',
    });
  }
  return converged(success);
}

function named({ count, names }: Namespaces): string {
  return `${counted(count, 'namespace')} (${someOf(names, count)})`;
}
