# yaml-language-server: $schema=.schemas/clusteraddon.schema.json
apiVersion: clusteraddonconfig.x-k8s.io/v1alpha1
clusterAddonVersion: clusteraddons.clusterstack.x-k8s.io/v1alpha1
addonStages:
  # The first install, in this order.
  AfterControlPlaneInitialized:
    - name: priorities
      action: apply
    - name: cluster-info
      action: apply
  # When a Cluster moves to this release from another.
  BeforeClusterUpgrade:
    - name: priorities
      action: apply
    - name: cluster-info
      action: apply
