import type { Lookup } from '../clients/client.js';
import { BadInput, missing } from '../rules/bad-input.js';
import { clusterApiPause, clusterRefOf, machinePoolRefOf, passesFilter } from '../rules/chain.js';
import { type EndpointOverrides, endpointsOf } from '../rules/clouds.js';
import { fileFields, identityToLookUp } from '../rules/file.js';
import {
  admitsByLabel,
  checkAdmission,
  type Principal,
  principalOf,
  signInOf,
  storedSecretRefOf,
} from '../rules/identity.js';
import {
  AZURE_CLUSTERS,
  type Cluster,
  CLUSTER_IDENTITIES,
  CLUSTERS,
  CONTROL_PLANES,
  MACHINE_POOLS,
  type Pool,
  POOLS,
  type Versions,
} from '../rules/resources.js';
import { type Scope, scopeOfAzureCluster, scopeOfControlPlane, scopeSourceOf } from '../rules/scope.js';
import { checkClaim, isUsersOwn, type SecretInputs, type SecretMode } from '../rules/secret.js';
import { converged, type Outcome } from '../../../engine/rules/outcome.js';
import { pauseOf } from '../../../engine/rules/pause.js';
import { NAMESPACES, SECRETS } from '../../../engine/rules/kubernetes/core.js';
import { isDeleting, type KubeObject } from '../../../engine/rules/kubernetes/object.js';
import { describeTarget, keyOf, type ObjectRef, type Target, targetOf } from '../../../engine/rules/kubernetes/ref.js';
import type { Resource } from '../../../engine/rules/kubernetes/resource.js';
import type { Getter } from './shared-reads.js';

export interface AzureJsonOptions {
  mode: SecretMode;
  watchFilter?: string;
  defaultSubscription?: string;
  endpoints: EndpointOverrides;
}

/** All that a pool's Secret is made from. It holds secret values, so it never leaves an activity. */
export interface Job {
  inputs: SecretInputs;
  lookup?: Lookup;
}

/** A pool, and its Secret if it has one. */
type Subject = Pick<SecretInputs, 'pool' | 'existing'>;

type Verdict = { idle: Outcome } | { refusal: BadInput } | { job: Job };

/** A pause does not end the reading, because a plan shows what it holds back. */
type Finding = Verdict & { pause?: Outcome };

/** The objects that were asked for, other than the pool and its Secret, each with the revision that was found. */
export type Sources = Map<string, number | string | undefined>;

/** Follows a pool's references as far as they go. It reads Kubernetes alone, and throws only when a read fails. */
export async function examine(
  reader: Getter,
  subject: Subject,
  options: AzureJsonOptions,
): Promise<Finding & { sources: Sources }> {
  const sources: Sources = new Map();
  const recording: Getter = {
    async get(resource, ref) {
      const object = await reader.get(resource, ref);
      const revision = object?.metadata.generation ?? object?.metadata.resourceVersion;
      sources.set(describeTarget(targetOf(resource.kind, ref)), revision);
      return object;
    },
  };
  return { ...(await follow(recording, subject, options)), sources };
}

async function follow(reader: Getter, subject: Subject, options: AzureJsonOptions): Promise<Finding> {
  const { pool } = subject;
  if (isDeleting(pool)) return { idle: converged('the pool is being deleted', 'Deleting') };
  if (!passesFilter(pool, options.watchFilter)) {
    return { idle: converged('the pool does not match --azure-watch-filter', 'Filtered') };
  }

  let pause = pauseOf(pool, Date.now()) ?? clusterApiPause(POOLS.kind, pool);
  try {
    const cluster = await readCluster(reader, pool);
    if (typeof cluster === 'string') return { pause, idle: converged(cluster, 'NoClusterYet') };
    pause ??= clusterApiPause('Cluster', cluster);
    return { pause, ...(await readJob(reader, subject, cluster, options)) };
  } catch (error) {
    if (error instanceof BadInput) return { pause, refusal: error };
    throw error;
  }
}

/** The pool's Cluster, or why it has none yet. */
async function readCluster(reader: Getter, pool: Pool): Promise<Cluster | string> {
  const owner = machinePoolRefOf(pool);
  if (!owner) return 'no MachinePool owns the pool yet';
  const machinePool = await getAnyVersion(reader, MACHINE_POOLS, owner);
  if (!machinePool) throw missing(targetOf('MachinePool', owner), "the pool's metadata.ownerReferences");

  const ref = clusterRefOf(machinePool);
  if (!ref) return `MachinePool ${keyOf(owner)} has no cluster name label yet`;
  return (await getAnyVersion(reader, CLUSTERS, ref)) ?? `there is no Cluster ${keyOf(ref)} yet`;
}

async function readJob(
  reader: Getter,
  { pool, existing }: Subject,
  cluster: Cluster,
  options: AzureJsonOptions,
): Promise<Verdict> {
  const clusterName = cluster.metadata.name;
  if (existing && isUsersOwn(existing, clusterName)) {
    return { idle: converged(`Secret ${keyOf(existing.metadata)} is the user's own`, 'UserProvidedSecret') };
  }
  const source = scopeSourceOf(cluster);
  if (!source) return { idle: converged(`Cluster ${clusterName} has no infrastructureRef yet`, 'NoClusterYet') };
  checkClaim(pool, existing);

  const scope = await readScope(reader, source, options.defaultSubscription);
  const principal = await readPrincipal(reader, scope, pool.metadata.namespace ?? '');
  const id = identityToLookUp(pool);
  const lookup = id && { id, endpoints: endpointsOf(scope.cloud, options.endpoints), signIn: signInOf(principal) };
  const inputs = { pool, scope, principal, clusterName, existing, mode: options.mode };
  // Whatever would stop the file from rendering is found now, before Azure is asked for anything.
  fileFields(inputs);
  return { job: { inputs, lookup } };
}

async function readScope(reader: Getter, source: Target, defaultSubscription: string | undefined): Promise<Scope> {
  if (source.kind === AZURE_CLUSTERS.kind) {
    const azureCluster = await reader.get(AZURE_CLUSTERS, source);
    if (!azureCluster) throw missing(source, "the Cluster's spec.infrastructureRef");
    return scopeOfAzureCluster(azureCluster, defaultSubscription);
  }
  const controlPlane = await reader.get(CONTROL_PLANES, source);
  if (!controlPlane) throw missing(source, "the Cluster's spec.controlPlaneRef");
  return scopeOfControlPlane(controlPlane, defaultSubscription);
}

/** The stored secret is read only for a namespace that the identity admits. */
async function readPrincipal(reader: Getter, scope: Scope, namespace: string): Promise<Principal> {
  const identity = await reader.get(CLUSTER_IDENTITIES, scope.identity);
  if (!identity) {
    const field = `spec.identityRef of ${describeTarget(scope.source)}`;
    throw missing(targetOf(CLUSTER_IDENTITIES.kind, scope.identity), field);
  }
  const home = admitsByLabel(identity, namespace) ? await reader.get(NAMESPACES, { name: namespace }) : undefined;
  checkAdmission(identity, namespace, home?.metadata.labels);

  const stored = storedSecretRefOf(identity);
  return principalOf(identity, stored && (await reader.get(SECRETS, stored)));
}

/** A reader asks discovery about a version that it finds no path for, and then answers that the object is absent. */
async function getAnyVersion<T extends KubeObject>(
  reader: Getter,
  [preferred, older]: Versions<Resource<T>>,
  ref: ObjectRef,
): Promise<T | undefined> {
  return (await reader.get(preferred, ref)) ?? (await reader.get(older, ref));
}
