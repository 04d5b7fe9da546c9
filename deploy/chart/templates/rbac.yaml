{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- range $workload := include "evenkeel.workloads" . | fromYamlArray }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $workload.name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "evenkeel.labels" $ | nindent 4 }}
  {{- with $.Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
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

{{- range $role, $rules := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $workload.name }}-{{ $role }}
  labels:
    {{- include "evenkeel.labels" $ | nindent 4 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $workload.name }}-{{ $role }}
  labels:
    {{- include "evenkeel.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $workload.name }}-{{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ $workload.name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
