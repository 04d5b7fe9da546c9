# What each controller may do, as its definition in controllers/ declares it. A test keeps the two equal.
external-secrets:
  - { group: external-secrets.io, resources: [clusterexternalsecrets], verbs: [get, list, watch, patch] }
  - { group: external-secrets.io, resources: [clusterexternalsecrets/status], verbs: [patch] }
  - { group: external-secrets.io, resources: [clusterexternalsecrets/finalizers], verbs: [update] }
  - { group: external-secrets.io, resources: [externalsecrets], verbs: [get, list, watch, create, update, delete] }
  - { group: '', resources: [namespaces], verbs: [get, list, watch, patch] }
  - { group: '', resources: [events], verbs: [get, create] }

ingress:
  - { group: networking.k8s.io, resources: [ingresses, ingressclasses], verbs: [get, list, watch] }
  - { group: networking.k8s.io, resources: [ingresses/status], verbs: [patch] }
  - { group: apisix.apache.org, resources: [gatewayproxies], verbs: [get, list, watch, patch] }
  - group: apisix.apache.org
    resources:
      [
        apisixpluginconfigs,
        httproutepolicies,
        backendtrafficpolicies,
        apisixroutes,
        apisixupstreams,
        apisixtlses,
        apisixconsumers,
        apisixglobalrules,
      ]
    verbs: [get, list, watch]
  - group: apisix.apache.org
    resources:
      [
        apisixpluginconfigs/status,
        httproutepolicies/status,
        backendtrafficpolicies/status,
        apisixroutes/status,
        apisixupstreams/status,
        apisixtlses/status,
        apisixconsumers/status,
        apisixglobalrules/status,
      ]
    verbs: [patch]
  - { group: discovery.k8s.io, resources: [endpointslices], verbs: [get, list, watch] }
  - { group: '', resources: [services, secrets, configmaps, pods], verbs: [get, list, watch] }
  - { group: coordination.k8s.io, resources: [leases], verbs: [get, create, update] }
  - { group: '', resources: [events], verbs: [get, create] }

azure-json:
  - group: infrastructure.cluster.x-k8s.io
    resources: [azuremachinepools, azureclusters, azuremanagedcontrolplanes, azureclusteridentities]
    verbs: [get, list, watch]
  - { group: cluster.x-k8s.io, resources: [clusters, machinepools], verbs: [get, list, watch] }
  - { group: '', resources: [namespaces], verbs: [get, list, watch] }
  - { group: '', resources: [secrets], verbs: [get, list, watch, create, update] }
  - { group: '', resources: [events], verbs: [get, create] }
