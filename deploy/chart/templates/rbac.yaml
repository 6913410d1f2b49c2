{{- $name := .Values.name }}
{{- $role := include "clusterstack.role" . }}
{{- $labels := include "clusterstack.labels" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- $labels | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        clusterstack.x-k8s.io/aggregate-to-operator: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}-core
  labels: {{- $labels | nindent 4 }}
    clusterstack.x-k8s.io/aggregate-to-operator: "true"
rules:
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks]
    verbs: [get, list, watch]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstackreleases]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstackrollouts]
    verbs: [get, list, watch, patch]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusteraddons]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks/status, clusterstackreleases/status, clusterstackrollouts/status, clusteraddons/status]
    verbs: [patch]
  # Some servers ask for this from whoever makes an object wait for its dependents.
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks/finalizers, clusterstackreleases/finalizers, clusteraddons/finalizers]
    verbs: [update]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch{{ if (.Values.rollouts).enabled }}, patch{{ end }}]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses]
    verbs: [get, list, watch, create, patch, delete]
  # Rollouts and AfterClusterUpgrade wait for the machines.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machinesets, machines]
    verbs: [list]
  # Values templates read a Cluster's control plane and infrastructure, of whatever kind.
  - apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
  # It reads kubeconfigs, credentials and values, and writes the addons' state and stored content.
  # It deletes only stored content that is damaged, or that nothing needs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  # It reads values, and labels them for clusterctl move.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  {{- range $group, $resources := .Values.providerResources }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .Values.watchNamespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $role }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
{{ include "clusterstack.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}-crds
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # Its UID tells the management cluster from a workload cluster, before a cleanup deletes anything.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}-crds
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}-crds}
{{ include "clusterstack.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-lease
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-lease
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
{{ include "clusterstack.subjects" . }}
