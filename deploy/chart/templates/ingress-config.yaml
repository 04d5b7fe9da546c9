{{- if and .Values.controllers.ingress.enabled .Values.controllers.ingress.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "evenkeel.name" . }}-ingress
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "evenkeel.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml .Values.controllers.ingress.config | nindent 4 }}
{{- end }}
