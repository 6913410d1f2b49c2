{{- define "clusterstack.selector" -}}
app.kubernetes.io/name: clusterstack
app.kubernetes.io/instance: {{ .Values.name }}
{{- end }}

{{- define "clusterstack.labels" -}}
{{ include "clusterstack.selector" . }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "clusterstack.role" -}}
{{ .Values.clusterRolePrefix }}{{ .Values.name }}
{{- end }}

{{- define "clusterstack.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Values.name }}
    namespace: {{ .Release.Namespace }}
{{- end }}
