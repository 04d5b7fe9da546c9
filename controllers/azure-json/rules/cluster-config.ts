import type { ObjectRef } from 'evenkeel';
import { describeTarget, type Target, targetOf } from 'evenkeel/engine';

import { ownValue } from '../../../util/json.js';
import { quote } from '../../../util/text.js';
import { BadInput, requireValid } from './bad-input.js';
import { type Cloud, parseCloud } from './clouds.js';
import {
  AZURE_CLUSTERS,
  type AzureCluster,
  type Cluster,
  CLUSTER_NAME_LABEL,
  CONTROL_PLANES,
  type ControlPlane,
  type Overrides,
  type Subnet,
} from './resources.js';

/** Says where in Azure a cluster lives. We fill in the defaults that CAPZ's webhooks would store, but never write them. */
export interface ClusterConfig {
  /** All this came from that AzureCluster or AzureManagedControlPlane. */
  source: Target;
  cloud: Cloud;
  subscription: string;
  identity: ObjectRef;
  location: string;
  resourceGroup: string;
  vnet: { name: string; resourceGroup: string };
  subnet: { name: string; securityGroup: string; routeTable: string };
  loadBalancer: string;
  extendedLocation?: { type: string; name: string };
  overrides?: Overrides;
}

/** Names the object that holds a Cluster's Azure settings, unless the Cluster has no infrastructure yet. */
export function configSourceOf(cluster: Cluster): Target | undefined {
  const { infrastructureRef, controlPlaneRef } = cluster.spec ?? {};
  if (!infrastructureRef) return undefined;

  const { namespace } = cluster.metadata;
  const subject = describeTarget(targetOf('Cluster', cluster.metadata));
  if (infrastructureRef.kind === AZURE_CLUSTERS.kind) {
    return { kind: AZURE_CLUSTERS.kind, namespace, name: infrastructureRef.name ?? '' };
  }
  if (infrastructureRef.kind !== 'AzureManagedCluster') {
    throw new BadInput({
      reason: 'UnsupportedInfrastructure',
      message: `${subject} has infrastructure of kind ${quote(infrastructureRef.kind ?? '')}, which has no azure.json`,
      fix: "Point the Cluster's spec.infrastructureRef at an AzureCluster or an AzureManagedCluster.",
    });
  }
  if (!controlPlaneRef?.name) {
    throw new BadInput({
      reason: 'ControlPlaneRefMissing',
      message: `${subject} is a managed cluster with no spec.controlPlaneRef`,
      fix: "Point the Cluster's spec.controlPlaneRef at its AzureManagedControlPlane.",
    });
  }
  return { kind: CONTROL_PLANES.kind, namespace, name: controlPlaneRef.name };
}

export function configOfAzureCluster(azureCluster: AzureCluster, defaultSubscription?: string): ClusterConfig {
  const { name } = azureCluster.metadata;
  const spec = azureCluster.spec ?? {};
  const { vnet, subnets, nodeOutboundLB, apiServerLB } = spec.networkSpec ?? {};
  const resourceGroup = firstOf(spec.resourceGroup, name);
  const nodeSubnets = (subnets ?? []).filter(({ role }) => role === 'node' || role === 'cluster');
  // Nodes go out through a NAT gateway, which cannot carry IPv6.
  const needsOutboundLB =
    spec.controlPlaneEnabled !== false &&
    apiServerLB?.type !== 'Internal' &&
    nodeSubnets.some(({ cidrBlocks }) => cidrBlocks?.some((block) => block.includes(':')));

  return {
    ...accountOf(AZURE_CLUSTERS.kind, azureCluster, defaultSubscription),
    resourceGroup,
    vnet: { name: firstOf(vnet?.name, `${name}-vnet`), resourceGroup: firstOf(vnet?.resourceGroup, resourceGroup) },
    subnet: subnetNames(name, nodeSubnets[0]),
    loadBalancer: nodeOutboundLB || needsOutboundLB ? firstOf(nodeOutboundLB?.name, name) : '',
    extendedLocation: { type: spec.extendedLocation?.type ?? '', name: spec.extendedLocation?.name ?? '' },
    overrides: spec.cloudProviderConfigOverrides ?? undefined,
  };
}

export function configOfControlPlane(controlPlane: ControlPlane, defaultSubscription?: string): ClusterConfig {
  const { metadata, spec } = controlPlane;
  const resourceGroup = firstOf(spec?.resourceGroupName, ownValue(metadata.labels, CLUSTER_NAME_LABEL));
  return {
    ...accountOf(CONTROL_PLANES.kind, controlPlane, defaultSubscription),
    resourceGroup,
    vnet: {
      name: firstOf(spec?.virtualNetwork?.name, metadata.name),
      resourceGroup: firstOf(spec?.virtualNetwork?.resourceGroup, resourceGroup),
    },
    subnet: { name: '', securityGroup: '', routeTable: '' },
    loadBalancer: 'kubernetes',
  };
}

function identityRefOf({ metadata, spec }: AzureCluster | ControlPlane): ObjectRef | undefined {
  const { name, namespace } = spec?.identityRef ?? {};
  return name ? { namespace: firstOf(namespace, metadata.namespace), name } : undefined;
}

/** Values made with `echo` end in a newline, and CAPZ cuts exactly one. */
export function withoutNewline(text: string): string {
  return text.endsWith('\n') ? text.slice(0, -1) : text;
}

function accountOf(kind: string, object: AzureCluster | ControlPlane, defaultSubscription: string | undefined) {
  const source = targetOf(kind, object.metadata);
  const subject = describeTarget(source);
  const cloud = requireValid(parseCloud(object.spec?.azureEnvironment ?? ''), {
    reason: 'UnknownCloud',
    at: `spec.azureEnvironment of ${subject}`,
    fix: 'Set spec.azureEnvironment to one of those names.',
  });
  const subscription = withoutNewline(firstOf(object.spec?.subscriptionID, defaultSubscription));
  if (!subscription) {
    throw new BadInput({
      reason: 'SubscriptionMissing',
      message: `${subject} has no spec.subscriptionID`,
      fix: "Set spec.subscriptionID, or AZURE_SUBSCRIPTION_ID in Evenkeel's environment.",
    });
  }
  const identity = identityRefOf(object);
  if (!identity) {
    throw new BadInput({
      reason: 'IdentityRefMissing',
      message: `${subject} has no spec.identityRef`,
      fix: 'Point spec.identityRef at an AzureClusterIdentity.',
    });
  }
  return { source, cloud, subscription, identity, location: object.spec?.location ?? '' };
}

function subnetNames(clusterName: string, subnet: Subnet | undefined): ClusterConfig['subnet'] {
  const prefix = subnet?.role === 'cluster' ? clusterName : `${clusterName}-node`;
  return {
    name: firstOf(subnet?.name, subnet?.role === 'node' ? `${prefix}-subnet-1` : `${prefix}-subnet`),
    securityGroup: firstOf(subnet?.securityGroup?.name, `${prefix}-nsg`),
    routeTable: firstOf(subnet?.routeTable?.name, `${prefix}-routetable`),
  };
}

/** Go cannot tell an empty string from an absent one, so both take the default. */
function firstOf(...values: (string | null | undefined)[]): string {
  return values.find(Boolean) ?? '';
}
