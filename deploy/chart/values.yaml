# Names every object. It does not follow the release's name, so that a release can change its chart.
name: clusterstack

image:
  repository: clusterstack
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

# One leads and the others stand by. With shards, each has this many.
replicas: 2
# A label selector for each shard. Together they must match every ClusterStack and Cluster once.
shards: []
# Work, and have rights, in this namespace only.
watchNamespace: ""
# What spec.source may name, such as github://acme. Anything if empty.
allowedSources: []
# More flags of `clusterstack run`.
extraArgs: []

# Variables, such as GIT_ORG_NAME and GIT_REPOSITORY_NAME for the default source.
env: {}
# A Secret with more of them, such as GIT_ACCESS_TOKEN. It need not exist.
envSecret: clusterstack-variables

# The kinds that class charts and providerRef may create, by API group. Any ClusterRole with the
# label clusterstack.x-k8s.io/aggregate-to-operator: "true" adds to them.
providerResources:
  bootstrap.cluster.x-k8s.io: [kubeadmconfigtemplates]
  controlplane.cluster.x-k8s.io: [kubeadmcontrolplanetemplates]
  infrastructure.cluster.x-k8s.io:
    - dockerclustertemplates
    - dockermachinetemplates
    - openstackclustertemplates
    - openstackmachinetemplates
  infrastructure.clusterstack.x-k8s.io: [openstackclusterstackreleases, openstackclusterstackreleasetemplates]
  openstack.k-orc.cloud: [images]

admission:
  enabled: false
  # With Fail, no Cluster can be written while the operator is down.
  failurePolicy: Ignore

# Cluster API's Runtime SDK hooks. They need EXP_RUNTIME_SDK=true.
runtimeHooks:
  enabled: false

monitoring:
  # A PodMonitor and a PrometheusRule. They need the Prometheus operator's CRDs.
  enabled: false

# A render may allocate 512 MiB before it is stopped.
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 1536Mi}
cacheSize: 1Gi

nodeSelector: {}
tolerations: []
priorityClassName: ""

# For installers other than Helm, which makes the namespace itself.
createNamespace: false
commonLabels: {}
