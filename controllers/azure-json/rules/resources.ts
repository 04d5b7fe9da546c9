import { type KubeObject, labelSelectorSchema, type ObjectRef, type Resource } from 'evenkeel';
import { describeTarget, groupOf, metadataOf, objectSchema, type Outcome, targetOf } from 'evenkeel/engine';
import { z } from 'zod';

import { isObject, ownValue } from '../../../util/json.js';

export const CLUSTER_API_GROUP = 'cluster.x-k8s.io';
export const CLUSTER_NAME_LABEL = 'cluster.x-k8s.io/cluster-name';
const WATCH_FILTER_LABEL = 'cluster.x-k8s.io/watch-filter';
const CLUSTER_API_PAUSE = 'cluster.x-k8s.io/paused';

const text = z.string().nullish();
const flag = z.boolean().nullish();
const integer = z.number().nullish();
const quantity = z.union([z.number(), z.string()]).nullish();
const named = z.looseObject({ name: text }).nullish();
const reference = z.looseObject({ kind: text, name: text, namespace: text }).nullish();

const poolSchema = objectSchema.extend({
  spec: z
    .looseObject({
      identity: z.enum(['None', 'SystemAssigned', 'UserAssigned']).nullish(),
      userAssignedIdentities: z.array(z.looseObject({ providerID: z.string() })).nullish(),
    })
    .nullish(),
});

/** The fields read here are the same in `v1beta1` and `v1beta2`. */
const clusterSchema = objectSchema.extend({
  spec: z.looseObject({ paused: flag, infrastructureRef: reference, controlPlaneRef: reference }).nullish(),
});

const rateLimitSchema = z.looseObject({
  cloudProviderRateLimit: flag,
  cloudProviderRateLimitQPS: quantity,
  cloudProviderRateLimitBucket: integer,
  cloudProviderRateLimitQPSWrite: quantity,
  cloudProviderRateLimitBucketWrite: integer,
});

const overridesSchema = z.looseObject({
  rateLimits: z.array(z.looseObject({ name: z.string(), config: rateLimitSchema.nullish() })).nullish(),
  backOffs: z
    .looseObject({
      cloudProviderBackoff: flag,
      cloudProviderBackoffRetries: integer,
      cloudProviderBackoffExponent: quantity,
      cloudProviderBackoffDuration: integer,
      cloudProviderBackoffJitter: quantity,
    })
    .nullish(),
});

const account = { azureEnvironment: text, location: text, subscriptionID: text, identityRef: reference };
const virtualNetwork = z.looseObject({ name: text, resourceGroup: text }).nullish();

const subnetSchema = z.looseObject({
  name: text,
  role: text,
  cidrBlocks: z.array(z.string()).nullish(),
  securityGroup: named,
  routeTable: named,
});

const azureClusterSchema = objectSchema.extend({
  spec: z
    .looseObject({
      ...account,
      resourceGroup: text,
      controlPlaneEnabled: flag,
      extendedLocation: z.looseObject({ type: text, name: text }).nullish(),
      cloudProviderConfigOverrides: overridesSchema.nullish(),
      networkSpec: z
        .looseObject({
          vnet: virtualNetwork,
          subnets: z.array(subnetSchema).nullish(),
          nodeOutboundLB: named,
          apiServerLB: z.looseObject({ type: text }).nullish(),
        })
        .nullish(),
    })
    .nullish(),
});

const controlPlaneSchema = objectSchema.extend({
  spec: z.looseObject({ ...account, resourceGroupName: text, virtualNetwork }).nullish(),
});

const identitySchema = objectSchema.extend({
  spec: z
    .looseObject({
      type: text,
      tenantID: text,
      clientID: text,
      clientSecret: reference,
      certPath: text,
      allowedNamespaces: z
        .looseObject({ list: z.array(z.string()).nullish(), selector: labelSelectorSchema.nullish() })
        .nullish(),
    })
    .nullish(),
});

