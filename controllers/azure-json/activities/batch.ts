import { type KubeReader, listAll } from '../../../engine/clients/kubernetes/reader.js';
import { POOLS } from '../rules/resources.js';
import { groupBy } from '../../../engine/rules/collections.js';
import { digestOf } from '../../../engine/rules/digest.js';
import type { BatchRecord } from '../../../engine/rules/batch.js';
import type { ChangeSummary } from '../../../engine/rules/changes.js';
import { keyOf, parseKey } from '../../../engine/rules/kubernetes/ref.js';
import { metadataOf } from '../../../engine/rules/kubernetes/resource.js';
import { workThrough } from '../../../engine/activities/work-through.js';
import type { AzureJsonSteps, FindClientId } from './activities.js';
import type { ClientIds } from './client-ids.js';
import { ReadAhead } from './read-ahead.js';

/** This many of the longest names still fit in one payload. */
const KEYS_PER_LIST = 2000;

/** Each pool is named by its `namespace/name`. */
export interface PoolBatchResult extends BatchRecord {
  /** These wait for Azure. The pools of one group share an identity and the credential that may read it. */
  lookups: { identity: string; pools: string[] }[];
  /** These did not converge, so each needs a run of its own. */
  troubled: string[];
  /** The step ran out of time before it began these. */
  left: string[];
  /** Some file named another client ID before. */
  replacedClientId: boolean;
}

export interface PoolBatchActivities {
  /** The next pools, in order. */
  listAzurePools: (input: { after?: string }) => Promise<{ pools: string[]; isLast: boolean }>;
  /** Converges the pools that need nothing from Azure, or only an answer that this worker has. */
  writeAzurePools: (input: { pools: string[] }) => Promise<PoolBatchResult>;
  /** Asks Azure once for one group of `lookups`, and converges its pools. */
  lookUpAndWriteAzurePools: (input: { pools: string[] }) => Promise<PoolBatchResult>;
}

type Fate = { key: string } & (
  | { type: 'converged'; changes?: ChangeSummary; replacedClientId?: boolean }
  | { type: 'unanswered'; identity: string; group: string }
  | { type: 'troubled' }
);

/** The steps of a batch. Each pool is decided and written just as in a run of its own. */
export class PoolBatchSteps implements PoolBatchActivities {
  constructor(
    private readonly reader: KubeReader,
    private readonly steps: AzureJsonSteps,
    private readonly clientIds: ClientIds,
  ) {}

  listAzurePools: PoolBatchActivities['listAzurePools'] = async ({ after = '' }) => {
    const keys = (await listAll(this.reader, metadataOf(POOLS))).map(({ metadata }) => keyOf(metadata));
    const later = keys.filter((key) => key > after).sort();
    return { pools: later.slice(0, KEYS_PER_LIST), isLast: later.length <= KEYS_PER_LIST };
  };

  writeAzurePools: PoolBatchActivities['writeAzurePools'] = ({ pools }) =>
    this.#converge(pools, (lookup, existing) => this.clientIds.recent(lookup, existing));

  lookUpAndWriteAzurePools: PoolBatchActivities['lookUpAndWriteAzurePools'] = async ({ pools }) => {
    // One pool asks first, so that a lookup which fails is made once and not by each of them.
    const [first = ''] = pools;
    await this.steps.lookUpAzureIdentity({ pool: parseKey(first) });
    return this.#converge(pools, (lookup, existing) => this.clientIds.lookUp(lookup, existing));
  };

  async #converge(pools: string[], findClientId: FindClientId): Promise<PoolBatchResult> {
    const ahead = await ReadAhead.of(this.reader, pools.map(parseKey));
    const fates = await workThrough(pools, {
      work: (key) => this.#fateOf(key, ahead, findClientId),
      whenSlow: (key): Fate => ({ key, type: 'troubled' }),
    });
    const converged = fates.filter((fate) => fate.type === 'converged');
    const unanswered = fates.filter((fate) => fate.type === 'unanswered');
    return {
      written: converged.flatMap(({ key, changes }) => (changes ? [{ key, changes }] : [])),
      lookups: [...groupBy(unanswered, ({ group }) => group).values()].map((members) => ({
        identity: members[0].identity,
        pools: members.map(({ key }) => key),
      })),
      troubled: fates.filter(({ type }) => type === 'troubled').map(({ key }) => key),
      left: pools.slice(fates.length),
      replacedClientId: converged.some(({ replacedClientId }) => replacedClientId),
    };
  }

  async #fateOf(key: string, ahead: ReadAhead, findClientId: FindClientId): Promise<Fate> {
    try {
      const result = await this.steps.converge(parseKey(key), ahead, findClientId);
      if ('unanswered' in result) {
        return { key, type: 'unanswered', identity: result.unanswered.id.name, group: digestOf(result.unanswered) };
      }
      const { outcome, ...written } = result;
      return outcome.state === 'Converged' ? { key, type: 'converged', ...written } : { key, type: 'troubled' };
    } catch {
      // The pool's own run meets the same failure, and shows and retries it.
      return { key, type: 'troubled' };
    }
  }
}
