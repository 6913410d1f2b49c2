apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStack
metadata:
  creationTimestamp: 2026-12-31T10:37:27Z
  generation: 3
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:autoSubscribe: {}
        f:channel: {}
        f:kubernetesVersion: {}
        f:name: {}
        f:provider: {}
        f:source:
          f:github:
            f:owner: {}
            f:repository: {}
        f:versions: {}
    manager: test
    operation: Apply
    time: 2026-12-31T10:37:30Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:addonOverrides: {}
        f:addonValues:
          .: {}
          f:cni:
            .: {}
            f:mtu: {}
    manager: test
    operation: Update
    time: 2026-12-31T10:37:27Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:availableVersions: {}
        f:conditions: {}
        f:latestRelease: {}
        f:summary: {}
        f:usableVersions: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-31T10:37:31Z
  name: demo-staged-1-34
  namespace: released
  uid: 65de6e9e-c844-4913-9226-62ac3ee46553
spec:
  addonOverrides:
  - extraCharts:
    - name: extra
      repository: https://charts.example.org
      version: 1.0.0
  addonValues:
    cni:
      mtu: 1400
  autoSubscribe: false
  channel: stable
  kubernetesVersion: '1.34'
  name: staged
  noProvider: false
  provider: demo
  source:
    github:
      owner: acme
      repository: stacks
  versions:
  - v1
  - v2
status:
  availableVersions:
  - v1
  conditions:
  - lastTransitionTime: 2026-12-31T10:37:31Z
    observedGeneration: 3
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:37:27Z
    observedGeneration: 3
    status: 'True'
    type: ClusterStackReleaseAvailable
  - lastTransitionTime: 2026-12-31T10:37:27Z
    observedGeneration: 3
    status: 'True'
    type: ReleasesSynced
  latestRelease: demo-staged-1-34-v2 | v1.34.1
  summary:
  - clusterClass: demo-staged-1-34-v1
    name: v1
    phase: done
    ready: true
  - clusterClass: demo-staged-1-34-v2
    name: v2
    phase: done
    ready: true
  usableVersions: v1, v2
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStackRelease
metadata:
  annotations:
    clusterstack.x-k8s.io/chart-pins: '{"charts":{"extra 1.0.0 from https://charts.example.org":"sha256:b1eaec1bae552f0fcb3c7d17df3193c49bde101b927d145f71646ee4f4f30b01"},"version":1}'
    clusterstack.x-k8s.io/inventory: '{"inputs":"663692f6d8abf00958f38ca6","objects":[{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:controlPlane\":{\"f:templateRef\":{\"f:apiVersion\":{},\"f:kind\":{},\"f:name\":{}}},\"f:infrastructure\":{\"f:templateRef\":{\"f:apiVersion\":{},\"f:kind\":{},\"f:name\":{}}}}}","group":"cluster.x-k8s.io","kind":"ClusterClass","name":"demo-staged-1-34-v1","namespace":"released","receipt":{"content":"7cf2a833df1d49a55b9376c1","sent":"7cf2a833df1d49a55b9376c1"},"version":"v1beta2"},{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:template\":{\"f:spec\":{\"f:replicas\":{}}}}}","group":"controlplane.cluster.x-k8s.io","kind":"DemoControlPlaneTemplate","name":"demo-staged-1-34-v1","namespace":"released","receipt":{"content":"0ffd2208aaa031aad269bf5a","sent":"0ffd2208aaa031aad269bf5a"},"version":"v1alpha1"},{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:template\":{\"f:spec\":{\"f:region\":{}}}}}","group":"infrastructure.cluster.x-k8s.io","kind":"DemoClusterTemplate","name":"demo-staged-1-34-v1","namespace":"released","receipt":{"content":"921becdd41671f48ba0aa45f","sent":"921becdd41671f48ba0aa45f"},"version":"v1alpha1"}],"version":2}'
    clusterstack.x-k8s.io/pins: '{"assets":{"clusteraddon.yaml":"sha256:fee9c6178ae2ce33f1379e53817b6d74835cb209b83714a7d03024486d1ffd64","demo-staged-1-34-cluster-addon-v1.tgz":"sha256:0359356879942141b5dc1d91e97cb601223494ab5d9f03a768d4dedd0ce20e72","demo-staged-1-34-cluster-class-v1.tgz":"sha256:d350c1a7b2f1ceb8542e060a712ac89e6e4d691ef4fb9cb1ac7113bac2170170","metadata.yaml":"sha256:acaf3e6f3592839765701ad146a7922847a7ba88b39c7be165cdc9a8fd05a334"},"version":1}'
  creationTimestamp: 2026-12-31T10:37:27Z
  finalizers:
  - clusterstackrelease.clusterstack.x-k8s.io
  generation: 2
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:clusterstack.x-k8s.io/chart-pins: {}
          f:clusterstack.x-k8s.io/inventory: {}
          f:clusterstack.x-k8s.io/pins: {}
        f:finalizers:
          .: {}
          v:"clusterstackrelease.clusterstack.x-k8s.io": {}
        f:ownerReferences:
          .: {}
          k:{"uid":"65de6e9e-c844-4913-9226-62ac3ee46553"}: {}
      f:spec:
        .: {}
        f:addonOverrides: {}
        f:addonValues:
          .: {}
          f:cni:
            .: {}
            f:mtu: {}
        f:source:
          .: {}
          f:github:
            .: {}
            f:owner: {}
            f:repository: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:37:27Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:clusterClass: {}
        f:conditions: {}
        f:kubernetesVersion: {}
        f:ready: {}
        f:resources: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-31T10:37:28Z
  name: demo-staged-1-34-v1
  namespace: released
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterStack
    name: demo-staged-1-34
    uid: 65de6e9e-c844-4913-9226-62ac3ee46553
  uid: ef0dbf8b-0740-4cd3-820b-346ea0235a98
