# How to reach APISIX's Admin API, and the IngressClass that leads there.
apiVersion: v1
kind: Namespace
metadata:
  name: apisix
---
apiVersion: v1
kind: Secret
metadata:
  name: admin-key
  namespace: apisix
stringData:
  key: replace-with-your-admin-key
---
apiVersion: apisix.apache.org/v1alpha1
kind: GatewayProxy
metadata:
  name: main
  namespace: apisix
spec:
  statusAddress: [203.0.113.10]
  provider:
    type: ControlPlane
    controlPlane:
      endpoints: [http://127.0.0.1:9180]
      auth:
        type: AdminKey
        adminKey:
          valueFrom:
            secretKeyRef: { name: admin-key, key: key }
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: apisix
spec:
  controller: apisix.apache.org/apisix-ingress-controller
  parameters:
    apiGroup: apisix.apache.org
    kind: GatewayProxy
    scope: Namespace
    namespace: apisix
    name: main
