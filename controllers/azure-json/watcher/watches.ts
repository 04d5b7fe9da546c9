import { type KubeObject, NAMESPACES, type ObjectRef, type Resource, SECRETS } from 'evenkeel';
import {
  Batcher,
  type Cache,
  type CacheChange,
  causeOf,
  describeTarget,
  FIELD_MANAGER,
  isDeleting,
  keyOf,
  metadataOf,
  parseKey,
  PAUSED,
  PAUSED_UNTIL,
  reportOf,
  targetOf,
  type WatchContext,
} from 'evenkeel/engine';

import {
  type ClusterConfig,
  configOfAzureCluster,
  configOfControlPlane,
  configSourceOf,
} from '../rules/cluster-config.js';
import { allowsByLabel, clientSecretRefOf } from '../rules/identity.js';
import {
  AZURE_CLUSTERS,
  CLUSTER_IDENTITIES,
  clusterApiPause,
  clusterRefOf,
  CLUSTERS,
  CONTROL_PLANES,
  MACHINE_POOLS,
  machinePoolRefOf,
  matchesWatchFilter,
  type Pool,
  POOLS,
  type Versions,
} from '../rules/resources.js';
import { poolRefOf } from '../rules/secret.js';

/** The watcher keeps this of each object on the way from a pool to its client secret. */
interface Link {
  /** Names the next object, as `Kind namespace/name`. */
  refersTo: string | undefined;
  /** Holds whatever else a pass reads of this object. */
  inputs?: unknown;
}

interface WatchOptions {
  watchFilter?: string;
  defaultSubscription?: string;
}

/**
 * References lead from pool → MachinePool → Cluster → AzureCluster or control plane → identity → Secret. We index each
 * object by the one that it refers to, so that we can follow a change anywhere back to the pools that depend on it.
 */
export async function watchPools(context: WatchContext, options: WatchOptions): Promise<void> {
  const links: { kind: string; cache: Cache<Link, 'refersTo'> }[] = [];

  const poolsDependingOn = (kind: string, ref: ObjectRef): ObjectRef[] => {
    if (kind === POOLS.kind) return [ref];
    const name = describeTarget(targetOf(kind, ref));
    return links.flatMap((link) =>
      link.cache.lookup('refersTo', name).flatMap((key) => poolsDependingOn(link.kind, parseKey(key))),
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
      onChange: (change) => wake(poolsDependingOn(kind, change.ref), kind, change),
    });
    links.push({ kind, cache });
    return cache;
  };

  const pools = watchLink(POOLS, (pool) =>
    matchesWatchFilter(pool, options.watchFilter) ? poolLink(pool) : undefined,
  );
  for (const resource of await versionsToWatch(context, MACHINE_POOLS)) {
    watchLink(resource, (machinePool) => ({ refersTo: nameOf('Cluster', clusterRefOf(machinePool)) }));
  }
  for (const resource of await versionsToWatch(context, CLUSTERS)) {
    watchLink(resource, (cluster) => {
      const source = valueOrMessage(() => configSourceOf(cluster));
      const refersTo = typeof source === 'object' ? describeTarget(source) : undefined;
      return { refersTo, inputs: [source, clusterApiPause('Cluster', cluster)] };
    });
  }
  watchLink(AZURE_CLUSTERS, (object) => configLink(() => configOfAzureCluster(object, options.defaultSubscription)));
  watchLink(CONTROL_PLANES, (object) => configLink(() => configOfControlPlane(object, options.defaultSubscription)));
  const identities = watchLink(CLUSTER_IDENTITIES, (identity) => ({
    refersTo: nameOf(SECRETS.kind, clientSecretRefOf(identity)),
    inputs: identity.spec,
  }));

  context.watch({
    resource: metadataOf(SECRETS),
    keep: (secret) => ({ version: secret.metadata.resourceVersion, isOnlyOurs: isWrittenOnlyByUs(secret) }),
    onChange: (change) => {
      wake(poolsDependingOn(SECRETS.kind, change.ref), SECRETS.kind, change);
      // A Secret that we have just created needs no second pass.
      if (!change.before && change.after?.isOnlyOurs) return;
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
        if (!allowsByLabel({ spec }, name)) continue;
        const dependents = poolsDependingOn(CLUSTER_IDENTITIES.kind, parseKey(key));
        wake(
          dependents.filter(({ namespace }) => namespace === name),
          NAMESPACES.kind,
          change,
        );
      }
    },
  });
}

/** Where only the older version is served, we watch the newer one too, so that we notice an upgrade of Cluster API. */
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

function configLink(build: () => ClusterConfig): Link {
  const config = valueOrMessage(build);
  return {
    refersTo: typeof config === 'object' ? nameOf(CLUSTER_IDENTITIES.kind, config.identity) : undefined,
    inputs: config,
  };
}

function isWrittenOnlyByUs({ metadata: { managedFields = [] } }: KubeObject): boolean {
  return managedFields.length === 1 && managedFields[0]?.manager === FIELD_MANAGER;
}

function nameOf(kind: string, ref: ObjectRef | undefined): string | undefined {
  return ref && describeTarget(targetOf(kind, ref));
}

/** Bad input is an input too: a pass has to run when it appears, changes or goes. */
function valueOrMessage<T>(read: () => T): T | string {
  try {
    return read();
  } catch (error) {
    return reportOf(error).message;
  }
}