spec:
  addonOverrides:
  - extraCharts:
    - name: extra
      repository: https://charts.example.org
      version: 1.0.0
  addonValues:
    cni:
      mtu: 1400
  source:
    github:
      owner: acme
      repository: stacks
status:
  clusterClass: demo-staged-1-34-v1
  conditions:
  - lastTransitionTime: 2026-12-31T10:37:27Z
    observedGeneration: 2
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:37:27Z
    observedGeneration: 2
    status: 'True'
    type: ClusterStackReleaseDownloaded
  - lastTransitionTime: 2026-12-31T10:37:27Z
    observedGeneration: 2
    status: 'True'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-31T10:37:27Z
    observedGeneration: 1
    status: 'True'
    type: MatchesSource
  kubernetesVersion: v1.34.1
  ready: true
  resources:
  - group: cluster.x-k8s.io
    kind: ClusterClass
    name: demo-staged-1-34-v1
    namespace: released
    status: synced
    version: v1beta2
  - group: controlplane.cluster.x-k8s.io
    kind: DemoControlPlaneTemplate
    name: demo-staged-1-34-v1
    namespace: released
    status: synced
    version: v1alpha1
  - group: infrastructure.cluster.x-k8s.io
    kind: DemoClusterTemplate
    name: demo-staged-1-34-v1
    namespace: released
    status: synced
    version: v1alpha1
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStackRelease
metadata:
  annotations:
    clusterstack.x-k8s.io/chart-pins: '{"charts":{"extra 1.0.0 from https://charts.example.org":"sha256:b1eaec1bae552f0fcb3c7d17df3193c49bde101b927d145f71646ee4f4f30b01"},"version":1}'
    clusterstack.x-k8s.io/inventory: '{"inputs":"79481df458a52c5332e9b51a","objects":[{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:controlPlane\":{\"f:templateRef\":{\"f:apiVersion\":{},\"f:kind\":{},\"f:name\":{}}},\"f:infrastructure\":{\"f:templateRef\":{\"f:apiVersion\":{},\"f:kind\":{},\"f:name\":{}}}}}","group":"cluster.x-k8s.io","kind":"ClusterClass","name":"demo-staged-1-34-v2","namespace":"released","receipt":{"content":"408bf15fe70a5e40d200c737","sent":"408bf15fe70a5e40d200c737"},"version":"v1beta2"},{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:template\":{\"f:spec\":{\"f:replicas\":{}}}}}","group":"controlplane.cluster.x-k8s.io","kind":"DemoControlPlaneTemplate","name":"demo-staged-1-34-v2","namespace":"released","receipt":{"content":"ee7b4cca4c339329e061086e","sent":"ee7b4cca4c339329e061086e"},"version":"v1alpha1"},{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:template\":{\"f:spec\":{\"f:region\":{}}}}}","group":"infrastructure.cluster.x-k8s.io","kind":"DemoClusterTemplate","name":"demo-staged-1-34-v2","namespace":"released","receipt":{"content":"f7faf4783bd50359e5799c29","sent":"f7faf4783bd50359e5799c29"},"version":"v1alpha1"}],"version":2}'
    clusterstack.x-k8s.io/pins: '{"assets":{"clusteraddon.yaml":"sha256:fee9c6178ae2ce33f1379e53817b6d74835cb209b83714a7d03024486d1ffd64","demo-staged-1-34-cluster-addon-v1.tgz":"sha256:d84758105c9e8b4ce9cef8975af89f5f53cd81ef3000daa1d435fb2c9838b995","demo-staged-1-34-cluster-class-v2.tgz":"sha256:45da3a27cb89e382fca3c04de6212d8566873b0d8a32f32a61f111c94aaeb847","metadata.yaml":"sha256:6bee8b942e095bc1a27a1371628a2caa8a2f839f8e324fcae91f7678c09d3380"},"version":1}'
  creationTimestamp: 2026-12-31T10:37:30Z
  finalizers:
  - clusterstackrelease.clusterstack.x-k8s.io
  generation: 1
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:clusterstack.x-k8s.io/chart-pins: {}
          f:clusterstack.x-k8s.io/inventory: {}
          f:clusterstack.x-k8s.io/pins: {}
        f:finalizers:
          .: {}
          v:"clusterstackrelease.clusterstack.x-k8s.io": {}
        f:ownerReferences:
          .: {}
          k:{"uid":"65de6e9e-c844-4913-9226-62ac3ee46553"}: {}
      f:spec:
        .: {}
        f:addonOverrides: {}
        f:addonValues:
          .: {}
          f:cni:
            .: {}
            f:mtu: {}
        f:source:
          .: {}
          f:github:
            .: {}
            f:owner: {}
            f:repository: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:37:31Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:clusterClass: {}
        f:conditions: {}
        f:kubernetesVersion: {}
        f:ready: {}
        f:resources: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-31T10:37:31Z
  name: demo-staged-1-34-v2
  namespace: released
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterStack
    name: demo-staged-1-34
    uid: 65de6e9e-c844-4913-9226-62ac3ee46553
  uid: a01382dd-8638-428b-95f7-d120f6a5e923
