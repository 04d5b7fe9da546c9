{{- define "evenkeel.app" -}}
{{- .Values.nameOverride | default "evenkeel" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Leaves room for the suffixes that the templates add. */}}
{{- define "evenkeel.name" -}}
{{- $app := include "evenkeel.app" . -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $app) (contains $app .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "evenkeel.selector" -}}
app.kubernetes.io/name: {{ include "evenkeel.app" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "evenkeel.labels" -}}
{{ include "evenkeel.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- /* The selectors depend on the chart's own labels, so those cannot be replaced. */}}
{{- with omit .Values.commonLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" "app.kubernetes.io/version" "app.kubernetes.io/managed-by" "helm.sh/chart" }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The names of the enabled controllers, joined by commas. */}}
{{- define "evenkeel.controllers" -}}
{{- $names := list -}}
{{- range $name, $controller := .Values.controllers -}}
  {{- if $controller.enabled -}}{{- $names = append $names $name -}}{{- end -}}
{{- end -}}
{{- join "," $names -}}
{{- end -}}

{{/* The Deployments to run, as a YAML list. Each has a ServiceAccount of its own. */}}
{{- define "evenkeel.workloads" -}}
{{- $isSplit := and .Values.watcher.separate (not .Values.shadow) -}}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) -}}
{{- fail "serviceAccount.name: name the account, since serviceAccount.create is false" -}}
{{- end -}}
{{- $account := .Values.serviceAccount.name | default (include "evenkeel.name" .) -}}
{{- if include "evenkeel.controllers" . }}
- name: {{ include "evenkeel.name" . }}
  account: {{ $account | quote }}
  component: controller
  role: {{ ternary "worker" "all" $isSplit }}
  writes: {{ not .Values.shadow }}
  replicas: {{ .Values.replicas }}
  resources: {{ toJson .Values.resources }}
{{- if $isSplit }}
- name: {{ include "evenkeel.name" . }}-watcher
  account: {{ $account }}-watcher
  component: watcher
  role: watcher
  writes: false
  replicas: {{ .Values.watcher.replicas }}
  resources: {{ toJson .Values.watcher.resources }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "evenkeel.temporalEnv" -}}
- name: TEMPORAL_ADDRESS
  value: {{ required "set temporal.address, or shadow=true to run without Temporal" .address | quote }}
- name: TEMPORAL_NAMESPACE
  value: {{ .namespace | quote }}
{{- if .tls.enabled }}
- name: TEMPORAL_TLS
  value: "true"
{{- end }}
{{- with .tls.serverName }}
- name: TEMPORAL_TLS_SERVER_NAME
  value: {{ quote . }}
{{- end }}
{{- if .tls.caSecret }}
- name: TEMPORAL_TLS_SERVER_CA_CERT_PATH
  value: /etc/evenkeel/temporal-ca/ca.crt
{{- end }}
{{- if .tls.clientSecret }}
- name: TEMPORAL_TLS_CLIENT_CERT_PATH
  value: /etc/evenkeel/temporal-client/tls.crt
- name: TEMPORAL_TLS_CLIENT_KEY_PATH
  value: /etc/evenkeel/temporal-client/tls.key
{{- end }}
{{- if .apiKeySecret }}
- name: TEMPORAL_API_KEY_PATH
  value: /etc/evenkeel/temporal-api-key/api-key
{{- end }}
{{- end -}}

{{/* The volumes that are mounted under /etc/evenkeel, as a YAML map by name. */}}
{{- define "evenkeel.files" -}}
{{- $values := .root.Values -}}
{{- if not $values.shadow }}
{{- with $values.temporal.tls.caSecret }}
temporal-ca:
  secret: { secretName: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] }
{{- end }}
{{- with $values.temporal.apiKeySecret }}
temporal-api-key:
  secret: { secretName: {{ quote . }}, items: [{ key: api-key, path: api-key }] }
{{- end }}
{{- with $values.temporal.tls.clientSecret }}
temporal-client:
  secret: { secretName: {{ quote . }} }
{{- end }}
{{- end }}
{{- if and $values.controllers.ingress.enabled $values.controllers.ingress.config }}
ingress:
  configMap: { name: {{ include "evenkeel.name" .root }}-ingress }
{{- end }}
{{- if and $values.azureWorkloadIdentity.enabled (ne .role "watcher") }}
azure:
  projected:
    sources:
      - serviceAccountToken: { path: token, audience: {{ $values.azureWorkloadIdentity.audience | default "api://AzureADTokenExchange" | quote }}, expirationSeconds: 3600 }
{{- end }}
{{- end -}}
