# yaml-language-server: $schema=.schemas/csctl.schema.json
apiVersion: csctl.clusterstack.x-k8s.io/v1alpha1
config:
  clusterStackName: "@NAME@"
  kubernetesVersion: "@KUBERNETES@"
  helm: 3
  provider:
    type: "@PROVIDER@"
    apiVersion: "@PROVIDER@.csctl.clusterstack.x-k8s.io/v1alpha1"
