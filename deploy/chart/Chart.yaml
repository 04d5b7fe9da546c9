apiVersion: v2
name: evenkeel
description: Kubernetes reconcilers that run as durable Temporal workflows
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.27.0-0'