spec:
  addonOverrides:
  - extraCharts:
    - name: extra
      repository: https://charts.example.org
      version: 1.0.0
  addonValues:
    cni:
      mtu: 1400
  source:
    github:
      owner: acme
      repository: stacks
status:
  clusterClass: demo-staged-1-34-v2
  conditions:
  - lastTransitionTime: 2026-12-31T10:37:31Z
    observedGeneration: 1
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:37:30Z
    observedGeneration: 1
    status: 'True'
    type: ClusterStackReleaseDownloaded
  - lastTransitionTime: 2026-12-31T10:37:31Z
    observedGeneration: 1
    status: 'True'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-31T10:37:30Z
    observedGeneration: 1
    status: 'True'
    type: MatchesSource
  kubernetesVersion: v1.34.1
  ready: true
  resources:
  - group: cluster.x-k8s.io
    kind: ClusterClass
    name: demo-staged-1-34-v2
    namespace: released
    status: synced
    version: v1beta2
  - group: controlplane.cluster.x-k8s.io
    kind: DemoControlPlaneTemplate
    name: demo-staged-1-34-v2
    namespace: released
    status: synced
    version: v1alpha1
  - group: infrastructure.cluster.x-k8s.io
    kind: DemoClusterTemplate
    name: demo-staged-1-34-v2
    namespace: released
    status: synced
    version: v1alpha1
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStackRollout
metadata:
  annotations:
    clusterstack.x-k8s.io/progress: '{"version":1,"created":"2026-12-31T10:37:31Z","release":"demo-staged-1-34-v2","target":"b701feb2c5a2e0c4633eaedc","attempt":0,"retry":null,"passed":[],"failed":[],"waves":{"dev":["demo-staged-1-34-v2","72d84ef69e64e7f9b7783965"]},"settings":{"72d84ef69e64e7f9b7783965":{"addonValues":{"cni":{"mtu":1400}},"addonOverrides":[{"extraCharts":[{"name":"extra","repository":"https://charts.example.org","version":"1.0.0"}]}],"chartPins":{"extra 1.0.0 from https://charts.example.org":"sha256:b1eaec1bae552f0fcb3c7d17df3193c49bde101b927d145f71646ee4f4f30b01"}}}}'
  creationTimestamp: 2026-12-31T10:37:31Z
  generation: 1
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:stack: {}
        f:waves: {}
    manager: test
    operation: Apply
    time: 2026-12-31T10:37:31Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:clusterstack.x-k8s.io/progress: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:37:31Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:clusters: {}
        f:conditions: {}
        f:ready: {}
        f:target:
          .: {}
          f:release: {}
          f:revision: {}
        f:updated: {}
        f:wave: {}
        f:waves: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-31T10:37:31Z
  name: fleet
  namespace: released
  uid: aa9582db-9efb-4a2e-9d73-17366a1b90a9
