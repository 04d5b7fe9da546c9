import { type ChangeSummary, summarize } from '../../../engine/rules/changes.js';
import { changeOf } from '../rules/changes.js';
import type { Assessment, Situation } from '../rules/fan-out.js';
import { dueSteps, type NamespacePlan } from '../rules/namespace-plan.js';
import { mergeStatus, statusPatch, statusUpdateOf, type Stretch } from '../rules/status.js';
import { addToTally, emptyTally, type Tally } from '../rules/tally.js';
import { isDeleting } from '../../../engine/rules/kubernetes/object.js';
import type { FanOut } from './context.js';

export interface Budget {
  /** Namespaces in a batch that need writes. Those in between that need none ride along. */
  batchSize: number;
  /** Requests in flight. */
  concurrency: number;
}

const BYTES_IN_BATCH = 64e6;
const BYTES_IN_FLIGHT = 4e6;

/** Each request for a child carries about as many bytes as the parent's spec, and so does its answer. */
export function budgetOf({ parent }: Situation): Budget {
  const bytes = Buffer.byteLength(JSON.stringify(parent?.spec ?? {}));
  return {
    batchSize: Math.min(500, Math.ceil(BYTES_IN_BATCH / bytes)),
    concurrency: Math.min(32, Math.ceil(BYTES_IN_FLIGHT / bytes)),
  };
}

/** One stretch of the sorted namespaces. It holds no list of changes: the batch decides again for itself. */
export interface Batch {
  fanOut: FanOut;
  readingId: string;
  openWaves?: number;
  /** What the deletion guard holds, for the status. */
  held?: string;
  /** The last namespace of the batch before. */
  after?: string;
  /** What it will probably do, for the step's summary. Empty when only the status is left. */
  preview: ChangeSummary;
  /** Of all the batches before. */
  tally: Tally;
}

/** Takes plans from the front until the batch is full. */
export function takeBatch(plans: Iterable<NamespacePlan>, { batchSize }: Budget): NamespacePlan[] {
  const taken: NamespacePlan[] = [];
  let busy = 0;
  for (const plan of plans) {
    if (dueSteps(plan).length > 0 && ++busy > batchSize) break;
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
  { goal, plans, pause, held }: Assessment,
  start: Pick<Batch, 'fanOut' | 'readingId' | 'openWaves'>,
): { batch?: Batch; tally: Tally } {
  const batch = { ...start, held, preview: previewOf(takeBatch(plans, budgetOf(situation))), tally: emptyTally() };
  if (batch.preview.length > 0) return { batch, tally: batch.tally };

  const results = plans.map((plan) => ({ plan }));
  const tally = addToTally(emptyTally(), goal, results);
  const status = situation.parent?.status;
  const update =
    writesStatus(situation, pause !== undefined) && statusUpdateOf(goal, results, tally, stretchOf(batch, undefined));
  return { batch: update && statusPatch(status, mergeStatus(status, update)) ? batch : undefined, tally };
}

export function writesStatus({ parent }: Situation, isPaused: boolean): boolean {
  return parent !== undefined && !isDeleting(parent) && !isPaused;
}

/**
 * Between them, the batches of a full pass speak for every possible name, which is how it rebuilds the status.
 * @param through The batch's last namespace, unless it is the last batch.
 */
export function stretchOf({ fanOut, after, held }: Batch, through: string | undefined): Stretch {
  const { namespaces } = fanOut.view;
  const covers = (name: string): boolean =>
    (after === undefined || name > after) && (through === undefined || name <= through);
  return { isFinal: through === undefined, held, covers: namespaces ? () => false : covers };
}
