# A class as a team writes it without a stack, for the Docker provider's in-memory backend.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: handmade
  labels: {kustomize.toolkit.fluxcd.io/name: fleet}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevClusterTemplate, name: handmade}
  controlPlane:
    metadata:
      labels: {team: blue}
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: handmade}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevMachineTemplate, name: small}
  workers:
    machineDeployments:
      - class: default-worker
        bootstrap:
          # An older API version, which the server converts and the patch below selects.
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: handmade-workers}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevMachineTemplate, name: small}
  variables:
    - name: greeting
      required: false
      schema:
        openAPIV3Schema: {type: string, default: hello}
  patches:
    - name: greet
      enabledIf: '{{ ne (print .greeting) "<no value>" }}'
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/preKubeadmCommands
              valueFrom:
                template: |
                  - echo {{ .greeting }} {{ .builtin.cluster.name }} of {{ .builtin.cluster.topology.classRef.name }}
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
            kind: KubeadmConfigTemplate
            matchResources:
              machineDeploymentClass: {names: [default-worker]}
          jsonPatches:
            - op: add
              path: /spec/template/spec/joinConfiguration/nodeRegistration/kubeletExtraArgs/node-labels
              valueFrom: {template: "class={{ .builtin.cluster.topology.class }}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevClusterTemplate
metadata:
  name: handmade
spec:
  template:
    spec: {backend: {inMemory: {}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: handmade
spec:
  template:
    spec:
      kubeadmConfigSpec:
        files:
          - path: /etc/cloud.conf
            content: |
              [Global]
              password = swordfish
        initConfiguration:
          nodeRegistration: {imagePullPolicy: Never}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata:
  name: small
  labels: {size: small, kustomize.toolkit.fluxcd.io/name: fleet}
spec:
  template:
    metadata:
      labels: {size: small}
    spec: {backend: {inMemory: {}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata:
  name: handmade-workers
spec:
  template:
    spec:
      preKubeadmCommands:
        - hostname "{{ ds.meta_data.hostname }}"
      joinConfiguration:
        nodeRegistration:
          imagePullPolicy: Never
          kubeletExtraArgs: {max-pods: "50"}
