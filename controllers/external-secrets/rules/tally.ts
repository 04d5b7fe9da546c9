import type { Problem } from '../../../engine/rules/fault.js';
import { blocked, converged, type Outcome, retrying, waiting } from '../../../engine/rules/outcome.js';
import { MAX_SCOPE_KEYS } from '../../../engine/rules/work.js';
import { counted, someOf } from '../../../engine/rules/text.js';
import type { Goal, ServeGoal } from './goal.js';
import type { NamespacePlan, Step } from './namespace-plan.js';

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
    /** Set when the namespace was not tried, because another writer keeps undoing its writes. */
    waitMs?: number;
  };
}

/** What the batches of a pass have left unfinished. Its size is bounded. */
export interface Tally {
  failed: Namespaces;
  /** Why the first of those failed. */
  failure?: Problem;
  /** Set when all of those are waiting out a write war: how long until the first may be written again. */
  waitMs?: number;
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
    if (failure) noteFailure(tally, site.name, failure);
    else if (standing === 'foreign' || standing === 'lingering') note(tally[standing], site.name);
    tally.hasHeld ||= steps.some(({ heldBy }) => heldBy !== undefined);
    tally.hasStrays ||= goal.kind === 'serve' && leavesStrays(goal, { plan, failure });
  }
  return tally;
}

function leavesStrays({ template }: ServeGoal, { plan, failure }: NamespaceResult): boolean {
  const isLeft = (step: Step): boolean =>
    step.type === 'delete' && step.child.metadata.name !== template.name && (failure ?? step.heldBy) !== undefined;
  return plan.keepsStrays === true || plan.steps.some(isLeft);
}

/** A real failure outranks a write war, whose long wait would delay its retry. */
function noteFailure(tally: Tally, name: string, { problem, waitMs }: NonNullable<NamespaceResult['failure']>): void {
  note(tally.failed, name);
  if (tally.failure && tally.waitMs === undefined) return;
  if (!tally.failure || waitMs === undefined) tally.failure = problem;
  tally.waitMs = waitMs && Math.min(waitMs, tally.waitMs ?? waitMs);
}

function note(namespaces: Namespaces, name: string): void {
  if (namespaces.count++ <= MAX_SCOPE_KEYS) namespaces.names.push(name);
}

export function unfinishedKeys({ failed, foreign, lingering, hasStrays }: Tally): string[] {
  return [...(hasStrays ? [ANY_NAME] : []), ...failed.names, ...foreign.names, ...lingering.names];
}

/** @param hold What keeps the parent from converging whatever its namespaces do: a pause, the guard, a rollout. */
export function outcomeOf(tally: Tally, hold: Outcome | undefined, success: string): Outcome {
  const { failed, failure, waitMs, foreign, lingering } = tally;
  if (failure) {
    const problem = { ...failure, message: `${named(failed)} failed: ${failure.message}` };
    if (waitMs !== undefined) return blocked(problem, Math.min(waitMs, hold?.retryAfterMs ?? waitMs));
    return failure.reason === 'Invalid'
      ? blocked(problem, hold?.retryAfterMs ?? INVALID_RECHECK_MS)
      : retrying(problem);
  }
  if (hold) return hold;
  if (foreign.count > 0) {
    return blocked({
      reason: 'ForeignExternalSecret',
      message: `an ExternalSecret that is not ours has the wanted name in ${named(foreign)}`,
      fix:
        'Delete that ExternalSecret, set another spec.externalSecretName, or stop selecting the namespace. ' +
        'To take over one that has no controller, as after a restore, annotate the parent with evenkeel.dev/adopt=true.',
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
