# Slim stand-ins for the CRDs of APISIX's own kinds: each field's type and default, and none of the other validation.
apiVersion: v1
kind: List
metadata: {}
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: apisixroutes.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: ApisixRoute, plural: apisixroutes, shortNames: [ar] }
      versions:
        - name: v2
          served: true
          storage: true
          subresources: { status: {} }
          additionalPrinterColumns: &columns
            - { name: Accepted, type: string, jsonPath: '.status.conditions[0].status' }
            - { name: Reason, type: string, jsonPath: '.status.conditions[0].reason' }
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: &status { type: object, x-kubernetes-preserve-unknown-fields: true }
                spec:
                  type: object
                  properties:
                    ingressClassName: { type: string }
                    http:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: { type: string }
                          priority: { type: integer }
                          websocket: { type: boolean }
                          timeout: &timeout
                            type: object
                            properties: { connect: { type: string }, read: { type: string }, send: { type: string } }
                          match:
                            type: object
                            required: [paths]
                            properties:
                              hosts: &texts { type: array, items: { type: string } }
                              paths: *texts
                              methods: *texts
                              remoteAddrs: *texts
                              filter_func: { type: string }
                              exprs:
                                type: array
                                items:
                                  type: object
                                  required: [subject, op]
                                  properties:
                                    subject:
                                      type: object
                                      required: [scope]
                                      properties: { scope: { type: string }, name: { type: string } }
                                    op: { type: string }
                                    value: { type: string }
                                    set: *texts
                          backends:
                            type: array
                            items:
                              type: object
                              required: [serviceName, servicePort]
                              properties:
                                <<: &backend
                                  serviceName: { type: string }
                                  servicePort: { x-kubernetes-int-or-string: true }
                                  resolveGranularity: { type: string }
                                  subset: { type: string }
                                weight: { type: integer }
                          upstreams:
                            type: array
                            items:
                              type: object
                              properties: { name: { type: string }, weight: { type: integer } }
                          plugin_config_name: { type: string }
                          plugin_config_namespace: { type: string }
                          plugins: &plugins
                            type: array
                            items:
                              type: object
                              required: [name]
                              properties:
                                name: { type: string }
                                enable: { type: boolean, default: true }
                                config: { x-kubernetes-preserve-unknown-fields: true }
                                secretRef: { type: string }
                          authentication:
                            type: object
                            required: [enable, type]
                            properties:
                              enable: { type: boolean }
                              type: { type: string }
                              keyAuth: { type: object, properties: { header: { type: string } } }
                              jwtAuth:
                                type: object
                                properties:
                                  { header: { type: string }, query: { type: string }, cookie: { type: string } }
                              ldapAuth:
                                type: object
                                properties:
                                  {
                                    base_dn: { type: string },
                                    ldap_uri: { type: string },
                                    uid: { type: string },
                                    use_tls: { type: boolean },
                                  }
                    stream:
                      type: array
                      items:
                        type: object
                        required: [name, protocol, match, backend]
                        properties:
                          name: { type: string }
                          protocol: { type: string }
                          match:
                            type: object
                            required: [ingressPort]
                            properties: { ingressPort: { type: integer }, host: { type: string } }
                          backend:
                            {
                              type: object,
                              required: [serviceName, servicePort],
                              properties: { <<: *backend, resolveGranularity: { type: string, default: endpoint } },
                            }
                          plugins: *plugins

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: apisixupstreams.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: ApisixUpstream, plural: apisixupstreams, shortNames: [au] }
      versions:
        - name: v2
          served: true
          storage: true
          subresources: { status: {} }
          additionalPrinterColumns: *columns
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *status
                spec:
                  type: object
                  properties:
                    <<: &settings
                      scheme: { type: string }
                      retries: { type: integer }
                      timeout: *timeout
                      passHost: { type: string }
                      upstreamHost: { type: string }
                      loadbalancer:
                        type: object
                        properties:
                          type: { type: string, default: roundrobin }
                          hashOn: { type: string, default: vars }
                          key: { type: string }
                      tlsSecret: &secret
                        type: object
                        required: [name, namespace]
                        properties: { name: { type: string }, namespace: { type: string } }
                      discovery:
                        type: object
                        required: [type, serviceName]
                        properties:
                          type: { type: string }
                          serviceName: { type: string }
                          args: { type: object, additionalProperties: { type: string } }
                      subsets:
                        type: array
                        items:
                          type: object
                          required: [name, labels]
                          properties:
                            name: { type: string }
                            labels: { type: object, additionalProperties: { type: string } }
                      healthCheck:
                        type: object
                        required: [active]
                        properties:
                          passive:
                            type: object
                            properties:
                              type: { type: string, default: http }
                              healthy:
                                type: object
                                properties: &healthy
                                  httpCodes: { type: array, items: { type: integer } }
                                  successes: { type: integer }
                              unhealthy:
                                type: object
                                properties: &unhealthy
                                  httpCodes: { type: array, items: { type: integer } }
                                  httpFailures: { type: integer }
                                  tcpFailures: { type: integer }
                                  timeout: { type: integer }
                          active:
                            type: object
                            properties:
                              type: { type: string, default: http }
                              healthy: { type: object, properties: { <<: *healthy, interval: { type: string } } }
                              unhealthy: { type: object, properties: { <<: *unhealthy, interval: { type: string } } }
                              timeout: { type: integer }
                              concurrency: { type: integer }
                              host: { type: string }
                              port: { type: integer }
                              httpPath: { type: string }
                              requestHeaders: *texts
                              strictTLS: { type: boolean }
                    ingressClassName: { type: string }
                    externalNodes:
                      type: array
                      items:
                        type: object
                        properties:
                          {
                            type: { type: string },
                            name: { type: string },
                            port: { type: integer },
                            weight: { type: integer },
                          }
                    portLevelSettings:
                      type: array
                      items:
                        type: object
                        required: [port]
                        properties: { <<: *settings, port: { type: integer } }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: apisixtlses.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: ApisixTls, plural: apisixtlses, shortNames: [atls] }
      versions:
        - name: v2
          served: true
          storage: true
          subresources: { status: {} }
          additionalPrinterColumns: *columns
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *status
                spec:
                  type: object
                  required: [hosts, secret]
                  properties:
                    ingressClassName: { type: string }
                    hosts: *texts
                    secret: *secret
                    client:
                      type: object
                      properties: { caSecret: *secret, depth: { type: integer }, skip_mtls_uri_regex: *texts }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: apisixconsumers.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: ApisixConsumer, plural: apisixconsumers, shortNames: [ac] }
      versions:
        - name: v2
          served: true
          storage: true
          subresources: { status: {} }
          additionalPrinterColumns: *columns
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *status
                spec:
                  type: object
                  properties:
                    ingressClassName: { type: string }
                    plugins: *plugins
                    authParameter:
                      type: object
                      properties:
                        keyAuth: &method
                          type: object
                          properties:
                            secretRef: { type: object, properties: { name: { type: string, default: '' } } }
                            value: { type: object, x-kubernetes-preserve-unknown-fields: true }
                        basicAuth: *method
                        jwtAuth: *method
                        wolfRBAC: *method
                        hmacAuth: *method
                        ldapAuth: *method

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: apisixglobalrules.apisix.apache.org
    spec:
      group: apisix.apache.org
      scope: Namespaced
      names: { kind: ApisixGlobalRule, plural: apisixglobalrules, shortNames: [agr] }
      versions:
        - name: v2
          served: true
          storage: true
          subresources: { status: {} }
          additionalPrinterColumns: *columns
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: *status
                spec:
                  type: object
                  required: [plugins]
                  properties:
                    ingressClassName: { type: string }
                    plugins: *plugins
