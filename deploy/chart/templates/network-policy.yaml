{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "evenkeel.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "evenkeel.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "evenkeel.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  # No policy stops the kubelet's probes, so only the metrics need a rule.
  ingress:
    - ports: [{ port: metrics }]
      {{- with .metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
