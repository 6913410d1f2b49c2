{{- define "network.name" -}}
{{ .Values.clusterName }}-network
{{- end }}
