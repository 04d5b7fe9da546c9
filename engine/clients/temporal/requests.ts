import { randomBytes } from 'node:crypto';

import { renderRequestSummary } from '../../rules/details.js';
import { refOf, type Target } from '../../rules/kubernetes/ref.js';
import { type RunStatus, workflowTypeOf } from '../../rules/run.js';
import { type Runs, runStatusSchema } from './runs.js';

/** A request's run ends this long after the caller's deadline, even if the caller is killed. */
const GRACE_MS = 5000;

export interface PassRequest {
  /** Begins the ID of the run that asks, which the object's run shows as its cause. */
  requester: string;
  /** Epoch milliseconds. */
  deadline: number;
  /** Must fire by the deadline. */
  signal: AbortSignal;
}

/** The outcome of a pass that began after this call, or nothing if the signal fired first. */
export async function requestPass(
  { temporal, options }: Runs,
  target: Target,
  { requester, deadline, signal }: PassRequest,
): Promise<RunStatus | undefined> {
  if (signal.aborted) return undefined;
  const lifeMs = Math.max(0, Math.ceil(deadline - Date.now())) + GRACE_MS;
  const handle = await temporal.call((client) =>
    client.workflow.start(workflowTypeOf(target.kind), {
      workflowId: `${requester}/${randomBytes(4).toString('hex')}`,
      taskQueue: options.taskQueue,
      args: [refOf(target)],
      workflowExecutionTimeout: lifeMs,
      staticSummary: renderRequestSummary(target),
    }),
  );
  try {
    const result: unknown = await temporal.call(
      (client) => client.withAbortSignal(signal, () => handle.result()),
      lifeMs,
    );
    return runStatusSchema.parse(result);
  } catch (error) {
    await temporal.call(() => handle.terminate('nobody waits for it any more'), 2000).catch(() => undefined);
    if (hasFired(signal)) return undefined;
    throw error;
  }
}

/** This is a function, because the compiler takes `aborted` to be still false after an `await`. */
function hasFired(signal: AbortSignal): boolean {
  return signal.aborted;
}
