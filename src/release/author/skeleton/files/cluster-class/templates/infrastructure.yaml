{{- $name := include "class.name" . }}
{{- $api := include "class.infrastructureApi" . }}
{{- with .Values.infrastructure }}
apiVersion: {{ $api }}
kind: {{ .clusterKind }}
metadata:
  name: {{ $name }}
spec:
  template:
    spec: {{- toYaml .cluster | nindent 6 }}
---
apiVersion: {{ $api }}
kind: {{ .machineKind }}
metadata:
  name: {{ $name }}-control-plane
spec:
  template:
    spec: {{- toYaml .controlPlaneMachine | nindent 6 }}
---
apiVersion: {{ $api }}
kind: {{ .machineKind }}
metadata:
  name: {{ $name }}-worker
spec:
  template:
    spec: {{- toYaml .workerMachine | nindent 6 }}
{{- end }}
