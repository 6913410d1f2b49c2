---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStack
metadata:
  creationTimestamp: 2026-12-31T10:13:12Z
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
    time: 2026-12-31T10:13:12Z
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
    time: 2026-12-31T10:13:19Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:addonOverrides: {}
        f:addonValues:
          .: {}
          f:cni:
            .: {}
            f:agent: {}
            f:mtu: {}
    manager: test
    operation: Update
    time: 2026-12-31T10:13:19Z
  name: demo-staged-1-34
  namespace: inline
  uid: 58f5a40a-8cc7-49e2-835e-d77c622884e4
spec:
  addonOverrides:
  - values:
      cni:
        empty: {}
        ratio: 0.1
  addonValues:
    cni:
      agent: true
      mtu: 9000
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
status:
  availableVersions:
  - v1
  conditions:
  - lastTransitionTime: 2026-12-31T10:13:14Z
    observedGeneration: 3
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:13:14Z
    observedGeneration: 3
    status: 'True'
    type: ClusterStackReleaseAvailable
  - lastTransitionTime: 2026-12-31T10:13:13Z
    observedGeneration: 3
    status: 'True'
    type: ReleasesSynced
  latestRelease: demo-staged-1-34-v1 | v1.34.1
  summary:
  - clusterClass: demo-staged-1-34-v1
    name: v1
    phase: done
    ready: true
  usableVersions: v1
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStackRelease
metadata:
  annotations:
    clusterstack.x-k8s.io/inventory: '{"inputs":"27569a426e599d462cc3a2f5","objects":[{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:controlPlane\":{\"f:templateRef\":{\"f:apiVersion\":{},\"f:kind\":{},\"f:name\":{}}},\"f:infrastructure\":{\"f:templateRef\":{\"f:apiVersion\":{},\"f:kind\":{},\"f:name\":{}}}}}","group":"cluster.x-k8s.io","kind":"ClusterClass","name":"demo-staged-1-34-v1","namespace":"inline","receipt":{"content":"a7e8ea89cccf8083ac05964d","sent":"a7e8ea89cccf8083ac05964d"},"version":"v1beta2"},{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:template\":{\"f:spec\":{\"f:replicas\":{}}}}}","group":"controlplane.cluster.x-k8s.io","kind":"DemoControlPlaneTemplate","name":"demo-staged-1-34-v1","namespace":"inline","receipt":{"content":"519576131d080e26d53e8676","sent":"519576131d080e26d53e8676"},"version":"v1alpha1"},{"fields":"{\"f:metadata\":{\"f:labels\":{\"f:clusterstack.x-k8s.io/instance\":{}}},\"f:spec\":{\"f:template\":{\"f:spec\":{\"f:region\":{}}}}}","group":"infrastructure.cluster.x-k8s.io","kind":"DemoClusterTemplate","name":"demo-staged-1-34-v1","namespace":"inline","receipt":{"content":"2d85172ec38069fabfd53b59","sent":"2d85172ec38069fabfd53b59"},"version":"v1alpha1"}],"version":2}'
    clusterstack.x-k8s.io/pins: '{"assets":{"clusteraddon.yaml":"sha256:fee9c6178ae2ce33f1379e53817b6d74835cb209b83714a7d03024486d1ffd64","demo-staged-1-34-cluster-addon-v1.tgz":"sha256:0359356879942141b5dc1d91e97cb601223494ab5d9f03a768d4dedd0ce20e72","demo-staged-1-34-cluster-class-v1.tgz":"sha256:d350c1a7b2f1ceb8542e060a712ac89e6e4d691ef4fb9cb1ac7113bac2170170","metadata.yaml":"sha256:acaf3e6f3592839765701ad146a7922847a7ba88b39c7be165cdc9a8fd05a334"},"version":1}'
    reconcile.clusterstack.x-k8s.io/requested-at: 2026-12-31T10:13:15.332813063Z
  creationTimestamp: 2026-12-31T10:13:13Z
  finalizers:
  - clusterstackrelease.clusterstack.x-k8s.io
  generation: 3
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:reconcile.clusterstack.x-k8s.io/requested-at: {}
    manager: test
    operation: Update
    time: 2026-12-31T10:13:15Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:clusterstack.x-k8s.io/inventory: {}
          f:clusterstack.x-k8s.io/pins: {}
        f:finalizers:
          .: {}
          v:"clusterstackrelease.clusterstack.x-k8s.io": {}
        f:ownerReferences:
          .: {}
          k:{"uid":"58f5a40a-8cc7-49e2-835e-d77c622884e4"}: {}
      f:spec:
        .: {}
        f:addonOverrides: {}
        f:addonValues:
          .: {}
          f:cni:
            .: {}
            f:agent: {}
            f:mtu: {}
        f:source:
          .: {}
          f:github:
            .: {}
            f:owner: {}
            f:repository: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:13:19Z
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
    time: 2026-12-31T10:13:20Z
  name: demo-staged-1-34-v1
  namespace: inline
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterStack
    name: demo-staged-1-34
    uid: 58f5a40a-8cc7-49e2-835e-d77c622884e4
  uid: 72884e25-1e75-4dea-8d65-87c5d0ec65f3
