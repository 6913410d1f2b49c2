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
      region: {{ .Values.region | quote }}
