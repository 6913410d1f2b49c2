apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStack
metadata:
  creationTimestamp: 2026-12-27T10:30:28Z
  generation: 1
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:autoSubscribe: {}
        f:channel: {}
        f:classValues:
          f:region: {}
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
    time: 2026-12-27T10:30:28Z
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
    time: 2026-12-27T10:30:29Z
  name: keyed
  namespace: released
  uid: 03504a6a-ab7a-4205-aee2-e891aaa661a0
spec:
  autoSubscribe: false
  channel: stable
  classValues:
    region: south
  kubernetesVersion: '1.34'
  name: keyed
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
  - lastTransitionTime: 2026-12-27T10:30:29Z
    observedGeneration: 1
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-27T10:30:28Z
    observedGeneration: 1
    status: 'True'
    type: ClassValuesApplied
  - lastTransitionTime: 2026-12-27T10:30:29Z
    observedGeneration: 1
    status: 'True'
    type: ClusterStackReleaseAvailable
  - lastTransitionTime: 2026-12-27T10:30:28Z
    observedGeneration: 1
    status: 'True'
    type: ReleasesSynced
  latestRelease: demo-keyed-1-34-v1 | v1.34.1
  summary:
  - clusterClass: demo-keyed-1-34-v1
    name: v1
    phase: done
    ready: true
  usableVersions: v1
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStackRelease
metadata:
  annotations:
    clusterstack.x-k8s.io/inventory: '{"inputs":"cdd11aae7c8e3ace835ce857","objects":[{"group":"cluster.x-k8s.io","kind":"ClusterClass","name":"demo-keyed-1-34-v1","namespace":"released","receipt":{"owned":"0993288fac6dc1ae67c89259","sent":"bb8e7afb239c622cbc98648d"},"version":"v1beta2"},{"group":"controlplane.cluster.x-k8s.io","kind":"DemoControlPlaneTemplate","name":"demo-keyed-1-34-v1","namespace":"released","receipt":{"owned":"d871543d0e26dcf5fd4d68b7","sent":"cb4bb2f674d486541a4d6686"},"version":"v1alpha1"},{"group":"infrastructure.cluster.x-k8s.io","kind":"DemoClusterTemplate","name":"demo-keyed-1-34-v1","namespace":"released","receipt":{"owned":"ba5c270e47e37d3e2e1ad75a","sent":"91d70279533fc628a6cec819"},"version":"v1alpha1"}],"values":{"region":"south"},"version":1}'
    clusterstack.x-k8s.io/pins: '{"assets":{"clusteraddon.yaml":"sha256:dc4ec3724111bde277f531a2edd6f51551dae1162151113b1a972d792d4c0b0e","demo-keyed-1-34-cluster-addon-v1.tgz":"sha256:8f47390d82b88c70555e871787376300fae1fce909454574441f41c1a44f69a7","demo-keyed-1-34-cluster-class-v1.tgz":"sha256:7cce520f4511b22413e6545461530fbcfdb835b6dce27861cffe3b6680bc10f7","metadata.yaml":"sha256:acaf3e6f3592839765701ad146a7922847a7ba88b39c7be165cdc9a8fd05a334"},"version":1}'
  creationTimestamp: 2026-12-27T10:30:28Z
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
          f:clusterstack.x-k8s.io/inventory: {}
          f:clusterstack.x-k8s.io/pins: {}
        f:finalizers:
          .: {}
          v:"clusterstackrelease.clusterstack.x-k8s.io": {}
        f:ownerReferences:
          .: {}
          k:{"uid":"03504a6a-ab7a-4205-aee2-e891aaa661a0"}: {}
      f:spec:
        .: {}
        f:classValues:
          .: {}
          f:region: {}
        f:source:
          .: {}
          f:github:
            .: {}
            f:owner: {}
            f:repository: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-27T10:30:29Z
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
    time: 2026-12-27T10:30:29Z
  name: demo-keyed-1-34-v1
  namespace: released
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterStack
    name: keyed
    uid: 03504a6a-ab7a-4205-aee2-e891aaa661a0
  uid: b0d998a4-38fc-43e0-a9a4-b551b55f4653
spec:
  classValues:
    region: south
  source:
    github:
      owner: acme
      repository: stacks
status:
  clusterClass: demo-keyed-1-34-v1
  conditions:
  - lastTransitionTime: 2026-12-27T10:30:29Z
    observedGeneration: 1
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-27T10:30:28Z
    observedGeneration: 1
    status: 'True'
    type: ClassValuesApplied
  - lastTransitionTime: 2026-12-27T10:30:28Z
    observedGeneration: 1
    status: 'True'
    type: ClusterStackReleaseDownloaded
  - lastTransitionTime: 2026-12-27T10:30:29Z
    observedGeneration: 1
    status: 'True'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-27T10:30:28Z
    observedGeneration: 1
    status: 'True'
    type: MatchesSource
  kubernetesVersion: v1.34.1
  ready: true
  resources:
  - group: cluster.x-k8s.io
    kind: ClusterClass
    name: demo-keyed-1-34-v1
    namespace: released
    status: synced
    version: v1beta2
  - group: controlplane.cluster.x-k8s.io
    kind: DemoControlPlaneTemplate
    name: demo-keyed-1-34-v1
    namespace: released
    status: synced
    version: v1alpha1
  - group: infrastructure.cluster.x-k8s.io
    kind: DemoClusterTemplate
    name: demo-keyed-1-34-v1
    namespace: released
    status: synced
    version: v1alpha1
