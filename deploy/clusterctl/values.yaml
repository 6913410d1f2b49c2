# The chart's values for addon-components.yaml. clusterctl fills in the variables.
createNamespace: true
commonLabels:
  cluster.x-k8s.io/provider: addon-clusterstack
# `clusterctl delete` removes a ClusterRole only if its name starts with the namespace's.
clusterRolePrefix: clusterstack-system-
# clusterctl refuses an image without a registry.
image:
  repository: ${CLUSTERSTACK_IMAGE:=localhost/clusterstack}
# It takes an empty default for none. The operator takes a space for no value.
env:
  GIT_ORG_NAME: "${GIT_ORG_NAME:= }"
  GIT_REPOSITORY_NAME: "${GIT_REPOSITORY_NAME:= }"
