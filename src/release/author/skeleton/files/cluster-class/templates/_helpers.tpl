{{/* A Cluster selects a release by this name, so the ClusterClass must have it. */}}
{{- define "class.name" -}}
{{ .Release.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* v1beta2, unless the management cluster serves only v1beta1. A render without a cluster sees neither. */}}
{{- define "class.version" -}}
{{- $apis := .Capabilities.APIVersions }}
{{- and ($apis.Has "cluster.x-k8s.io/v1beta1") (not ($apis.Has "cluster.x-k8s.io/v1beta2")) | ternary "v1beta1" "v1beta2" }}
{{- end }}

{{- define "class.infrastructureApi" -}}
{{- $provider := .Values.infrastructure }}
{{- $newest := "v1beta1" }}
{{- range list "v1alpha1" "v1alpha2" "v1beta1" "v1beta2" "v1" }}
{{- if printf "%s/%s/%s" $provider.group . $provider.clusterKind | $.Capabilities.APIVersions.Has }}
{{- $newest = . }}
{{- end }}
{{- end }}
{{- $provider.group }}/{{ $provider.version | default $newest }}
{{- end }}
