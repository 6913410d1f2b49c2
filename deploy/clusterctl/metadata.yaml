apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
  # The operator works with both. clusterctl up to v1.10 takes only this one, and later ones take it too.
  - {major: 0, minor: 1, contract: v1beta1}
