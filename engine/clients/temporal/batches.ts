import { defaultPayloadConverter } from '@temporalio/client';
import { z } from 'zod';

import { compareText } from '../../../util/text.js';
import { batchOf, type BatchRecord } from '../../rules/batch.js';
import { type ChangeSummary, mergeSummaries } from '../../rules/changes.js';
import { keyOf, type Target } from '../../rules/kubernetes/ref.js';
import type { TemporalConnection } from './connection.js';
import { isOpen, listRunsOf, type RunRecord } from './records.js';
import { changeSummarySchema } from './runs.js';

// An object that was written in a batch has no run of its own to show for it. Its record is in the batch's history.

const recordSchema: z.ZodType<BatchRecord> = z.object({
  written: z.array(z.object({ key: z.string(), changes: changeSummarySchema })),
});

/** The object's own runs and the batches that wrote for it, newest first. */
export async function listRunsAndBatchesOf(
  temporal: TemporalConnection,
  target: Target,
  limit: number,
): Promise<RunRecord[]> {
  const lists = await Promise.all([listRunsOf(temporal, target, limit), batchesOf(temporal, target, limit)]);
  return lists
    .flat()
    .sort((left, right) => compareText(right.startedAt, left.startedAt))
    .slice(0, limit);
}

/** The batch that wrote for the object after its own latest run began, or else that run. An open run always wins. */
export async function orLaterBatch(
  temporal: TemporalConnection,
  target: Target,
  own: RunRecord | undefined,
): Promise<RunRecord | undefined> {
  if (isOpen(own)) return own;
  // Listing is rate-limited and needs the visibility store, and the object's state does not depend on it.
  const [batch] = await batchesOf(temporal, target, 1, own?.startedAt).catch(() => []);
  return batch ?? own;
}

/** Newest first, each cut down to what it did for this object. */
async function batchesOf(
  temporal: TemporalConnection,
  target: Target,
  limit: number,
  since = '',
): Promise<RunRecord[]> {
  const found: RunRecord[] = [];
  for (const batch of await listRunsOf(temporal, batchOf(target.kind), Infinity)) {
    const { status, execution, closedAt } = batch;
    const hasWrittenNothing = execution === 'Completed' && status?.changes.length === 0;
    if (!status || hasWrittenNothing || (closedAt !== undefined && closedAt < since)) continue;

    const writes = await writesIn(temporal, batch, keyOf(target));
    const [startedAt, lastPass] = [writes[0]?.startedAt, writes.at(-1)?.endedAt];
    if (startedAt === undefined || lastPass === undefined || lastPass < since) continue;
    const share = {
      controller: status.controller,
      object: target,
      state: 'Converged',
      reason: 'Converged',
      message: `written in a batch, by the run ${batch.workflowId}`,
      since: startedAt,
      causes: [`a burst of changes, served by the run ${batch.workflowId}`],
      changes: mergeSummaries(...writes.map(({ changes }) => changes)),
      passes: writes.length,
      lastPass,
    } satisfies RunRecord['status'];
    // This object's part is done, whatever has become of the rest.
    if (found.push({ ...batch, execution: 'Completed', startedAt, closedAt: lastPass, status: share }) >= limit) break;
  }
  return found;
}

interface Write {
  startedAt: string;
  endedAt: string;
  changes: ChangeSummary;
}

async function writesIn(temporal: TemporalConnection, { workflowId, runId }: RunRecord, key: string): Promise<Write[]> {
  const history = await temporal.call((client) => client.workflow.getHandle(workflowId, runId).fetchHistory());
  const events = history.events ?? [];
  const timeOf = (eventId: unknown): string => {
    const { seconds, nanos } = events[Number(eventId) - 1]?.eventTime ?? {};
    return new Date(Number(seconds ?? 0) * 1000 + (nanos ?? 0) / 1e6).toISOString();
  };
  return events.flatMap(({ eventId, activityTaskCompletedEventAttributes: step }) => {
    const [result] = step?.result?.payloads ?? [];
    const record = result && recordSchema.safeParse(defaultPayloadConverter.fromPayload(result)).data;
    const changes = record?.written.find((each) => each.key === key)?.changes;
    return changes ? [{ startedAt: timeOf(step?.scheduledEventId), endedAt: timeOf(eventId), changes }] : [];
  });
}
