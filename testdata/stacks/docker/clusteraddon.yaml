apiVersion: clusteraddonconfig.x-k8s.io/v1alpha1
clusterAddonVersion: clusteraddons.clusterstack.x-k8s.io/v1alpha1
addonStages:
  AfterControlPlaneInitialized:
    - name: network
      action: apply
    - name: storage
      action: apply
  BeforeClusterUpgrade:
    - name: network
      action: apply
  AfterClusterUpgrade:
    - name: storage
      action: apply
