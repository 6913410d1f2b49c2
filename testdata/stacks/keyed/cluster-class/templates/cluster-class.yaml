{{- $name := printf "%s-%s" .Release.Name .Chart.Version }}
{{- $ref := eq .Values.clusterApi "v1beta1" | ternary "ref" "templateRef" }}
apiVersion: cluster.x-k8s.io/{{ .Values.clusterApi }}
kind: ClusterClass
metadata:
  name: {{ $name }}
spec:
  controlPlane:
    {{ $ref }}:
      apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
      kind: DemoControlPlaneTemplate
      name: {{ $name }}
  infrastructure:
    {{ $ref }}:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: DemoClusterTemplate
      name: {{ $name }}