spec:
  onFailure: Revert
  stack: demo-staged-1-34
  waves:
  - name: dev
    selector:
      matchLabels:
        env: dev
status:
  clusters: 1
  conditions:
  - lastTransitionTime: 2026-12-31T10:37:31Z
    message: wave dev is moving to demo-staged-1-34-v2
    observedGeneration: 1
    reason: RollingOut
    severity: Info
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:37:31Z
    observedGeneration: 1
    status: 'True'
    type: Progressing
  ready: false
  target:
    release: demo-staged-1-34-v2
    revision: b701feb2c5a2e0c4633eaedc
  updated: 0
  wave: dev
  waves:
  - clusters: 1
    failed: 0
    moving: 1
    name: dev
    phase: Moving
    skipped: 0
    soaking: 0
    updated: 0
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterAddon
metadata:
  annotations:
    clusterstack.x-k8s.io/turn: '{"version":1,"rollout":"fleet","wave":"dev","target":"b701feb2c5a2e0c4633eaedc","attempt":0,"from":{"release":"demo-staged-1-34-v1","kubernetes":"v1.34.1"},"hop":{"release":"demo-staged-1-34-v2","kubernetes":"v1.34.1","revision":"b701feb2c5a2e0c4633eaedc","isLast":true},"issued":"2026-12-31T10:37:31.316566521Z","step":"Addons","since":"2026-12-31T10:37:31.698629685Z"}'
    clusterstack.x-k8s.io/workload-uid: 87cbc551-95ff-4807-94c1-7cd2d3b45cd8
  creationTimestamp: 2026-12-31T10:37:28Z
  generation: 2
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:clusterstack.x-k8s.io/turn: {}
          f:clusterstack.x-k8s.io/workload-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"cbb5dafc-67ce-44ad-b8d2-e1e1d7acab95"}: {}
      f:spec:
        .: {}
        f:clusterRef: {}
        f:clusterStack: {}
        f:version: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:37:31Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:history: {}
        f:overrides: {}
        f:ready: {}
        f:resources: {}
        f:revision: {}
        f:stages: {}
        f:targetRevision: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-31T10:37:31Z
  name: cluster-addon-released-dev
  namespace: released
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: Cluster
    name: released-dev
    uid: cbb5dafc-67ce-44ad-b8d2-e1e1d7acab95
  uid: 359a5945-f316-4f99-a500-a51f95ec2163
spec:
  clusterRef:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: released-dev
    namespace: released
  clusterStack: demo-staged-1-34-v1
  version: v1