spec:
  addonOverrides:
  - values:
      cni:
        empty: {}
        ratio: 0.1
  addonValues:
    cni:
      agent: true
      mtu: 9000
  source:
    github:
      owner: acme
      repository: stacks
status:
  clusterClass: demo-staged-1-34-v1
  conditions:
  - lastTransitionTime: 2026-12-31T10:13:14Z
    observedGeneration: 3
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:13:13Z
    observedGeneration: 3
    status: 'True'
    type: ClusterStackReleaseDownloaded
  - lastTransitionTime: 2026-12-31T10:13:14Z
    observedGeneration: 3
    status: 'True'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-31T10:13:13Z
    observedGeneration: 2
    status: 'True'
    type: MatchesSource
  kubernetesVersion: v1.34.1
  ready: true
  resources:
  - group: cluster.x-k8s.io
    kind: ClusterClass
    name: demo-staged-1-34-v1
    namespace: inline
    status: synced
    version: v1beta2
  - group: controlplane.cluster.x-k8s.io
    kind: DemoControlPlaneTemplate
    name: demo-staged-1-34-v1
    namespace: inline
    status: synced
    version: v1alpha1
  - group: infrastructure.cluster.x-k8s.io
    kind: DemoClusterTemplate
    name: demo-staged-1-34-v1
    namespace: inline
    status: synced
    version: v1alpha1
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStackRollout
metadata:
  annotations:
    clusterstack.x-k8s.io/progress: '{"version":1,"created":"2026-12-31T10:13:18Z","release":"demo-staged-1-34-v1","target":"aa830e72b458dbf0931b958d","attempt":0,"retry":null,"passed":[],"failed":[],"waves":{"dev":["demo-staged-1-34-v1","5a0dea541a482a7a4cd0a298"],"prod":["demo-staged-1-34-v1","5a0dea541a482a7a4cd0a298"]},"settings":{"5a0dea541a482a7a4cd0a298":{"addonValues":{"cni":{"mtu":1400}},"addonOverrides":[{"values":{"cni":{"empty":{},"ratio":0.1}}}]}}}'
  creationTimestamp: 2026-12-31T10:13:18Z
  generation: 1
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:progressDeadline: {}
        f:stack: {}
        f:waves: {}
    manager: test
    operation: Apply
    time: 2026-12-31T10:13:18Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:clusterstack.x-k8s.io/progress: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:13:19Z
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
    time: 2026-12-31T10:13:20Z
  name: fleet
  namespace: inline
  uid: 9f57a3be-ab06-44b6-a750-c9ff377176f4
spec:
  onFailure: Revert
  progressDeadline: 1h
  stack: demo-staged-1-34
  waves:
  - name: dev
    selector:
      matchLabels:
        env: dev
  - name: prod
    selector:
      matchLabels:
        env: prod
