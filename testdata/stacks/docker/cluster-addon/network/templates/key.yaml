apiVersion: v1
kind: Secret
metadata:
  name: key
  namespace: {{ .Values.home }}
stringData:
  value: {{ randAlphaNum 24 | quote }}
