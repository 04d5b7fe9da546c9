# Slim stand-ins for the CRDs of Cluster API v1.14 and its Azure provider v1.26.
# Fields that Evenkeel reads keep their defaults, and everything else is preserved unchecked.
apiVersion: v1
kind: List
metadata: {}
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: clusters.cluster.x-k8s.io
    spec:
      group: cluster.x-k8s.io
      scope: Namespaced
      names: { kind: Cluster, plural: clusters, shortNames: [cl] }
      versions:
        - name: v1beta1
          served: true
          storage: false
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
                spec:
                  <<: *open
                  properties:
                    paused: { type: boolean }
                    infrastructureRef: *open
                    controlPlaneRef: *open
        - name: v1beta2
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  <<: *open
                  properties:
                    paused: { type: boolean }
                    infrastructureRef: &contractRef
                      type: object
                      required: [apiGroup, kind, name]
                      properties: { apiGroup: { type: string }, kind: { type: string }, name: { type: string } }
                    controlPlaneRef: *contractRef
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: machinepools.cluster.x-k8s.io
    spec:
      group: cluster.x-k8s.io
      scope: Namespaced
      names: { kind: MachinePool, plural: machinepools, shortNames: [mp] }
      versions:
        - name: v1beta1
          served: true
          storage: false
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  <<: *open
                  required: [clusterName]
                  properties:
                    clusterName: { type: string }
        - name: v1beta2
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  <<: *open
                  required: [clusterName]
                  properties:
                    clusterName: { type: string }
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: azuremachinepools.infrastructure.cluster.x-k8s.io
    spec:
      group: infrastructure.cluster.x-k8s.io
      scope: Namespaced
      names: { kind: AzureMachinePool, plural: azuremachinepools, shortNames: [amp] }
      versions:
        - name: v1beta1
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  <<: *open
                  properties:
                    identity: { type: string, default: None, enum: [None, SystemAssigned, UserAssigned] }
                    userAssignedIdentities:
                      type: array
                      items: { type: object, required: [providerID], properties: { providerID: { type: string } } }
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: azureclusters.infrastructure.cluster.x-k8s.io
    spec:
      group: infrastructure.cluster.x-k8s.io
      scope: Namespaced
      names: { kind: AzureCluster, plural: azureclusters }
      versions:
        - name: v1beta1
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  <<: *open
                  required: [location]
                  properties:
                    location: { type: string }
                    controlPlaneEnabled: { type: boolean, default: true }
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: azuremanagedclusters.infrastructure.cluster.x-k8s.io
    spec:
      group: infrastructure.cluster.x-k8s.io
      scope: Namespaced
      names: { kind: AzureManagedCluster, plural: azuremanagedclusters, shortNames: [amc] }
      versions:
        - name: v1beta1
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec: *open
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: azuremanagedcontrolplanes.infrastructure.cluster.x-k8s.io
    spec:
      group: infrastructure.cluster.x-k8s.io
      scope: Namespaced
      names: { kind: AzureManagedControlPlane, plural: azuremanagedcontrolplanes, shortNames: [amcp] }
      versions:
        - name: v1beta1
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  <<: *open
                  required: [identityRef, location, resourceGroupName]
                  properties:
                    identityRef: *open
                    location: { type: string }
                    resourceGroupName: { type: string }
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: azureclusteridentities.infrastructure.cluster.x-k8s.io
    spec:
      group: infrastructure.cluster.x-k8s.io
      scope: Namespaced
      names: { kind: AzureClusterIdentity, plural: azureclusteridentities }
      versions:
        - name: v1beta1
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  <<: *open
                  required: [type, tenantID, clientID]
                  properties:
                    tenantID: { type: string }
                    clientID: { type: string }
                    type:
                      type: string
                      enum:
                        - ServicePrincipal
                        - ManualServicePrincipal
                        - ServicePrincipalCertificate
                        - UserAssignedMSI
                        - WorkloadIdentity
                        - UserAssignedIdentityCredential
