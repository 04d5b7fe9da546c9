import { FIELD_MANAGER } from '../../../engine/clients/kubernetes/client.js';
import { clusterApiPause, clusterRefOf, machinePoolRefOf, passesFilter } from '../rules/chain.js';
import { admitsByLabel, storedSecretRefOf } from '../rules/identity.js';
import {
  AZURE_CLUSTERS,
  CLUSTER_IDENTITIES,
  CLUSTERS,
  CONTROL_PLANES,
  MACHINE_POOLS,
  type Pool,
  POOLS,
  type Versions,
} from '../rules/resources.js';
import { type Scope, scopeOfAzureCluster, scopeOfControlPlane, scopeSourceOf } from '../rules/scope.js';
import { poolRefOf } from '../rules/secret.js';
import { reportOf } from '../../../engine/rules/fault.js';
import { PAUSED, PAUSED_UNTIL } from '../../../engine/rules/pause.js';
import { NAMESPACES, SECRETS } from '../../../engine/rules/kubernetes/core.js';
import { isDeleting, type KubeObject } from '../../../engine/rules/kubernetes/object.js';
import { describeTarget, keyOf, type ObjectRef, parseKey, targetOf } from '../../../engine/rules/kubernetes/ref.js';
import { metadataOf, type Resource } from '../../../engine/rules/kubernetes/resource.js';
import { Batcher } from '../../../engine/watcher/batcher.js';
import type { Cache, CacheChange } from '../../../engine/watcher/cache.js';
import { causeOf, type WatchContext } from '../../../engine/watcher/context.js';

/** One link of the chain from a pool to its stored secret. */
interface Link {
  /** The next link, as `Kind namespace/name`. */
  refersTo: string | undefined;
  /** Whatever else a pass reads of this object. */
  inputs?: unknown;
}

interface WatchOptions {
  watchFilter?: string;
  defaultSubscription?: string;
}

/**
 * Pool → MachinePool → Cluster → AzureCluster or control plane → identity → Secret. Each object is filed under the
 * one that it refers to, so a change anywhere is followed back to the pools that read it.
 */
export async function watchPools(context: WatchContext, options: WatchOptions): Promise<void> {
  const links: { kind: string; cache: Cache<Link, 'refersTo'> }[] = [];

  const poolsBehind = (kind: string, ref: ObjectRef): ObjectRef[] => {
    if (kind === POOLS.kind) return [ref];
    const name = describeTarget(targetOf(kind, ref));
    return links.flatMap((link) =>
      link.cache.lookup('refersTo', name).flatMap((key) => poolsBehind(link.kind, parseKey(key))),
    );
  };
  const batcher = new Batcher(POOLS.kind, context);
  const wake = (pools: ObjectRef[], kind: string, change: CacheChange<unknown>): void =>
    batcher.add({ objects: pools, cause: causeOf(kind, change), areNew: kind === POOLS.kind && !change.before });
  const watchLink = <T extends KubeObject, L extends Link>(
    resource: Resource<T>,
    keep: (object: T) => L | undefined,
  ) => {
    const { kind } = resource;
    const cache = context.watch({
      resource,
      keep,
      indexes: { refersTo: ({ refersTo }) => (refersTo === undefined ? [] : [refersTo]) },
      onChange: (change) => wake(poolsBehind(kind, change.ref), kind, change),
    });
    links.push({ kind, cache });
    return cache;
  };

  const pools = watchLink(POOLS, (pool) => (passesFilter(pool, options.watchFilter) ? poolLink(pool) : undefined));
  for (const resource of await versionsToWatch(context, MACHINE_POOLS)) {
    watchLink(resource, (machinePool) => ({ refersTo: nameOf('Cluster', clusterRefOf(machinePool)) }));
  }
  for (const resource of await versionsToWatch(context, CLUSTERS)) {
    watchLink(resource, (cluster) => {
      const source = orItsError(() => scopeSourceOf(cluster));
      const refersTo = typeof source === 'object' ? describeTarget(source) : undefined;
      return { refersTo, inputs: [source, clusterApiPause('Cluster', cluster)] };
    });
  }
  watchLink(AZURE_CLUSTERS, (object) => scopeLink(() => scopeOfAzureCluster(object, options.defaultSubscription)));
  watchLink(CONTROL_PLANES, (object) => scopeLink(() => scopeOfControlPlane(object, options.defaultSubscription)));
  const identities = watchLink(CLUSTER_IDENTITIES, (identity) => ({
    refersTo: nameOf(SECRETS.kind, storedSecretRefOf(identity)),
    inputs: identity.spec,
  }));

  context.watch({
    resource: metadataOf(SECRETS),
    keep: (secret) => ({ version: secret.metadata.resourceVersion, isOursAlone: isWrittenByUsAlone(secret) }),
    onChange: (change) => {
      wake(poolsBehind(SECRETS.kind, change.ref), SECRETS.kind, change);
      // The pass that created it has nothing more to learn.
      if (!change.before && change.after?.isOursAlone) return;
      const pool = poolRefOf(change.ref);
      if (pool && pools.get(keyOf(pool))) wake([pool], SECRETS.kind, change);
    },
  });

  context.watch({
    resource: NAMESPACES,
    keep: ({ metadata }) => metadata.labels ?? {},
    onChange: (change) => {
      const { name } = change.ref;
      for (const [key, { inputs: spec }] of identities.entries()) {
        if (!admitsByLabel({ spec }, name)) continue;
        const admitted = poolsBehind(CLUSTER_IDENTITIES.kind, parseKey(key));
        wake(
          admitted.filter(({ namespace }) => namespace === name),
          NAMESPACES.kind,
          change,
        );
      }
    },
  });
}

/** Where only the older version is served, the newer one is watched too, and fills when Cluster API is upgraded. */
async function versionsToWatch<T extends Resource>(
  { reader }: WatchContext,
  versions: Versions<T>,
): Promise<readonly T[]> {
  const [preferred] = versions;
  return (await reader.serves(preferred)) ? [preferred] : versions;
}

function poolLink(pool: Pool): Link {
  const { metadata, spec } = pool;
  return {
    refersTo: nameOf('MachinePool', machinePoolRefOf(pool)),
    inputs: {
      identity: spec?.identity,
      userAssigned: spec?.userAssignedIdentities?.[0]?.providerID,
      pauses: [metadata.annotations?.[PAUSED], metadata.annotations?.[PAUSED_UNTIL], clusterApiPause(POOLS.kind, pool)],
      isDeleting: isDeleting(pool),
    },
  };
}

function scopeLink(build: () => Scope): Link {
  const scope = orItsError(build);
  return {
    refersTo: typeof scope === 'object' ? nameOf(CLUSTER_IDENTITIES.kind, scope.identity) : undefined,
    inputs: scope,
  };
}

function isWrittenByUsAlone({ metadata: { managedFields = [] } }: KubeObject): boolean {
  return managedFields.length === 1 && managedFields[0]?.manager === FIELD_MANAGER;
}

function nameOf(kind: string, ref: ObjectRef | undefined): string | undefined {
  return ref && describeTarget(targetOf(kind, ref));
}

/** Bad input is an input too: a pass has to run when it appears, changes or goes. */
function orItsError<T>(read: () => T): T | string {
  try {
    return read();
  } catch (error) {
    return reportOf(error).message;
  }
}
