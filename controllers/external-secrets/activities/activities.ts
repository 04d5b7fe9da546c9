import { LRUCache } from 'lru-cache';

import type { Scope } from '../../../engine/rules/work.js';
import { WriteWars } from '../../../engine/rules/write-war.js';
import type { WaveClock } from '../rules/rollout.js';
import type { Implemented } from '../../../engine/activities/attempt.js';
import { applyBatch } from './apply.js';
import type { Batch } from './batches.js';
import { compare } from './compare.js';
import type { FanOut, FanOutContext } from './context.js';
import { closeFanOut, openFanOut } from './parent.js';

export interface FanOutActivities {
  readClusterExternalSecret(input: { name: string; scope: Scope }): ReturnType<typeof openFanOut>;
  compareNamespaces(input: { fanOut: FanOut; clock?: WaveClock }): ReturnType<typeof compare>;
  writeNamespaces(batch: Batch): ReturnType<typeof applyBatch>;
  finishClusterExternalSecret(fanOut: FanOut): ReturnType<typeof closeFanOut>;
}

export function fanOutActivities(shared: Omit<FanOutContext, 'readings' | 'wars'>): Implemented<FanOutActivities> {
  const context: FanOutContext = {
    ...shared,
    wars: new WriteWars(),
    // Counted in namespaces. A reading whose pass has moved to another worker is never asked for again.
    readings: new LRUCache({
      maxSize: 100_000,
      sizeCalculation: (sites) => sites.length + 1,
      ttl: 30_000,
      ttlAutopurge: true,
    }),
  };
  return {
    readClusterExternalSecret: ({ name, scope }) => openFanOut(context, name, scope),
    compareNamespaces: ({ fanOut, clock }) => compare(context, fanOut, clock),
    writeNamespaces: (batch) => applyBatch(context, batch),
    finishClusterExternalSecret: (fanOut) => closeFanOut(context, fanOut),
  };
}
