import { randomUUID } from 'node:crypto';

import { type ChangeSummary, type Outcome, recordEvent, recordOf, retryOnConflict, summarize } from 'evenkeel/engine';

import { GUARD_RECORD_PATH, parentChange } from '../rules/changes.js';
import { decideFanOut, type FanOutDecision, isGuardActive, type ParentInputs } from '../rules/decision.js';
import { desiredStateOf } from '../rules/desired-state.js';
import { changesLiveChild } from '../rules/namespace-plan.js';
import { PARENTS } from '../rules/resources.js';
import type { WaveClock } from '../rules/rollout.js';
import type { Unfinished } from '../rules/unfinished.js';
import { batchLimitsOf, firstBatch, type NamespaceBatch } from './batch.js';
import { type FanOut, type FanOutContext, rereadParent, SUPERSEDED } from './context.js';
import { readStates, type View } from './read.js';

export interface Comparison {
  /** It is unset when there is nothing to write. */
  batch?: NamespaceBatch;
  /** It is complete only when there is no batch. */
  tally: Unfinished;
  hold?: Outcome;
  clock?: WaveClock;
  /** The guard has let held deletions through, so the pass has to clear its record afterwards. */
  isGuardOpen: boolean;
  changes: ChangeSummary;
}

/** The step returns this when waves or the guard have to see every child, and the pass has read only some. */
const TOO_NARROW = 'too narrow';

/** Reads the namespaces in view, takes the decisions that span them, and says what the first batch will do. */
export async function compare(
  context: FanOutContext,
  fanOut: FanOut,
  clock: WaveClock | undefined,
): Promise<Comparison | typeof SUPERSEDED | typeof TOO_NARROW> {
  const first = await rereadParent(context, fanOut);
  if (first === SUPERSEDED) return first;
  const { view } = fanOut;
  const desired = desiredStateOf(fanOut.name, first.parent);
  const states = await readStates(context.kube, desired, view, batchLimitsOf(first).concurrency);
  const isUninstalled = desired.type === 'cleanup' && (await context.kube.isBeingUninstalled(PARENTS));
  const isPartial = view.namespaces !== undefined;

  return retryOnConflict(async (isRetry) => {
    const inputs = isRetry ? await rereadParent(context, fanOut) : first;
    if (inputs === SUPERSEDED) return inputs;
    const decision = decideFanOut({ ...inputs, isUninstalled }, states, { clock, isPartial });
    const wasGuardActive = inputs.parent !== undefined && isGuardActive(inputs.parent);
    if (needsWiderView(decision, view, wasGuardActive)) return TOO_NARROW;

    const { guard, rollout, hold } = decision;
    const changes = await recordGuard(context, inputs, decision);
    // The status is not ours to write then, so only an Event can show this on the parent.
    if (inputs.parent && decision.desired.type === 'unwatched') {
      await recordEvent(context.kube, PARENTS, inputs.parent, decision.desired.problem);
    }
    const { batch, tally } = firstBatch(inputs, decision, { fanOut, readingId: randomUUID() });
    if (batch) context.readings.set(batch.readingId, states);
    // In a rename or a rollout, approved deletions follow some passes after the approval.
    const hasApproved = inputs.parent && recordOf(inputs.parent).admitted.some(({ approved }) => approved);
    const isGuardOpen = (wasGuardActive || hasApproved === true) && guard?.isShut === false;
    return { batch, tally, hold, clock: rollout?.clock, isGuardOpen, changes };
  });
}

function needsWiderView(
  { desired, plans, pause, guard }: FanOutDecision,
  view: View,
  wasGuardActive: boolean,
): boolean {
  if (desired.type !== 'provision' || pause || view.anyName) return false;
  if (wasGuardActive || guard?.held) return true;
  return view.namespaces !== undefined && desired.waves !== undefined && plans.some(changesLiveChild);
}

async function recordGuard(
  { kube }: FanOutContext,
  { parent }: ParentInputs,
  { guard }: FanOutDecision,
): Promise<ChangeSummary> {
  if (!parent || !guard) return [];
  if (guard.annotations) await kube.patchMetadata(PARENTS, parent, { annotations: guard.annotations });
  if (guard.held) await recordEvent(kube, PARENTS, parent, guard.held);
  return guard.annotations ? summarize([parentChange(parent.metadata.name, GUARD_RECORD_PATH)]) : [];
}