status:
  clusters: 2
  conditions:
  - lastTransitionTime: 2026-12-31T10:13:20Z
    message: wave dev is moving to demo-staged-1-34-v1
    observedGeneration: 1
    reason: RollingOut
    severity: Info
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:13:20Z
    observedGeneration: 1
    status: 'True'
    type: Progressing
  ready: false
  target:
    release: demo-staged-1-34-v1
    revision: aa830e72b458dbf0931b958d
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
  - clusters: 1
    failed: 0
    moving: 0
    name: prod
    phase: Pending
    skipped: 0
    soaking: 0
    updated: 0
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterAddon
metadata:
  annotations:
    clusterstack.x-k8s.io/turn: '{"version":1,"rollout":"fleet","wave":"dev","target":"aa830e72b458dbf0931b958d","attempt":0,"from":{"release":"demo-staged-1-34-v1","kubernetes":"v1.34.1"},"hop":{"release":"demo-staged-1-34-v1","kubernetes":"v1.34.1","revision":"aa830e72b458dbf0931b958d","isLast":true},"issued":"2026-12-31T10:13:19.890937536Z","step":"Addons","since":"2026-12-31T10:13:21.141768906Z"}'
    clusterstack.x-k8s.io/workload-uid: 78dc11ae-23b0-4698-a20d-09d6a1f267c4
    reconcile.clusterstack.x-k8s.io/requested-at: 2026-12-31T10:13:22.682983366Z
  creationTimestamp: 2026-12-31T10:13:16Z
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
          k:{"uid":"3bf702d2-d6ba-4a5b-aaa9-db5e886b6da5"}: {}
      f:spec:
        .: {}
        f:clusterRef: {}
        f:clusterStack: {}
        f:version: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:13:21Z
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
        f:warnings: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-31T10:13:21Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:reconcile.clusterstack.x-k8s.io/requested-at: {}
    manager: test
    operation: Update
    time: 2026-12-31T10:13:22Z
  name: cluster-addon-inline-dev
  namespace: inline
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: Cluster
    name: inline-dev
    uid: 3bf702d2-d6ba-4a5b-aaa9-db5e886b6da5
  uid: 6ad16939-23ce-449c-b72c-086ca360561f
spec:
  clusterRef:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: inline-dev
    namespace: inline
  clusterStack: demo-staged-1-34-v1
  version: v1
status:
  conditions:
  - lastTransitionTime: 2026-12-31T10:13:21Z
    message: a rollout is trying this revision; the rest follows once it has written the Cluster
    observedGeneration: 2
    reason: WaitingForRollout
    severity: Info
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:13:16Z
    observedGeneration: 2
    status: 'True'
    type: ClusterReady
  - lastTransitionTime: 2026-12-31T10:13:17Z
    observedGeneration: 2
    status: 'True'
    type: EvaluatedCEL
  - lastTransitionTime: 2026-12-31T10:13:21Z
    message: Deployment inline-dev/agent has 0 of 1 pods updated
    observedGeneration: 2
    reason: Unhealthy
    severity: Info
    status: 'False'
    type: Healthy
  - lastTransitionTime: 2026-12-31T10:13:21Z
    message: a rollout is trying this revision; the rest follows once it has written the Cluster
    observedGeneration: 2
    reason: WaitingForRollout
    severity: Info
    status: 'False'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-31T10:13:17Z
    observedGeneration: 2
    status: 'True'
    type: InSync
  history:
  - outcome: Progressing
    release: demo-staged-1-34-v1
    revision: aa830e72b458dbf0931b958d
    startedAt: 2026-12-31T10:13:21Z
  - finishedAt: 2026-12-31T10:13:17Z
    outcome: Succeeded
    release: demo-staged-1-34-v1
    revision: 0bf0c2ff4702e66e140bdaab
    startedAt: 2026-12-31T10:13:16Z
  overrides:
  - '0: all'
  ready: false
  resources:
  - kind: ConfigMap
    name: cni
    namespace: inline-dev
    status: synced
    version: v1
  - kind: Secret
    name: key
    namespace: inline-dev
    status: synced
    version: v1
  - group: apps
    kind: Deployment
    name: agent
    namespace: inline-dev
    status: synced
    version: v1
  revision: 0bf0c2ff4702e66e140bdaab
  stages:
  - action: apply
    name: cni
    phase: done
    stage: AfterControlPlaneInitialized
  targetRevision: aa830e72b458dbf0931b958d
  warnings:
  - 'chart cni: no template reads the value empty, ratio'
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterAddon
metadata:
  annotations:
    clusterstack.x-k8s.io/workload-uid: 78dc11ae-23b0-4698-a20d-09d6a1f267c4
  creationTimestamp: 2026-12-31T10:13:16Z
  generation: 2
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:clusterstack.x-k8s.io/workload-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"31359fb9-8394-40e2-aab6-1f3aa673c9ee"}: {}
      f:spec:
        .: {}
        f:clusterRef: {}
        f:clusterStack: {}
        f:version: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:13:18Z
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
        f:warnings: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-31T10:13:18Z
  name: cluster-addon-inline-prod
  namespace: inline
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: Cluster
    name: inline-prod
    uid: 31359fb9-8394-40e2-aab6-1f3aa673c9ee
  uid: 792c7b23-f36e-4440-999d-dc176a115bc6
