clusterName: {{ .Cluster.metadata.name }}
{{- with .Cluster.spec.controlPlaneEndpoint }}
apiServer: {{ printf "https://%s:%d" .host .port }}
{{- end }}
podRange: {{ first .Cluster.spec.clusterNetwork.pods.cidrBlocks }}
