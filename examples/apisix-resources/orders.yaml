# APISIX's own kinds, on the gateway of ../ingress. The certificate goes in the Secret api-tls, which `npm start` makes.
apiVersion: apisix.apache.org/v2
kind: ApisixRoute
metadata:
  name: orders
  namespace: api
spec:
  ingressClassName: apisix
  http:
    # A tenth of the requests go to the next version, and each needs a consumer's key.
    - name: orders
      match:
        hosts: [api.example.com]
        paths: [/orders, /orders/*]
      authentication: { enable: true, type: keyAuth }
      backends:
        - { serviceName: orders, servicePort: web, weight: 90 }
        - { serviceName: orders-next, servicePort: web, weight: 10 }
  # This needs stream mode on the gateway, with a listener on port 9100.
  stream:
    - name: feed
      protocol: TCP
      match: { ingressPort: 9100 }
      backend: { serviceName: orders-next, servicePort: feed }
---
# It applies to the Service that has its name.
apiVersion: apisix.apache.org/v2
kind: ApisixUpstream
metadata:
  name: orders
  namespace: api
spec:
  ingressClassName: apisix
  loadbalancer: { type: least_conn }
  retries: 1
  timeout: { read: 10s }
---
apiVersion: apisix.apache.org/v2
kind: ApisixTls
metadata:
  name: api
  namespace: api
spec:
  ingressClassName: apisix
  hosts: [api.example.com]
  secret: { name: api-tls, namespace: api }
---
apiVersion: v1
kind: Secret
metadata:
  name: partner-key
  namespace: api
stringData:
  key: replace-with-a-random-key
---
apiVersion: apisix.apache.org/v2
kind: ApisixConsumer
metadata:
  name: partner
  namespace: api
spec:
  ingressClassName: apisix
  authParameter:
    keyAuth:
      secretRef: { name: partner-key }
---
# A global rule acts on every route, so it lives beside the GatewayProxy.
apiVersion: apisix.apache.org/v2
kind: ApisixGlobalRule
metadata:
  name: metrics
  namespace: apisix
spec:
  ingressClassName: apisix
  plugins:
    - { name: prometheus, enable: true }
