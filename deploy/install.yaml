---
# Source: clusterstack/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: clusterstack-system
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: clusterstack
  namespace: clusterstack-system
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
---
# Source: clusterstack/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: clusterstacks.clusterstack.x-k8s.io
spec:
  group: clusterstack.x-k8s.io
  names:
    kind: ClusterStack
    plural: clusterstacks
    shortNames:
    - csk
    singular: clusterstack
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider
      name: Provider
      type: string
    - jsonPath: .spec.name
      name: ClusterStack
      type: string
    - jsonPath: .spec.kubernetesVersion
      name: K8s
      type: string
    - jsonPath: .spec.channel
      name: Channel
      type: string
    - jsonPath: .spec.autoSubscribe
      name: Autosubscribe
      type: string
    - jsonPath: .status.usableVersions
      name: Usable
      type: string
    - jsonPath: .status.latestRelease
      name: Latest
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A subscription to the releases of one cluster stack for one Kubernetes
          minor version.
        properties:
          spec:
            description: Which stack to take from which source, and in which versions.
            properties:
              addonOverrides:
                description: What differs for some Clusters, in order. A later one
                  wins.
                items:
                  description: What differs for the Clusters with some labels.
                  properties:
                    clusterSelector:
                      description: Its Clusters. Without it, all.
                      properties:
                        matchExpressions:
                          description: Further requirements.
                          items:
                            description: What one label must be.
                            properties:
                              key:
                                description: The label.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: '`In`, `NotIn`, `Exists` or `DoesNotExist`.'
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For `In` and `NotIn`.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: In and NotIn need values, and Exists and DoesNotExist
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                            - message: 'it has an unknown key; an expression takes
                                only key, operator and values, as in {key: env, operator:
                                In, values: [dev]}'
                              rule: 'size(dyn(self)) == (has(self.key) ? 1 : 0) +
                                (has(self.operator) ? 1 : 0) + (has(self.values) ?
                                1 : 0)'
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must have these values.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: 'it has an unknown key; a selector takes only matchLabels
                          and matchExpressions, as in {matchLabels: {env: dev}}'
                        rule: 'size(dyn(self)) == (has(self.matchExpressions) ? 1
                          : 0) + (has(self.matchLabels) ? 1 : 0)'
                    disabledCharts:
                      description: Charts to leave out. What they have installed is
                        pruned.
                      items:
                        type: string
                      type: array
                    drift:
                      description: What is others' to change.
                      properties:
                        ignore:
                          description: Objects and fields that are others' to change.
                          items:
                            description: Matches the objects that agree with every
                              field that is set.
                            properties:
                              group:
                                description: Their API group; empty for the core group.
                                type: string
                              kind:
                                description: Their kind.
                                type: string
                              name:
                                description: Their name.
                                type: string
                              namespace:
                                description: Their namespace.
                                type: string
                              paths:
                                description: JSON pointers, such as `/spec/replicas`,
                                  to fields that keep their live value. Without any,
                                  the whole object is not checked.
                                items:
                                  maxLength: 1024
                                  pattern: ^(/([^/~]|~[01])+)+$
                                  type: string
                                maxItems: 64
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: 'it has an unknown key; a rule takes only group,
                                kind, namespace, name and paths, as in {kind: Deployment,
                                paths: [/spec/replicas]}'
                              rule: 'size(dyn(self)) == (has(self.group) ? 1 : 0)
                                + (has(self.kind) ? 1 : 0) + (has(self.name) ? 1 :
                                0) + (has(self.__namespace__) ? 1 : 0) + (has(self.paths)
                                ? 1 : 0)'
                          maxItems: 256
                          type: array
                      type: object
                    enabledCharts:
                      description: Charts to install that are optional, or that an
                        earlier override has disabled.
                      items:
                        type: string
                      type: array
                    extraCharts:
                      description: Charts to install after the release's own. One
                        replaces an earlier one of its name.
                      items:
                        description: A chart from a chart repository or a registry.
                          The release's signature does not cover it.
                        properties:
                          chart:
                            description: Its name there. Without it, `name`.
                            maxLength: 250
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                            type: string
                          name:
                            description: The key of its values, and its `.Release.Name`.
                            maxLength: 53
                            pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Made if it is missing. Without it, `kube-system`.
                            maxLength: 63
                            pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                            type: string
                          repository:
                            description: An `https://` or `oci://` URL.
                            maxLength: 1024
                            pattern: ^(https?|oci)://[^@?#\s]+$
                            type: string
                          secretRef:
                            description: A Secret in the stack's namespace, with the
                              login for that repository.
                            properties:
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          version:
                            description: A version or a range. What it is first found
                              to be stays pinned.
                            maxLength: 128
                            minLength: 1
                            type: string
                        required:
                        - name
                        - repository
                        - version
                        type: object
                      maxItems: 32
                      type: array
                    imageMirrors:
                      description: Where containers get their images from. The longest
                        `from` that matches counts.
                      items:
                        description: A registry, or a path in one, that stands in
                          for another.
                        properties:
                          from:
                            description: 'The start of image names, in whole parts:
                              `quay.io`, or `docker.io/library/nginx`.'
                            maxLength: 255
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$
                            type: string
                          to:
                            description: What takes its place, such as `registry.example.org/quay`.
                            maxLength: 255
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$
                            type: string
                        required:
                        - from
                        - to
                        type: object
                      maxItems: 64
                      type: array
                    patches:
                      description: Changes to the rendered objects, in order.
                      items:
                        description: A change to rendered objects, as in kustomize.
                        properties:
                          patch:
                            description: A strategic merge patch or a JSON patch,
                              as YAML or JSON.
                            maxLength: 65536
                            minLength: 1
                            type: string
                          target:
                            description: The objects to change. Without it, the one
                              that a strategic merge patch names.
                            properties:
                              annotationSelector:
                                description: The same for their annotations.
                                type: string
                              group:
                                description: Their API group.
                                type: string
                              kind:
                                description: Their kind.
                                type: string
                              labelSelector:
                                description: Their labels, as `kubectl -l` takes them.
                                type: string
                              name:
                                description: Their name.
                                type: string
                              namespace:
                                description: Their namespace. An object that names
                                  none has its chart's.
                                type: string
                              version:
                                description: The version of their API.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: 'it has an unknown key; a target takes only
                                group, version, kind, name, namespace, labelSelector
                                and annotationSelector, as in {kind: Deployment, labelSelector:
                                app=dns}'
                              rule: 'size(dyn(self)) == (has(self.annotationSelector)
                                ? 1 : 0) + (has(self.group) ? 1 : 0) + (has(self.kind)
                                ? 1 : 0) + (has(self.labelSelector) ? 1 : 0) + (has(self.name)
                                ? 1 : 0) + (has(self.__namespace__) ? 1 : 0) + (has(self.version)
                                ? 1 : 0)'
                        required:
                        - patch
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: it has an unknown key; a patch takes only target
                            and patch
                          rule: 'size(dyn(self)) == (has(self.patch) ? 1 : 0) + (has(self.target)
                            ? 1 : 0)'
                      maxItems: 64
                      type: array
                    secrets:
                      description: Secrets in the Cluster's namespace to copy to the
                        workload cluster, before any chart is applied.
                      items:
                        description: A Secret in the Cluster's namespace that is copied
                          to the workload cluster. In each field, `$(CLUSTER_NAME)`
                          stands for the Cluster's name.
                        properties:
                          name:
                            description: The name of the original.
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                            type: string
                          targetName:
                            description: The name of the copy. Without it, `name`.
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                            type: string
                          targetNamespace:
                            description: The namespace of the copy, which is made
                              if it is missing. Without it, `kube-system`.
                            maxLength: 63
                            pattern: ^([a-z0-9-]|\$\(CLUSTER_NAME\))+$
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 32
                      type: array
                    values:
                      additionalProperties:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      description: Values by chart. They outrank `addonValues`.
                      type: object
                    valuesFrom:
                      description: Values from Secrets and ConfigMaps in each Cluster's
                        namespace. This override's `values` outrank them.
                      items:
                        description: Values for one chart, from a key of a Secret
                          or a ConfigMap in the Cluster's namespace.
                        properties:
                          chart:
                            description: The chart's folder; `cluster-addon` in a
                              single-chart release.
                            minLength: 1
                            type: string
                          key:
                            default: values.yaml
                            description: The key whose text is the values, as YAML.
                            type: string
                          kind:
                            description: What holds the values.
                            enum:
                            - Secret
                            - ConfigMap
                            type: string
                          name:
                            description: Its name, in which `$(CLUSTER_NAME)` stands
                              for the Cluster's.
                            maxLength: 253
                            minLength: 1
                            pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                            type: string
                          optional:
                            default: false
                            description: Go without these values if the object or
                              the key does not exist.
                            type: boolean
                          targetPath:
                            description: Set the one value at this path, such as `cloud.config`,
                              to the key's text. Write a dot inside a name as `\.`.
                              A path cannot lead into a list.
                            maxLength: 250
                            pattern: ^([^.\[\]\\]|\\.)+(\.([^.\[\]\\]|\\.)+)*$
                            type: string
                        required:
                        - chart
                        - kind
                        - name
                        type: object
                      maxItems: 64
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'it has an unknown key; an override chooses its Clusters
                      with clusterSelector: {matchLabels: {env: dev}}, and `kubectl
                      explain clusterstack.spec.addonOverrides` lists its other keys'
                    rule: 'size(dyn(self)) == (has(self.clusterSelector) ? 1 : 0)
                      + (has(self.disabledCharts) ? 1 : 0) + (has(self.drift) ? 1
                      : 0) + (has(self.enabledCharts) ? 1 : 0) + (has(self.extraCharts)
                      ? 1 : 0) + (has(self.imageMirrors) ? 1 : 0) + (has(self.patches)
                      ? 1 : 0) + (has(self.secrets) ? 1 : 0) + (has(self.values) ?
                      1 : 0) + (has(self.valuesFrom) ? 1 : 0)'
                maxItems: 64
                type: array
              addonValues:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Values for the addon charts of every Cluster, by chart
                  folder; `cluster-addon` in a single-chart release.
                type: object
              adoptHelmReleases:
                description: Let each addon chart take over the Helm release that
                  has its `releaseName` and namespace.
                type: boolean
              autoSubscribe:
                default: true
                description: On the stable channel, also install the newest release
                  that the source has.
                type: boolean
              blockedVersions:
                description: Versions that no rollout moves a cluster to, and that
                  never count as the newest. Clusters that have one keep it.
                items:
                  description: A version that is known to be bad.
                  properties:
                    reason:
                      description: What is wrong with it. The conditions of its clusters
                        repeat this.
                      maxLength: 256
                      type: string
                    version:
                      description: The version, such as `v3`.
                      maxLength: 63
                      pattern: ^v[0-9]+(-[a-z0-9]+[.-][a-z0-9]+)?$
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 256
                type: array
              channel:
                default: stable
                description: '`stable` for versions like `v3`; `custom` for versions
                  like `v1-alpha.2` and `v0-sha.abc1234` too.'
                enum:
                - stable
                - custom
                type: string
                x-kubernetes-validations:
                - message: channel is immutable
                  rule: self == oldSelf
              classValues:
                description: Values for the class chart. They reach only releases
                  that no Cluster uses.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cleanupOnDelete:
                description: What to delete in a workload cluster when its Cluster
                  is deleted. Without it, nothing.
                properties:
                  loadBalancers:
                    description: Delete every Service of type `LoadBalancer`, in all
                      namespaces.
                    type: boolean
                  timeout:
                    description: For how long the deletion of a Cluster may wait.
                      Without it, 10 minutes.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  volumes:
                    description: Delete every `PersistentVolumeClaim`, in all namespaces.
                      Their data is lost.
                    type: boolean
                type: object
              interval:
                description: How often to look at the source. Without it, every 10
                  minutes for new releases and hourly for changed ones.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              kubernetesVersion:
                description: 'The Kubernetes version: `1.32`, `v1.32` or `1.32.3`.
                  Its minor version names the releases.'
                maxLength: 32
                pattern: ^v?\d+\.\d+(\.\d+)?$
                type: string
                x-kubernetes-validations:
                - message: kubernetesVersion is immutable
                  rule: self == oldSelf
              name:
                description: The second part of the releases' names, such as `scs`.
                maxLength: 100
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: name is immutable
                  rule: self == oldSelf
                - message: name takes lower-case letters, digits and dashes
                  rule: self.matches('^[a-z0-9]([a-z0-9-]*[a-z0-9])?$')
              noProvider:
                default: false
                description: Ignore `providerRef`.
                type: boolean
              provider:
                description: The first part of the releases' names, such as `openstack`.
                maxLength: 100
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: provider is immutable
                  rule: self == oldSelf
                - message: provider takes lower-case letters, digits and dashes
                  rule: self.matches('^[a-z0-9]([a-z0-9-]*[a-z0-9])?$')
              providerRef:
                description: An object of some kind `XTemplate` in this namespace,
                  from which each release gets an object of kind `X`.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  fieldPath:
                    description: Accepted and ignored.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace, which can only be that of the referring
                      object.
                    type: string
                  resourceVersion:
                    description: Accepted and ignored.
                    type: string
                  uid:
                    description: Accepted and ignored.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              source:
                description: Where the releases are. Without it, the operator's default
                  source.
                properties:
                  github:
                    description: The releases of a GitHub repository.
                    properties:
                      apiUrl:
                        description: The API's address, such as `https://git.example.org/api/v3`.
                          Defaults to the operator's `GITHUB_API_URL`.
                        maxLength: 2048
                        pattern: ^https?://[^\s/@?#]+(/[^\s?#]*)?$
                        type: string
                      owner:
                        description: The user or organization.
                        maxLength: 100
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                        type: string
                      repository:
                        description: The repository's name, without its owner.
                        maxLength: 100
                        pattern: ^\.*[A-Za-z0-9_-][A-Za-z0-9_.-]*$
                        type: string
                    required:
                    - owner
                    - repository
                    type: object
                  oci:
                    description: The tags of a repository in an OCI registry.
                    properties:
                      insecure:
                        description: Allow plain HTTP. Certificates are checked in
                          any case.
                        type: boolean
                      repository:
                        description: The host and the path, such as `registry.example.org/kaas/stacks`.
                        maxLength: 512
                        pattern: ^(oci://)?[A-Za-z0-9.:\[\]-]+(/[a-z0-9][a-z0-9._-]*)+/?$
                        type: string
                    required:
                    - repository
                    type: object
                  secretRef:
                    description: A Secret in this namespace with `token`; `username`
                      and `password`; `.dockerconfigjson`; or `githubAppID`, `githubAppInstallationID`
                      and `githubAppPrivateKey`. Add `ca.crt` for a private CA.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: name a repository under github or oci, or leave source
                    out for the operator's default
                  rule: has(self.github) != has(self.oci)
              suspend:
                description: Neither make, change nor delete releases. Those that
                  exist stay in service.
                type: boolean
              verify:
                description: Use only what is signed with one of these keys.
                properties:
                  secretRef:
                    description: A Secret in this namespace with cosign public keys,
                      under keys that end in `.pub`. One of them must have signed.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              versions:
                description: The versions to keep installed, such as `v1`.
                items:
                  maxLength: 63
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-validations:
                - message: versions look like v3, v1-alpha.2 or v0-sha.abc1234
                  rule: self.all(v, v.matches('^v[0-9]+(-[a-z0-9]+[.-][a-z0-9]+)?$'))
            required:
            - kubernetesVersion
            - name
            - provider
            type: object
          status:
            description: What the operator found.
            properties:
              availableVersions:
                description: The versions that the source offers on this channel,
                  oldest first; at most the last 100.
                items:
                  type: string
                type: array
              conditions:
                description: '`Ready`, `Stalled`, `Suspended`, `ReleasesSynced`, `ClusterStackReleaseAvailable`,
                  `ClassValuesApplied` and `WarningFree`.'
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and what to do about it.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this was found for.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    severity:
                      description: 'For a false condition: `Info` while waiting, `Warning`
                        while retrying, `Error` when stalled.'
                      type: string
                    status:
                      description: '`True`, `False` or `Unknown`.'
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              latestRelease:
                description: The newest ready release that is neither blocked nor
                  withdrawn, as `<class name> | <Kubernetes version>`.
                type: string
              summary:
                description: The state of each release.
                items:
                  description: The state of one release.
                  properties:
                    clusterClass:
                      description: The ClusterClass to name in a Cluster.
                      type: string
                    message:
                      description: Why it is not ready, or that it is blocked or withdrawn.
                      type: string
                    name:
                      description: Its version.
                      type: string
                    phase:
                      description: How far it has come.
                      type: string
                    ready:
                      description: Whether its class is applied.
                      type: boolean
                  required:
                  - name
                  - phase
                  - ready
                  type: object
                type: array
              usableVersions:
                description: The ready versions that are not blocked, as `v1, v2`.
                type: string
            type: object
        required:
        - spec
        title: ClusterStack
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: clusterstack/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: clusterstackreleases.clusterstack.x-k8s.io
spec:
  group: clusterstack.x-k8s.io
  names:
    kind: ClusterStackRelease
    plural: clusterstackreleases
    shortNames:
    - cskr
    singular: clusterstackrelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.kubernetesVersion
      name: K8s Version
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One release of a cluster stack, named as its tag. A ClusterStack
          makes and owns it.
        properties:
          spec:
            default: {}
            description: What the release takes over from its ClusterStack, so that
              it can outlive the stack while Clusters use it.
            properties:
              addonOverrides:
                description: What differs for some Clusters, in order. A later one
                  wins.
                items:
                  description: What differs for the Clusters with some labels.
                  properties:
                    clusterSelector:
                      description: Its Clusters. Without it, all.
                      properties:
                        matchExpressions:
                          description: Further requirements.
                          items:
                            description: What one label must be.
                            properties:
                              key:
                                description: The label.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: '`In`, `NotIn`, `Exists` or `DoesNotExist`.'
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For `In` and `NotIn`.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: In and NotIn need values, and Exists and DoesNotExist
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                            - message: 'it has an unknown key; an expression takes
                                only key, operator and values, as in {key: env, operator:
                                In, values: [dev]}'
                              rule: 'size(dyn(self)) == (has(self.key) ? 1 : 0) +
                                (has(self.operator) ? 1 : 0) + (has(self.values) ?
                                1 : 0)'
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must have these values.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: 'it has an unknown key; a selector takes only matchLabels
                          and matchExpressions, as in {matchLabels: {env: dev}}'
                        rule: 'size(dyn(self)) == (has(self.matchExpressions) ? 1
                          : 0) + (has(self.matchLabels) ? 1 : 0)'
                    disabledCharts:
                      description: Charts to leave out. What they have installed is
                        pruned.
                      items:
                        type: string
                      type: array
                    drift:
                      description: What is others' to change.
                      properties:
                        ignore:
                          description: Objects and fields that are others' to change.
                          items:
                            description: Matches the objects that agree with every
                              field that is set.
                            properties:
                              group:
                                description: Their API group; empty for the core group.
                                type: string
                              kind:
                                description: Their kind.
                                type: string
                              name:
                                description: Their name.
                                type: string
                              namespace:
                                description: Their namespace.
                                type: string
                              paths:
                                description: JSON pointers, such as `/spec/replicas`,
                                  to fields that keep their live value. Without any,
                                  the whole object is not checked.
                                items:
                                  maxLength: 1024
                                  pattern: ^(/([^/~]|~[01])+)+$
                                  type: string
                                maxItems: 64
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: 'it has an unknown key; a rule takes only group,
                                kind, namespace, name and paths, as in {kind: Deployment,
                                paths: [/spec/replicas]}'
                              rule: 'size(dyn(self)) == (has(self.group) ? 1 : 0)
                                + (has(self.kind) ? 1 : 0) + (has(self.name) ? 1 :
                                0) + (has(self.__namespace__) ? 1 : 0) + (has(self.paths)
                                ? 1 : 0)'
                          maxItems: 256
                          type: array
                      type: object
                    enabledCharts:
                      description: Charts to install that are optional, or that an
                        earlier override has disabled.
                      items:
                        type: string
                      type: array
                    extraCharts:
                      description: Charts to install after the release's own. One
                        replaces an earlier one of its name.
                      items:
                        description: A chart from a chart repository or a registry.
                          The release's signature does not cover it.
                        properties:
                          chart:
                            description: Its name there. Without it, `name`.
                            maxLength: 250
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                            type: string
                          name:
                            description: The key of its values, and its `.Release.Name`.
                            maxLength: 53
                            pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Made if it is missing. Without it, `kube-system`.
                            maxLength: 63
                            pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                            type: string
                          repository:
                            description: An `https://` or `oci://` URL.
                            maxLength: 1024
                            pattern: ^(https?|oci)://[^@?#\s]+$
                            type: string
                          secretRef:
                            description: A Secret in the stack's namespace, with the
                              login for that repository.
                            properties:
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          version:
                            description: A version or a range. What it is first found
                              to be stays pinned.
                            maxLength: 128
                            minLength: 1
                            type: string
                        required:
                        - name
                        - repository
                        - version
                        type: object
                      maxItems: 32
                      type: array
                    imageMirrors:
                      description: Where containers get their images from. The longest
                        `from` that matches counts.
                      items:
                        description: A registry, or a path in one, that stands in
                          for another.
                        properties:
                          from:
                            description: 'The start of image names, in whole parts:
                              `quay.io`, or `docker.io/library/nginx`.'
                            maxLength: 255
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$
                            type: string
                          to:
                            description: What takes its place, such as `registry.example.org/quay`.
                            maxLength: 255
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$
                            type: string
                        required:
                        - from
                        - to
                        type: object
                      maxItems: 64
                      type: array
                    patches:
                      description: Changes to the rendered objects, in order.
                      items:
                        description: A change to rendered objects, as in kustomize.
                        properties:
                          patch:
                            description: A strategic merge patch or a JSON patch,
                              as YAML or JSON.
                            maxLength: 65536
                            minLength: 1
                            type: string
                          target:
                            description: The objects to change. Without it, the one
                              that a strategic merge patch names.
                            properties:
                              annotationSelector:
                                description: The same for their annotations.
                                type: string
                              group:
                                description: Their API group.
                                type: string
                              kind:
                                description: Their kind.
                                type: string
                              labelSelector:
                                description: Their labels, as `kubectl -l` takes them.
                                type: string
                              name:
                                description: Their name.
                                type: string
                              namespace:
                                description: Their namespace. An object that names
                                  none has its chart's.
                                type: string
                              version:
                                description: The version of their API.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: 'it has an unknown key; a target takes only
                                group, version, kind, name, namespace, labelSelector
                                and annotationSelector, as in {kind: Deployment, labelSelector:
                                app=dns}'
                              rule: 'size(dyn(self)) == (has(self.annotationSelector)
                                ? 1 : 0) + (has(self.group) ? 1 : 0) + (has(self.kind)
                                ? 1 : 0) + (has(self.labelSelector) ? 1 : 0) + (has(self.name)
                                ? 1 : 0) + (has(self.__namespace__) ? 1 : 0) + (has(self.version)
                                ? 1 : 0)'
                        required:
                        - patch
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: it has an unknown key; a patch takes only target
                            and patch
                          rule: 'size(dyn(self)) == (has(self.patch) ? 1 : 0) + (has(self.target)
                            ? 1 : 0)'
                      maxItems: 64
                      type: array
                    secrets:
                      description: Secrets in the Cluster's namespace to copy to the
                        workload cluster, before any chart is applied.
                      items:
                        description: A Secret in the Cluster's namespace that is copied
                          to the workload cluster. In each field, `$(CLUSTER_NAME)`
                          stands for the Cluster's name.
                        properties:
                          name:
                            description: The name of the original.
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                            type: string
                          targetName:
                            description: The name of the copy. Without it, `name`.
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                            type: string
                          targetNamespace:
                            description: The namespace of the copy, which is made
                              if it is missing. Without it, `kube-system`.
                            maxLength: 63
                            pattern: ^([a-z0-9-]|\$\(CLUSTER_NAME\))+$
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 32
                      type: array
                    values:
                      additionalProperties:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      description: Values by chart. They outrank `addonValues`.
                      type: object
                    valuesFrom:
                      description: Values from Secrets and ConfigMaps in each Cluster's
                        namespace. This override's `values` outrank them.
                      items:
                        description: Values for one chart, from a key of a Secret
                          or a ConfigMap in the Cluster's namespace.
                        properties:
                          chart:
                            description: The chart's folder; `cluster-addon` in a
                              single-chart release.
                            minLength: 1
                            type: string
                          key:
                            default: values.yaml
                            description: The key whose text is the values, as YAML.
                            type: string
                          kind:
                            description: What holds the values.
                            enum:
                            - Secret
                            - ConfigMap
                            type: string
                          name:
                            description: Its name, in which `$(CLUSTER_NAME)` stands
                              for the Cluster's.
                            maxLength: 253
                            minLength: 1
                            pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                            type: string
                          optional:
                            default: false
                            description: Go without these values if the object or
                              the key does not exist.
                            type: boolean
                          targetPath:
                            description: Set the one value at this path, such as `cloud.config`,
                              to the key's text. Write a dot inside a name as `\.`.
                              A path cannot lead into a list.
                            maxLength: 250
                            pattern: ^([^.\[\]\\]|\\.)+(\.([^.\[\]\\]|\\.)+)*$
                            type: string
                        required:
                        - chart
                        - kind
                        - name
                        type: object
                      maxItems: 64
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'it has an unknown key; an override chooses its Clusters
                      with clusterSelector: {matchLabels: {env: dev}}, and `kubectl
                      explain clusterstack.spec.addonOverrides` lists its other keys'
                    rule: 'size(dyn(self)) == (has(self.clusterSelector) ? 1 : 0)
                      + (has(self.disabledCharts) ? 1 : 0) + (has(self.drift) ? 1
                      : 0) + (has(self.enabledCharts) ? 1 : 0) + (has(self.extraCharts)
                      ? 1 : 0) + (has(self.imageMirrors) ? 1 : 0) + (has(self.patches)
                      ? 1 : 0) + (has(self.secrets) ? 1 : 0) + (has(self.values) ?
                      1 : 0) + (has(self.valuesFrom) ? 1 : 0)'
                maxItems: 64
                type: array
              addonValues:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Values for the addon charts of every Cluster, by chart
                  folder.
                type: object
              adoptHelmReleases:
                description: Let each addon chart take over the Helm release that
                  has its `releaseName` and namespace.
                type: boolean
              classValues:
                description: Values for the class chart. They do not change a class
                  that Clusters use.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cleanupOnDelete:
                description: What to delete in a workload cluster when its Cluster
                  is deleted. Without it, nothing.
                properties:
                  loadBalancers:
                    description: Delete every Service of type `LoadBalancer`, in all
                      namespaces.
                    type: boolean
                  timeout:
                    description: For how long the deletion of a Cluster may wait.
                      Without it, 10 minutes.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  volumes:
                    description: Delete every `PersistentVolumeClaim`, in all namespaces.
                      Their data is lost.
                    type: boolean
                type: object
              interval:
                description: How often to compare the pinned content with the source.
                  Without it, hourly.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              providerRef:
                description: The provider object that must be ready before the class
                  is applied.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  fieldPath:
                    description: Accepted and ignored.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace, which can only be that of the referring
                      object.
                    type: string
                  resourceVersion:
                    description: Accepted and ignored.
                    type: string
                  uid:
                    description: Accepted and ignored.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              source:
                description: Where the release is. Without it, the operator's default
                  source.
                properties:
                  github:
                    description: The releases of a GitHub repository.
                    properties:
                      apiUrl:
                        description: The API's address, such as `https://git.example.org/api/v3`.
                          Defaults to the operator's `GITHUB_API_URL`.
                        maxLength: 2048
                        pattern: ^https?://[^\s/@?#]+(/[^\s?#]*)?$
                        type: string
                      owner:
                        description: The user or organization.
                        maxLength: 100
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                        type: string
                      repository:
                        description: The repository's name, without its owner.
                        maxLength: 100
                        pattern: ^\.*[A-Za-z0-9_-][A-Za-z0-9_.-]*$
                        type: string
                    required:
                    - owner
                    - repository
                    type: object
                  oci:
                    description: The tags of a repository in an OCI registry.
                    properties:
                      insecure:
                        description: Allow plain HTTP. Certificates are checked in
                          any case.
                        type: boolean
                      repository:
                        description: The host and the path, such as `registry.example.org/kaas/stacks`.
                        maxLength: 512
                        pattern: ^(oci://)?[A-Za-z0-9.:\[\]-]+(/[a-z0-9][a-z0-9._-]*)+/?$
                        type: string
                    required:
                    - repository
                    type: object
                  secretRef:
                    description: A Secret in this namespace with `token`; `username`
                      and `password`; `.dockerconfigjson`; or `githubAppID`, `githubAppInstallationID`
                      and `githubAppPrivateKey`. Add `ca.crt` for a private CA.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: name a repository under github or oci, or leave source
                    out for the operator's default
                  rule: has(self.github) != has(self.oci)
              verify:
                description: Use only what is signed with one of these keys.
                properties:
                  secretRef:
                    description: A Secret in this namespace with cosign public keys,
                      under keys that end in `.pub`. One of them must have signed.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
            type: object
          status:
            description: What the operator found.
            properties:
              clusterClass:
                description: The ClusterClass to name in a Cluster.
                type: string
              conditions:
                description: '`Ready`, `Stalled`, `ClusterStackReleaseDownloaded`,
                  `ProviderClusterStackReleaseReady`, `HelmChartApplied`, `ClassValuesApplied`,
                  `MatchesSource` and `WarningFree`.'
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and what to do about it.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this was found for.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    severity:
                      description: 'For a false condition: `Info` while waiting, `Warning`
                        while retrying, `Error` when stalled.'
                      type: string
                    status:
                      description: '`True`, `False` or `Unknown`.'
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              kubernetesVersion:
                description: The Kubernetes version in the release's `metadata.yaml`.
                type: string
              ready:
                default: false
                description: Whether the class is applied.
                type: boolean
              resources:
                description: The objects of the class chart.
                items:
                  description: An object that a chart rendered, and how applying it
                    went.
                  properties:
                    error:
                      description: Why it is not applied.
                      type: string
                    group:
                      description: Its API group; absent for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace; absent if it is cluster-scoped.
                      type: string
                    status:
                      description: '`synced` or `not-synced`.'
                      type: string
                    version:
                      description: Its API version.
                      type: string
                  type: object
                type: array
            type: object
        title: ClusterStackRelease
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: clusterstack/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: clusteraddons.clusterstack.x-k8s.io
spec:
  group: clusterstack.x-k8s.io
  names:
    kind: ClusterAddon
    plural: clusteraddons
    shortNames:
    - caddon
    singular: clusteraddon
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[?(@.kind=="Cluster")].name
      name: Cluster
      type: string
    - jsonPath: .spec.hook
      name: Hook
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .status.conditions[?(@.type=='Healthy')].status
      name: Healthy
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.status=='False')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.status=='False')].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The addons of one Cluster, named cluster-addon-<cluster>. The
          operator makes it unless it exists.
        properties:
          spec:
            description: Which Cluster gets addons, and how they differ from the release's.
            properties:
              adoptHelmReleases:
                description: Whether each chart takes over the Helm release that has
                  its `releaseName` and namespace. Without it, the stack decides.
                type: boolean
              cleanupOnDelete:
                description: What to delete in the workload cluster when the Cluster
                  is deleted. It replaces the stack's.
                properties:
                  loadBalancers:
                    description: Delete every Service of type `LoadBalancer`, in all
                      namespaces.
                    type: boolean
                  timeout:
                    description: For how long the deletion of a Cluster may wait.
                      Without it, 10 minutes.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  volumes:
                    description: Delete every `PersistentVolumeClaim`, in all namespaces.
                      Their data is lost.
                    type: boolean
                type: object
              clusterRef:
                description: The Cluster, in this namespace.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  fieldPath:
                    description: Accepted and ignored.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace, which can only be that of the referring
                      object.
                    type: string
                  resourceVersion:
                    description: Accepted and ignored.
                    type: string
                  uid:
                    description: Accepted and ignored.
                    type: string
                type: object
                x-kubernetes-map-type: granular
                x-kubernetes-validations:
                - message: clusterRef needs a name
                  rule: has(self.name) && self.name != ''
                - message: clusterRef must refer to a Cluster
                  rule: '!has(self.kind) || self.kind == ''Cluster'''
                - message: clusterRef.name is immutable
                  rule: '!has(oldSelf.name) || has(self.name) && self.name == oldSelf.name'
              clusterStack:
                description: 'Written by the operator: the ClusterClass whose addons
                  were last applied.'
                type: string
              disabledCharts:
                description: Chart folders to leave out. What they have installed
                  is pruned.
                items:
                  type: string
                type: array
              drift:
                description: What to do when someone changes an applied object. Without
                  it, the object is repaired.
                properties:
                  ignore:
                    description: Objects and fields that are others' to change.
                    items:
                      description: Matches the objects that agree with every field
                        that is set.
                      properties:
                        group:
                          description: Their API group; empty for the core group.
                          type: string
                        kind:
                          description: Their kind.
                          type: string
                        name:
                          description: Their name.
                          type: string
                        namespace:
                          description: Their namespace.
                          type: string
                        paths:
                          description: JSON pointers, such as `/spec/replicas`, to
                            fields that keep their live value. Without any, the whole
                            object is not checked.
                          items:
                            maxLength: 1024
                            pattern: ^(/([^/~]|~[01])+)+$
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: 'it has an unknown key; a rule takes only group,
                          kind, namespace, name and paths, as in {kind: Deployment,
                          paths: [/spec/replicas]}'
                        rule: 'size(dyn(self)) == (has(self.group) ? 1 : 0) + (has(self.kind)
                          ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.__namespace__)
                          ? 1 : 0) + (has(self.paths) ? 1 : 0)'
                    maxItems: 256
                    type: array
                  mode:
                    default: repair
                    description: '`repair`, `report` or `off`.'
                    enum:
                    - repair
                    - report
                    - "off"
                    type: string
                type: object
              enabledCharts:
                description: Charts to install that are optional, or that an earlier
                  override has disabled.
                items:
                  type: string
                type: array
              holdRollouts:
                description: Keep the cluster at its revision, whatever a rollout
                  does.
                type: boolean
              hook:
                description: 'Written by the operator: the stage that is under way.'
                type: string
              imageMirrors:
                description: Where containers get their images from. The longest `from`
                  that matches counts.
                items:
                  description: A registry, or a path in one, that stands in for another.
                  properties:
                    from:
                      description: 'The start of image names, in whole parts: `quay.io`,
                        or `docker.io/library/nginx`.'
                      maxLength: 255
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$
                      type: string
                    to:
                      description: What takes its place, such as `registry.example.org/quay`.
                      maxLength: 255
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 64
                type: array
              patches:
                description: Changes to the rendered objects, in order.
                items:
                  description: A change to rendered objects, as in kustomize.
                  properties:
                    patch:
                      description: A strategic merge patch or a JSON patch, as YAML
                        or JSON.
                      maxLength: 65536
                      minLength: 1
                      type: string
                    target:
                      description: The objects to change. Without it, the one that
                        a strategic merge patch names.
                      properties:
                        annotationSelector:
                          description: The same for their annotations.
                          type: string
                        group:
                          description: Their API group.
                          type: string
                        kind:
                          description: Their kind.
                          type: string
                        labelSelector:
                          description: Their labels, as `kubectl -l` takes them.
                          type: string
                        name:
                          description: Their name.
                          type: string
                        namespace:
                          description: Their namespace. An object that names none
                            has its chart's.
                          type: string
                        version:
                          description: The version of their API.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: 'it has an unknown key; a target takes only group,
                          version, kind, name, namespace, labelSelector and annotationSelector,
                          as in {kind: Deployment, labelSelector: app=dns}'
                        rule: 'size(dyn(self)) == (has(self.annotationSelector) ?
                          1 : 0) + (has(self.group) ? 1 : 0) + (has(self.kind) ? 1
                          : 0) + (has(self.labelSelector) ? 1 : 0) + (has(self.name)
                          ? 1 : 0) + (has(self.__namespace__) ? 1 : 0) + (has(self.version)
                          ? 1 : 0)'
                  required:
                  - patch
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: it has an unknown key; a patch takes only target and
                      patch
                    rule: 'size(dyn(self)) == (has(self.patch) ? 1 : 0) + (has(self.target)
                      ? 1 : 0)'
                maxItems: 64
                type: array
              recreateOnImmutableChange:
                description: Delete and create an object whose only fault is a change
                  to an immutable field.
                type: boolean
              secrets:
                description: Secrets in the Cluster's namespace to copy to the workload
                  cluster, before any chart is applied.
                items:
                  description: A Secret in the Cluster's namespace that is copied
                    to the workload cluster. In each field, `$(CLUSTER_NAME)` stands
                    for the Cluster's name.
                  properties:
                    name:
                      description: The name of the original.
                      maxLength: 253
                      pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                      type: string
                    targetName:
                      description: The name of the copy. Without it, `name`.
                      maxLength: 253
                      pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                      type: string
                    targetNamespace:
                      description: The namespace of the copy, which is made if it
                        is missing. Without it, `kube-system`.
                      maxLength: 63
                      pattern: ^([a-z0-9-]|\$\(CLUSTER_NAME\))+$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
              skipChecks:
                description: The checks of the cluster's tenants that a rollout's
                  preflight leaves out.
                items:
                  description: Something that keeps a rollout from replacing a cluster's
                    machines.
                  enum:
                  - DisruptionBudgets
                  - RemovedApis
                  type: string
                maxItems: 8
                type: array
              skipDeleteHooks:
                description: Charts that are removed without their Helm delete hooks,
                  as with `helm uninstall --no-hooks`.
                items:
                  type: string
                type: array
              suspend:
                description: Leave the workload cluster alone.
                type: boolean
              values:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Values by chart folder; `cluster-addon` in a single-chart
                  release. They outrank all others.
                type: object
              valuesFrom:
                description: Values from Secrets and ConfigMaps. A later entry outranks
                  an earlier one, and all outrank the stack's `addonValues`.
                items:
                  description: Values for one chart, from a key of a Secret or a ConfigMap
                    in the Cluster's namespace.
                  properties:
                    chart:
                      description: The chart's folder; `cluster-addon` in a single-chart
                        release.
                      minLength: 1
                      type: string
                    key:
                      default: values.yaml
                      description: The key whose text is the values, as YAML.
                      type: string
                    kind:
                      description: What holds the values.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: Its name, in which `$(CLUSTER_NAME)` stands for
                        the Cluster's.
                      maxLength: 253
                      minLength: 1
                      pattern: ^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$
                      type: string
                    optional:
                      default: false
                      description: Go without these values if the object or the key
                        does not exist.
                      type: boolean
                    targetPath:
                      description: Set the one value at this path, such as `cloud.config`,
                        to the key's text. Write a dot inside a name as `\.`. A path
                        cannot lead into a list.
                      maxLength: 250
                      pattern: ^([^.\[\]\\]|\\.)+(\.([^.\[\]\\]|\\.)+)*$
                      type: string
                  required:
                  - chart
                  - kind
                  - name
                  type: object
                maxItems: 64
                type: array
              version:
                description: 'Written by the operator: the version of the addons that
                  were last applied.'
                type: string
              window:
                description: When a rollout may start this cluster. It replaces the
                  wave's window.
                properties:
                  days:
                    description: The days on which it opens. Without any, every day.
                    items:
                      description: A day of the week.
                      enum:
                      - Mon
                      - Tue
                      - Wed
                      - Thu
                      - Fri
                      - Sat
                      - Sun
                      type: string
                    maxItems: 7
                    type: array
                  duration:
                    description: How long it stays open, up to a week.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  start:
                    description: The time of day at which it opens, such as `"22:00"`.
                    pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                  timeZone:
                    description: A name such as `Europe/Berlin`. Without it, UTC.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - duration
                - start
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: it has an unknown key; a window takes only days, start,
                    duration and timeZone
                  rule: 'size(dyn(self)) == (has(self.days) ? 1 : 0) + (has(self.duration)
                    ? 1 : 0) + (has(self.start) ? 1 : 0) + (has(self.timeZone) ? 1
                    : 0)'
            required:
            - clusterRef
            type: object
          status:
            description: What the operator found.
            properties:
              conditions:
                description: '`Ready`, `Healthy`, `Stalled`, `Suspended`, `ClusterReady`,
                  `HelmChartApplied`, `EvaluatedCEL`, `InSync`, `ReleaseAllowed` and
                  `SettingsHeld`.'
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and what to do about it.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this was found for.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    severity:
                      description: 'For a false condition: `Info` while waiting, `Warning`
                        while retrying, `Error` when stalled.'
                      type: string
                    status:
                      description: '`True`, `False` or `Unknown`.'
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              heldRemoval:
                description: Charts that a change of the Cluster's labels would remove,
                  and that stay until a rollout updates the cluster.
                properties:
                  charts:
                    description: The charts, and each copy as `Secret namespace/name`.
                    items:
                      type: string
                    type: array
                  earlierApproval:
                    description: The approval that the wave had when the labels changed.
                      The removal needs a later one.
                    type: string
                  wave:
                    description: The wave. Absent if no rollout selects the cluster
                      any more.
                    type: string
                required:
                - charts
                type: object
              history:
                description: The last five revisions that were wanted, the latest
                  first.
                items:
                  description: One attempt to bring a cluster to a revision.
                  properties:
                    finishedAt:
                      description: When it got its outcome, unless that is `Progressing`.
                      format: date-time
                      type: string
                    outcome:
                      description: What became of it.
                      enum:
                      - Progressing
                      - Succeeded
                      - Failed
                      - Superseded
                      - Reverted
                      - RevertFailed
                      type: string
                    release:
                      description: Its ClusterStackRelease.
                      type: string
                    revision:
                      description: The revision.
                      type: string
                    startedAt:
                      description: When it became the target.
                      format: date-time
                      type: string
                  required:
                  - outcome
                  - release
                  - revision
                  - startedAt
                  type: object
                type: array
              overrides:
                description: The stack's `addonOverrides` that apply, each as its
                  place and its selector.
                items:
                  type: string
                type: array
              ready:
                default: false
                description: Whether every addon is applied.
                type: boolean
              resources:
                description: The objects of the addon charts.
                items:
                  description: An object that a chart rendered, and how applying it
                    went.
                  properties:
                    error:
                      description: Why it is not applied.
                      type: string
                    group:
                      description: Its API group; absent for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace; absent if it is cluster-scoped.
                      type: string
                    status:
                      description: '`synced` or `not-synced`.'
                      type: string
                    version:
                      description: Its API version.
                      type: string
                  type: object
                type: array
              revision:
                description: 'The revision that was last applied whole: the digest
                  of a release''s content and the stack''s `addonValues` and `addonOverrides`.'
                type: string
              shard:
                description: The `--shard-selector` of the operator that wrote this
                  status. Absent without shards.
                type: string
              software:
                description: The charts and images that the cluster has. `clusterstack
                  inventory` shows them for all clusters.
                properties:
                  charts:
                    description: One entry for each chart folder.
                    items:
                      description: What a cluster has of one chart folder.
                      properties:
                        earlier:
                          description: Earlier versions of the chart and its subcharts,
                            some of whose objects are not replaced or pruned yet.
                          items:
                            description: A chart, as its `Chart.yaml` names it.
                            properties:
                              name:
                                description: The chart's name.
                                type: string
                              version:
                                description: The chart's version.
                                type: string
                            required:
                            - name
                            - version
                            type: object
                          type: array
                        folder:
                          description: The chart's folder in the release, or the name
                            of an extra chart.
                          type: string
                        images:
                          description: The full names of the images in its objects,
                            after `imageMirrors`.
                          items:
                            type: string
                          type: array
                        imagesWithheld:
                          description: Whether an image is left out, because its name
                            has a value from a Secret.
                          type: boolean
                        name:
                          description: The chart's name.
                          type: string
                        partial:
                          description: Whether the chart was applied only in part.
                          type: boolean
                        subcharts:
                          description: Its subcharts, at any depth, that have objects
                            in this cluster.
                          items:
                            description: A chart, as its `Chart.yaml` names it.
                            properties:
                              name:
                                description: The chart's name.
                                type: string
                              version:
                                description: The chart's version.
                                type: string
                            required:
                            - name
                            - version
                            type: object
                          type: array
                        version:
                          description: The chart's version.
                          type: string
                      required:
                      - folder
                      - name
                      - version
                      type: object
                    type: array
                  truncated:
                    description: Whether entries are left out, because the record
                      would exceed 32 KiB.
                    type: boolean
                  unrecorded:
                    description: The folders of charts that the cluster may have,
                      and that could not be rendered to find out more.
                    items:
                      type: string
                    type: array
                type: object
              stages:
                description: The steps of the install, or of the last upgrade.
                items:
                  description: One step of a stage.
                  properties:
                    action:
                      description: '`apply` or `delete`.'
                      type: string
                    name:
                      description: The chart's folder.
                      type: string
                    phase:
                      description: '`Pending`, `waitingForPreCondition`, `applyingOrDeleting`,
                        `waitingForPostCondition`, `done` or `disabled`.'
                      type: string
                    stage:
                      description: The stage that it belongs to.
                      type: string
                  type: object
                type: array
              targetRevision:
                description: The revision that is wanted. `Ready` and `Healthy` speak
                  of this one only.
                type: string
              warnings:
                description: What looks wrong and stops nothing, such as a key that
                  a values template misses.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: ClusterAddon
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: clusterstack/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: clusterstackrollouts.clusterstack.x-k8s.io
spec:
  group: clusterstack.x-k8s.io
  names:
    kind: ClusterStackRollout
    plural: clusterstackrollouts
    shortNames:
    - cskro
    singular: clusterstackrollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.stack
      name: Stack
      type: string
    - jsonPath: .status.target.release
      name: Target
      type: string
    - jsonPath: .status.wave
      name: Wave
      type: string
    - jsonPath: .status.updated
      name: Updated
      type: integer
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Moves Clusters to a stack's release and settings, wave by wave.
        properties:
          spec:
            description: Which Clusters move to which release, in which order, and
              what stops them.
            properties:
              allowRollback:
                description: Take the clusters that have a later release of the same
                  minor version back to the target. They keep their Kubernetes version.
                type: boolean
              clusterWrites:
                default: Operator
                description: Who gives a Cluster its new class and version.
                enum:
                - Operator
                - External
                type: string
              gracePeriod:
                description: How long a soak bears with a cluster that is catching
                  up or out of reach. Without it, 5 minutes.
                maxLength: 32
                pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+)$
                type: string
              maxFailures:
                description: 'How many clusters may fail before the rollout stalls:
                  a number, or a share such as `5%`. Without it, none.'
                maximum: 2147483647
                minimum: 0
                pattern: ^([0-9]|[1-9][0-9]|100)%$
                x-kubernetes-int-or-string: true
              onFailure:
                default: Revert
                description: What becomes of a cluster whose addons fail.
                enum:
                - Revert
                - Halt
                type: string
              progressDeadline:
                description: The time for each step of one cluster. Without it, an
                  hour.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              replacePods:
                description: Whether the first cluster evicts one pod of each workload
                  whose change no new pod would show. Without it, true.
                type: boolean
              stableFor:
                description: How long the pods that have changed must run without
                  a restart before the Cluster is written. Without it, 2 minutes.
                maxLength: 32
                pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+)$
                type: string
              stack:
                description: A ClusterStack in this namespace.
                maxLength: 253
                minLength: 1
                type: string
              suspend:
                description: Start no cluster, and write no Cluster.
                type: boolean
              version:
                description: One of its versions, such as `v4`. Without it, its newest
                  ready release, now and later; on the `stable` channel only a stable
                  one.
                maxLength: 63
                pattern: ^v[0-9]+(-[a-z0-9]+[.-][a-z0-9]+)?$
                type: string
              waves:
                description: In order. A Cluster belongs to the first that selects
                  it.
                items:
                  description: Clusters that move together.
                  properties:
                    checks:
                      description: What must hold in each cluster at the target, and
                        through the soak.
                      items:
                        description: A condition over objects of the workload cluster,
                          in the form of a release's waits.
                        properties:
                          conditions:
                            description: A CEL expression over the objects' keys.
                            maxLength: 4096
                            minLength: 1
                            type: string
                          objects:
                            default: []
                            description: The objects that the expression reads.
                            items:
                              description: An object that a check reads.
                              properties:
                                apiVersion:
                                  description: Its API group and version, such as
                                    `apps/v1`.
                                  type: string
                                key:
                                  description: The variable that stands for the object
                                    in the expression.
                                  type: string
                                kind:
                                  description: Its kind.
                                  type: string
                                name:
                                  description: Its name.
                                  type: string
                                namespace:
                                  description: Its namespace; `kube-system` by default.
                                  type: string
                              required:
                              - apiVersion
                              - key
                              - kind
                              - name
                              type: object
                            maxItems: 16
                            type: array
                        required:
                        - conditions
                        type: object
                      maxItems: 16
                      type: array
                    helmTests:
                      description: Run the charts' test hooks before each Cluster
                        is written, and again after its machines have arrived.
                      type: boolean
                    maxConcurrent:
                      description: 'How many move at once: a number, or a share of
                        the wave such as `25%`. Without it, one.'
                      maximum: 2147483647
                      minimum: 1
                      pattern: ^([1-9]|[1-9][0-9]|100)%$
                      x-kubernetes-int-or-string: true
                    metrics:
                      description: What each cluster's Prometheus must say at the
                        same two points, and through the soak.
                      items:
                        description: A condition on the result of a Prometheus query.
                        properties:
                          condition:
                            description: A CEL expression over `value`, such as `value
                              < 0.01`. It must hold for every series of the result.
                            maxLength: 1024
                            type: string
                          name:
                            description: What messages call it.
                            maxLength: 63
                            minLength: 1
                            type: string
                          query:
                            description: An instant query in `PromQL`.
                            maxLength: 4096
                            type: string
                          service:
                            description: The Prometheus, in the workload cluster.
                              It is reached through the API server's service proxy.
                            properties:
                              name:
                                description: Its name.
                                maxLength: 63
                                type: string
                              namespace:
                                description: The Service's namespace.
                                maxLength: 63
                                type: string
                              port:
                                description: The port's number or name.
                                x-kubernetes-int-or-string: true
                            required:
                            - name
                            - namespace
                            - port
                            type: object
                        required:
                        - condition
                        - name
                        - query
                        - service
                        type: object
                      maxItems: 16
                      type: array
                    name:
                      description: Lower-case letters, digits and dashes.
                      maxLength: 63
                      pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                      type: string
                    requireApproval:
                      description: Wait for `clusterstack rollout approve`, for each
                        target.
                      type: boolean
                    selector:
                      description: Its Clusters. `{}` selects all that are left.
                      properties:
                        matchExpressions:
                          description: Further requirements.
                          items:
                            description: What one label must be.
                            properties:
                              key:
                                description: The label.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: '`In`, `NotIn`, `Exists` or `DoesNotExist`.'
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For `In` and `NotIn`.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: In and NotIn need values, and Exists and DoesNotExist
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                            - message: 'it has an unknown key; an expression takes
                                only key, operator and values, as in {key: env, operator:
                                In, values: [dev]}'
                              rule: 'size(dyn(self)) == (has(self.key) ? 1 : 0) +
                                (has(self.operator) ? 1 : 0) + (has(self.values) ?
                                1 : 0)'
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must have these values.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: 'it has an unknown key; a selector takes only matchLabels
                          and matchExpressions, as in {matchLabels: {env: dev}}'
                        rule: 'size(dyn(self)) == (has(self.matchExpressions) ? 1
                          : 0) + (has(self.matchLabels) ? 1 : 0)'
                    soak:
                      description: How long each cluster must stay healthy before
                        the next wave, such as `30m`.
                      maxLength: 32
                      pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+)$
                      type: string
                    window:
                      description: When its clusters may start. Without it, at any
                        time.
                      properties:
                        days:
                          description: The days on which it opens. Without any, every
                            day.
                          items:
                            description: A day of the week.
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                            type: string
                          maxItems: 7
                          type: array
                        duration:
                          description: How long it stays open, up to a week.
                          maxLength: 32
                          pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                          x-kubernetes-validations:
                          - message: must be at least 1s
                            rule: duration(self) >= duration('1s')
                        start:
                          description: The time of day at which it opens, such as
                            `"22:00"`.
                          pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                          type: string
                        timeZone:
                          description: A name such as `Europe/Berlin`. Without it,
                            UTC.
                          maxLength: 64
                          minLength: 1
                          type: string
                      required:
                      - duration
                      - start
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: it has an unknown key; a window takes only days,
                          start, duration and timeZone
                        rule: 'size(dyn(self)) == (has(self.days) ? 1 : 0) + (has(self.duration)
                          ? 1 : 0) + (has(self.start) ? 1 : 0) + (has(self.timeZone)
                          ? 1 : 0)'
                  required:
                  - name
                  - selector
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: two waves have one name
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
            required:
            - stack
            - waves
            type: object
          status:
            description: What the operator found.
            properties:
              ahead:
                default: 0
                description: How many have a later release, and keep it.
                format: uint32
                minimum: 0
                type: integer
              blockers:
                description: Up to 20 of the clusters that hold the rollout up or
                  are left out, failures first.
                items:
                  description: A cluster that is not at the target for a cause of
                    its own.
                  properties:
                    cluster:
                      description: The Cluster, as `namespace/name`.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    wave:
                      description: Its wave.
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  - wave
                  type: object
                type: array
              clusters:
                default: 0
                description: How many Clusters the waves select.
                format: uint32
                minimum: 0
                type: integer
              conditions:
                description: '`Ready`, `Progressing`, `Stalled`, `Suspended` and `WarningFree`.'
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and what to do about it.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this was found for.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    severity:
                      description: 'For a false condition: `Info` while waiting, `Warning`
                        while retrying, `Error` when stalled.'
                      type: string
                    status:
                      description: '`True`, `False` or `Unknown`.'
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              moreBlockers:
                default: 0
                description: How many more there are, apart from those whose own ClusterAddon
                  gives the cause.
                format: uint32
                minimum: 0
                type: integer
              moving:
                description: Up to 100 of the Clusters that move or soak, as `namespace/name`.
                  Those that move come first.
                items:
                  type: string
                type: array
              ready:
                default: false
                description: Whether every cluster is healthy at the target, or has
                  a later release.
                type: boolean
              target:
                description: What the clusters are to have.
                properties:
                  release:
                    description: The ClusterStackRelease.
                    type: string
                  revision:
                    description: The revision, as a ClusterAddon's status has it.
                      An approval names it.
                    type: string
                required:
                - release
                - revision
                type: object
              updated:
                default: 0
                description: How many of them are healthy at the target.
                format: uint32
                minimum: 0
                type: integer
              wave:
                description: The wave that is under way.
                type: string
              waves:
                description: The same for each wave.
                items:
                  description: How far one wave has come.
                  properties:
                    ahead:
                      default: 0
                      description: Those that have a later release, and keep it.
                      format: uint32
                      minimum: 0
                      type: integer
                    clusters:
                      description: How many Clusters it has.
                      format: uint32
                      minimum: 0
                      type: integer
                    failed:
                      description: Those that have failed.
                      format: uint32
                      minimum: 0
                      type: integer
                    moving:
                      description: Those that are between two revisions.
                      format: uint32
                      minimum: 0
                      type: integer
                    name:
                      description: Its name.
                      type: string
                    phase:
                      description: What it is doing, or waiting for.
                      enum:
                      - Pending
                      - AwaitingApproval
                      - OutsideWindow
                      - Moving
                      - AwaitingCommit
                      - Soaking
                      - Blocked
                      - Passed
                      type: string
                    skipped:
                      description: Those that cannot move now, and are tried again
                        later.
                      format: uint32
                      minimum: 0
                      type: integer
                    soaking:
                      description: Those that are at the target, and whose soak has
                        not ended.
                      format: uint32
                      minimum: 0
                      type: integer
                    updated:
                      description: Those that are healthy at the target.
                      format: uint32
                      minimum: 0
                      type: integer
                  required:
                  - clusters
                  - failed
                  - moving
                  - name
                  - phase
                  - skipped
                  - soaking
                  - updated
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ClusterStackRollout
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clusterstack
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        clusterstack.x-k8s.io/aggregate-to-operator: "true"
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clusterstack-core
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
    clusterstack.x-k8s.io/aggregate-to-operator: "true"
