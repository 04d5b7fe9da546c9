import { type KubeReader, listAll } from '../../engine/clients/kubernetes/reader.js';
import { NAMESPACES, SECRETS } from '../../engine/rules/kubernetes/core.js';
import { describeTarget, keyOf, type Target, targetsOf } from '../../engine/rules/kubernetes/ref.js';
import { metadataOf } from '../../engine/rules/kubernetes/resource.js';
import type { Reconciler } from '../../engine/worker/controller.js';
import { POOLS } from './rules/resources.js';
import { secretRefOf } from './rules/secret.js';

/** The pools that read or write a Secret, or that live in a namespace. */
export async function concernedPools(related: Target, reader: KubeReader, plan: Reconciler['plan']): Promise<Target[]> {
  if (related.kind === NAMESPACES.kind)
    return targetsOf(POOLS, await listAll(reader, metadataOf(POOLS), { namespace: related.name }));
  if (related.kind !== SECRETS.kind) return [];
  // The way from a pool to its identity's Secret leads through four other objects, and its plan has walked it.
  const pools: Target[] = [];
  for await (const { target, dependsOn = [] } of plan({ reader, offline: true })) {
    if (keyOf(secretRefOf(target)) === keyOf(related) || dependsOn.includes(describeTarget(related)))
      pools.push(target);
  }
  return pools;
}
