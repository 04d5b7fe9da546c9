# What a cluster with ingress-nginx already has. Nothing here is written for Evenkeel.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: nginx
spec:
  controller: k8s.io/ingress-nginx
---
apiVersion: v1
kind: Namespace
metadata:
  name: blog
---
# The sandbox runs no pods, so each Service comes with the slice that Kubernetes would keep.
apiVersion: v1
kind: Service
metadata:
  name: posts
  namespace: blog
spec:
  ports:
    - { name: web, port: 80, targetPort: 8080 }
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: posts
  namespace: blog
  labels:
    kubernetes.io/service-name: posts
addressType: IPv4
ports:
  - { name: web, port: 8080 }
endpoints:
  - addresses: [192.0.2.20]
---
apiVersion: v1
kind: Service
metadata:
  name: posts-next
  namespace: blog
spec:
  ports:
    - { name: web, port: 80, targetPort: 8080 }
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: posts-next
  namespace: blog
  labels:
    kubernetes.io/service-name: posts-next
addressType: IPv4
ports:
  - { name: web, port: 8080 }
endpoints:
  - addresses: [192.0.2.21]
---
apiVersion: v1
kind: Service
metadata:
  name: admin
  namespace: blog
spec:
  ports:
    - { name: web, port: 80, targetPort: 8080 }
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: admin
  namespace: blog
  labels:
    kubernetes.io/service-name: admin
addressType: IPv4
ports:
  - { name: web, port: 8080 }
endpoints:
  - addresses: [192.0.2.22]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: posts
  namespace: blog
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 8m
spec:
  ingressClassName: nginx
  rules:
    - host: blog.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: posts, port: { name: web } }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: posts-next
  namespace: blog
  annotations:
    nginx.ingress.kubernetes.io/canary: 'true'
    nginx.ingress.kubernetes.io/canary-by-header: X-Next
    nginx.ingress.kubernetes.io/canary-weight: '10'
spec:
  ingressClassName: nginx
  rules:
    - host: blog.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: posts-next, port: { name: web } }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: admin
  namespace: blog
  annotations:
    nginx.ingress.kubernetes.io/allowlist-source-range: 10.0.0.0/8
    nginx.ingress.kubernetes.io/enable-cors: 'true'
    nginx.ingress.kubernetes.io/cors-allow-origin: https://editor.example.com
spec:
  ingressClassName: nginx
  rules:
    - host: blog.example.com
      http:
        paths:
          - path: /admin
            pathType: Prefix
            backend:
              service: { name: admin, port: { name: web } }
