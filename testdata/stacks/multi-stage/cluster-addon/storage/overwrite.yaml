clusterName: {{ .Cluster.metadata.name }}
region: {{ .InfraCluster.spec.region }}