rules:
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks]
    verbs: [get, list, watch]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstackreleases]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstackrollouts]
    verbs: [get, list, watch, patch]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusteraddons]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks/status, clusterstackreleases/status, clusterstackrollouts/status, clusteraddons/status]
    verbs: [patch]
  # Some servers ask for this from whoever makes an object wait for its dependents.
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks/finalizers, clusterstackreleases/finalizers, clusteraddons/finalizers]
    verbs: [update]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses]
    verbs: [get, list, watch, create, patch, delete]
  # Rollouts and AfterClusterUpgrade wait for the machines.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machinesets, machines]
    verbs: [list]
  # Values templates read a Cluster's control plane and infrastructure, of whatever kind.
  - apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
  # It reads kubeconfigs, credentials and values, and writes the addons' state and stored content.
  # It deletes only stored content that is damaged, or that nothing needs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  # It reads values, and labels them for clusterctl move.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: ["bootstrap.cluster.x-k8s.io"]
    resources: ["k0sworkerconfigtemplates","kthreesconfigtemplates","kubeadmconfigtemplates","rke2configtemplates","talosconfigtemplates"]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["controlplane.cluster.x-k8s.io"]
    resources: ["k0scontrolplanetemplates","k0smotroncontrolplanetemplates","kamajicontrolplanetemplates","kthreescontrolplanetemplates","kubeadmcontrolplanetemplates","rke2controlplanetemplates"]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["infrastructure.cluster.x-k8s.io"]
    resources: ["awsclustertemplates","awsmachinetemplates","azureclustertemplates","azuremachinetemplates","devclustertemplates","devmachinepooltemplates","devmachinetemplates","dockerclustertemplates","dockermachinepooltemplates","dockermachinetemplates","gcpclustertemplates","gcpmachinetemplates","hcloudmachinetemplates","hcloudremediationtemplates","hetznerbaremetalmachinetemplates","hetznerbaremetalremediationtemplates","hetznerclustertemplates","kubevirtclustertemplates","kubevirtmachinetemplates","metal3clustertemplates","metal3datatemplates","metal3machinetemplates","openstackclustertemplates","openstackmachinetemplates","proxmoxclustertemplates","proxmoxmachinetemplates","vsphereclustertemplates","vspheremachinetemplates"]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["infrastructure.clusterstack.x-k8s.io"]
    resources: ["openstackclusterstackreleases","openstackclusterstackreleasetemplates"]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["openstack.k-orc.cloud"]
    resources: ["images"]
    verbs: [get, list, watch, create, patch, delete]
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clusterstack-crds
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # Its UID tells the management cluster from a workload cluster, before a cleanup deletes anything.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
# Source: clusterstack/templates/tenants.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clusterstack-view
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks, clusterstackreleases, clusterstackrollouts, clusteraddons]
    verbs: [get, list, watch]
