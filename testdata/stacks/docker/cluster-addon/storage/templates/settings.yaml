apiVersion: v1
kind: ConfigMap
metadata:
  name: storage
  namespace: {{ .Values.home }}
data:
  value: {{ .Values.release }} {{ .Capabilities.KubeVersion.Version }}
  size: {{ .Values.size }}
