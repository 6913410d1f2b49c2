apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: 2026-12-31T10:37:25Z
  labels:
    kubernetes.io/metadata.name: kube-system
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:kubernetes.io/metadata.name: {}
    manager: kube-apiserver
    operation: Update
    time: 2026-12-31T10:37:25Z
  name: kube-system
  uid: 87cbc551-95ff-4807-94c1-7cd2d3b45cd8
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  labels:
    kubernetes.io/metadata.name: released-dev
  name: released-dev
  uid: b87db929-6845-49e0-b9bf-6ec580a683ca
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
data:
  value: YmJmVkZyTldpMFlYQm1LWXN5emVPaDdQ
kind: Secret
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:value: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:28Z
  name: key
  namespace: released-dev
  uid: 1abd8588-c910-4977-87c0-058980448536
type: Opaque
---
apiVersion: v1
data:
  value: ours
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:value: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: applied
  namespace: released-dev
  uid: 1a5736e8-0ce5-4427-9d37-d42fb6cb2f46
---
apiVersion: v1
data:
  value: 34-v2 v1.34.1 1400
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:value: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: cni
  namespace: released-dev
  uid: 0ad4421e-446f-4098-92aa-a7e988b2788d
---
apiVersion: v1
data:
  value: '1'
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-31T10:37:31Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:value: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: comes
  namespace: released-dev
  uid: 4d3cd034-b9c3-40f0-bf7e-dd64de2e7ffa
---
apiVersion: v1
data:
  value: ours
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:value: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data: {}
    manager: kubeadm
    operation: Update
    time: 2026-12-31T10:37:28Z
  name: coredns
  namespace: released-dev
  uid: aa1e70b4-4989-46ed-86a7-67cc8cae5df5
---
apiVersion: v1
data:
  value: '1'
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-31T10:37:28Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:value: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:28Z
  name: extra
  namespace: released-dev
  uid: 7da1c3c1-82a2-4490-b238-f53d29f418db
---
apiVersion: v1
data:
  value: ours
kind: ConfigMap
metadata:
  annotations:
    meta.helm.sh/release-name: dns
    meta.helm.sh/release-namespace: team
  creationTimestamp: 2026-12-31T10:37:28Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:value: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:meta.helm.sh/release-name: {}
          f:meta.helm.sh/release-namespace: {}
    manager: helm
    operation: Update
    time: 2026-12-31T10:37:28Z
  name: helms
  namespace: released-dev
  uid: c33fce8e-dc9a-4939-8f57-10565652a4ef
---
apiVersion: apps/v1
kind: Deployment
metadata:
  creationTimestamp: 2026-12-31T10:37:31Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
              f:clusterstack.x-k8s.io/instance: {}
          f:spec:
            f:containers:
              k:{"name":"main"}:
                .: {}
                f:image: {}
                f:name: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: agent
  namespace: released-dev
  uid: e247ac92-39b6-45f9-a310-23cf4aef29de
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: agent
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: agent
        clusterstack.x-k8s.io/instance: owned
    spec:
      containers:
      - image: agent:34-v2
        imagePullPolicy: IfNotPresent
        name: main
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    helm.sh/resource-policy: keep
  creationTimestamp: 2026-12-31T10:37:31Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: admissionregistration.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:helm.sh/resource-policy: {}
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:webhooks:
        k:{"name":"released-dev.example.org"}:
          .: {}
          f:admissionReviewVersions: {}
          f:clientConfig:
            f:url: {}
          f:name: {}
          f:namespaceSelector: {}
          f:rules: {}
          f:sideEffects: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-31T10:37:31Z
  name: released-dev
  uid: 6be289a3-cd8f-4285-a219-0ea16e419e75
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    url: https://127.0.0.1:1
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: released-dev.example.org
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: released-dev
  objectSelector: {}
  rules:
  - apiGroups:
    - ''
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - configmaps
    scope: '*'
  sideEffects: None
  timeoutSeconds: 10