---
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterAddon
metadata:
  annotations:
    reconcile.clusterstack.x-k8s.io/requested-at: 2026-12-27T10:30:32.60848917Z
  creationTimestamp: 2026-12-27T10:30:29Z
  generation: 2
  managedFields:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"a73ba462-21b1-4c59-bcfc-35d6cb36e84e"}: {}
      f:spec:
        .: {}
        f:clusterRef: {}
        f:clusterStack: {}
        f:version: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-27T10:30:31Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:ready: {}
        f:resources: {}
        f:stages: {}
    manager: clusterstack
    operation: Update
    subresource: status
    time: 2026-12-27T10:30:31Z
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:reconcile.clusterstack.x-k8s.io/requested-at: {}
    manager: unknown
    operation: Update
    time: 2026-12-27T10:30:32Z
  name: cluster-addon-released
  namespace: released
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: Cluster
    name: released
    uid: a73ba462-21b1-4c59-bcfc-35d6cb36e84e
  uid: f5957958-0110-48bd-9277-03b74c3440d7
spec:
  clusterRef:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: released
    namespace: released
  clusterStack: demo-keyed-1-34-v1
  version: v1
status:
  conditions:
  - lastTransitionTime: 2026-12-27T10:30:31Z
    observedGeneration: 2
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-27T10:30:29Z
    observedGeneration: 2
    status: 'True'
    type: ClusterReady
  - lastTransitionTime: 2026-12-27T10:30:31Z
    observedGeneration: 2
    status: 'True'
    type: EvaluatedCEL
  - lastTransitionTime: 2026-12-27T10:30:31Z
    message: Deployment kube-system/vault has 0 of 1 pods updated
    observedGeneration: 2
    reason: Unhealthy
    severity: Info
    status: 'False'
    type: Healthy
  - lastTransitionTime: 2026-12-27T10:30:31Z
    observedGeneration: 2
    status: 'True'
    type: HelmChartApplied
  - lastTransitionTime: 2026-12-27T10:30:31Z
    observedGeneration: 2
    status: 'True'
    type: InSync
  ready: true
  resources:
  - kind: ConfigMap
    name: vault-greeting
    namespace: kube-system
    status: synced
    version: v1
  - kind: ConfigMap
    name: vault-settings
    namespace: kube-system
    status: synced
    version: v1
  - kind: Secret
    name: vault-password
    namespace: kube-system
    status: synced
    version: v1
  - kind: Secret
    name: vault-tls
    namespace: kube-system
    status: synced
    version: v1
  - group: apps
    kind: Deployment
    name: vault
    namespace: kube-system
    status: synced
    version: v1
  stages:
  - action: apply
    name: vault
    phase: done
    stage: AfterControlPlaneInitialized
