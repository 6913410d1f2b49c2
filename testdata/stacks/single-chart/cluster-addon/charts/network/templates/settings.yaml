apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "network.name" . }}
data:
  apiServer: {{ .Values.apiServer | quote }}
  podRange: {{ .Values.podRange | quote }}
  mtu: {{ .Values.mtu | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "network.name" . }}
data:
  key: {{ randAlphaNum 32 | b64enc }}
