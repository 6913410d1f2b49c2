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

{{- /*
Takes the data of the TLS Secret, and the caBundle that a new certificate replaces, if any. Pods serve
the old certificate until their kubelet brings the new one, so both are trusted until the next upgrade.
*/}}
{{- define "clusterstack.caBundle" -}}
{{ print (get (first .) "ca.crt" | b64dec) (last . | default "" | b64dec) | b64enc }}
{{- end }}
