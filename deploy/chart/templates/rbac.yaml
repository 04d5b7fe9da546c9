{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- $clusterScoped := list "clusterexternalsecrets" "ingressclasses" "namespaces" }}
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

{{- /* The UID of kube-system tells this cluster from another that uses the same Temporal namespace. A watched
     namespace is read to tell whether it has been deleted, which takes our Role in it along. */}}
{{- $watched := $.Values.watchNamespaces | uniq | sortAlpha }}
{{- $identity := dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" (prepend $watched "kube-system" | uniq) "verbs" (list "get") }}
{{- /* The rules of each role, by its name and then by its namespace, which is empty for a ClusterRole. */}}
{{- $roles := dict "cluster-id" (dict "" (list $identity)) }}

{{- range $controller := include "evenkeel.controllers" $ | splitList "," }}
  {{- $byNamespace := dict }}
  {{- range $right := get $rights $controller }}
  {{- range $resource := $right.resources }}
    {{- $rule := dict "apiGroups" (list $right.group) "resources" (list $resource) }}
    {{- $reads := list }}
    {{- $writes := list }}
    {{- range $right.verbs }}
      {{- if has . (list "get" "list" "watch") }}{{ $reads = append $reads . }}
      {{- else if $workload.writes }}{{ $writes = append $writes . }}{{ end }}
    {{- end }}
    {{- $rules := list (merge (dict "verbs" (concat $reads $writes)) $rule) }}

    {{- $namespaces := $watched | default (list "") }}
    {{- if has (splitList "/" $resource | first) $clusterScoped }}
      {{- $namespaces = list "" }}
      {{- if and $watched (eq $resource "namespaces") }}
        {{- $rules = list (merge (dict "verbs" $reads) $rule) (merge (dict "verbs" $writes "resourceNames" $watched) $rule) }}
      {{- end }}
    {{- else if and $watched (eq $resource "events") (eq $controller "external-secrets") }}
      {{- /* The Events of a cluster-scoped object go to `default`. */}}
      {{- $namespaces = append $watched "default" | uniq }}
    {{- else if and (not $watched) (eq $resource "leases") }}
      {{- $namespaces = list $.Release.Namespace }}
    {{- end }}

    {{- range $namespace := $namespaces }}
    {{- range $rules }}
      {{- if .verbs }}{{ $_ := set $byNamespace $namespace (append (get $byNamespace $namespace | default list) .) }}{{ end }}
    {{- end }}
    {{- end }}
  {{- end }}
  {{- end }}
  {{- $_ := set $roles $controller $byNamespace }}
{{- end }}

{{- range $role, $byNamespace := ternary $roles dict $.Values.rbac.create }}
{{- /* These names are used outside the release's namespace, and a release's name is unique only inside it. */}}
{{- $name := printf "%s:%s:%s" $workload.name $.Release.Namespace $role }}
{{- range $namespace, $rules := $byNamespace }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "evenkeel.labels" $ | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $workload.account | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
