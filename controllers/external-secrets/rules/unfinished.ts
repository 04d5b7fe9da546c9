import type { Problem } from 'evenkeel';
import { blocked, converged, MAX_SCOPE_KEYS, type Outcome, retrying, waiting } from 'evenkeel/workflow';

import { counted, someOf } from '../../../util/text.js';
import type { DesiredState, Provisioning } from './desired-state.js';
import type { NamespacePlan, Write } from './namespace-plan.js';

/** No namespace can have this name. As a scope key, it asks for a full pass that also finds children of other names. */
export const ANY_NAME = '*/*';

/** The API server will refuse the same child again unless its CRD changes, so we retry only this often. */
const INVALID_RECHECK_MS = 60_000;

export interface NamespaceResult {
  /** If a write lost a race, this is the plan that was made afterwards. */
  plan: NamespacePlan;
  failure?: NamespaceFailure;
}

interface NamespaceFailure {
  problem: Problem;
  /** It has the server's own words, which can quote the spec. So it goes only into the status, beside that spec. */
  statusReason: string;
  /** It is set when we did not try, because another writer keeps undoing our writes. */
  waitMs?: number;
}

interface Namespaces {
  count: number;
  /** We keep one more name than a scope can hold, which is enough to ask for a full pass. */
  names: string[];
}

/** Sums up what the batches of a pass have left undone. Workflow histories hold it, so it is small and its fields stay. */
export interface Unfinished {
  failed: Namespaces;
  /** Says why the first of those failed. */
  failure?: Problem;
  /** If all of those are backing off from a write war, the first may be written again after this long. */
  waitMs?: number;
  foreign: Namespaces;
  /** In these, our child is terminating. */
  lingering: Namespaces;
  /** A child of an earlier name may be left. */
  hasOldChildren: boolean;
  /** Some write had to wait. */
  hasHeld: boolean;
}

export function unfinishedAfter(desired: DesiredState, results: NamespaceResult[], earlier?: Unfinished): Unfinished {
  const none = (): Namespaces => ({ count: 0, names: [] });
  const unfinished = earlier
    ? structuredClone(earlier)
    : { failed: none(), foreign: none(), lingering: none(), hasOldChildren: false, hasHeld: false };
  for (const { plan, failure } of results) {
    const { result, state, writes } = plan;
    if (failure) addFailure(unfinished, state.name, failure);
    else if (result === 'foreign') add(unfinished.foreign, state.name);
    else if (result === 'terminating') add(unfinished.lingering, state.name);
    unfinished.hasHeld ||= writes.some(({ heldBy }) => heldBy !== undefined);
    unfinished.hasOldChildren ||= desired.type === 'provision' && leavesOldChild(desired, { plan, failure });
  }
  return unfinished;
}

/** Returns the scope of the next pass. */
export function keysToRequeue({ failed, foreign, lingering, hasOldChildren }: Unfinished): string[] {
  return [...(hasOldChildren ? [ANY_NAME] : []), ...failed.names, ...foreign.names, ...lingering.names];
}

/** @param hold It keeps the parent from converging even if all writes succeeded, as a pause or a rollout does. */
export function outcomeOf(unfinished: Unfinished, hold: Outcome | undefined, success: string): Outcome {
  const { failed, failure, waitMs, foreign, lingering } = unfinished;
  if (failure) {
    const problem = { ...failure, message: `${describe(failed)} failed: ${failure.message}` };
    if (waitMs !== undefined) return blocked(problem, Math.min(waitMs, hold?.retryAfterMs ?? waitMs));
    return failure.reason === 'Invalid'
      ? blocked(problem, hold?.retryAfterMs ?? INVALID_RECHECK_MS)
      : retrying(problem);
  }
  if (hold) return hold;
  if (foreign.count > 0) {
    return blocked({
      reason: 'ForeignExternalSecret',
      message: `an ExternalSecret that is not ours has the wanted name in ${describe(foreign)}`,
      fix:
        'Delete that ExternalSecret, set another spec.externalSecretName, or stop selecting the namespace. ' +
        'To take over one that has no controller, as after a restore, annotate the parent with evenkeel.dev/adopt=true.',
    });
  }
  if (lingering.count > 0) {
    return waiting({
      reason: 'ChildTerminating',
      message: `the ExternalSecret is still being deleted in ${describe(lingering)}, and will then be made again`,
      fix: 'If this lasts, check that External Secrets Operator is running: it holds a finalizer on the ExternalSecret.',
    });
  }
  return converged(success);
}

function leavesOldChild({ template }: Provisioning, { plan, failure }: NamespaceResult): boolean {
  const isLeft = (write: Write): boolean =>
    write.type === 'delete' && write.child.metadata.name !== template.name && (failure ?? write.heldBy) !== undefined;
  return plan.keepsOldChild === true || plan.writes.some(isLeft);
}

/** A real failure takes the place of a write war, whose long back-off would delay the retry. */
function addFailure(unfinished: Unfinished, name: string, { problem, waitMs }: NamespaceFailure): void {
  add(unfinished.failed, name);
  if (unfinished.failure && unfinished.waitMs === undefined) return;
  if (!unfinished.failure || waitMs === undefined) unfinished.failure = problem;
  unfinished.waitMs = waitMs && Math.min(waitMs, unfinished.waitMs ?? waitMs);
}

function add(namespaces: Namespaces, name: string): void {
  if (namespaces.count++ <= MAX_SCOPE_KEYS) namespaces.names.push(name);
}

function describe({ count, names }: Namespaces): string {
  return `${counted(count, 'namespace')} (${someOf(names, count)})`;
}
