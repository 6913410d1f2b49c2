apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlaneTemplate
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Version }}
spec:
  template:
    spec:
      replicas: 3
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoClusterTemplate
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Version }}
spec:
  template:
    spec:
      # A random value and a final block scalar: neither may change under running machines.
      region: |
        {{ .Values.region }}-{{ randAlphaNum 8 }}
