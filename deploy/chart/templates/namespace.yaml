{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace }}
  labels: {{- include "clusterstack.labels" . | nindent 4 }}
{{- end }}
