apiVersion: v1
kind: Namespace
metadata:
  name: checkout
  labels:
    example.com/registry-access: 'true'
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  labels:
    example.com/registry-access: 'true'
---
# Not selected until it gets the label.
apiVersion: v1
kind: Namespace
metadata:
  name: search
