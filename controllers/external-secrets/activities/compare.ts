import { randomUUID } from 'node:crypto';

import { retryOnConflict } from '../../../engine/clients/kubernetes/client.js';
import { type ChangeSummary, summarize } from '../../../engine/rules/changes.js';
import { GUARD_RECORD } from '../../../engine/rules/guard.js';
import type { Outcome } from '../../../engine/rules/outcome.js';
import { parentChange } from '../rules/changes.js';
import { assess, type Assessment, isGuardBusy, type Situation } from '../rules/fan-out.js';
import { goalOf } from '../rules/goal.js';
import { isRolledOut } from '../rules/namespace-plan.js';
import { PARENTS } from '../rules/resources.js';
import type { WaveClock } from '../rules/rollout.js';
import type { Tally } from '../rules/tally.js';
import { recordEvent } from '../../../engine/activities/events.js';
import { type Batch, budgetOf, firstBatch } from './batches.js';
import { type FanOut, type FanOutContext, readSituation, SUPERSEDED } from './context.js';
import { readSites, type View } from './sites.js';

export interface Comparison {
  /** Unset when there is nothing to write. */
  batch?: Batch;
  /** Complete only when there is no batch. */
  tally: Tally;
  hold?: Outcome;
  clock?: WaveClock;
  /** The guard has just opened, and its record is to be tidied afterwards. */
  isGuardOpen: boolean;
  changes: ChangeSummary;
}

/** Waves, and a guard that holds anything, decide over all children, and this view has too few. */
export const TOO_NARROW = 'too narrow';

/** Reads the namespaces in view, takes the decisions that span them, and says what the first batch will do. */
export async function compare(
  context: FanOutContext,
  fanOut: FanOut,
  clock: WaveClock | undefined,
): Promise<Comparison | typeof SUPERSEDED | typeof TOO_NARROW> {
  const first = await readSituation(context, fanOut);
  if (first === SUPERSEDED) return first;
  const { view } = fanOut;
  const goal = goalOf(fanOut.name, first.parent);
  const sites = await readSites(context.kube, goal, view, budgetOf(first).concurrency);
  const isUninstalled = goal.kind === 'clear' && (await context.kube.isBeingUninstalled(PARENTS));

  return retryOnConflict(async (isRetry) => {
    const situation = isRetry ? await readSituation(context, fanOut) : first;
    if (situation === SUPERSEDED) return situation;
    const assessment = assess({ ...situation, isUninstalled }, sites, {
      clock,
      isPartial: view.namespaces !== undefined,
    });
    const wasGuardBusy = situation.parent !== undefined && isGuardBusy(situation.parent);
    if (needsWiderView(assessment, view, wasGuardBusy)) return TOO_NARROW;

    const { guard, rollout, hold } = assessment;
    const changes = await recordGuard(context, situation, assessment);
    const readingId = randomUUID();
    const { batch, tally } = firstBatch(situation, assessment, { fanOut, readingId, openWaves: rollout?.openWaves });
    if (batch) context.readings.set(readingId, sites);
    const isGuardOpen = wasGuardBusy && guard?.isShut === false;
    return { batch, tally, hold, clock: rollout?.clock, isGuardOpen, changes };
  });
}

function needsWiderView({ goal, plans, pause, guard }: Assessment, view: View, wasGuardBusy: boolean): boolean {
  if (goal.kind !== 'serve' || pause || view.anyName) return false;
  if (wasGuardBusy || guard?.held) return true;
  return view.namespaces !== undefined && goal.waves !== undefined && plans.some(isRolledOut);
}

async function recordGuard(
  { kube }: FanOutContext,
  { parent }: Situation,
  { guard }: Assessment,
): Promise<ChangeSummary> {
  if (!parent || !guard) return [];
  if (guard.annotations) await kube.patchMetadata(PARENTS, parent, { annotations: guard.annotations });
  if (guard.held) await recordEvent(kube, PARENTS, parent, guard.held);
  return guard.annotations
    ? summarize([parentChange(parent.metadata.name, `metadata.annotations["${GUARD_RECORD}"]`)])
    : [];
}
