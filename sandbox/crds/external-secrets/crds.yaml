# Slim stand-ins for External Secrets Operator's CRDs: the fields that Evenkeel reads, and every default.
# One List, so that both kinds can share the schema of a child's spec, whose defaults apply in each.
apiVersion: v1
kind: List
metadata: {}
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: externalsecrets.external-secrets.io
    spec:
      group: external-secrets.io
      scope: Namespaced
      names: { kind: ExternalSecret, plural: externalsecrets, shortNames: [es] }
      versions:
        - name: v1
          served: true
          storage: true
          subresources: { status: {} }
          additionalPrinterColumns:
            - { name: Store, type: string, jsonPath: .spec.secretStoreRef.name }
            - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
                spec: &childSpec
                  <<: *open
                  properties:
                    refreshInterval: { type: string, default: 1h0m0s }
                    data:
                      type: array
                      items:
                        <<: *open
                        required: [secretKey, remoteRef]
                        properties:
                          secretKey: { type: string }
                          remoteRef: *open
                          sourceRef: &sourceRef
                            <<: *open
                            properties:
                              generatorRef:
                                <<: *open
                                properties:
                                  apiVersion: { type: string, default: generators.external-secrets.io/v1alpha1 }
                    dataFrom:
                      type: array
                      items:
                        <<: *open
                        properties:
                          sourceRef: *sourceRef
                          rewrite:
                            type: array
                            items:
                              <<: *open
                              properties:
                                merge:
                                  <<: *open
                                  properties:
                                    conflictPolicy: { type: string, default: Error }
                                    into: { type: string, default: '' }
                                    priorityPolicy: { type: string, default: Strict }
                                    strategy: { type: string, default: Extract }
                    target:
                      <<: *open
                      default: {}
                      properties:
                        creationPolicy: { type: string, default: Owner }
                        deletionPolicy: { type: string, default: Retain }
                        template:
                          <<: *open
                          properties:
                            engineVersion: { type: string, default: v2 }
                            mergePolicy: { type: string, default: Replace }
                            templateFrom:
                              type: array
                              items:
                                <<: *open
                                properties:
                                  target: { type: string, default: Data }
                                  configMap: &templateSource
                                    <<: *open
                                    properties:
                                      items:
                                        type: array
                                        items:
                                          <<: *open
                                          properties:
                                            templateAs: { type: string, default: Values }
                                  secret: *templateSource

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: clusterexternalsecrets.external-secrets.io
    spec:
      group: external-secrets.io
      scope: Cluster
      names: { kind: ClusterExternalSecret, plural: clusterexternalsecrets, shortNames: [ces] }
      versions:
        - name: v1
          served: true
          storage: true
          subresources: { status: {} }
          additionalPrinterColumns:
            - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
            - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  <<: *open
                  required: [externalSecretSpec]
                  properties:
                    externalSecretSpec: *childSpec
                    externalSecretName: { type: string, minLength: 1, maxLength: 253 }
                    externalSecretMetadata:
                      type: object
                      properties:
                        labels: &stringMap { type: object, additionalProperties: { type: string } }
                        annotations: *stringMap
                    namespaces: &strings { type: array, items: { type: string } }
                    namespaceSelector: &selector
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels: *stringMap
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required: [key, operator]
                            properties: { key: { type: string }, operator: { type: string }, values: *strings }
                    namespaceSelectors: { type: array, items: *selector }
                    refreshTime: { type: string }
                # Closed, so that a field which a real cluster would prune is pruned here too.
                status:
                  type: object
                  properties:
                    externalSecretName: { type: string }
                    provisionedNamespaces: *strings
                    failedNamespaces:
                      type: array
                      items:
                        type: object
                        required: [namespace]
                        properties: { namespace: { type: string }, reason: { type: string } }
                    conditions:
                      type: array
                      items:
                        type: object
                        required: [type, status]
                        properties: { type: { type: string }, status: { type: string }, message: { type: string } }
