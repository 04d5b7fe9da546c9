apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sharedconfigs.example.com
spec:
  group: example.com
  # It writes to many namespaces, so only those who may change the whole cluster should be able to make one.
  scope: Cluster
  names: { kind: SharedConfig, plural: sharedconfigs }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Copies, type: integer, jsonPath: .status.copies }
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [namespaceSelector, data]
              properties:
                namespaceSelector:
                  type: object
                  # An empty selector would match every namespace, so a misspelt key must not leave one behind.
                  minProperties: 1
                  properties:
                    matchLabels: { type: object, minProperties: 1, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      minItems: 1
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string }
                          operator: { type: string }
                          values: { type: array, items: { type: string } }
                data: { type: object, additionalProperties: { type: string } }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
