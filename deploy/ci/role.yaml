# An account for `evenkeel plan` in CI. It can write nothing, and can read no Secret.
# It does read Ingresses, ConfigMaps and APISIX's kinds, ApisixConsumers too, so keep credentials in Secrets and not in those.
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
    resources: [namespaces, services, configmaps]
    verbs: [get, list]
  # Pods are read for an ApisixUpstream's subsets, and for a Service whose selector changes.
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, ingressclasses]
    verbs: [get, list]
  - apiGroups: [apisix.apache.org]
    resources:
      [
        gatewayproxies,
        apisixpluginconfigs,
        httproutepolicies,
        backendtrafficpolicies,
        apisixroutes,
        apisixupstreams,
        apisixtlses,
        apisixconsumers,
        apisixglobalrules,
      ]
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
