import { type Implemented, type Scope, WriteWars } from 'evenkeel/engine';
import { LRUCache } from 'lru-cache';

import type { WaveClock } from '../rules/rollout.js';
import { type NamespaceBatch, writeBatch } from './batch.js';
import { compare } from './compare.js';
import type { FanOut, FanOutContext } from './context.js';
import { serveNewNamespaces } from './new-namespaces.js';
import { finishPass, startPass } from './parent.js';

export interface FanOutActivities {
  readClusterExternalSecret(input: { name: string; scope: Scope }): ReturnType<typeof startPass>;
  compareNamespaces(input: { fanOut: FanOut; clock?: WaveClock }): ReturnType<typeof compare>;
  writeNamespaces(batch: NamespaceBatch): ReturnType<typeof writeBatch>;
  finishClusterExternalSecret(fanOut: FanOut): ReturnType<typeof finishPass>;
  serveNewNamespaces(input: { namespaces: string[] }): ReturnType<typeof serveNewNamespaces>;
}

export function fanOutActivities(shared: Omit<FanOutContext, 'readings' | 'wars'>): Implemented<FanOutActivities> {
  const context: FanOutContext = {
    ...shared,
    wars: new WriteWars(),
    // The size counts namespaces. Entries expire, because nobody asks for one whose pass has moved to another worker.
    readings: new LRUCache({
      maxSize: 100_000,
      sizeCalculation: (states) => states.length + 1,
      ttl: 30_000,
      ttlAutopurge: true,
    }),
  };
  return {
    readClusterExternalSecret: ({ name, scope }) => startPass(context, name, scope),
    compareNamespaces: ({ fanOut, clock }) => compare(context, fanOut, clock),
    writeNamespaces: (batch) => writeBatch(context, batch),
    finishClusterExternalSecret: (fanOut) => finishPass(context, fanOut),
    serveNewNamespaces: ({ namespaces }) => serveNewNamespaces(context, namespaces),
  };
}
