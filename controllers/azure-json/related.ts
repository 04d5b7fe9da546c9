import { NAMESPACES, SECRETS } from 'evenkeel';
import {
  describeTarget,
  keyOf,
  type KubeReader,
  listAll,
  metadataOf,
  type Reconciler,
  type Target,
  targetsOf,
} from 'evenkeel/engine';

import { POOLS } from './rules/resources.js';
import { secretRefOf } from './rules/secret.js';

/** Finds the pools that read or write a Secret, or that live in a namespace. */
export async function concernedPools(related: Target, reader: KubeReader, plan: Reconciler['plan']): Promise<Target[]> {
  if (related.kind === NAMESPACES.kind) {
    return targetsOf(POOLS, await listAll(reader, metadataOf(POOLS), { namespace: related.name }));
  }
  if (related.kind !== SECRETS.kind) return [];
  // Four objects lie between a pool and its identity's Secret, and the pool's plan has already followed them.
  const pools: Target[] = [];
  for await (const { target, dependsOn = [] } of plan({ reader, offline: true })) {
    const isWritten = keyOf(secretRefOf(target)) === keyOf(related);
    if (isWritten || dependsOn.includes(describeTarget(related))) pools.push(target);
  }
  return pools;
}
