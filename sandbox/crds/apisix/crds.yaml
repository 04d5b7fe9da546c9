# Slim stand-ins for APISIX Ingress Controller's CRDs: the defaults that Evenkeel relies on, and any other field kept.
apiVersion: v1
kind: List
metadata: {}
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: gatewayproxies.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: GatewayProxy, plural: gatewayproxies }
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  required: [provider]
                  properties:
                    pluginMetadata: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
                    publishService: &text { type: string }
                    statusAddress: &texts { type: array, items: *text }
                    plugins:
                      type: array
                      items:
                        <<: *open
                        properties: { name: *text, enabled: &flag { type: boolean } }
                    provider:
                      <<: *open
                      properties:
                        controlPlane:
                          <<: *open
                          properties: { mode: *text, endpoints: *texts, tlsVerify: *flag }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: apisixpluginconfigs.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: ApisixPluginConfig, plural: apisixpluginconfigs, shortNames: [apc] }
      versions:
        - name: v2
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  type: object
                  required: [plugins]
                  properties:
                    ingressClassName: *text
                    plugins:
                      type: array
                      items:
                        <<: *open
                        required: [name]
                        properties: { name: *text, secretRef: *text, enable: { type: boolean, default: true } }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: httproutepolicies.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: HTTPRoutePolicy, plural: httproutepolicies }
      versions:
        - name: v1alpha1
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  type: object
                  required: [targetRefs]
                  properties:
                    priority: &integer { type: integer }
                    vars: { type: array, items: { x-kubernetes-preserve-unknown-fields: true } }
                    targetRefs: &targets
                      type: array
                      items:
                        type: object
                        required: [group, kind, name]
                        properties: { group: *text, kind: *text, name: *text, sectionName: *text }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: backendtrafficpolicies.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: BackendTrafficPolicy, plural: backendtrafficpolicies }
      versions:
        - name: v1alpha1
          served: true
          storage: true
          subresources: { status: {} }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *open
                spec:
                  type: object
                  required: [targetRefs]
                  properties:
                    targetRefs: *targets
                    scheme: &http { type: string, default: http }
                    passHost: { type: string, default: pass }
                    upstreamHost: *text
                    retries: *integer
                    timeout:
                      type: object
                      properties: { connect: &minute { type: string, default: 60s }, send: *minute, read: *minute }
                    loadbalancer:
                      type: object
                      properties:
                        type: { type: string, default: roundrobin }
                        hashOn: { type: string, default: vars }
                        key: *text
                    healthCheck:
                      type: object
                      properties:
                        active: &check { <<: *open, properties: { type: *http } }
                        passive: *check
