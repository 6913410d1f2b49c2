apiVersion: v1
kind: ConfigMap
metadata:
  name: vault-greeting
data:
  greeting: {{ .Values.greeting | quote }}