---
apiVersion: v1
data:
  state.json.gz: H4sIAAAAAAAE/+262ZLzyJEu+CqyvGVVY9/KrC+wEjuIjVgOzwX2PQACIAFQVu8+yL9U05JamiO1NHM1aZZmyaC7h4eHb59H/vHrXcxLM4KvX5CfvrL+tazF/PXLF1GgOJwm6c8UgTM/40VB/0wnKfkzgmU4RZMJnGXF109f0zxWc7EsX7/88Wsu+iJZipM5L4bx5644ivxn5GcM//mNnKTzC/zYox1fMyiOk6wBy5r0/fndmizdKeOLoUqSzLCizIkShekswROEQdL0JMlHcIo+dZyLJKuL/ORfinXtz79++tqSRQE/hJ0ff1nnV/HTV7Ow+Tit3wtl0i/Fr+cSeBdgHedz8//1x6+uAd9S+BGUTWUk07kJSIZimZLzaL98da+0+Hk5TnsMf/rm3PKdvPr15/PIxdqA6lz/v6339dshi6xopvXbHMu51cmRkAiCJCmGEQRKn4ejEqKgMuz7SOMGvrX7QmmcSDMsy5OiyGESowiawKgs+fr115/+FTW/7XNqufwjahIYQ5HFqSCSkgiWMxkCpyiKwCfv72riKYzDBc2UFAWjBYmXCI2RJE7/hZpukc3FenL9g6ackmXZxjk/Of6PpqSpFEkpmqbyDMupBE8LvICpNDt5f9cxRUgsxbACh5mcTLKSQBC8wAr4X9Jx7f8hEyJpkqFoSTEUluE4SZUpUqJoQv2ZegiZFyWBFwTBZDCF5nSREHhCFL+pV83ja/p2mWn63vBP/ikUUz8ew7c3/fT1j1n13PH/aEyETigaxUuUwPOUwvGERk+jwujJ+7sxs9OSeJngTFKmRQaTKVPSOAnTf6ltmqxZfXL9SV11/HZt8I8F0umh54l/+q8c9FsU1ePYff2ynmH86/8+k1KdzOuZHc5UlZzR9x1bv+eSZjGL7TfKn77GtC2yb8J/T2z/m2Lvz8T8j2PjX5Dx7bvf7P8+3/pzaem/fPffF1wVoJiTH5n6vOPfy9HXd9HI/vru4TONn6EwN8UPj4AxJj8DjsCynCYJJslzHM7JMiFziiiZ01XPujQkeXFGFQqjZ/lCf0YpD4F/weBfUOY/KBw7fxCcjE8HXov9TNxfqsfDHI6PiA2YCdtZtuZw5b6YX+fOME2gGHHGRJLSOUrC6ZlfkLNckXkBwyiVfPvmP7pdVsxrUzZZsp7a/fGsnlkznX99IegZZ2hRYjmWIWhSkEiaUAydFSiBoPSPAJ2K4TzQz98/nHhVzD/wouMpksKznvi9+PMDGIoimALPs/VRsZvCsZXisMZmlh6ShZGwc4XzdnHjHgnwJtiRqo2xUr8zk7VFnbPZ7QHEj+gYLH1lEV9kd0PJBwlJZXuNUPGUl5lGG+1Gq2CGx34MQSGCuroZrXiY568hGPupg2BsRtsnBsfuQssaXGXeOdbwuDCu82CHTx05pWVNruqedddcmQ3mzv0llrV41qbZU4KicHylnZ9EFn+Za43IcWSTudTI74riWUNF267mL5tBKyJ+5VdVuJCsRdNbIl2Agj6AskHl4lUIbyqtkW55aG0LWaEfeFQAT193OsXCZxg+FSbQ9tnmr3mqdZ+pscvRkulWe4AOvYeXrNua8qBFQTFVS8i3vNrzTNWYt1ve6hlRyjs2qZ/56AnR/Gi9QZb1/YruC+adljxuhCXZ0qVkozaAhrqy8ImV0E40DPXe52JlhBTRWqZkoSjDG8h7F9SwULnbGsRHGngPkAAXZ7Wnt+Q0ORXLaUYE8wVkKj1PxXEBPVi6msM+U5e9WrvXi3DyOpva3rhXpPaq3g9wCW+Jan+8mVKW6+UWt0U1pPy03OT+iYzi09kUgbVZbsSvgqFcWYPFryzi58ImctBmiw/Aboo0CmzOnbcou74otazPVdXMVaLE2dnJHSnaFnGc7cvspmwCGwl3B/ZYW4Y4VjntwApsyf3gNsSrwAYV54lUBjXkAFnlJuEV4aVmwUadjWqtx1Y/aB1RvHpsWNX38zaj8L7kPDHngdrroUlkmNOnLvHJB2MT7P/mxUJViRx7zYQPTzrtYAoPMKfV6QoKOSixl8UiRjkt+Pi0U5LsUzm6p159xgJ67VzU2P2+YGjr+ME9NAi2rzogrA8w5FgUrxC7MveB8JAqxmcOkde3RQdQf5Fn1SpFiorWj2rTfWHSkRlwIgV0I4mwe3bJH0AZrVvaufD4nGz08vSffKS/VY0Kn8aczM9Wy2YYKt3Zy7M5a9xT2KDo81R2JoyBeR8ewKki2eJWNs3PK+pUhYsX0FG9L9UTDFS50941iqQDEK/g2VJvB5UoSHF4C1fyvaoO6gF4eK4uemIa+nhgG4HukwRwBMufeIyl8H2MFELyN7cs4DgJ4UQTxQojR0Ti0o+ZYn38AC6YIPHjKOUN/s8H+JF2RFP4G6noTK1dcdz+Omc5LvuHm6PcWU/8gyZGPwT8iHhx3BSOZTX+zAUs/jL/qah/gO+4V/6FqH+A77jv0P951D/Acsb9vxL1D3CkgfevRP0DaGfc/6NRz47fFn8xh/DmIOeeWRSWnJbUhyo+QEaMr5D3WVeaJXBeR+HiT8xYSP4zdD37oo8u7p/rXLYTG+RhNTSV95TqSpUewL9RmB2jY2kp2YinvGnI1hMyprDI016Fu2wfnpfXhz2kkfCfPpGMtsVvWciX+g2YVvMAbwZp4KsQEP6rkRhnL2RH53B0XzO5vVDQPM9d0KDlm07cKbnQ1vUIo1HgxtcNWwrETx8AMoNGVCxYPOSXDMfyguSi1ak3Ab+87rAbfcZb3HctNlSfYjSollKfn8tVsom7ebujZfcAr/CC5Q60b77LAN098H3VyGaM75+pkSd4oa/YzYJedsqJltZjV49vy6586RHOmZa52g/gUlISYx1fRSJLn1upPdlv3djZl1QM1TVqPtiNp8ygLOQkznnrBS5Ndlc+/aDvT/w7XjNoz5uAc7xkd/xLe+zxYtBPI5wl3b+H81qUXgxHnG+/qmmd2DoSwuehN0mRlPt13pAHyNFlo+r6/cISjZR4jEUroNm3HslejJ9ks+zeIGXfQCLcFmVpEgNeCFvufuhM0bH+AJjHJFfKqhT0vVHmpF+WTMWk1JvhrcOWF5S/D5lYBoUjoaURCMGpp6DF63XgKpLczfq0w5zHC1LO1GuLdqXdApjm02WN3YEMGYTWG1kMVZw99p2jC6g4+qMwKNX2qzLOIcg4e4pjn5iW3C8DTVq3MNqlZxGDlnCN4jXod7/tbiLa6TRfRaz4kkZjQfq10olAkyBCKcH1AVbjyFmDvy93sIqQI3Lsc3JU7LqiXiRfvFbXyJ0gLBOyEv+4bSSH7eO1YD7qEV35K/t8AMtjp6C4aWkZPOVKj4raIaUlFY46/QxoR7lYDIBfK2Iec+I0WD5gcQK5aNcL/cmcdXsAxnol+9g8+UZAD+VdTSUaDLbGVTY/Vg3Q8BSWoZfxtBOoUH1XrC+SYazi6wYvjXGbl1OHYaj0Fu8Ly8J7qS81h9lCPiXCN0ZYmMW/bkcYM8JKjAtR8y8shFB9uQzJm9Zi+dZ6D3C5JQHclHk2kRNq1ps0XGO0gcK0zZknru6cPjMlpB0vN1BRsRHSQHnNFeAg0g1p5MI8QIFWYP7WmjOBu+B+yrVP6iXrd/A2auoZi/bQc7mb3ujE1cpn4UXwMZP6onkv9RDT9jyFv9pDUNIABj3awijp0A4631M8R5WKaLJgDNXQSTg/vAkphFTSpxDAbiHXz9pW3at4gCe5wNU6TO9YJQjg3w9LTRRX35KFihaqAK+4WN6c+fqMCdlEH33K7f3PqpXzN4vQWbHmsS/OHrsvkvL8lI3DMAIzGb7X3smrX8/F8pytFPM0N2A9KeEEw3CszOEsp8gcg1Mso3OGyUuyIEsYJk8GMK5cUY7ztxD0POzPyF+gkfg3ErZci/kUiCK/4RUY837HK/E38v46hwgEdc6SMhiD4bIksAQuaJo5ZzcFk+U58fVPYJ6s+NsgJMuoPMMZBEVJLMML+EQ79LmCJScgQWiYOlWdiuHU8kfZ5sS/D0LED8+z5atiN4VjK8W2XSMrhv4Zx/jxapF6To1YbFmTq7rnf4GARWIF1jvbAUfchO1sJG1bELcajcL7kvNIG3lsJW3wYbbiYbTZbgjGZrR9cmXpw/AU9PzdjI94hprxYQ/rPm7i5+/DmaoSG4OFr7z7vLpKign2mRVsn2VxhXsAYWO3k0L7USRt3nOwRrNF2eKo/dnIU/FyXC3tN/Rm9+tzPuh5FWi1KHyjKuZ6urYPUGWQrlC6/ORM5YXG0z1PdEjpp2chWKJ3yTizVpsI4CZjRbgmilvkqxg5mTZ9KPLLTk87UHR9D8q2a0WEruHkCMqSvwQSq/lyU9O8jCkdHOkD5e5w/YIr6Fg3DLsjCTq8hBEZH4BDB0/sPkV/PXSMSNWhZgPByy7VETbj6KZSc1+JANFmkw8u2lvxVIKRmVv3ydfmmpJnKdZYOUOxV6kYRWBvRwPLXX2/wypw/ITnsDgYpVFyRrrCHThMjdzFUD8m7+D8QGs8/HqA7ONOz4ynsXBSB4TGPQbm0Jkab4GvCZpGj2qzspXBsey1jTyuNNi/AUL4SWBzrjLvsuuLUsv+P4OQ7fQd53cQ4p/+wG4iB33+JMHGRamy/d3Cbvhren8AzRWK5aOfsLqqotmM8CbYkaqNsfI7OD4tabNCVZ0ewrZYfgzQcJ8VL5mL7kKwuHwIrM2/ixHxCusKbVL3phRFsqFFfvLr5WnZxwOI+LpeE6fUOeptGlfBk4zqGt2Ozeocx/T4STNL2+fuFecor0spV0cHc62rXJD7DIbhTL3Gm7qufRNL3XGa/1qmPLq+MGV0WZcYGZ5PUr7qSd9ydgK3C0n2OLnMwwTQ5CG5HnH65E5WWWnmeOpPBdlbtN3Tt/tVmi2xrcO8MdSsdpa+OoqYheMj6i7mIqGFQVwcnRLfV+0BsLc1LikWqDdJv60FSt1HE+aqMQs5LE86RDUEpUgYaNIONb9MiFWbpQfzM9EPqEyHzgMoswuSD0y/3yeiIBQXMrAbdx3X7eZnzrb8m2HFxJ4ZiNV41hbZDs7xpuO4T1XQyViT4dz5zUBkZgurafKk3xplQ3wIekGRn3hy6jri8u04rOO0m+fq65Dcw6CBDjVJQPWpRQiwXuRGg3oRSm+w+JozrhKfX56efzMajjrbyOvHgpT7HeCEspulkl+XHmDbu69tvufwsWRr5lDNK0+84CVX0lW50XNmMkgerNNckeYDJGw+dbtqYJOzNMwlOOLRlioYu41Gjz81cdijPi3uq/v82P27mQ/xKEoH8ggDS6N6uDzA2FQcZq4UOAS57wxjXDlCud9zPobv16rK0fuTO8ttclMsMZfQj+yvTH8t+piRUIivTvirAwN+JoB9mwjpxmtpiVDO5s8LKSA9Xx3NW+Oj2VbOKGA5dvy2OO9QxopE+9t2aO7MZSa/XPQPLNaJ2K1VTYkUTJoNDabWAlGNPftYxBZphJxkf04g594EQ/Ak718CndQEUXmAw5CY/dLgbTxDl8soeUhTJ6PJ+pUuTjaFALOLK4fGJ2YgD07xEDlBFOVooUtgK2PiP0BsR3JaZVjQvKHGCtHg8ulAH7ho+642merzxvFsqma2CVHlgS4768jcoiU2uWgqE5yWzHa1G29UMi1zzMNGaH3yPscHnbVjYrjXpuSkxJa9rbuTwWU0CGAU8kmFNzir4iAJzixA1EwI6c/wkiNc5hAZuGm0dtcIVSpRw1SanUwLV13NcEeGCQ75C0y4wRI62u7tO9TMD4Dn8vXKiHwVieyu8mzLTRxCDfzOsm8WnxoSh5Oe++Q3JwC4TMaki296Y2eV3bgrAk4JM7MNfqYpvnmEdfQapb74PDHBusi4XFN4PHH0JHAbKSCad6DaJZzc+9NdtOl0Ts4LzjFAuua7kceSY4LhrUWhjX0uBPaZzpqQ1CWfDBqonGKWRo+YiILfvMDWPpD4Q+c3DZ2jqVBEpgLMfNbddqq5TIrr5AJPOWGip5LPAVhvI/vK6SFVQlkyZcHmaq5GapbeWPWgnDrY/mCMhIiqeVg1d6RCI0eItJ2jCD/cu4smF7583CkoBlBy9wlyHqJ2bZhx1bsXizjDGVm3JKk3PxPW5walJV4gnwJ2QM4Ul6R95SYrh6Qowz+0BmsB+Jh/xUrQc4AsS+SDPIB/ON5aw7lGXOAkD7tjmMbd4qcnt/UZfQ+6a4yJ5iIId//0z6AAKAPhyQz6Juf18XKCxOTGSQF6g7kD81k3f6bwrdU9ieKFrBLjoNgZy9ljh5syeetopXPHe8hAXSzOaKAEyfoANcZDT5pbVpFPu60uM35WxEr8oXWDpRzOloxxfUEjs8Zm1lLAq4Pgs3uu5EWycgQPMMMiUI5L9W47ucZm9TydL1+0KsbW3UuISFJWZcm6JdGr8Xkv0aMX9de1AEJAy5ZPnjqQr8Pj6YPbLAVYTwQ22DLHA5XQ+cgfEnH1nQgmtrskSu9MeeI4O6h3k8XXNzOjxpvpHqADFRLc/FNrFlJbB/sgrTEhTx99XjCSo1D1JjeLra5KZTR7yCIlYLTM48LkGXTkYZz5oY1JaRM4hXCVhowutnQt9hBUVqFGZHkP3ywTWrgUuK4bcYp1az3Gfe2ivvb2ZRXWW/YAHNBSHkUC29ZlFcmH/MAIQb3rsfuOBYG6ts/tes1xmeeQN6Pzyi6P2FL9559XLMdl/8Z862yc57Evzs45ea31ODfrcS5l4zD8Jb74OUvO9bIBVTFPcwPWbw4yRdEERxCYQlEKodKSLnMko5GUwRmm+H66+6chxo8nkf8OMWgaTpMUxyiMQvECpsuCxsskL3CCwVIa+Wcgxlrs38qPZn2MTvWsd4Nz1kgtGrP+ODrx/axyvpMWSJohMILSOI0XaYIhDJUnKMMkaUYz/8x2WTGvTdlkyVp8s81F1kznX1/Zvw3RSALPs+XxO6JxWENPyYzwU6nqCO7zgapZ7CZ2E+xI/fPOkbPZ7ez9PuK/7VnF2EWPvXGVeedYw+PluM6DHdYDszYUhVNa1uSq7ll3zZXZYI61RYllLf4BWJtmvyn4SuPPVfYp2zDMU12GTbh8sXyeb176OTiWt3lrJN7GNIyrb947WvSceZdn/TT1N5ut4QdebiaKEL5/rHYaCvZzunWTHIrVxYJLZiVM++5fkwkx5o+byBakmR3D3nboAV5tqPG3kURzKT2u5A1U/M6bYcuVNJ6hLJa5NRbtb/29CW1XIfxGhqQWnog3QquEG7rHmYNx8ZotyVsfVuLIYHhIvKa7anpopoGV1OOO8ZfnmYZvSAWvlY3wiZbWt/GGPjf9ne8PcCG64O1KbT+8te0gGw12wHVt/Toqw+ENCB1OWAKdMoXoevQj1l2ADvzQo9SBFS3xkh/gZrbZgXCFISrdDL+gVn56H5JG3LtYb+/JMj4CIWyKwNosN6LiFn5YizvvS7Zpji1p8QHOm+PZp73JdiTcHbjnuGiT2EjRtojjbF9mN/HK88uVtX2J2wzeYH88yeXiJnLQZksPYLDGt6zfJVgcF4mSUg9NhupLWw740FSlN5lN/lluQc4YLHzl3efVVdIfSPcB+M1nWVzhWJubTa4Bo0rc2u5TyHo+kY4eYc6wofmTLbuAZ/ew082R1F+VbvbdmKf22cuo10Bh4qtDl2jo+bbKEW3YGqW6ivWVXAb9vZByEj/J6yE2hZ7Wq4d7i56+0/ojTV149rbdaq1eSxB7ULXck4tXVkGG4cP4Nb+VGBtdcSwSG1PrGSWmMuszpYxYKqnt6EET599Zv04J49obT1rDYKSrm6MMLU4Ynkx7v/XXeXtm3VWNhnd7cet87svoCs24EMQFfyP9/nX6JO9tK1pYSdZsskdD0EvkBvYKUUEtBK5cM64lf/TAZKHB8UCooNeujy0HzdGXzxxy1T6ALKe4k/sIdXWEDJZ6f0rZhrp4t15BrcI4q/yPgYloCn/gRcdTJIVnPfHH2gOcCb8rjttfz1Wcv1lIDEURx+q8M1bjWVtk//8Yfv9/EMPsN6IRwai3V3RwB6APtvAAPnUrFr9bSgyW5+ai5CEO73QMmW0EXyCeBKwmkpgRrLNWdEa+w9AEsl1TFf79QhoCPMCys3ZzuScIu8LPsQ3M1jGElay4fIEXzZ1GYmLWKlI95IJ3ahhdeYglX6t14daVqTz6AT5DHCOipdJvnXwjaJyu3izmOJGB11wApZxrmKJglN629xwYd1YHEbfQt227ul4Xqt9YYBg4pUZLssM6ztPNRsxf44XT3l6CzKAFs6U7ty6JysqFSX2t/EOPweLWga4ii16eWWACV52tKZo1j9BCfEgxOB7jpBozs2UmXZIqilc4jpFWvAP9NMB6NTUEYSOfqKiQlM7hPMz5CbP91rFiw528IIgbSNCRYm7M1rjeXg1yMV7Qy6ZfbtL1oTliytFF9M5d4v21PcBYTD0UeMPUsPfUtt5QZzaoYpF00xKY8LShth67HqVCs+b8ss8TNGobBIw7q725UOgfoJhSUnKY5YU5dnD4IzTPLyWGmsGfJjD6XAthTivh9ScjegnfCJOa8Zql+epEYVtRnT0wv+DEK89eQy5c8rFoE7UpR5Ax436g7nOT5cwruLeUUbPI2ASMBvPw7MM7w3vGaHHgnO9cFuylGgbwyvI9fLqxcPGB0ZqLryMkZGjp8hml8sMSGygSRL3ZjJkUNa0wF04pbpt5VoWsSTgjvfCLI8SsBVVyOGiaUzmjg8y9agti6wJr+7Y0l2ZhY8GK1Lh7z4k6jOjaujwAtdkpSi1JEJHpbr9d+DaP2BEVImwEsni9RwWlL1btDNI1ZGW7J+xeGdFBQJ5rIfjPEyNT1kEWVQiuXK0DFEJEdoGSegjMlbtaobPjE/tpvVxSZEYiV62M5gyJm7VlO0FNRFF/AHOmp+dB3UWSAWkX0C3em89N4yoWOvVyipFB9RcflPpIDjehTOhRAWhkH+H82WT8c85tqgj5bK2ptl3ywtKWU1y6ofNNXDT6Xlkbes/Ld6+Kptu8omF2mBYLJb0cbzhlH6XliA/gcLNMqgLVdRSJLa4EUCeHNuoCCZE1XtvkZfdX/baMNOYVKplwN7geP/dqecdeI9+i5wOIzMix45Xlby+DEBzxecmww012ijdx7X0bZ08cYUubHYl0LzfHihhs2/eC3D46vRmE+QBxKB1h6AsMOQkxGI4+9hmZbReGsDrufjdTAWr5/R5dq3ZW/NPKF5NNSCKWbz4WlM30AJHKW3VQYDZsWarwXJFasCgkWrTQV3fwJIWgNVGpXfq417R1oUXT/n8XzeAMguE0VeYEQmEUQyAZQ6N5QpUwTDFoAp/VEIwrV5TjXJzgB4V/ew5BKQ+Bf/v3rfg3ErZci/mb4u89mOBEgcFEWhI5nedlnqNkSRNkQcBlcqqAUt84YUjyv7PLf1A4dv4gv/2TWPZ34AVBJ0SJ0GRGnGAmJTECoeEyLQiUIDAKpspT1emvCzsv/nUHYCiKYHx4nq1fv8MLu7j16z3sa5Ir6pIUWIA91XOAbXJV96y75vpba79IrMD+ex9MBNEy2O3KIr7I7oaUDxKSyvZWVWLz1y0ka/ssiyucsLFnCj4ptB+F0ub5NgCUQGfNwew5EztCcumQQ9qLT/rO5/7G+HdbFHH5zSQIAeEokVZj9wDwfp360ibmlNkn2vTaC0AT0qMiftUqD7eFz8cPEVVXW1DTGqS7krUxgpveNKOl+/Ysh69lf71oH+qd1/MmcTe+K9U3N6hXHdkJxPR6zMCqe/rkMpKumRZNOO8ipwRHRbIpGgn3AFv/uQqXcyi+kntYd8fA7peM7ICIZ9F1iABn94A17GE7JiNHpbuFPa0NwnzCFxchK8E5npvXYwvN91vYq0qtfc8i+6smjvJMvj+T0wfDJa+6brrAl/yGMv7uEmQfAnjnw3tZt80DvCVP7yfAEUt8zrI8rN3dSLi+p8Z5+mNBO2xlcCx7bavI2KqI3YQqEu4OfGNtGTq7eeGEelVw0sDft5irth0YnP3ncILjqmrmKlHi7ExgW9bgKvMuO6fUkhbPz+wDGBz9g1vZ7MjgElZS6qHJ/g604NkftKJtxwZX8FIY1w+QBzusDysSDf6aYf0nv95XHZho9GFNruqef+HFrMV/t7NqcTYiF+GGkdiZvGjLcltbxwuboqFIiv06FA3sXdz5IwnOOZtInJs1F4i9Ms4GLp2qLcx8ukBZmDvyItQzBQ9ki5L4Hl9gvnhyLIrkkpw5K92ih8nm9x3YmLwt7GriUS+pNBxrViCEE9IkYvo8mAfI8fVwnaf86i/vT11ucBjI1B4q16y8HgnfY/FyAx/aShyzBtcn2g9bF93uEq+Y0fS8nCU5LmRq2piPtDvuKnPkIPK7an/qeshT+JPixYrW5JWOdtywqe16Y0Mxo0n3UNEYaoD5foD09ADNn9j1zbyV2lfuT8hklhJ/Qo4PH+Ka46a3AHZdNRApq8OHULBEIRQH6iur3WY4T1Hfara7mR/2P/88vfP/LRWdCasr/ikwsv0XGKlGZLpskKws7ywsA99G35OZ1Vm4oBSWEB50l3yOszgKCtaivJgP8ApwTTUN5xmHsJWgUJaUgo9DEzO8ugvKzu4oXkSWphGJcd0jIvCSfx9w7S03Gx4+R/sACqRGkD4b6fyWbuc05tnutrdN8pFuceM0TFbknk/kHxOXArIKrbdSRsxQ+VCNXuwCPSP+4wjXKlOzvYLeApIWyx2PjakySmBN6m7JV24a1M1X400Q1cV4enJe372VbJcbg1j3U4LOYjJx0ahskT4ptdGRwkd38fOanKbWOPIy06Qf36f3WY1VrVxvwGPed8N/FdOdYAz7bD6REI/wefcPIom3Ir0Wl7vI4LR/Zp+ZjLqk1+S3aCsCa7PcjxzLOu578xAQ7Y5xfVEPIKOwqioNeLr91LROjC7BXNoLXyGYqs4ee5Tx23meg1eeo45NbhhE4uhP8KadjjZM4/MAlnmTm0GIHcmeRWv3T5/X9cPI6WUwrnpaeRcUa/HVv8BaUurT3qAs3camWCbaedrs9DJzDW0+UnJCIbN3THhwUBnh9Nx89zUIF+fFVzIB4AJbcgPIabjcVnuTggzZ7DuUup74AEX5uQQCs3CiE2+0RZWKUJniRa3p86EoIyVqVW9UB/XJ5yJfV+m1X3jBQ+7sRbx50yRlD3DD1ZGrku45canuaZewHSFIIUzcbRbiyeCj50E2EwvcRF90VIawsvZxJRmGinkNXnTmzjK1VewO81UksivhaO2WIo0u8Vsrq9krVa7DQe3oFTNlbJ0+kLz58zp/aHRjGqfi0OgBhMu7WQuR0uqCL21jmkpdLRzYWYKLoWzZChAfJtUwzWRz+CS+FxiVNdSdVMtsHezLGfHzXVRiC9sWGxLtp5VTOKNTn3CgN9FRDmqA2ZdZWIasgERheDhHk1Hvdf83nStsfYB5RswBSvuxjuchEIxXsNNqq1gHyO1EVorGagZzbN/N7igoDNZCc1kZyzekGO0cdc6e4phgunMW1j9vqR5dNoGYdgKjFCWbNXM+1i/latlQUwS5COzC5osued2dUdq9qnOh8QHk8ANEkKyBb2/x8F5FoVKVmZ2AlQbQcrXckbgTw7eluY3hOwqiq3nagq18D3hoM8kJsd8eUE03gik9SUKI4p9mFhue2rOm21v6271xdaWUz6N10vc2raY9aDJ1YCbPcG3rVw/Ai308ggUdo3nu79Mg1orKLKbrpW/8/sRmo3FpyVuwfGFlX/uMc0jJoUo7ZaE5NRIhD+Dw8YfaD3aB4jE+xueKjDZsa1xl8w2tOs/MsPqM8lwoxG1NN9ytCdMmlT8Ol3ixyp63+bJHrfa9SkqKM6ks5nwgNCSCWvt8HLCCEqtnzJHM/rPY5eiVt8x1SwtJ76vYrgUOnfnBpueVQIe5fMmaFj9rhxeu0Mt9bheXFPzElfPqaLt7dKMvDkonexiGt7V+KdmkkYaoamd0S9NUfWt9XZN3er6ulMJmJ6U6aK980j8XTBd6VbUYNtzYUDPlCc442BQtSjdhxcqIM7JcOHhKUTMwoZKmCqeVsYLU45uQunvWbsMTpo16kROOe/pTBtj7TT5MO4317HOFK8J+ABGoVUw0/NtKy7txh8T3HEm4/rwRmlPxZlnGnIHd/SUJr1E5kWdBB2eG/zEmE03hD47L/uHmKHfWE/+gidGP9R/js3nsixMJ9EXy3XBn4/BXrypnUSsbUBXzNDdgPSmZlIZplMJKEicKLENwCqcYkqFpgsKYJCtOhn8TCGEokmEIikhpOkEzPC+KgqYLDCkwEmdOHb5++ePXkOTf6v8NqPOXIGQt9m/l36gd7GF9JGgymAjDrpOLEY43fz+p5FmSlHTCEPSJm0qGTBMsoQmyQFA0wTMU+x9sd6gTahVaoTNsj0woHzguhvAz/vXrr7/+9FWPY7d8/fK//vjV5N/Cq3l8TaeF02TN6tOMXQPO9S91TM8PIBmKZfq27y9f3Sstfl6OZS2GP31zcr2TV7/+vBTrKeMUPtXJ8m2ZaVzWkyhZT+Lp2wRkShJ0SWcYTJE0UeQEWpAJTjAn0bIm81p87/nf7Ikh/4EwCIyTBIzHJ+n4Wk9f+d5geWVZUeQn209fedEXa2EB93ttOc9WJv1S/Ne6lDT9az65fqz/+r9//fXX/ws7kqVNTjsAAA==
