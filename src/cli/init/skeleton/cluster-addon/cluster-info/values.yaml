clusterName: ""
kubernetesVersion: ""
