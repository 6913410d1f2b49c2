# A ClusterStack can change any of these through its spec.classValues.
infrastructure:
  group: infrastructure.cluster.x-k8s.io
  # Empty for the newest that the management cluster serves.
  version: ""
  clusterKind: "@KIND@ClusterTemplate"
  machineKind: "@KIND@MachineTemplate"
  # The spec.template.spec of each template, as the provider documents it.
  cluster: {}
  controlPlaneMachine: {}
  workerMachine: {}
