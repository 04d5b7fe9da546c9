import type { WorkflowExecutionInfo } from '@temporalio/client';

import { type RunStatus, STATUS_MEMO, STATUS_QUERY, workflowIdOf, workflowTypeOf } from '../../rules/engine/run.js';
import type { Target } from '../../rules/kubernetes/ref.js';
import { GRPC, hasCode, type TemporalConnection } from './connection.js';
import { runStatusSchema } from './runs.js';

// What Temporal has stored about runs. None of it needs a worker, and the lists are for people: they are rate-limited.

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
  const types = kinds.map((kind) => JSON.stringify(workflowTypeOf(kind))).join(', ');
  return list(temporal, `ExecutionStatus = "Running" AND WorkflowType IN (${types})`, Infinity);
}

/** Newest first. */
export function listRunsOf(temporal: TemporalConnection, target: Target, limit: number): Promise<RunRecord[]> {
  return list(temporal, `WorkflowId = ${JSON.stringify(workflowIdOf(target))}`, limit);
}

/** Unlike a list, this never lags. */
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
export async function liveStatusOf(temporal: TemporalConnection, target: Target): Promise<RunStatus | undefined> {
  const answer = await temporal
    .call((client) => client.workflow.getHandle(workflowIdOf(target)).query(STATUS_QUERY), QUERY_DEADLINE_MS)
    .catch(() => undefined);
  return runStatusSchema.safeParse(answer).data;
}

export function isOpen(run: RunRecord | undefined): boolean {
  return run?.execution === 'Running';
}

async function list(temporal: TemporalConnection, query: string, limit: number): Promise<RunRecord[]> {
  // A long list is given time, but a server that is away is not.
  await temporal.check();
  return temporal.call(async (client) => {
    const records: RunRecord[] = [];
    for await (const execution of client.workflow.list({ query, pageSize: Math.min(limit, 1000) })) {
      if (records.push(recordOf(execution)) >= limit) break;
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