status:
  conditions:
  - lastTransitionTime: 2026-12-31T10:37:31Z
    message: a rollout is trying this revision; the rest follows once it has written the Cluster
    observedGeneration: 2
    reason: WaitingForRollout
    severity: Info
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:37:28Z
    observedGeneration: 2
    status: 'True'
    type: ClusterReady
  - lastTransitionTime: 2026-12-31T10:37:28Z
    observedGeneration: 2
    status: 'True'
    type: EvaluatedCEL
  - lastTransitionTime: 2026-12-31T10:37:31Z
    message: Deployment released-dev/agent has 0 of 1 pods updated
    observedGeneration: 2
    reason: Unhealthy
    severity: Info
    status: 'False'
    type: Healthy
  - lastTransitionTime: 2026-12-31T10:37:31Z
    message: a rollout is trying this revision; the rest follows once it has written the Cluster
    observedGeneration: 2
    reason: WaitingForRollout
    severity: Info
    status: 'False'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-31T10:37:28Z
    observedGeneration: 2
    status: 'True'
    type: InSync
  history:
  - outcome: Progressing
    release: demo-staged-1-34-v2
    revision: b701feb2c5a2e0c4633eaedc
    startedAt: 2026-12-31T10:37:31Z
  - finishedAt: 2026-12-31T10:37:28Z
    outcome: Succeeded
    release: demo-staged-1-34-v1
    revision: 046212b8e0cf91528fb9bf8e
    startedAt: 2026-12-31T10:37:28Z
  overrides:
  - '0: all'
  ready: false
  resources:
  - kind: ConfigMap
    name: applied
    namespace: released-dev
    status: synced
    version: v1
  - kind: ConfigMap
    name: cni
    namespace: released-dev
    status: synced
    version: v1
  - kind: ConfigMap
    name: comes
    namespace: released-dev
    status: synced
    version: v1
  - kind: ConfigMap
    name: coredns
    namespace: released-dev
    status: synced
    version: v1
  - kind: ConfigMap
    name: extra
    namespace: released-dev
    status: synced
    version: v1
  - kind: ConfigMap
    name: helms
    namespace: released-dev
    status: synced
    version: v1
  - kind: Secret
    name: key
    namespace: released-dev
    status: synced
    version: v1
  - group: admissionregistration.k8s.io
    kind: ValidatingWebhookConfiguration
    name: released-dev
    status: synced
    version: v1
  - group: apps
    kind: Deployment
    name: agent
    namespace: released-dev
    status: synced
    version: v1
  revision: 046212b8e0cf91528fb9bf8e
  stages:
  - action: apply
    name: cni
    phase: done
    stage: BeforeClusterUpgrade
  targetRevision: b701feb2c5a2e0c4633eaedc