kind: Secret
metadata:
  creationTimestamp: 2026-12-27T10:30:31Z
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
          k:{"uid":"f5957958-0110-48bd-9277-03b74c3440d7"}: {}
      f:type: {}
    manager: clusterstack
    operation: Update
    time: 2026-12-27T10:30:32Z
  name: cluster-addon-released-state
  namespace: released
  ownerReferences:
  - apiVersion: clusterstack.x-k8s.io/v1alpha1
    controller: true
    kind: ClusterAddon
    name: cluster-addon-released
    uid: f5957958-0110-48bd-9277-03b74c3440d7
  uid: 1117ddcd-e566-4bf1-9106-2af35a0e75f8
type: clusterstack.x-k8s.io/addon-state
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  creationTimestamp: 2026-12-27T10:30:29Z
  generation: 1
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
    time: 2026-12-27T10:30:29Z
  - apiVersion: cluster.x-k8s.io/v1beta2
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:initialization:
          .: {}
          f:controlPlaneInitialized: {}
    manager: unknown
    operation: Update
    subresource: status
    time: 2026-12-27T10:30:29Z
  name: released
  namespace: released
  uid: a73ba462-21b1-4c59-bcfc-35d6cb36e84e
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
    name: released
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DemoCluster
    name: released
  topology:
    classRef:
      name: demo-keyed-1-34-v1
    version: v1.34.1