spec:
  clusterRef:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: inline-prod
    namespace: inline
  clusterStack: demo-staged-1-34-v1
  version: v1
status:
  conditions:
  - lastTransitionTime: 2026-12-31T10:13:18Z
    observedGeneration: 2
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-31T10:13:17Z
    observedGeneration: 2
    status: 'True'
    type: ClusterReady
  - lastTransitionTime: 2026-12-31T10:13:18Z
    observedGeneration: 2
    status: 'True'
    type: EvaluatedCEL
  - lastTransitionTime: 2026-12-31T10:13:18Z
    observedGeneration: 2
    status: 'True'
    type: Healthy
  - lastTransitionTime: 2026-12-31T10:13:18Z
    observedGeneration: 2
    status: 'True'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-31T10:13:18Z
    observedGeneration: 2
    status: 'True'
    type: InSync
  history:
  - finishedAt: 2026-12-31T10:13:18Z
    outcome: Succeeded
    release: demo-staged-1-34-v1
    revision: 0bf0c2ff4702e66e140bdaab
    startedAt: 2026-12-31T10:13:17Z
  overrides:
  - '0: all'
  ready: true
  resources:
  - kind: ConfigMap
    name: cni
    namespace: inline-prod
    status: synced
    version: v1
  - kind: Secret
    name: key
    namespace: inline-prod
    status: synced
    version: v1
  revision: 0bf0c2ff4702e66e140bdaab
  stages:
  - action: apply
    name: cni
    phase: done
    stage: AfterControlPlaneInitialized
  targetRevision: 0bf0c2ff4702e66e140bdaab
  warnings:
  - 'chart cni: no template reads the value empty, ratio'
