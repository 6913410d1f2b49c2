# yaml-language-server: $schema=.schemas/clusteraddon.schema.json
apiVersion: clusteraddonconfig.x-k8s.io/v1alpha1
clusterAddonVersion: clusteraddons.clusterstack.x-k8s.io/v1alpha1
# How each chart is installed. All keys are optional.
charts:
  cluster-info:
    namespace: kube-system       # made if it is missing
    releaseName: cluster-addon
    optional: false              # if true, only where enabledCharts names it
    driftIgnore: []              # such as {kind: Deployment, name: dns, paths: [/spec/replicas]}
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
