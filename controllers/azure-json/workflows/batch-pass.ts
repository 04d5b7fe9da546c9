import { ActivityFailure, isCancellation } from '@temporalio/workflow';

import type { PoolBatchActivities, PoolBatchResult } from '../activities/batch.js';
import { POOL_KIND } from '../rules/names.js';
import { converged, type Outcome } from '../../../engine/rules/outcome.js';
import { MAX_SCOPE_KEYS } from '../../../engine/rules/work.js';
import { parseKey, targetOf } from '../../../engine/rules/kubernetes/ref.js';
import { counted } from '../../../engine/rules/text.js';
import type { Pass } from '../../../engine/workflows/pass.js';
import { checkOtherPools, LOOKUP } from './steps.js';

/** Each lookup adds to the history, and a pass that fills it starts over. Pools past this get runs of their own. */
const MOST_LOOKUPS = 500;

/**
 * Serves the pools of a burst. It never waits or retries for one of them: a pool that does not converge at once is
 * handed to its own run.
 *
 * That run may be writing at the same time. Both read the Secret before what it is made from, and write it under a
 * precondition, so neither replaces a newer file with an older one.
 */
export async function batchPass(pass: Pass<PoolBatchActivities>): Promise<Outcome> {
  const batch = new Batch(pass);
  if (pass.scope.everything) await batch.serveAll();
  else await batch.serve(pass.scope.keys);
  if (batch.hasReplacedClientId) await checkOtherPools(pass);
  return converged(`looked at ${counted(batch.served, 'pool')}, and handed ${batch.handedOver} to their own runs`);
}

class Batch {
  served = 0;
  handedOver = 0;
  hasReplacedClientId = false;
  #lookups = 0;

  constructor(private readonly pass: Pass<PoolBatchActivities>) {}

  async serveAll(after?: string): Promise<void> {
    const { pools, isLast } = await this.pass.long('list the pools').listAzurePools({ after });
    await this.serve(pools);
    if (!isLast) await this.serveAll(pools.at(-1));
  }

  async serve(pools: string[]): Promise<void> {
    this.served += pools.length;
    for (let start = 0; start < pools.length; start += MAX_SCOPE_KEYS) {
      await this.#write(pools.slice(start, start + MAX_SCOPE_KEYS));
    }
  }

  async #write(pools: string[]): Promise<void> {
    const step = this.pass.long(`write the Secrets of ${counted(pools.length, 'pool')}`);
    await this.#followUp(await step.writeAzurePools({ pools }));
  }

  async #lookUpAndWrite(identity: string, pools: string[]): Promise<void> {
    if (++this.#lookups > MOST_LOOKUPS) return this.#handOver(pools);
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
    this.hasReplacedClientId ||= replacedClientId;
    await this.#handOver(troubled);
    // These run side by side, so that an identity whose lookup hangs holds up no other.
    await Promise.all(lookups.map(({ identity, pools }) => this.#lookUpAndWrite(identity, pools)));
    if (left.length > 0) await this.#write(left);
  }

  #handOver(pools: string[]): Promise<void> {
    this.handedOver += pools.length;
    const causes = ['it did not converge in a batch'];
    const requests = pools.map((key) => ({ target: targetOf(POOL_KIND, parseKey(key)), causes }));
    return this.pass.wake(`hand ${counted(pools.length, 'pool')} to their own runs`, requests);
  }
}