---
apiVersion: v1
data:
  state.json.gz: H4sIAAAAAAAE/+1Y227jyBH9Fz5Lnr6R3a23zQ1IkGQW2SABZjwPxe5qiRZFEiRlr1fQv+e0JI9n4x2PMxnsBRjDsESyuqv61KlTRR+KWx6npu+KlVoUod1PM4/FqrAuBimJl0rXYmkq75akRFwKHyuSSVU2mGJRDGO/HnmaitWhGLllmhiLI+/65TTTmuNSLrVZ3krYjns4kYvipt+PHd/Drulg1LZ4NtO0xSZFEM4nuKhM7VRwsk5e6RgIJrHvsDfWj0xhwxHrJ57nFt8WxR1Nf+5Om+FyNY97XhTN9E3shznfSNROfMSt7pa7uR/h/O2h2DZd3uX3fZea9d9ogJOOdjwNFOCpaLq26XgZ+fbyAB5D1+DiPWTF+WAcuBnmjMHEHT4LQ5y8CFK5yqZYWpl0dCmUWBv6bv6EEQJNDbcxA3K4LtIq0kzX2D5/v6V2z/nieFzk6x3P9OHzlmpup2yQn14SCmTC9ur75dZNV03/6oR7Fy7bHI/FcfEeje84jDwj0E9BsUUKF4/s+RgUAZmMtQ6eROlqUsSqjikpeHiEQgZJ3huW1iXvS1h5JaSoEFjxC0CxHvv9gGzTMEyI88KTP/DQ9ve7nLxF8Sl0wH0w4QX4SBIqlD4JLuuQtNEuGW1FLphHfFwZS/LWGBetrCmVoYzkpH+Kz+7/p8OJVtPA4YFEE7ccUDX5+ky6mXdDS/OJQJlmz3sFjI9LX8TIJyFkKAjVOF6YvV0drq+vT1nIn6v8ZweD/HnMznJUzQ5ZyBfnoHPKTlfH009xfAfB29A4o84ORUBlZxG7iFQz/Z3viouS9PUNAIDZ54vG8TMrLK/7YnTMJ15zxyNSB+X7QPuLE99+DIY4LgqQfWwYJwdAYKCpg451VJWXTstSlklom8ikukzQp2JHMSunEqpaSrXU8p9SrKReyerKqdJaIZx6g4qa+fssk2/SH9f8ukuv9Y3495/++u0Pd4Ocbv7yj+II10037HNqClMna3xQbLVnX8tamyogEOzT72cYoVKN9CEFdqWT7B0HMsoarSxs5pHCy08wNeuO5v14OobW2la60mQcBesVm5hK44Jj9L8YsPnIoRlOtsZHLVHEXlIVdfRlHVl5LPDoY2UOpB9jbq1iUbTUxaZbA1YQ6kyujN5FZ/4nBQZQA80bQPAq0kyvTu0BgV0QFjpK5ROXlYsMia0IsXEsUxS1r6KGZZ8S+mixEsd3GfZN3yLMc2ifFdA7hLTp+23eAhV26jVtyzGfcOTbZmrysFEQOS3YqtqULtZJeC1rj6+IaLuvGRPCnLOGtnKlzZXE7R5td2zi6S6VOFVARihUNsakOWiFHcCc7L6ZIFdo8ocC2tM22Xkh4CSolIwViquKpRF1JKqxM81Z0DLZkI+XxThCE2nKmY8/OeyAmaHf5effXkYkJByu0IlHjCTfZPo/KRMl30DRD5ik3sP0TNQvD+G7fQjMETAsimcDkFWuztR0zbTh+NNBSosgkdgHnJDnw8fBhaT2Y7NuMPrlcz0/IWaF/vH0lRHr92MAkIdi3cybfZ151N91PILzFADxAngN/dScU54PGLbTmQgD2JftwZwz7TA+0jRxTjUUrT1NuxQxWl7d067FjtOGVFmtErMPFcYRYhVY6yS19VxqJ21dRWucLkOthK+dttKQjUILZYyrokwpVgZxP+HFpfMtKcIfRuKref3Do0ehS69RptZ7o6SRdRmDjB5yZkNdCamUNt4QbmNW0GRR0CZyjCKwynX0nMfQ4tBPPEZdiiDJ1irJwLUrjWJRCbJSUXCeKzaxQgDJpNqHWlKwUuqagpJW4Bced3wePv8LPQqEiqwSjqSc9rYqsYCiNBVZr5QzFl7JuVr7YGuWVRli8OSgSiVpbZC8RUERMP0rT7snhoVzf97N+2IljRBZqyjC5DWSe5EFVO9J/z5cwLthvgcHIAtoe01frMSVPB6PWaY+qkFfWbt+eHX7ytovwFpaY5B6mCZPFPbiS1A4F0EYmdBRoCRP+gnGLmtlKVXpTsJ+R/e/o7BFNUAyzy0Gy0SdxEca43DpXecVz4v3eJmcb/o9mjdKDi/QaDY/5+t92NCvfJpH3wQVfmMDuIwVixis1cF7qxJG7ZJl0GgA/cMA7qWMqbJUyYpKV1bGiYj2xbCZvw7g6Vc4gD9T9tt9/akB3GnNjOGjtCl6SjHU0qqqJLRudNqm2/DYnFTp8P4fOG9B/vxakrszbAbe4dtbvHQc/wOeBgGthRQAAA==
kind: Secret
metadata:
  creationTimestamp: 2026-12-31T10:13:17Z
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
          k:{"uid":"6ad16939-23ce-449c-b72c-086ca360561f"}: {}
      f:type: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:13:21Z
  name: cluster-addon-inline-dev-state
  namespace: inline
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterAddon
    name: cluster-addon-inline-dev
    uid: 6ad16939-23ce-449c-b72c-086ca360561f
  uid: 4b7ad1cf-b01f-4b8e-92fe-69189e1186ae
