# A Go template over .Cluster, .ControlPlane and .InfraCluster. Its output outranks values.yaml.
values: |
  clusterName: "{{ .Cluster.metadata.name }}"
  kubernetesVersion: "{{ .Cluster.spec.topology.version }}"
