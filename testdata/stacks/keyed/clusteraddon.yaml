apiVersion: clusteraddonconfig.x-k8s.io/v1alpha1
addonStages:
  AfterControlPlaneInitialized:
    - name: vault
      action: apply
  BeforeClusterUpgrade:
    - name: vault
      action: apply
