import { ActivityFailure, isCancellation } from '@temporalio/workflow';
import {
  batchOf,
  converged,
  defineWorkflow,
  type LongStepOptions,
  MAX_SCOPE_KEYS,
  type Outcome,
  parseKey,
  type Pass,
  SWEEP_KIND,
  targetOf,
} from 'evenkeel/workflow';

import { counted } from '../../../util/text.js';
import type { PoolBatchActivities, PoolBatchResult } from '../activities/batch.js';
import type { PoolActivities } from '../activities/pool.js';
import { CONTROLLER, LOOKUP_QUEUE, POOL_KIND } from '../rules/names.js';

const LOOKUP: LongStepOptions = {
  queue: LOOKUP_QUEUE,
  retry: { maximumAttempts: 4, initialInterval: '500ms' },
  startToCloseTimeout: '30s',
  // A longer Retry-After ends the step. The loop then waits it out, and can serve an edit of the pool meanwhile.
  scheduleToCloseTimeout: '1m',
};

/** Each lookup adds to the history, and a pass that fills it starts over. Past this many, pools get their own runs. */
const MOST_LOOKUPS_IN_BATCH = 500;

export const reconcileAzureMachinePool = defineWorkflow({
  controller: CONTROLLER,
  kind: POOL_KIND,
  namespaced: true,
  pass: reconcilePool,
});

export const reconcileAzureMachinePoolBatch = defineWorkflow({
  controller: CONTROLLER,
  kind: batchOf(POOL_KIND).kind,
  namespaced: false,
  pass: (pass: Pass<PoolBatchActivities>) => new PoolBatch(pass).reconcile(),
});

async function reconcilePool(pass: Pass<PoolActivities>): Promise<Outcome> {
  const pool = pass.object;
  let next = await pass.quick('read the pool, its cluster and its Secret').inspectAzurePool({ pool });
  if ('lookUp' in next) {
    next = await pass.long(`look up identity ${next.lookUp} in Azure`, LOOKUP).lookUpAzureIdentity({ pool });
  }
  if ('outcome' in next) return next.outcome;

  const written = await pass.quick(`${next.write} the Secret`).writeAzureJson({ pool, answer: next.answer });
  pass.record(written.changes ?? []);
  if (written.replacedClientId) await checkOtherPools(pass);
  return written.outcome;
}

/**
 * Reconciles the pools of a burst. It never waits or retries for one of them, and hands a pool that does not converge
 * at once to that pool's own run.
 *
 * That run may be writing at the same time. Both read the Secret before its inputs, and write it under a precondition,
 * so neither replaces a newer file with an older one.
 */
class PoolBatch {
  #reconciled = 0;
  #handedOver = 0;
  #lookups = 0;
  #hasReplacedClientId = false;

  constructor(private readonly pass: Pass<PoolBatchActivities>) {}

  async reconcile(): Promise<Outcome> {
    const { everything, keys } = this.pass.scope;
    await (everything ? this.#reconcileAll() : this.#reconcileSome(keys));
    if (this.#hasReplacedClientId) await checkOtherPools(this.pass);
    const pools = counted(this.#reconciled, 'pool');
    return converged(`looked at ${pools}, and handed ${this.#handedOver} to their own runs`);
  }

  async #reconcileAll(after?: string): Promise<void> {
    const { pools, isLast } = await this.pass.long('list the pools').listAzurePools({ after });
    await this.#reconcileSome(pools);
    if (!isLast) await this.#reconcileAll(pools.at(-1));
  }

  async #reconcileSome(pools: string[]): Promise<void> {
    this.#reconciled += pools.length;
    for (let start = 0; start < pools.length; start += MAX_SCOPE_KEYS) {
      await this.#write(pools.slice(start, start + MAX_SCOPE_KEYS));
    }
  }

  async #write(pools: string[]): Promise<void> {
    const step = this.pass.long(`write the Secrets of ${counted(pools.length, 'pool')}`);
    await this.#followUp(await step.writeAzurePools({ pools }));
  }

  async #lookUpAndWrite(identity: string, pools: string[]): Promise<void> {
    if (++this.#lookups > MOST_LOOKUPS_IN_BATCH) return this.#handOver(pools);
    const summary = `look up identity ${identity} in Azure, and write the Secrets of ${counted(pools.length, 'pool')}`;
    const result = await this.pass
      .long(summary, { ...LOOKUP, retry: { maximumAttempts: 1 } })
      .lookUpAndWriteAzurePools({ pools })
      .catch((error: unknown) => {
        if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
      });
    return result ? this.#followUp(result) : this.#handOver(pools);
  }

  async #followUp({ written, lookups, troubled, left, replacedClientId }: PoolBatchResult): Promise<void> {
    this.pass.record(written.flatMap(({ changes }) => changes));
    this.#hasReplacedClientId ||= replacedClientId;
    await this.#handOver(troubled);
    // These run side by side, so that an identity whose lookup hangs holds up no other.
    await Promise.all(lookups.map(({ identity, pools }) => this.#lookUpAndWrite(identity, pools)));
    if (left.length > 0) await this.#write(left);
  }

  #handOver(pools: string[]): Promise<void> {
    this.#handedOver += pools.length;
    const causes = ['it did not converge in a batch'];
    const requests = pools.map((key) => ({ target: targetOf(POOL_KIND, parseKey(key)), causes }));
    return this.pass.wake(`hand ${counted(pools.length, 'pool')} to their own runs`, requests);
  }
}

/** An identity that was recreated has a new client ID, so every file that names it is out of date. */
function checkOtherPools(pass: Pick<Pass<never>, 'wake'>): Promise<void> {
  const sweep = { target: { kind: SWEEP_KIND, name: CONTROLLER }, causes: ["a pool's client ID changed"] };
  return pass.wake('ask the sweep to check the other pools of this identity', [sweep]);
}
