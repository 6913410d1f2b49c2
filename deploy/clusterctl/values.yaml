# The chart's values for addon-components.yaml. clusterctl fills in the variables.
createNamespace: true
commonLabels:
  cluster.x-k8s.io/provider: addon-clusterstack
env:
  GIT_ORG_NAME: ${GIT_ORG_NAME:=}
  GIT_REPOSITORY_NAME: ${GIT_REPOSITORY_NAME:=}