export type Pool = z.infer<typeof poolSchema>;
export type Cluster = z.infer<typeof clusterSchema>;
export type AzureCluster = z.infer<typeof azureClusterSchema>;
export type ControlPlane = z.infer<typeof controlPlaneSchema>;
export type ClusterIdentity = z.infer<typeof identitySchema>;
export type Subnet = z.infer<typeof subnetSchema>;
export type Overrides = z.infer<typeof overridesSchema>;
export type RateLimit = z.infer<typeof rateLimitSchema>;

const azure = { group: 'infrastructure.cluster.x-k8s.io', version: 'v1beta1', namespaced: true };

export const POOLS: Resource<Pool> = {
  ...azure,
  kind: 'AzureMachinePool',
  plural: 'azuremachinepools',
  schema: poolSchema,
};

export const AZURE_CLUSTERS: Resource<AzureCluster> = {
  ...azure,
  kind: 'AzureCluster',
  plural: 'azureclusters',
  schema: azureClusterSchema,
};

export const CONTROL_PLANES: Resource<ControlPlane> = {
  ...azure,
  kind: 'AzureManagedControlPlane',
  plural: 'azuremanagedcontrolplanes',
  schema: controlPlaneSchema,
};

export const CLUSTER_IDENTITIES: Resource<ClusterIdentity> = {
  ...azure,
  kind: 'AzureClusterIdentity',
  plural: 'azureclusteridentities',
  schema: identitySchema,
};

/** Holds a kind in both versions that we can read. The preferred one comes first. */
export type Versions<T extends Resource> = readonly [T, T];

function inBothVersions<T extends Resource>(preferred: T): Versions<T> {
  return [preferred, { ...preferred, version: 'v1beta1' }];
}

const clusterApi = { group: CLUSTER_API_GROUP, version: 'v1beta2', namespaced: true };

export const CLUSTERS: Versions<Resource<Cluster>> = inBothVersions({
  ...clusterApi,
  kind: 'Cluster',
  plural: 'clusters',
  schema: clusterSchema,
});

/** We need only the cluster name label of a MachinePool, so we read only its metadata. */
export const MACHINE_POOLS: Versions<Resource> = inBothVersions(
  metadataOf({ ...clusterApi, kind: 'MachinePool', plural: 'machinepools', schema: objectSchema }),
);

/** Cluster API makes a MachinePool the pool's owner shortly after both are created. */
export function machinePoolRefOf({ metadata }: KubeObject): ObjectRef | undefined {
  const owner = metadata.ownerReferences?.find(
    ({ kind, apiVersion }) => kind === 'MachinePool' && groupOf(apiVersion) === CLUSTER_API_GROUP,
  );
  return owner && { namespace: metadata.namespace, name: owner.name };
}

export function clusterRefOf({ metadata }: KubeObject): ObjectRef | undefined {
  const name = ownValue(metadata.labels, CLUSTER_NAME_LABEL);
  return name ? { namespace: metadata.namespace, name } : undefined;
}

export function matchesWatchFilter({ metadata }: KubeObject, watchFilter: string | undefined): boolean {
  return !watchFilter || ownValue(metadata.labels, WATCH_FILTER_LABEL) === watchFilter;
}

/** Returns a pass's outcome while Cluster API has paused a pool or its Cluster, as it does during `clusterctl move`. */
export function clusterApiPause(
  kind: string,
  { metadata, spec }: KubeObject & { spec?: unknown },
): Outcome | undefined {
  const bySpec = kind === 'Cluster' && isObject(spec) && spec.paused === true;
  if (!bySpec && ownValue(metadata.annotations, CLUSTER_API_PAUSE) === undefined) return undefined;
  const marker = bySpec ? 'spec.paused' : `the annotation ${CLUSTER_API_PAUSE}`;
  return {
    state: 'Paused',
    reason: 'PausedByClusterAPI',
    message: `${describeTarget(targetOf(kind, metadata))} is paused by ${marker}`,
    fix: `Remove ${marker} from that ${kind} when it may be written again.`,
  };
}
