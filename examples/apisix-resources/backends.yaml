# The sandbox runs no pods, so these slices stand in for the ones that Kubernetes would keep.
apiVersion: v1
kind: Namespace
metadata:
  name: api
---
apiVersion: v1
kind: Service
metadata:
  name: orders
  namespace: api
spec:
  ports:
    - { name: web, port: 80, targetPort: 8080 }
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: orders
  namespace: api
  labels:
    kubernetes.io/service-name: orders
addressType: IPv4
ports:
  - { name: web, port: 8080 }
endpoints:
  - addresses: [192.0.2.20]
---
apiVersion: v1
kind: Service
metadata:
  name: orders-next
  namespace: api
spec:
  ports:
    - { name: web, port: 80, targetPort: 8080 }
    - { name: feed, port: 7000 }
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: orders-next
  namespace: api
  labels:
    kubernetes.io/service-name: orders-next
addressType: IPv4
ports:
  - { name: web, port: 8080 }
  - { name: feed, port: 7000 }
endpoints:
  - addresses: [192.0.2.21]
