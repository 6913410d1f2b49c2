{{- range $name, $value := .Values.classes }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $name }}
value: {{ int $value }}
{{- end }}
