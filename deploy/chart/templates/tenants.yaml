{{- if (.Values.tenantRoles).enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "clusterstack.role" . }}-view
  labels: {{- include "clusterstack.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks, clusterstackreleases, clusterstackrollouts, clusteraddons]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "clusterstack.role" . }}-edit
  labels: {{- include "clusterstack.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # Not releases: one that is in use must keep its pins.
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks, clusterstackrollouts, clusteraddons]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
