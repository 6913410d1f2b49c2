{{- $name := printf "%s-%s" .Release.Name .Chart.Version }}
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerClusterTemplate
metadata:
  name: {{ $name }}
spec:
  template:
    spec: {}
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
          nodeRegistration: {imagePullPolicy: {{ .Values.pullPolicy }}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{ $name }}-control-plane
spec:
  template:
    spec: {customImage: example.org/node:a}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{ $name }}-worker
spec:
  template:
    spec: {customImage: {{ quote .Values.image }}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: {{ $name }}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration: {imagePullPolicy: IfNotPresent}
