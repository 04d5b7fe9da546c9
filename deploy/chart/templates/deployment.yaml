{{- range $flag := list "controllers" "role" "shadow" "watch-namespaces" "lease-namespace" "health-probe-bind-address" "metrics-bind-address" }}
{{- if hasKey $.Values.settings $flag }}
{{- fail (printf "settings.%s: the chart sets this flag from its own values, with the rights and ports to match" $flag) }}
{{- end }}
{{- end }}
{{- range $workload := include "evenkeel.workloads" . | fromYamlArray }}
{{- $files := include "evenkeel.files" (dict "root" $ "role" .role) | fromYaml }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $workload.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "evenkeel.labels" . | nindent 4 }}
spec:
  replicas: {{ $workload.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "evenkeel.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $workload.component }}
  template:
    metadata:
      labels:
        {{- $labels := merge (dict "app.kubernetes.io/component" $workload.component) (include "evenkeel.selector" . | fromYaml) }}
        {{- merge $labels .Values.podLabels (include "evenkeel.labels" . | fromYaml) | toYaml | nindent 8 }}
      annotations:
        checksum/ingress-config: {{ toJson .Values.controllers.ingress.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $workload.account | quote }}
      # Services named evenkeel-* or temporal-* would otherwise add variables with our prefixes.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        {{- $own := include "evenkeel.selector" . | fromYaml | merge (dict "app.kubernetes.io/component" $workload.component) }}
        {{- range .Values.topologySpreadConstraints }}
        - {{ toJson (hasKey . "labelSelector" | ternary . (set (deepCopy .) "labelSelector" (dict "matchLabels" $own))) }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: evenkeel
          {{- with .Values.image }}
          image: {{ ternary (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (printf "%s@%s" .repository .digest) (empty .digest) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - run
            - --controllers={{ include "evenkeel.controllers" . }}
            - {{ ternary "--shadow" (printf "--role=%s" $workload.role) .Values.shadow }}
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
            {{- if .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," .Values.watchNamespaces }}
            {{- else if .Values.controllers.ingress.enabled }}
            - --lease-namespace={{ .Release.Namespace }}
            {{- end }}
            {{- if $files.ingress }}
            - --ingress-config=/etc/evenkeel/ingress/config.yaml
            {{- end }}
            {{- range $flag, $value := .Values.settings }}
            {{- if not (kindIs "bool" $value) }}
            {{- /* toJson keeps a large number from turning into 1e+06. */}}
            - {{ printf "--%s=%s" $flag (ternary $value (toJson $value) (kindIs "string" $value)) | quote }}
            {{- else if $value }}
            - --{{ $flag }}
            {{- end }}
            {{- end }}
          env:
            {{- if not .Values.shadow }}
            {{- include "evenkeel.temporalEnv" .Values.temporal | nindent 12 }}
            {{- end }}
            {{- if $files.azure }}
            - name: AZURE_FEDERATED_TOKEN_FILE
              value: /etc/evenkeel/azure/token
            {{- with .Values.azureWorkloadIdentity.clientId }}
            - name: AZURE_CLIENT_ID
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.azureWorkloadIdentity.tenantId }}
            - name: AZURE_TENANT_ID
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            {{- with .Values.otlpEndpoint }}
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: probes, containerPort: 8081 }
          startupProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 2
            failureThreshold: 60
          # It asks nothing of Kubernetes or Temporal, since a restart would not bring them back.
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            timeoutSeconds: 5
            failureThreshold: 6
          # A pod keeps endpoints current without Temporal, so an outage must not stall a rollout or lift the
          # disruption budget. A pod whose credentials or namespace Temporal refuses is still unready.
          readinessProbe:
            httpGet: { path: '/readyz?allow=temporal-outage', port: probes }
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $workload.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            {{- range $name, $_ := $files }}
            - { name: {{ $name }}, mountPath: /etc/evenkeel/{{ $name }}, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- range $name, $source := $files }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $workload.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "evenkeel.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # A pod that is not ready must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "evenkeel.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $workload.component }}
{{- end }}
{{- end }}
{{- end }}
