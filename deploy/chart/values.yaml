# Replaces `evenkeel` in names and in the label app.kubernetes.io/name, which an upgrade cannot change.
nameOverride: ''
# Replaces the whole name of each object.
fullnameOverride: ''
# Added to every object, pods included.
commonLabels: {}

# Build the image from the Dockerfile, and push it where the cluster can pull it.
image:
  repository: evenkeel
  # The chart's appVersion, if empty.
  tag: ''
  # Used instead of the tag, such as sha256:0123...
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each controller brings its own RBAC rights and no others. With none enabled, nothing runs.
controllers:
  external-secrets:
    enabled: false
  ingress:
    enabled: false
    # APISIX Ingress Controller's configuration file, as it stands.
    config: {}
  azure-json:
    enabled: false

# The only namespaces to read and write, each of which gets a Role and must exist. Name the gateway's too.
# If empty, the rights are cluster-wide.
watchNamespaces: []

# Only report what would be written, with read-only rights and no Temporal server.
shadow: false

# Any other flag of `evenkeel run`, without its dashes, such as `max-deletions: 10%`.
settings: {}

temporal:
  # host:port of the frontend.
  address: ''
  # Each cluster needs one of its own.
  namespace: default
  tls:
    # Any of the settings below turns TLS on too, and so does an API key.
    enabled: false
    # The name in the server's certificate, if it is not the address's host.
    serverName: ''
    # A Secret whose ca.crt signed the server's certificate, if no public authority did.
    caSecret: ''
    # A Secret with tls.crt and tls.key, for mutual TLS.
    clientSecret: ''
  # A Secret whose key `api-key` holds a Temporal API key.
  apiKeySecret: ''

# All replicas are active. With a separate watcher, these are the workers.
replicas: 2
resources:
  requests: { cpu: 250m, memory: 512Mi }
  limits: { memory: 1Gi }

# Runs the watcher in pods of its own with read-only rights. Workers then watch only for the ingress controller,
# whose endpoints they follow.
watcher:
  separate: false
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

serviceAccount:
  create: true
  # The release's full name, if empty. A separate watcher's account is this name with `-watcher`.
  name: ''
  annotations: {}

rbac:
  # If false, grant the rights in files/rights.yaml yourself, and `get` on the namespace kube-system.
  create: true

networkPolicy:
  # Closes every port but that of the metrics.
  enabled: false
  # The peers that may scrape, as in a NetworkPolicy's `from`. Anyone may, if empty.
  metricsFrom: []
  # Egress rules. If there are any, they must cover DNS, the API server, Temporal, each gateway and Azure.
  egress: []

azureWorkloadIdentity:
  # Mounts a token that Microsoft Entra ID accepts. It needs no webhook.
  enabled: false
  # For an AzureClusterIdentity that names none.
  clientId: ''
  tenantId: ''
  # As in the federated credential: api://AzureADTokenExchangeUSGov or api://AzureADTokenExchangeChina in those clouds.
  audience: api://AzureADTokenExchange

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: '1' }

# An OpenTelemetry collector's OTLP/HTTP address, such as http://collector.monitoring:4318. Traces are off if empty.
otlpEndpoint: ''

# These meet the restricted Pod Security Standard. On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

podAnnotations: {}
podLabels: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
# One without a labelSelector counts the pods of its own Deployment.
topologySpreadConstraints:
  - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway }
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
