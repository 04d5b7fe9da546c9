# An Ingress with TLS. Its certificate goes in the Secret store-tls, which `npm start` makes for you.
apiVersion: v1
kind: Namespace
metadata:
  name: store
---
apiVersion: v1
kind: Service
metadata:
  name: cart
  namespace: store
spec:
  ports:
    - { name: web, port: 80, targetPort: 8080 }
---
# The sandbox runs no pods, so this stands in for the slice that Kubernetes would keep.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: cart
  namespace: store
  labels:
    kubernetes.io/service-name: cart
addressType: IPv4
ports:
  - { name: web, port: 8080 }
endpoints:
  - addresses: [192.0.2.4]
  - addresses: [192.0.2.5]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: store
  namespace: store
  annotations:
    k8s.apisix.apache.org/upstream-read-timeout: 10s
spec:
  ingressClassName: apisix
  tls:
    - hosts: [store.example.com]
      secretName: store-tls
  rules:
    - host: store.example.com
      http:
        paths:
          - path: /cart
            pathType: Prefix
            backend:
              service: { name: cart, port: { name: web } }