type: clusterstack.x-k8s.io/addon-state
---
apiVersion: v1
data:
  state.json.gz: H4sIAAAAAAAE/71WW4/jRBP9L/2cZPvmvuRt9el7AAQIFoG47EN1d3XGjGNHtjPLMsp/53QysMtll5uENNLE7eq6nDp1yo/igeeln0ax1xuRh/Oy8iz2woeSlSLeapPk1roYtqRl2cpYHKmqnc9WbMRpng4zL4vYP4qZB6aFcbnwcdouKx24bNXW2O2Dgu18RhC1Ed9P53nk17DrRxgNA96ttNzDicgyxIoQzqagc1CpRm1KJpiUaYRv3J+Z8h0X3F94XQf82ohXtHwwXp3hcb/OZ96IfnleptPaDioNC19wND7wuE4zgn/7KO77sXn53zTW/vAxnRBkpCMvJ8qIJPpx6EfeosTy9AYh89jj4RfMxK0yztyf1gbCwiP+i9ylXG213msfiBQno6SRHe7maVz/xAiZ1p6H0hB5/E7UfaGVvoP79vuBhjO3h8tl056PvNLb7wdKPCzNoL196iigyfe7H7b3Ydn107Mr8GN+cnO5iMvmFzhecJ55RaJ/isU9mrh5w593YcFBSh1jkcqQkVa6Dv9CFxHiDRaOncuhRFc87HMN1PnMMSMzUf9jLF5iEO5oXgH/o8hjD+DFz+Ttl0/4lXhi2JS+59zM/gWZ/jHyF6R54JFnulL8rUEWbdryryuQ4BRYN/d8q6qjaFM2JRXtogpGdaqr0vhKtqautpKPVNoYaKndVumtUV8ouVdmr/zORqus8tp+gyau/EOj/HLw6v8f0MLzZ5/HfvmsfPj1Vx99/eK5uCB0P57ODSihydRUsq7ZVkTNodOkSLUJm84rjDBjIVnqEhVWydmqrSsEFWJusWbKf72CpT+MtJ5nhlNtjPHOOEM2UPZRsy21syEHhpiVDOcz5/50tbWxGCW5i4pcMSV2qbCOuBAhSp2H7TQXnsVebsRAY+nHA2AFC26MaOg9icvfmyYgdaL1Duk+ayP97DrriPYEsfJKk01AvkJZSgxRxlqj9EH7rkC0NmKqFaqIxC4vG+5304A8b7n9s4xeIqe7abpvPsC4q3IMA5dW48wP/dK33SFkqhJdRV5Ss3OsrEyFKCH5+3NiCP7a+gaN2Bm7UzieIKJzX66nwRjmInPna4lUS07Ka+gEuNPC98tNsx8FnU5D34K/LyCtKx9PjW7oyF/Lceb37y5wM0/Hxo0X55yRK3LYCKjqjOF73uj/B2PShqP2Y7/ccXmHTfhGXIDqz0kC5Md3V4YdO839oR9v2L8/49+rNzBfsHpBEzg69OvdOTVH06uRwWRBGfVtsMVP09Lf8G4FZnT+ckEXTmh9s0fbbj3HKqZl4YYzZHK4fjlQwZrevabjAA4vd6Q7t6/MMTuFPcg6szFVGR+5M0H5BLm3wXQ5aRlTMF5Z8kUaqa0Nrqhai7PIu/z2g+JprW2pIB4+L3br4cc3EaXpoulc8DFaraxKGA5VouLoc3JSaW1stITjCM0j70KxhQsIyFqy1++LmAcU/buIxXQyK/JJV5U5hc5qlk5SG9gcIju2xSGBamuKOSnKXimTKGvlJf4Q8ci3Pf4b9ChTNewqStLBRO86XKCirCMftQ7WIyqFkEzMPrFyXS45UqhFdmSMxQhtBBXA9GX7cLgyLN922nE9i72yUrb2UoHJp2ju00xidK7q8/YFxlS9BgfABmydfhJ7uVMgB6QGR3lmwjSgDX8wCzvrnVXSYWNcfgLLoeaKdAoAAA==