---
apiVersion: v1
data:
  state.json.gz: H4sIAAAAAAAE/+1ZWY8bxxH+K8Y8k6u+D77ZTgIEQWwjDuzYlh76qCbHS3KImeHK8oL/PV8PqV1R0h5eWTGEGBBWc9R0dX91fVW8bq6oH9pu2yzErEnr/TBS3ywaZ1NMWvO516XMlWN27lXic5uyyDIqnbJrZs2u75Y9DUOzuG56WlMYCB9n2nTzYQxLynM+l2p+JSDb749Kfu72/ZZeQW6/W/YhE96NYbjEIk1izhefjVHRieR4LF7InAJEcrfF2nwGPSGtKOP7XU+70ONy1rwMw9+3ULle43Yx9nuaNe3wee52Y31QwnqgAx5tr2g7dj20/3TdXLbbusyX3ba0y3+GHbRsw4aGXUhQBUXTgfI809XpFZSG3W7dYs3ZLXLNFcf7nhK1u7FCMUAJRE1yOZTsokvZFqWzjoyEkxBO3XZ8QAjbLS2tc8Xl+nlTFjmM4TmWr9dXYb2nenM4zOr9hsbw5vt1iLQeqkB9e7Ir8EmXF7/ML91w0XbP2grYNp2WORyaw+yJmKRtizPdeNJdeIiUY1CpRM6KUYyZFIRjJePbWzzuFPqU8Og2NOBUDyISTPSBKcWtJA4wspKZMXvuIXcKfVKI9JS3j8RECBNDUEYUSZELSTk6poDnrZcEc4fQJ4QJ/TL2NbM96CVWKM6kFGQLi9lma8kJ58wZIncKfUKIrGi9eZSP8OKdtJ5r1AgXLEJIeq8kO0fEZrhPcSZqno03jivHqTDkueaPy6zfUuppxEYfLjWXqJKPKDMBxyvCqoQqYz15HnBmqWpNug0YJUIQnrnovQwaOTjrYnRJfxAYy77b71AiQ960wwD+0dOyHRAPI64vjgUKGJ0q9Hdh3aK6tdvl9xRXXXd5LNn7PlRxyFUssVpPZxX7wcDSSWpvvLchRpWMYFEFo94KLGGIqVy4VkwywXKO1nJlw7vIbei8CIftthtD3eJNJa4efjGsnoE0gQYlmu+6dZte1UJ9quRPqNwTA3h5ROak6XJx/fz586biUv9f1D9vonNBv4TNbk0XXb+s7w51B5Uq3BjkX3TV0svvaGKH06qHSU9atyAuRwO8/mjfr+vl6QSTUvCUo3y9mxjVt7SmBO41SU5L9fs1vbHy0Gb6aykQOj48nCjJ8rWv7HY1OZx84i+0W3evNtjLyf6TknedoOrHU5DRbY26B30iOxLekFOOeZGyCJH5ZJKDlnRD2myxoFtWZqVLZCIHobUSxB/2iaead9hRqshVGw3vIDkSjBnGicpViQ2de+K5VlDYutTRPo/ihpO53txChSK0W3hHXel58z5/20DgOZzwxrfaDaxQ5Y+aq2WmOxga/5rDi1mTVqEfwXivm8opa1dx6hra4St62SwmIj9ruvhzdZNm8aEs/oMo79M/7io//IDPj2TqyQusqNbZNz7/jUWpfnkTlR8vg5+p+fDgr/61JPgsAiUjP73RwE218tz12GHWILn0LZg8/DDp4FVMMscsjOdOcs11YdKWoErUpa63CZmQagQTZs7FXPJ/c7aQdiHchWROGWWF/BF5ZATzg1yM5bu/9V9937If/vPF5h8/DK9+pa9X9pvmANX7Y288NAu0vO12tx9x2UgTM1M6cMmV81YLbRIjnrBotx8hhGWzliZFwRhJ5CRpWSo+U3CQQX1N58e57zhDu9yGcd9PZ5JSWiONDMqFZL0glEStXEK2NDbXDfSU2t0kq3yWnJH2PJgss9cxk/D4AAnVaYuNdH2uYwY2a9Zhm1HXcTiE8jGsK5SnJP+b/bLZhXEFEJ7lMIZnU5cMdSfAhZfKkTQ2RemdlrCbYjBhkMJbzwsku1IGsLMFO7yoVlh1a2z0uLknbukFjFkpS10ECW5quo9TimtMGK7aoa3DlyZaxgtFAT8TxJIyUlKgCdjLfSRMTMZqObTWF1Jd8LpVlLK+zdNT0DprnXEgfzFmU6xkmkrSkyvB2/pQQe0/Ti49rn/A4Za0JXAyylUbtnc6W93tTWIHHLdhhZv3O7phKnHnIsi711Z6LaM2xFg992tHV9xKzRgCINpSy7AHbAbjBKz60RFPifOSNemQTJBcUdGUSqmIV/Xgsl2dMl03KLZgTECkYcoILqKDeYvnWrgSfSyuzr/CWCt4DXFEQQ/mdULuHq/oQQLCUOMtv3fc1u3HhDKDWPjmNKRDmAE+DIH6kfLnI968k6kk/xEU5swx79n1fVuoNr/dwrf7lIgyHGPW3LsB4WqCLO22HVZ3bbLKVG97jRMi6/pucJG7u75dttvqkw/tuFKSt3lkxazb9wlQXzfLdlztY12qe7mtKawJaUMQ6WnXDS3o7SvgiiOmywHBB1fYIeKr/E04IJ+HYaBqbLCc9TRxDRnjzYtXYbOuX6+C0GZRiEA8uXWBRCIpC5fo7rR03EaTrXJSpyiYj05aroLNTDKh0L1kXko2dV7yjmecyN48ZOibX/GLcfnrrUYmtZfaOOu9ElzxqHPi2XPyNkXDuBBSeRXw2KPyBWtcVplyZokEIysAw50a0xqHfkdjlpolHmwUhSeKDgWLmGHBchGS82RIoXPnVFBjfYo8JMu5jCEJjnxpGTRu6Eh130IvpFAkmYIjCSe9NRofhMyVCdYL4ZSF1oAMI32ykbjRKScfXMlMBykVjDdrQgZMaD73NcnCWBhzwp024x5VWTF2gHlDhsjXMO4pFSN+p3z45SpMRBb31akA8vQYGz7zlNU47obFs2fH9PhmVwZJrHrKA/yCXWBu8eKAJDuJfnPyqmnRz6bXn5W+23x2z4KLZjh6VuQUKPEYSGtRWElRJpu5zUVyL5PyMRNnPHqBp0oXy40yRKqoIllk6HJw8Ag8C0WRdDgvWECoe1TAVX+p2Pz/BlyGG2rHmU6eXFQJAU/FgdcF/C26aJmyg/dLxlgOgWcldYkiYfjlovcaPpLfTv6vQ/wUcOI8xJXOQQZhU0R0SSdKCjIxRLERXGSnjXFWRpZdkKJIEQwvnPOEqA8IT1W524beG3AmEmFTCs4Awpc4lICmWm6ECyKFgL8FgVgcSaGgFlSlWGNdYj5L6eDdcKqQEU1/BhxQezvgDkAn9RRQupFLBBPvaTGk0NzoWkBfhldfhHRZ605/yyaYqlZ+LwHZnTjC8YtpigY17zjX8YeuSiNRxX7u9qCltd4hGY1hvYY7Pu2HvIHGcT2Rg5eP+x1vyoFT3U/bdtrzaU+nMcHY7+l3mBLUxWsT+lTqP2uWtH2QER9HHX9wv3nTYopggxMixsyLYtmiTJKlYmDc7jXzZjm65DBIVs6R9cEXbgXSCmTGPqRTtdThwY55+LPFXP3PWkz2nvCPyMew2uX+92wxkRt+3zicWM40H3xMPCFTnnWYN65t2EdvKj8M4/ubyna7or6dCsD1zQ9YP4ER1vFGTYY4+I42uPoJw4vDfwHLUeni2yEAAA==
