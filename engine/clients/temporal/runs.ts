import { WorkflowExecutionAlreadyStartedError, type WorkflowStartOptions } from '@temporalio/client';
import { z } from 'zod';

import { compact } from '../../../util/json.js';
import { renderSummary } from '../../rules/details.js';
import { Fault } from '../../rules/fault.js';
import { refOf, type Target } from '../../rules/kubernetes/ref.js';
import {
  ANSWER_SIGNAL,
  type AnswerSignal,
  type RunStatus,
  startingStatus,
  STATUS_MEMO,
  SWEEP_KIND,
  WAKE_SIGNAL,
  type WakeSignal,
  workflowIdOf,
  workflowTypeOf,
} from '../../rules/run.js';
import { searchAttributesOf } from '../../rules/search-attributes.js';
import { GRPC, hasCode, type TemporalConnection } from './connection.js';
import { ensureSearchAttributes } from './search-attributes.js';

export const changeSummarySchema = z.array(
  z.object({
    action: z.enum(['create', 'update', 'delete']),
    kind: z.string(),
    count: z.number(),
    names: z.array(z.string()),
    fields: z.array(z.string()),
  }),
);

export const runStatusSchema: z.ZodType<RunStatus> = z.object({
  controller: z.string(),
  object: z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() }),
  state: z.enum(['Reconciling', 'Converged', 'Retrying', 'Waiting', 'Blocked', 'Paused']),
  reason: z.string(),
  message: z.string(),
  fix: z.string().optional(),
  since: z.string(),
  causes: z.array(z.string()),
  changes: changeSummarySchema,
  lastChange: z.string().optional(),
  delegated: changeSummarySchema.optional(),
  passes: z.number(),
  lastPass: z.string().optional(),
  step: z.string().optional(),
  nextPass: z.string().optional(),
});

/** The field of a sweep's memo that holds the UID of its cluster's `kube-system`. */
const CLUSTER_MEMO = 'cluster';
/** The field of a sweep's memo that holds its controller's {@link KindClaim}. */
const CLAIM_MEMO = 'claim';

const claimSchema = z.object({ program: z.string(), controller: z.string(), kinds: z.array(z.string()) });

/** Says which controller, of which program, reconciles some kinds. */
export type KindClaim = z.infer<typeof claimSchema>;

export interface RunsOptions {
  taskQueue: string;
  /** The name of the controller whose run a target has. */
  controllerOf: (target: Target) => string;
  /** What a controller's sweeps record. */
  claimOf?: (controller: string) => KindClaim | undefined;
}

/** Starts, signals and lists objects' runs. */
export class Runs {
  /** Recorded by each sweep that is started from here. */
  cluster: string | undefined;
  #isSearchable = false;
  #mayWake = Promise.resolve(true);

  constructor(
    readonly temporal: TemporalConnection,
    readonly options: RunsOptions,
  ) {}

  get isSearchable(): boolean {
    return this.#isSearchable;
  }

  /** Registers the search attributes, unless that has succeeded. Call it now and then: the attributes can appear later, or go with the database. */
  async prepareSearch(): Promise<void> {
    this.#isSearchable ||= await ensureSearchAttributes(this.temporal);
  }

  /** Makes every wake wait for `mayWake`, and fail if that turns out false. */
  holdWakesUntil(mayWake: Promise<boolean>): void {
    this.#mayWake = mayWake;
  }

  /** Signals the object's open run, or starts one. When this returns, Temporal has stored the wake. */
  async wake(target: Target, wake: WakeSignal): Promise<void> {
    if (!(await this.#mayWake))
      throw new Fault({ reason: 'TemporalError', message: 'stopped before joining Temporal' });
    if (wake.only === 'ifOpen') return this.#signalIfOpen(workflowIdOf(target), WAKE_SIGNAL, wake);
    const isSearchable = this.#isSearchable;
    const options = { ...this.#startOptions(target, wake), signal: WAKE_SIGNAL, signalArgs: [wake] };
    try {
      await this.temporal.call((client) => client.workflow.signalWithStart(workflowTypeOf(target.kind), options));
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

  /** The cluster that a controller's latest sweep recorded, if it has had one that did. */
  async clusterOfSweep(controller: string): Promise<string | undefined> {
    const workflowId = workflowIdOf({ kind: SWEEP_KIND, name: controller });
    try {
      const { memo } = await this.temporal.call((client) => client.workflow.getHandle(workflowId).describe());
      return z.string().safeParse(memo?.[CLUSTER_MEMO]).data;
    } catch (error) {
      if (hasCode(error, GRPC.notFound)) return undefined;
      throw error;
    }
  }

  /** The claims of the sweeps that have started since then, whichever program ran them. */
  claimsSince(since: Date): Promise<KindClaim[]> {
    const query = `WorkflowType = "${workflowTypeOf(SWEEP_KIND)}" AND StartTime > "${since.toISOString()}"`;
    return this.temporal.call(async (client) => {
      const claims: KindClaim[] = [];
      for await (const { memo } of client.workflow.list({ query })) {
        const claim = claimSchema.safeParse(memo?.[CLAIM_MEMO]);
        if (claim.success) claims.push(claim.data);
      }
      return claims;
    });
  }

  /**
   * Starts a controller's sweep unless Temporal has one, open or closed, so that of two callers only one succeeds.
   * Returns a function that removes the run again, or nothing if there already was one.
   */
  startFirstSweep(controller: string): Promise<(() => Promise<unknown>) | undefined> {
    const { namespace } = this.temporal.config;
    const options = this.#startOptions({ kind: SWEEP_KIND, name: controller }, { causes: ['Evenkeel first started'] });
    return this.temporal.call(async (client) => {
      try {
        const { workflowId, firstExecutionRunId: runId } = await client.workflow.start(workflowTypeOf(SWEEP_KIND), {
          ...options,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          // The watcher's own request for a sweep ends the delay, so that one run serves both.
          startDelay: '10s',
        });
        const request = { namespace, workflowExecution: { workflowId, runId } };
        return () => this.temporal.call(() => client.workflowService.deleteWorkflowExecution(request));
      } catch (error) {
        if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
        throw error;
      }
    });
  }

  #startOptions(target: Target, { causes = [], at = Date.now() }: WakeSignal): WorkflowStartOptions {
    const status = startingStatus(this.options.controllerOf(target), target, causes, at);
    const sweepRecord =
      target.kind === SWEEP_KIND &&
      compact({ [CLUSTER_MEMO]: this.cluster, [CLAIM_MEMO]: this.options.claimOf?.(target.name) });
    return {
      workflowId: workflowIdOf(target),
      taskQueue: this.options.taskQueue,
      args: [refOf(target)],
      staticSummary: renderSummary(target, causes),
      memo: { [STATUS_MEMO]: status, ...sweepRecord },
      typedSearchAttributes: this.#isSearchable ? searchAttributesOf(status) : undefined,
    };
  }

  async #signalIfOpen(workflowId: string, signal: string, argument: object): Promise<void> {
    try {
      await this.temporal.call((client) => client.workflow.getHandle(workflowId).signal(signal, argument));
    } catch (error) {
      if (!hasCode(error, GRPC.notFound)) throw error;
    }
  }
}
