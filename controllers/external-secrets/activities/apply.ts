import pLimit from 'p-limit';

import { retryOnConflict } from '../../../engine/clients/kubernetes/client.js';
import { type Change, type ChangeSummary, summarize } from '../../../engine/rules/changes.js';
import { parentChange } from '../rules/changes.js';
import { restraintsOf, type Situation } from '../rules/fan-out.js';
import { goalOf } from '../rules/goal.js';
import { dueSteps, type NamespacePlan, planNamespace, restrain, type Site } from '../rules/namespace-plan.js';
import { PARENTS } from '../rules/resources.js';
import { mergeStatus, statusPatch, type StatusUpdate, statusUpdateOf } from '../rules/status.js';
import { addToTally, type NamespaceResult, type Tally } from '../rules/tally.js';
import { isSmallPassRunning } from '../../../engine/activities/attempt.js';
import { recordEvent } from '../../../engine/activities/events.js';
import { workThrough } from '../../../engine/activities/work-through.js';
import { type Batch, budgetOf, previewOf, stretchOf, takeBatch, writesStatus } from './batches.js';
import { type FanOutContext, readSituation, SUPERSEDED } from './context.js';
import { NamespaceWriter } from './namespace-writer.js';
import { readSites } from './sites.js';

/** Each request of a small pass queues behind a batch's at the API server, so the batch keeps fewer in flight meanwhile. */
const CONCURRENCY_BESIDE_SMALL_PASS = 4;

export interface BatchResult {
  changes: ChangeSummary;
  tally: Tally;
  next?: Batch;
}

/** Decides and writes one batch, then merges what it found into the parent's status. */
export async function applyBatch(context: FanOutContext, batch: Batch): Promise<BatchResult | typeof SUPERSEDED> {
  const { kube, readings, incurable } = context;
  const { fanOut, readingId, after } = batch;
  const reading = readings.get(readingId);
  readings.delete(readingId);

  const situation = await readSituation(context, fanOut);
  if (situation === SUPERSEDED) return situation;
  const goal = goalOf(fanOut.name, situation.parent);
  const budget = budgetOf(situation);
  const sites = reading ?? (await readSites(kube, goal, fanOut.view, budget.concurrency));
  const restraints = restraintsOf(situation, goal, sites, batch.openWaves);
  const decide = (site: Site): NamespacePlan => restrain(planNamespace(goal, site, incurable.has), restraints);
  function* plansAfter(name: string | undefined): Iterable<NamespacePlan> {
    for (const site of sites) if (name === undefined || site.name > name) yield decide(site);
  }

  const plans = takeBatch(plansAfter(after), budget);
  const writer = new NamespaceWriter(context, goal, fanOut.revision, decide);
  const narrowly = pLimit(CONCURRENCY_BESIDE_SMALL_PASS);
  const converge = (plan: NamespacePlan): Promise<NamespaceResult> =>
    isSmallPassRunning() ? narrowly(() => writer.converge(plan)) : writer.converge(plan);
  const results = await workThrough<NamespacePlan, NamespaceResult>(plans, {
    concurrency: budget.concurrency,
    work: (plan) => (dueSteps(plan).length > 0 ? converge(plan) : { plan }),
    // The next batch should not wait for one slow namespace.
    whenSlow: plans.at(-1)?.site === sites.at(-1) ? undefined : unanswered,
  });

  const war = results.find(({ failure }) => failure?.waitMs !== undefined)?.failure;
  if (war && situation.parent) await recordEvent(kube, PARENTS, situation.parent, war.problem);

  const last = results.at(-1)?.plan.site.name;
  const through = last === sites.at(-1)?.name ? undefined : last;
  const tally = addToTally(batch.tally, goal, results);
  const update = statusUpdateOf(goal, results, tally, stretchOf(batch, through));
  const statusChanges = writesStatus(situation, restraints.isPaused)
    ? await writeStatus(context, batch, situation, update)
    : [];
  const changes = summarize([...writer.changes, ...statusChanges]);
  if (through === undefined) return { changes, tally };

  readings.set(readingId, sites);
  return {
    changes,
    tally,
    next: { ...batch, after: through, tally, preview: previewOf(takeBatch(plansAfter(through), budget)) },
  };
}

function unanswered(plan: NamespacePlan): NamespaceResult {
  const message = 'the API server is slow to answer for this namespace';
  const problem = {
    reason: 'SlowNamespace',
    message,
    fix: 'If this lasts, check the admission webhooks that apply there.',
  };
  return { plan, failure: { problem, statusReason: message } };
}

function writeStatus(
  context: FanOutContext,
  { fanOut }: Batch,
  first: Situation,
  update: StatusUpdate,
): Promise<Change[]> {
  return retryOnConflict(async (isRetry) => {
    const situation = isRetry ? await readSituation(context, fanOut) : first;
    // A parent that has changed has a full pass coming, which rebuilds its status.
    if (situation === SUPERSEDED || !situation.parent) return [];
    const { parent } = situation;
    const patch = statusPatch(parent.status, mergeStatus(parent.status, update));
    if (!patch) return [];
    await context.kube.patchStatus(PARENTS, parent, patch);
    return [parentChange(fanOut.name, ...Object.keys(patch).map((field) => `status.${field}`))];
  });
}
