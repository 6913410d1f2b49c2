{{- /* Templates, so that an upgrade updates them; kept, since deleting one deletes its objects. */}}
{{- range regexSplit "(?m)^---$" (.Files.Get "files/crds.yaml") -1 }}
{{- with fromYaml . }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set .metadata "labels" (merge .metadata.labels $.Values.commonLabels) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
