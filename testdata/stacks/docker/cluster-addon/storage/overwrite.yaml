home: {{ .Cluster.metadata.namespace }}
