apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-stack-info
  namespace: {{ .Release.Namespace }}
data:
  clusterName: {{ .Values.clusterName | quote }}
  kubernetesVersion: {{ .Values.kubernetesVersion | quote }}