kind: Secret
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:state.json.gz: {}
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"359a5945-f316-4f99-a500-a51f95ec2163"}: {}
      f:type: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:37:31Z
  name: cluster-addon-released-dev-state
  namespace: released
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterAddon
    name: cluster-addon-released-dev
    uid: 359a5945-f316-4f99-a500-a51f95ec2163
  uid: 23368ea6-bdfb-4430-8da8-ec4bd1763ca3
type: clusterstack.x-k8s.io/addon-state
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  generation: 1
  labels:
    env: dev
  managedFields:
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:clusterNetwork:
          .: {}
          f:pods:
            .: {}
            f:cidrBlocks: {}
        f:controlPlaneEndpoint:
          .: {}
          f:host: {}
          f:port: {}
        f:controlPlaneRef:
          .: {}
          f:apiGroup: {}
          f:kind: {}
          f:name: {}
        f:infrastructureRef:
          .: {}
          f:apiGroup: {}
          f:kind: {}
          f:name: {}
        f:topology:
          .: {}
          f:classRef:
            .: {}
            f:name: {}
          f:version: {}
    manager: test
    operation: Apply
    time: 2026-12-31T10:37:28Z
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:env: {}
    manager: test
    operation: Update
    time: 2026-12-31T10:37:28Z
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:initialization:
          .: {}
          f:controlPlaneInitialized: {}
    manager: test
    operation: Update
    subresource: status
    time: 2026-12-31T10:37:28Z
  name: released-dev
  namespace: released
  uid: cbb5dafc-67ce-44ad-b8d2-e1e1d7acab95
