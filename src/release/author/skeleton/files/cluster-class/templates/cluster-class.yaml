{{- $name := include "class.name" . }}
{{- $version := include "class.version" . }}
{{- $ref := eq $version "v1beta1" | ternary "ref" "templateRef" }}
{{- $api := include "class.infrastructureApi" . }}
{{- $provider := .Values.infrastructure }}
apiVersion: cluster.x-k8s.io/{{ $version }}
kind: ClusterClass
metadata:
  name: {{ $name }}
spec:
  infrastructure:
    {{ $ref }}:
      apiVersion: {{ $api }}
      kind: {{ $provider.clusterKind }}
      name: {{ $name }}
  controlPlane:
    {{ $ref }}:
      apiVersion: controlplane.cluster.x-k8s.io/{{ $version }}
      kind: KubeadmControlPlaneTemplate
      name: {{ $name }}
    machineInfrastructure:
      {{ $ref }}:
        apiVersion: {{ $api }}
        kind: {{ $provider.machineKind }}
        name: {{ $name }}-control-plane
  workers:
    machineDeployments:
      - class: default-worker
        {{- /* v1beta1 has the two references one level deeper. */}}
        {{- if eq $version "v1beta1" }}
        template:
        {{- end }}
        {{- $bootstrap := dict "apiVersion" (print "bootstrap.cluster.x-k8s.io/" $version) "kind" "KubeadmConfigTemplate" "name" (print $name "-worker") }}
        {{- $machine := dict "apiVersion" $api "kind" $provider.machineKind "name" (print $name "-worker") }}
        {{- dict "bootstrap" (dict $ref $bootstrap) "infrastructure" (dict $ref $machine) | toYaml | nindent (eq $version "v1beta1" | ternary 10 8) }}