---
# Source: clusterstack/templates/tenants.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clusterstack-edit
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # Not releases: one that is in use must keep its pins.
  - apiGroups: [clusterstack.x-k8s.io]
    resources: [clusterstacks, clusterstackrollouts, clusteraddons]
    verbs: [create, update, patch, delete, deletecollection]
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clusterstack
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clusterstack}
subjects:
  - kind: ServiceAccount
    name: clusterstack
    namespace: clusterstack-system
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clusterstack-crds
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clusterstack-crds}
subjects:
  - kind: ServiceAccount
    name: clusterstack
    namespace: clusterstack-system
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: clusterstack-lease
  namespace: clusterstack-system
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
# Source: clusterstack/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: clusterstack-lease
  namespace: clusterstack-system
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clusterstack-lease}
subjects:
  - kind: ServiceAccount
    name: clusterstack
    namespace: clusterstack-system
---
# Source: clusterstack/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clusterstack
  namespace: clusterstack-system
  labels:
    app.kubernetes.io/name: clusterstack
    app.kubernetes.io/instance: clusterstack
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: clusterstack
      app.kubernetes.io/instance: clusterstack
      clusterstack.x-k8s.io/shard: "all"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: clusterstack
        app.kubernetes.io/instance: clusterstack
        clusterstack.x-k8s.io/shard: "all"
    spec:
      serviceAccountName: clusterstack
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: "clusterstack:0.1.0"
          args:
            - run
            - --cache-dir=/cache
            - --max-cache-size=1Gi
          envFrom:
            - secretRef: {name: "clusterstack-variables", optional: true}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 9440}
            - {name: hooks, containerPort: 9442}
            - {name: admission, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            limits:
              memory: 1536Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
      volumes:
        - {name: cache, emptyDir: {}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: clusterstack
              app.kubernetes.io/instance: clusterstack
