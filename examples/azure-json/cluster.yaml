# A cluster with one pool whose nodes run as a user-assigned managed identity.
# The IDs and the password are made up: only the sandbox's stand-in for Azure knows them.
apiVersion: v1
kind: Namespace
metadata:
  name: fleet
---
apiVersion: v1
kind: Secret
metadata:
  name: capz-password
  namespace: fleet
stringData:
  clientSecret: not-a-real-password
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterIdentity
metadata:
  name: capz
  namespace: fleet
spec:
  type: ServicePrincipal
  tenantID: 11111111-1111-1111-1111-111111111111
  clientID: 22222222-2222-2222-2222-222222222222
  clientSecret: { name: capz-password, namespace: fleet }
  allowedNamespaces:
    list: [fleet]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: harbour
  namespace: fleet
spec:
  location: westeurope
  subscriptionID: 33333333-3333-3333-3333-333333333333
  identityRef: { kind: AzureClusterIdentity, name: capz }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: harbour
  namespace: fleet
spec:
  infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureCluster, name: harbour }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: workers
  namespace: fleet
  labels:
    cluster.x-k8s.io/cluster-name: harbour
spec:
  clusterName: harbour
  template:
    spec:
      clusterName: harbour
      bootstrap: { dataSecretName: workers-bootstrap }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureMachinePool, name: workers }
---
# Cluster API makes the MachinePool this pool's owner, and the Secret is written after that.
# The sandbox runs no Cluster API, and sets the owner itself.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachinePool
metadata:
  name: workers
  namespace: fleet
spec:
  location: westeurope
  template:
    vmSize: Standard_D2s_v5
    osDisk: { osType: Linux }
  identity: UserAssigned
  userAssignedIdentities:
    - providerID: azure:///subscriptions/33333333-3333-3333-3333-333333333333/resourceGroups/identities/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes
