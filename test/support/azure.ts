export const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';
export const CLUSTER_LABEL = 'cluster.x-k8s.io/cluster-name';

export function identityId(name: string, subscription = 'sub-9') {
  return `/subscriptions/${subscription}/resourceGroups/ids/providers/Microsoft.ManagedIdentity/userAssignedIdentities/${name}`;
}

/** The part of a pool's spec that makes it need a lookup. */
export function userAssigned(resourceId: string) {
  return { identity: 'UserAssigned', userAssignedIdentities: [{ providerID: `azure://${resourceId}` }] };
}

export function base64(value: string | Buffer) {
  return Buffer.from(value).toString('base64');
}

/** The text of azure.json in a Secret. */
export function fileIn(secret) {
  return secret && Buffer.from(secret.data['azure.json'], 'base64').toString();
}

/** Manifests for the Cluster `oak` and its pools, which both Cluster API's real CRDs and the sandbox's accept. */
export function clusterApiManifests(namespace: string, version: 'v1beta1' | 'v1beta2' = 'v1beta2') {
  const azure = (kind: string, name: string, spec: object, metadata = {}) => ({
    apiVersion: `${INFRASTRUCTURE}/v1beta1`,
    kind,
    metadata: { namespace, name, ...metadata },
    spec,
  });
  const core = (kind: string, name: string, spec: object, metadata = {}) => ({
    ...azure(kind, name, spec, metadata),
    apiVersion: `cluster.x-k8s.io/${version}`,
  });
  const ref = (kind: string, name: string) =>
    version === 'v1beta2'
      ? { apiGroup: INFRASTRUCTURE, kind, name }
      : { apiVersion: `${INFRASTRUCTURE}/v1beta1`, kind, name, namespace };
  const identityRef = { kind: 'AzureClusterIdentity', name: 'principal' };

  return {
    ref,
    storedSecret: (value: string | Buffer) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace, name: 'stored' },
      data: { clientSecret: base64(value) },
    }),
    identity: (spec = {}) =>
      azure('AzureClusterIdentity', 'principal', {
        type: 'ServicePrincipal',
        tenantID: 'ten-1',
        clientID: 'app-1',
        clientSecret: { namespace, name: 'stored' },
        allowedNamespaces: {},
        ...spec,
      }),
    azureCluster: (spec = {}, name = 'oak') =>
      azure('AzureCluster', name, { location: 'westeurope', subscriptionID: 'sub-1', identityRef, ...spec }),
    controlPlane: (spec = {}, metadata = {}) =>
      azure(
        'AzureManagedControlPlane',
        'fir-cp',
        {
          location: 'eastus',
          subscriptionID: 'sub-3',
          resourceGroupName: 'fir-rg',
          version: 'v1.33.0',
          identityRef,
          ...spec,
        },
        metadata,
      ),
    cluster: (spec = {}, metadata = {}) =>
      core('Cluster', 'oak', { infrastructureRef: ref('AzureCluster', 'oak'), ...spec }, metadata),
    machinePool: (name = 'workers') =>
      core(
        'MachinePool',
        name,
        {
          clusterName: 'oak',
          template: {
            spec: {
              clusterName: 'oak',
              bootstrap: { dataSecretName: 'bootstrap' },
              infrastructureRef: ref('AzureMachinePool', name),
            },
          },
        },
        { labels: { [CLUSTER_LABEL]: 'oak' } },
      ),
    /** `owner` is the MachinePool as the server returned it: with any other UID, the pool is garbage. */
    pool: (owner, spec = {}, metadata = {}) =>
      azure(
        'AzureMachinePool',
        owner.metadata.name,
        { location: 'northpole', template: { vmSize: 'Standard_D2s_v5', osDisk: { osType: 'Linux' } }, ...spec },
        {
          ownerReferences: [
            { apiVersion: owner.apiVersion, kind: 'MachinePool', name: owner.metadata.name, uid: owner.metadata.uid },
          ],
          ...metadata,
        },
      ),
  };
}
