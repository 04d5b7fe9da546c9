apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: { proxy: enabled }
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
---
apiVersion: example.com/v1
kind: SharedConfig
metadata:
  name: proxy
spec:
  namespaceSelector:
    matchLabels: { proxy: enabled }
  data:
    url: http://proxy.example.com:3128