kind: Secret
metadata:
  creationTimestamp: 2026-12-31T10:13:17Z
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
          k:{"uid":"792c7b23-f36e-4440-999d-dc176a115bc6"}: {}
      f:type: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-31T10:13:18Z
  name: cluster-addon-inline-prod-state
  namespace: inline
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterAddon
    name: cluster-addon-inline-prod
    uid: 792c7b23-f36e-4440-999d-dc176a115bc6
  uid: be599241-2504-4282-b902-1e37fea2b100
type: clusterstack.x-k8s.io/addon-state
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  creationTimestamp: 2026-12-31T10:13:14Z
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
    time: 2026-12-31T10:13:14Z
  name: demo-staged-1-34-v1
  namespace: inline
  uid: db1d4e54-dfc3-4597-b035-53a127aec43e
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
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoClusterTemplate
metadata:
  creationTimestamp: 2026-12-31T10:13:14Z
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
    time: 2026-12-31T10:13:14Z
  name: demo-staged-1-34-v1
  namespace: inline
  uid: 85d99199-8b83-4856-969a-f48fac1e2579
spec:
  template:
    spec:
      region: north
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlaneTemplate
metadata:
  creationTimestamp: 2026-12-31T10:13:14Z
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
    time: 2026-12-31T10:13:14Z
  name: demo-staged-1-34-v1
  namespace: inline
  uid: e29b65e4-04d9-48ff-ad89-768d8e9c6f04
spec:
  template:
    spec:
      replicas: 3
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  creationTimestamp: 2026-12-31T10:13:16Z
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
    time: 2026-12-31T10:13:16Z
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:env: {}
    manager: test
    operation: Update
    time: 2026-12-31T10:13:16Z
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
    time: 2026-12-31T10:13:16Z
  name: inline-dev
  namespace: inline
  uid: 3bf702d2-d6ba-4a5b-aaa9-db5e886b6da5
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
    name: inline-dev
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DemoCluster
    name: inline-dev
  topology:
    classRef:
      name: demo-staged-1-34-v1
    version: v1.34.1
status:
  conditions:
  - lastTransitionTime: 2026-12-31T10:13:16Z
    message: The control plane answers
    reason: Initialized
    status: 'True'
    type: ControlPlaneInitialized
  initialization:
    controlPlaneInitialized: true
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  creationTimestamp: 2026-12-31T10:13:16Z
  generation: 1
  labels:
    env: prod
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
    time: 2026-12-31T10:13:16Z
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:env: {}
    manager: test
    operation: Update
    time: 2026-12-31T10:13:16Z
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
    time: 2026-12-31T10:13:16Z
  name: inline-prod
  namespace: inline
  uid: 31359fb9-8394-40e2-aab6-1f3aa673c9ee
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
    name: inline-prod
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DemoCluster
    name: inline-prod
  topology:
    classRef:
      name: demo-staged-1-34-v1
    version: v1.34.1
status:
  conditions:
  - lastTransitionTime: 2026-12-31T10:13:16Z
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
  creationTimestamp: 2026-12-31T10:13:16Z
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
    time: 2026-12-31T10:13:16Z
  name: inline-dev
  namespace: inline
  uid: efa3a10c-f4c1-49c5-8ac5-5e72faf439d6
spec:
  region: north
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoCluster
metadata:
  creationTimestamp: 2026-12-31T10:13:16Z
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
    time: 2026-12-31T10:13:16Z
  name: inline-prod
  namespace: inline
  uid: 8949bdf2-98cb-4564-8e0a-0c63a8194fd8
spec:
  region: north
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlane
metadata:
  creationTimestamp: 2026-12-31T10:13:15Z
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
    time: 2026-12-31T10:13:15Z
  name: inline-dev
  namespace: inline
  uid: bb86872c-66ea-4b8c-bea7-3ae46d2688da
spec:
  replicas: 3
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlane
metadata:
  creationTimestamp: 2026-12-31T10:13:16Z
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
    time: 2026-12-31T10:13:16Z
  name: inline-prod
  namespace: inline
  uid: 0ad9c458-3d4f-4402-8d77-97b8d4530f6a
spec:
  replicas: 3
