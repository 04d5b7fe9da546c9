{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- range $workload := include "evenkeel.workloads" . | fromYamlArray }}
{{- if $.Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $workload.account | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "evenkeel.labels" $ | nindent 4 }}
  {{- with $.Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- /* The UID of kube-system tells this cluster from another that uses the same Temporal namespace. */}}
{{- $roles := dict "cluster-id" (list (dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" (list "kube-system") "verbs" (list "get"))) }}
{{- range $controller := include "evenkeel.controllers" $ | splitList "," }}
  {{- $rules := list }}
  {{- range $right := get $rights $controller }}
    {{- $verbs := list }}
    {{- range $right.verbs }}
      {{- if or $workload.writes (has . (list "get" "list" "watch")) }}{{ $verbs = append $verbs . }}{{ end }}
    {{- end }}
    {{- if $verbs }}
      {{- $rules = append $rules (dict "apiGroups" (list $right.group) "resources" $right.resources "verbs" $verbs) }}
    {{- end }}
  {{- end }}
  {{- $_ := set $roles $controller $rules }}
{{- end }}

{{- range $role, $rules := ternary $roles dict $.Values.rbac.create }}
{{- /* These names are cluster-wide, and a release's name is unique only in its namespace. */}}
{{- $name := printf "%s:%s:%s" $workload.name $.Release.Namespace $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "evenkeel.labels" $ | nindent 4 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "evenkeel.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $workload.account | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
