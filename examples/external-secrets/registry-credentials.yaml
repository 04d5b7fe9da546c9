# Keeps an ExternalSecret in every namespace that has the label.
# In a real cluster, External Secrets Operator then turns each into a Secret.
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata:
  name: registry-credentials
spec:
  namespaceSelectors:
    - matchLabels:
        example.com/registry-access: 'true'
  externalSecretSpec:
    refreshInterval: 1h
    secretStoreRef:
      kind: ClusterSecretStore
      name: vault
    target:
      template:
        type: kubernetes.io/dockerconfigjson
    data:
      - secretKey: .dockerconfigjson
        remoteRef:
          key: platform/registry
