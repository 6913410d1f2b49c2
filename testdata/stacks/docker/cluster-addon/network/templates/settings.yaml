apiVersion: v1
kind: ConfigMap
metadata:
  name: network
  namespace: {{ .Values.home }}
data:
  value: {{ .Values.release }} {{ .Capabilities.KubeVersion.Version }}
  size: {{ .Values.size }}
