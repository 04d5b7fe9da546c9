import { type ChangeSummary, summarize } from '../../rules/engine/changes.js';
import { changeOf } from '../../rules/external-secrets/changes.js';
import type { Assessment, Situation } from '../../rules/external-secrets/fan-out.js';
import type { Goal } from '../../rules/external-secrets/goal.js';
import { dueSteps, type NamespacePlan } from '../../rules/external-secrets/namespace-plan.js';
import { entryOf, mergeStatus, statusPatch, type StatusUpdate } from '../../rules/external-secrets/status.js';
import { emptyTally, note, type Tally } from '../../rules/external-secrets/tally.js';
import { isDeleting } from '../../rules/kubernetes/object.js';
import type { FanOut } from './context.js';
import type { NamespaceResult } from './namespace-writer.js';

/** Namespaces that need writes. Those in between that need none ride along. */
const BATCH_SIZE = 500;

/** One stretch of the sorted namespaces. It holds no list of changes: the batch decides again for itself. */
export interface Batch {
  fanOut: FanOut;
  readingId: string;
  openWaves?: number;
  /** The last namespace of the batch before. */
  after?: string;
  /** What it will probably do, for the step's summary. Empty when only the status is left. */
  preview: ChangeSummary;
  /** Of all the batches before. */
  tally: Tally;
}

/** Takes plans from the front until the batch is full. */
export function takeBatch(plans: Iterable<NamespacePlan>): NamespacePlan[] {
  const taken: NamespacePlan[] = [];
  let busy = 0;
  for (const plan of plans) {
    if (dueSteps(plan).length > 0 && ++busy > BATCH_SIZE) break;
    taken.push(plan);
  }
  return taken;
}

export function previewOf(plans: NamespacePlan[]): ChangeSummary {
  const summary = summarize(plans.flatMap(dueSteps).map(changeOf));
  // The children are the news; the finalizers come with them.
  const ordered = summary.toSorted(
    (left, right) => Number(left.kind === 'Namespace') - Number(right.kind === 'Namespace'),
  );
  return ordered.map((count) => ({ ...count, names: [], fields: [] }));
}

/** No batch when neither a namespace nor the status needs a write. */
export function firstBatch(
  situation: Situation,
  { goal, plans, pause }: Assessment,
  start: Pick<Batch, 'fanOut' | 'readingId' | 'openWaves'>,
): { batch?: Batch; tally: Tally } {
  const batch = { ...start, preview: previewOf(takeBatch(plans)), tally: emptyTally() };
  if (batch.preview.length > 0) return { batch, tally: batch.tally };

  const results = plans.map((plan) => ({ plan }));
  const tally = addToTally(emptyTally(), goal, results);
  const status = situation.parent?.status;
  const update = writesStatus(situation, pause !== undefined) && statusUpdateOf(goal, batch, results, tally, undefined);
  return { batch: update && statusPatch(status, mergeStatus(status, update)) ? batch : undefined, tally };
}

export function writesStatus({ parent }: Situation, isPaused: boolean): boolean {
  return parent !== undefined && !isDeleting(parent) && !isPaused;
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

/**
 * Between them, the batches of a full pass speak for every possible name, which is how it rebuilds the status.
 * @param through The batch's last namespace, unless it is the last batch.
 */
export function statusUpdateOf(
  goal: Goal,
  { fanOut, after }: Batch,
  results: NamespaceResult[],
  tally: Tally,
  through: string | undefined,
): StatusUpdate {
  const isFinal = through === undefined;
  if (goal.kind !== 'serve') return { entries: new Map(), covers: () => false, isFinal, problem: goal.problem };

  const entries = new Map(
    results.map(({ plan, failure }) => [plan.site.name, failure ? { failure: failure.statusReason } : entryOf(plan)]),
  );
  const isInStretch = (name: string): boolean =>
    (after === undefined || name > after) && (through === undefined || name <= through);
  return {
    entries,
    covers: fanOut.view.namespaces ? (name) => entries.has(name) : isInStretch,
    isFinal,
    childName: isFinal && !tally.hasStrays ? goal.template.name : undefined,
    problem: goal.problem,
  };
}
