# An account for `evenkeel plan` in CI. It can write nothing, and can read no Secret.
# It does read GatewayProxies, Ingresses and ApisixPluginConfigs, so keep credentials in Secrets and not in those.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: evenkeel-plan
  namespace: evenkeel
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenkeel-plan
rules:
  - apiGroups: ['']
    resources: [namespaces, services]
    verbs: [get, list]
  # Only for a Service whose selector changes. Without it, such a Service is taken to keep its endpoints.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, ingressclasses]
    verbs: [get, list]
  - apiGroups: [apisix.apache.org]
    resources: [gatewayproxies, apisixpluginconfigs, httproutepolicies, backendtrafficpolicies]
    verbs: [get, list]
  - apiGroups: [external-secrets.io]
    resources: [clusterexternalsecrets, externalsecrets]
    verbs: [get, list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinepools]
    verbs: [get, list]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azuremachinepools, azureclusters, azuremanagedcontrolplanes, azureclusteridentities]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evenkeel-plan
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: evenkeel-plan
subjects:
  - kind: ServiceAccount
    name: evenkeel-plan
    namespace: evenkeel
