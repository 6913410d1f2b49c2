apiVersion: controlplane.cluster.x-k8s.io/{{ include "class.version" . }}
kind: KubeadmControlPlaneTemplate
metadata:
  name: {{ include "class.name" . }}
spec:
  template:
    spec:
      kubeadmConfigSpec:
        initConfiguration:
          nodeRegistration:
            imagePullPolicy: IfNotPresent
---
apiVersion: bootstrap.cluster.x-k8s.io/{{ include "class.version" . }}
kind: KubeadmConfigTemplate
metadata:
  name: {{ include "class.name" . }}-worker
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          imagePullPolicy: IfNotPresent