status:
  conditions:
  - lastTransitionTime: 2026-12-27T10:30:29Z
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
  creationTimestamp: 2026-12-27T10:30:29Z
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
    time: 2026-12-27T10:30:29Z
  name: released
  namespace: released
  uid: 75ef4387-fec1-49e6-90bb-a4ffe30a7c1e
spec:
  region: north
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlane
metadata:
  creationTimestamp: 2026-12-27T10:30:29Z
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
    time: 2026-12-27T10:30:29Z
  name: released
  namespace: released
  uid: 3b12acca-e32a-46cd-ac86-1d9e7a4945eb
spec:
  replicas: 3
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  creationTimestamp: 2026-12-27T10:30:28Z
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
    time: 2026-12-27T10:30:28Z
  name: demo-keyed-1-34-v1
  namespace: released
  uid: 79633054-e182-411b-a43e-21ffe5876523
spec:
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
      kind: DemoControlPlaneTemplate
      name: demo-keyed-1-34-v1
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: DemoClusterTemplate
      name: demo-keyed-1-34-v1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: DemoClusterTemplate
metadata:
  creationTimestamp: 2026-12-27T10:30:28Z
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
    time: 2026-12-27T10:30:28Z
  name: demo-keyed-1-34-v1
  namespace: released
  uid: 7457dacf-703f-44f3-b1fa-571d7b3b7a52
spec:
  template:
    spec:
      region: south-h3gEIY6i
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: DemoControlPlaneTemplate
metadata:
  creationTimestamp: 2026-12-27T10:30:28Z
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
    time: 2026-12-27T10:30:28Z
  name: demo-keyed-1-34-v1
  namespace: released
  uid: 9eb2cb10-1d2f-4bab-a6ea-a9619e0560c2
spec:
  template:
    spec:
      replicas: 3