spec:
  clusterNetwork:
    pods:
      cidrBlocks:
      - 192.168.0.0/16
  controlPlaneEndpoint:
    host: api.example.org
    port: 6443
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: DemoControlPlane
    name: released-dev
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DemoCluster
    name: released-dev
  topology:
    classRef:
      name: demo-staged-1-34-v1
    version: v1.34.1
status:
  conditions:
  - lastTransitionTime: 2026-12-31T10:37:28Z
    message: The control plane answers
    reason: Initialized
    status: 'True'
    type: ControlPlaneInitialized
  initialization:
    controlPlaneInitialized: true
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoCluster
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  generation: 1
  managedFields:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:region: {}
    manager: test
    operation: Apply
    time: 2026-12-31T10:37:28Z
  name: released-dev
  namespace: released
  uid: aa77d90f-7496-4a32-850d-df101e4c32f9
spec:
  region: north
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlane
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  generation: 1
  managedFields:
  - apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:replicas: {}
    manager: test
    operation: Apply
    time: 2026-12-31T10:37:28Z
  name: released-dev
  namespace: released
  uid: b9fc1150-2eed-4647-905a-fee48a4dd6b3
spec:
  replicas: 3
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  creationTimestamp: 2026-12-31T10:37:27Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        .: {}
        f:controlPlane:
          .: {}
          f:templateRef:
            .: {}
            f:apiVersion: {}
            f:kind: {}
            f:name: {}
        f:infrastructure:
          .: {}
          f:templateRef:
            .: {}
            f:apiVersion: {}
            f:kind: {}
            f:name: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:27Z
  name: demo-staged-1-34-v1
  namespace: released
  uid: 2bbbfaf4-ab95-4d46-a829-de8b8902e8e1
spec:
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
      kind: DemoControlPlaneTemplate
      name: demo-staged-1-34-v1
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: DemoClusterTemplate
      name: demo-staged-1-34-v1
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  creationTimestamp: 2026-12-31T10:37:31Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        .: {}
        f:controlPlane:
          .: {}
          f:templateRef:
            .: {}
            f:apiVersion: {}
            f:kind: {}
            f:name: {}
        f:infrastructure:
          .: {}
          f:templateRef:
            .: {}
            f:apiVersion: {}
            f:kind: {}
            f:name: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: demo-staged-1-34-v2
  namespace: released
  uid: bf9de91c-360a-467f-9779-2eb3d89b8c39
spec:
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
      kind: DemoControlPlaneTemplate
      name: demo-staged-1-34-v2
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: DemoClusterTemplate
      name: demo-staged-1-34-v2
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoClusterTemplate
metadata:
  creationTimestamp: 2026-12-31T10:37:27Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        .: {}
        f:template:
          .: {}
          f:spec:
            .: {}
            f:region: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:27Z
  name: demo-staged-1-34-v1
  namespace: released
  uid: db1af5c9-78d9-4a89-9714-a39e467253f4
spec:
  template:
    spec:
      region: north
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoClusterTemplate
metadata:
  creationTimestamp: 2026-12-31T10:37:31Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        .: {}
        f:template:
          .: {}
          f:spec:
            .: {}
            f:region: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: demo-staged-1-34-v2
  namespace: released
  uid: 6d38acb0-e7a5-4ad2-beb1-0af7602f5702
spec:
  template:
    spec:
      region: north
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlaneTemplate
metadata:
  creationTimestamp: 2026-12-31T10:37:27Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        .: {}
        f:template:
          .: {}
          f:spec:
            .: {}
            f:replicas: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:27Z
  name: demo-staged-1-34-v1
  namespace: released
  uid: 4b0e8590-390f-4c0d-9437-ed2c33dfb8fe
spec:
  template:
    spec:
      replicas: 3
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlaneTemplate
metadata:
  creationTimestamp: 2026-12-31T10:37:31Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        .: {}
        f:template:
          .: {}
          f:spec:
            .: {}
            f:replicas: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: demo-staged-1-34-v2
  namespace: released
  uid: d0e0844d-1fcd-4325-8fae-c6c640e18c84
spec:
  template:
    spec:
      replicas: 3
