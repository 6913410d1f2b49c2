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
  bootstrap.cluster.x-k8s.io:
    - k0sworkerconfigtemplates
    - kthreesconfigtemplates
    - kubeadmconfigtemplates
    - rke2configtemplates
    - talosconfigtemplates
  controlplane.cluster.x-k8s.io:
    - k0scontrolplanetemplates
    - k0smotroncontrolplanetemplates
    - kamajicontrolplanetemplates
    - kthreescontrolplanetemplates
    - kubeadmcontrolplanetemplates
    - rke2controlplanetemplates
  infrastructure.cluster.x-k8s.io:
    - awsclustertemplates
    - awsmachinetemplates
    - azureclustertemplates
    - azuremachinetemplates
    - devclustertemplates
    - devmachinepooltemplates
    - devmachinetemplates
    - dockerclustertemplates
    - dockermachinepooltemplates
    - dockermachinetemplates
    - gcpclustertemplates
    - gcpmachinetemplates
    - hcloudmachinetemplates
    - hcloudremediationtemplates
    - hetznerbaremetalmachinetemplates
    - hetznerbaremetalremediationtemplates
    - hetznerclustertemplates
    - kubevirtclustertemplates
    - kubevirtmachinetemplates
    - metal3clustertemplates
    - metal3datatemplates
    - metal3machinetemplates
    - openstackclustertemplates
    - openstackmachinetemplates
    - proxmoxclustertemplates
    - proxmoxmachinetemplates
    - vsphereclustertemplates
    - vspheremachinetemplates
  infrastructure.clusterstack.x-k8s.io: [openstackclusterstackreleases, openstackclusterstackreleasetemplates]
  openstack.k-orc.cloud: [images]

# Adds our kinds to Kubernetes' roles view, edit and admin.
tenantRoles:
  enabled: true

rollouts:
  # Lets the operator write the class and the version of Clusters, which a ClusterStackRollout needs.
  enabled: false

admission:
  enabled: false
  # With Fail, the topology of a Cluster of ours cannot be written while the operator is down.
  failurePolicy: Ignore
  # The namespaces whose objects are checked. All if empty.
  namespaceSelector: {}

# Cluster API's Runtime SDK hooks. They need EXP_RUNTIME_SDK=true. Read docs/operate.md first:
# Cluster API cannot start while they are unreachable.
runtimeHooks:
  enabled: false
  # With Fail, no upgrade in the selected namespaces goes on while the operator is down.
  failurePolicy: Fail
  # With Fail, no Cluster in those namespaces is deleted while the operator is down. With Ignore, it goes without cleanup.
  deleteFailurePolicy: Ignore
  # The namespaces whose Clusters Cluster API asks about. All if empty.
  namespaceSelector: {}

# Lets a drain take only one pod at a time.
podDisruptionBudget:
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
# Comes before the names of ClusterRoles and their bindings.
clusterRolePrefix: ""
