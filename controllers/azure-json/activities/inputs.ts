import { Fault, type KubeObject, NAMESPACES, type ObjectRef, type Resource, SECRETS } from 'evenkeel';
import {
  converged,
  describeTarget,
  isDeleting,
  keyOf,
  NOT_WATCHED,
  type Outcome,
  pauseOf,
  type Target,
  targetOf,
} from 'evenkeel/engine';

import type { Lookup } from '../clients/client.js';
import { BadInput, missing } from '../rules/bad-input.js';
import { type EndpointOverrides, endpointsOf } from '../rules/clouds.js';
import {
  type ClusterConfig,
  configOfAzureCluster,
  configOfControlPlane,
  configSourceOf,
} from '../rules/cluster-config.js';
import { fileFields, identityToLookUp } from '../rules/file.js';
import {
  allowsByLabel,
  checkAllowedNamespaces,
  clientSecretRefOf,
  type Principal,
  principalOf,
  signInOf,
} from '../rules/identity.js';
import {
  AZURE_CLUSTERS,
  type Cluster,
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
import {
  checkPasswordMayBeCopied,
  checkWritable,
  isUserProvided,
  type SecretInputs,
  type SecretMode,
} from '../rules/secret.js';
import type { Getter } from './readers.js';

export interface AzureJsonOptions {
  mode: SecretMode;
  watchFilter?: string;
  defaultSubscription?: string;
  endpoints: EndpointOverrides;
}

type PoolAndSecret = Pick<SecretInputs, 'pool' | 'existing'>;

/** Holds all that a pool's Secret is made from. That includes secret values, so it never leaves an activity. */
export interface Resolved {
  type: 'resolved';
  inputs: SecretInputs;
  lookup?: Lookup;
}

type Resolution = Resolved | { type: 'skipped'; outcome: Outcome } | { type: 'invalid'; error: Fault };

/** Maps each object that was asked for, other than the pool and its Secret, to the revision that was found. */
export type Dependencies = Map<string, number | string | undefined>;

/**
 * Follows a pool's references as far as they go. It reads only Kubernetes, and throws only when a read fails. It reads
 * on past a pause, because a plan shows what the pause holds back.
 */
export async function resolveInputs(
  reader: Getter,
  subject: PoolAndSecret,
  options: AzureJsonOptions,
): Promise<Resolution & { pause?: Outcome; dependencies: Dependencies }> {
  const dependencies: Dependencies = new Map();
  const recording: Getter = {
    async get(resource, ref) {
      const object = await reader.get(resource, ref);
      const revision = object?.metadata.generation ?? object?.metadata.resourceVersion;
      dependencies.set(describeTarget(targetOf(resource.kind, ref)), revision);
      return object;
    },
  };

  const { pool } = subject;
  if (isDeleting(pool)) return { ...skipped('Deleting', 'the pool is being deleted'), dependencies };
  if (!matchesWatchFilter(pool, options.watchFilter)) {
    return { ...skipped('Filtered', 'the pool does not match --azure-watch-filter'), dependencies };
  }

  let pause = pauseOf(pool, Date.now()) ?? clusterApiPause(POOLS.kind, pool);
  try {
    const cluster = await readCluster(recording, pool);
    if (typeof cluster === 'string') return { ...skipped('NoClusterYet', cluster), pause, dependencies };
    pause ??= clusterApiPause('Cluster', cluster);
    return { ...(await resolveFromCluster(recording, subject, cluster, options)), pause, dependencies };
  } catch (error) {
    const isUnwatched = error instanceof Fault && error.report.reason === NOT_WATCHED;
    if (error instanceof BadInput || isUnwatched) return { type: 'invalid', error, pause, dependencies };
    throw error;
  }
}

/** Returns the pool's Cluster, or says why it has none yet. */
async function readCluster(reader: Getter, pool: Pool): Promise<Cluster | string> {
  const owner = machinePoolRefOf(pool);
  if (!owner) return 'no MachinePool owns the pool yet';
  const machinePool = await getAnyVersion(reader, MACHINE_POOLS, owner);
  if (!machinePool) throw missing(targetOf('MachinePool', owner), "the pool's metadata.ownerReferences");

  const ref = clusterRefOf(machinePool);
  if (!ref) return `MachinePool ${keyOf(owner)} has no cluster name label yet`;
  return (await getAnyVersion(reader, CLUSTERS, ref)) ?? `there is no Cluster ${keyOf(ref)} yet`;
}

async function resolveFromCluster(
  reader: Getter,
  { pool, existing }: PoolAndSecret,
  cluster: Cluster,
  options: AzureJsonOptions,
): Promise<Resolution> {
  const clusterName = cluster.metadata.name;
  if (existing && isUserProvided(existing, clusterName)) {
    return skipped('UserProvidedSecret', `Secret ${keyOf(existing.metadata)} is the user's own`);
  }
  const source = configSourceOf(cluster);
  if (!source) return skipped('NoClusterYet', `Cluster ${clusterName} has no infrastructureRef yet`);
  checkWritable(pool, existing);

  const config = await readConfig(reader, source, options.defaultSubscription);
  const principal = await readPrincipal(reader, config, pool.metadata.namespace ?? '');
  const id = identityToLookUp(pool);
  const lookup = id && { id, endpoints: endpointsOf(config.cloud, options.endpoints), signIn: signInOf(principal) };
  const inputs = { pool, config, principal, clusterName, existing, mode: options.mode };
  checkPasswordMayBeCopied(inputs);
  // We render the file once now, so that bad input is found before Azure is asked for anything.
  fileFields(inputs);
  return { type: 'resolved', inputs, lookup };
}

async function readConfig(reader: Getter, source: Target, defaultSubscription?: string): Promise<ClusterConfig> {
  if (source.kind === AZURE_CLUSTERS.kind) {
    const azureCluster = await reader.get(AZURE_CLUSTERS, source);
    if (!azureCluster) throw missing(source, "the Cluster's spec.infrastructureRef");
    return configOfAzureCluster(azureCluster, defaultSubscription);
  }
  const controlPlane = await reader.get(CONTROL_PLANES, source);
  if (!controlPlane) throw missing(source, "the Cluster's spec.controlPlaneRef");
  return configOfControlPlane(controlPlane, defaultSubscription);
}

/** It reads the client secret only for a namespace that the identity allows. */
async function readPrincipal(reader: Getter, config: ClusterConfig, namespace: string): Promise<Principal> {
  const identity = await reader.get(CLUSTER_IDENTITIES, config.identity);
  if (!identity) {
    const field = `spec.identityRef of ${describeTarget(config.source)}`;
    throw missing(targetOf(CLUSTER_IDENTITIES.kind, config.identity), field);
  }
  const labelled = allowsByLabel(identity, namespace) ? await reader.get(NAMESPACES, { name: namespace }) : undefined;
  checkAllowedNamespaces(identity, namespace, labelled?.metadata.labels);

  const ref = clientSecretRefOf(identity);
  return principalOf(identity, ref && (await reader.get(SECRETS, ref)));
}

/** A reader answers that an object is absent when its version is not served, so we can simply try both. */
async function getAnyVersion<T extends KubeObject>(
  reader: Getter,
  [preferred, older]: Versions<Resource<T>>,
  ref: ObjectRef,
): Promise<T | undefined> {
  return (await reader.get(preferred, ref)) ?? (await reader.get(older, ref));
}

function skipped(reason: string, message: string): Resolution {
  return { type: 'skipped', outcome: converged(message, reason) };
}
