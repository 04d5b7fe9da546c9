import type { Client, WorkflowExecutionInfo, WorkflowHandle } from '@temporalio/client';

import type { Target } from '../../rules/kubernetes/ref.js';
import { type RunStatus, STATUS_MEMO, STATUS_QUERY, workflowIdOf, workflowTypeOf } from '../../rules/run.js';
import { GRPC, hasCode, type TemporalConnection } from './connection.js';
import { runStatusSchema } from './runs.js';

// What Temporal has stored about runs. None of it needs a worker, and the lists are for people: they are rate-limited.

const PAGE_SIZE = 1000;
const LIST_DEADLINE_MS = 30_000;
const QUERY_DEADLINE_MS = 2000;

export interface RunRecord {
  workflowId: string;
  runId: string;
  /** Temporal's word for it: `Running`, `Completed`, `ContinuedAsNew`, `Terminated`, `Failed` and so on. */
  execution: string;
  startedAt: string;
  closedAt?: string;
  /** As the run last stored it. One that was started by hand has none until a worker has taken it. */
  status?: RunStatus;
}

export function listOpenRuns(temporal: TemporalConnection, kinds: string[]): Promise<RunRecord[]> {
  return list(temporal, `ExecutionStatus = "Running" AND ${isOfKind(kinds)}`, Infinity);
}

/** The runs that have written something and closed since a time, the latest to close first. */
export function listClosedWriters(
  temporal: TemporalConnection,
  kinds: string[],
  since: Date,
  limit: number,
): Promise<RunRecord[]> {
  const query = `ExecutionStatus != "Running" AND CloseTime >= "${since.toISOString()}" AND ${isOfKind(kinds)}`;
  return list(temporal, query, limit, (run) => (run.status?.changes.length ?? 0) > 0);
}

function isOfKind(kinds: string[]): string {
  return `WorkflowType IN (${kinds.map((kind) => JSON.stringify(workflowTypeOf(kind))).join(', ')})`;
}

/** Newest first. */
export function listRunsOf(temporal: TemporalConnection, target: Target, limit: number): Promise<RunRecord[]> {
  return list(temporal, `WorkflowId = ${JSON.stringify(workflowIdOf(target))}`, limit);
}

/** Reads the latest run directly. Unlike a list, this never lags. */
export async function latestRunOf(temporal: TemporalConnection, target: Target): Promise<RunRecord | undefined> {
  try {
    return recordOf(await temporal.call((client) => client.workflow.getHandle(workflowIdOf(target)).describe()));
  } catch (error) {
    if (!hasCode(error, GRPC.notFound)) throw error;
    // A missing namespace has the same code.
    await temporal.check();
    return undefined;
  }
}

/** The status with the step under way and the time of the next pass, if a worker answers soon. */
export function liveStatusOf(temporal: TemporalConnection, target: Target): Promise<RunStatus | undefined> {
  return queryStatus(temporal, (client) => client.workflow.getHandle(workflowIdOf(target)));
}

/** An open run stores its status only when its state changes, so its later writes are known only to a worker. */
export async function withLiveStatus(temporal: TemporalConnection, run: RunRecord): Promise<RunRecord> {
  if (!isOpen(run)) return run;
  const handleOf = (client: Client) => client.workflow.getHandle(run.workflowId, run.runId);
  return { ...run, status: (await queryStatus(temporal, handleOf)) ?? run.status };
}

async function queryStatus(
  temporal: TemporalConnection,
  handleOf: (client: Client) => WorkflowHandle,
): Promise<RunStatus | undefined> {
  const answer = await temporal
    .call((client) => handleOf(client).query(STATUS_QUERY), QUERY_DEADLINE_MS)
    .catch(() => undefined);
  return runStatusSchema.safeParse(answer).data;
}

export function isOpen(run: RunRecord | undefined): boolean {
  return run?.execution === 'Running';
}

async function list(
  temporal: TemporalConnection,
  query: string,
  limit: number,
  isWanted?: (run: RunRecord) => boolean,
): Promise<RunRecord[]> {
  // A long list may take a while, but an unreachable server must fail quickly.
  await temporal.check();
  return temporal.call(async (client) => {
    const records: RunRecord[] = [];
    const pageSize = isWanted ? PAGE_SIZE : Math.min(limit, PAGE_SIZE);
    for await (const execution of client.workflow.list({ query, pageSize })) {
      const run = recordOf(execution);
      if ((isWanted?.(run) ?? true) && records.push(run) >= limit) break;
    }
    return records;
  }, LIST_DEADLINE_MS);
}

type Execution = Pick<WorkflowExecutionInfo, 'workflowId' | 'runId' | 'status' | 'startTime' | 'closeTime' | 'memo'>;

function recordOf({ workflowId, runId, status, startTime, closeTime, memo }: Execution): RunRecord {
  return {
    workflowId,
    runId,
    execution: status.name.replace(
      /([A-Z])([A-Z]*)_?/g,
      (_word, first: string, rest: string) => first + rest.toLowerCase(),
    ),
    startedAt: startTime.toISOString(),
    closedAt: closeTime?.toISOString(),
    status: runStatusSchema.safeParse(memo?.[STATUS_MEMO]).data,
  };
}
