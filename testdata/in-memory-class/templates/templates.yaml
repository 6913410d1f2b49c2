{{- $name := printf "%s-%s" .Release.Name .Chart.Version }}
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevClusterTemplate
metadata:
  name: {{ $name }}
spec:
  template:
    spec: {backend: {inMemory: {}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: {{ $name }}
spec:
  template:
    spec:
      kubeadmConfigSpec:
        initConfiguration:
          nodeRegistration: {imagePullPolicy: Never}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata:
  name: {{ $name }}-control-plane
spec:
  template:
    spec: {backend: {inMemory: {}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata:
  name: {{ $name }}-worker
spec:
  template:
    spec: {backend: {inMemory: {vm: {provisioning: {startupDuration: {{ .Values.workerBoot }}}}}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: {{ $name }}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration: {imagePullPolicy: Never}
