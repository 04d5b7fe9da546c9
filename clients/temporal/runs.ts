import { z } from 'zod';

import { renderSummary } from '../../rules/engine/details.js';
import {
  ANSWER_SIGNAL,
  type AnswerSignal,
  type RunStatus,
  startingStatus,
  STATUS_MEMO,
  WAKE_SIGNAL,
  type WakeSignal,
  workflowIdOf,
  workflowTypeOf,
} from '../../rules/engine/run.js';
import { searchAttributesOf } from '../../rules/engine/search-attributes.js';
import { refOf, type Target } from '../../rules/kubernetes/ref.js';
import { GRPC, hasCode, type TemporalConnection } from './connection.js';
import { ensureSearchAttributes } from './search-attributes.js';

export const runStatusSchema: z.ZodType<RunStatus> = z.object({
  controller: z.string(),
  object: z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() }),
  state: z.enum(['Reconciling', 'Converged', 'Retrying', 'Waiting', 'Blocked', 'Paused']),
  reason: z.string(),
  message: z.string(),
  fix: z.string().optional(),
  since: z.string(),
  causes: z.array(z.string()),
  changes: z.array(
    z.object({
      action: z.enum(['create', 'update', 'delete']),
      kind: z.string(),
      count: z.number(),
      names: z.array(z.string()),
      fields: z.array(z.string()),
    }),
  ),
  passes: z.number(),
  step: z.string().optional(),
  nextPass: z.string().optional(),
});

export interface RunsOptions {
  taskQueue: string;
  /** The name of the controller whose run a target has. */
  controllerOf: (target: Target) => string;
}

/** Starts, signals and lists objects' runs. */
export class Runs {
  #isSearchable = false;

  constructor(
    readonly temporal: TemporalConnection,
    readonly options: RunsOptions,
  ) {}

  get isSearchable(): boolean {
    return this.#isSearchable;
  }

  /** Cheap once it has succeeded. Call it now and then: the attributes can appear later, or go with the database. */
  async prepareSearch(): Promise<void> {
    this.#isSearchable ||= await ensureSearchAttributes(this.temporal);
  }

  /** Signals the object's open run, or starts one. When this returns, Temporal has stored the wake. */
  async wake(target: Target, wake: WakeSignal): Promise<void> {
    if (wake.only === 'ifOpen') return this.#signalIfOpen(workflowIdOf(target), WAKE_SIGNAL, wake);
    const causes = wake.causes ?? [];
    const status = startingStatus(this.options.controllerOf(target), target, causes, wake.at ?? Date.now());
    const isSearchable = this.#isSearchable;
    try {
      await this.temporal.call((client) =>
        client.workflow.signalWithStart(workflowTypeOf(target.kind), {
          workflowId: workflowIdOf(target),
          taskQueue: this.options.taskQueue,
          args: [refOf(target)],
          signal: WAKE_SIGNAL,
          signalArgs: [wake],
          staticSummary: renderSummary(target, causes),
          memo: { [STATUS_MEMO]: status },
          typedSearchAttributes: isSearchable ? searchAttributesOf(status) : undefined,
        }),
      );
    } catch (error) {
      if (!isSearchable || !hasCode(error, GRPC.invalidArgument)) throw error;
      this.#isSearchable = false;
      await this.wake(target, wake);
    }
  }

  /** An asker that has gone needs no answer. */
  answer(workflowId: string, answer: AnswerSignal): Promise<void> {
    return this.#signalIfOpen(workflowId, ANSWER_SIGNAL, answer);
  }

  /** The stored status of each open run of these kinds. The list can lag by a moment. */
  listOpen(kinds: string[]): Promise<RunStatus[]> {
    const types = kinds.map((kind) => JSON.stringify(workflowTypeOf(kind))).join(', ');
    return this.temporal.call(async (client) => {
      const open: RunStatus[] = [];
      const query = `ExecutionStatus = "Running" AND WorkflowType IN (${types})`;
      for await (const { memo } of client.workflow.list({ query })) {
        const status = runStatusSchema.safeParse(memo?.[STATUS_MEMO]);
        if (status.success) open.push(status.data);
      }
      return open;
    });
  }

  async #signalIfOpen(workflowId: string, signal: string, argument: object): Promise<void> {
    try {
      await this.temporal.call((client) => client.workflow.getHandle(workflowId).signal(signal, argument));
    } catch (error) {
      if (!hasCode(error, GRPC.notFound)) throw error;
    }
  }
}
