addonStages:
  AfterControlPlaneInitialized: [{name: cni, action: apply}]
  BeforeClusterUpgrade: [{name: cni, action: apply}]
