---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: 2026-12-31T10:13:15Z
  labels:
    kubernetes.io/metadata.name: inline-dev
  name: inline-dev
  uid: a69fd3e6-2133-4579-86a1-2cf73763746f
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: 2026-12-31T10:13:16Z
  labels:
    kubernetes.io/metadata.name: inline-prod
  name: inline-prod
  uid: 798f61bf-f40e-4a67-b010-ff28286ec745
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: 2026-12-31T10:12:58Z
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
    time: 2026-12-31T10:12:58Z
  name: kube-system
  uid: 78dc11ae-23b0-4698-a20d-09d6a1f267c4
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
data:
  value: 34-v1 v1.34.1 9000
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-31T10:13:17Z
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
    time: 2026-12-31T10:13:21Z
  name: cni
  namespace: inline-dev
  uid: 89a5f0e3-1b14-4560-9e27-0e039f404497
---
apiVersion: v1
data:
  value: WmZFZ2VPbmZPM2owV0ZMUHp3cDFzakpS
kind: Secret
metadata:
  creationTimestamp: 2026-12-31T10:13:17Z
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
    time: 2026-12-31T10:13:17Z
  name: key
  namespace: inline-dev
  uid: 31c6793f-38bc-4a68-aadb-bcae4f5d5793
type: Opaque
---
apiVersion: apps/v1
kind: Deployment
metadata:
  creationTimestamp: 2026-12-31T10:13:21Z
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
    time: 2026-12-31T10:13:21Z
  name: agent
  namespace: inline-dev
  uid: fba06947-bb6b-4604-b2fd-0a40f43b30cf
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
      - image: agent:34-v1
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
apiVersion: v1
data:
  value: 34-v1 v1.34.1 1400
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-31T10:13:18Z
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
    time: 2026-12-31T10:13:17Z
  name: cni
  namespace: inline-prod
  uid: 6f031784-5019-4cf6-a5bf-649aa964286b
---
apiVersion: v1
data:
  value: c2c3MUVJYXNlclFSOWlzUWRKWVdLWVNB
kind: Secret
metadata:
  creationTimestamp: 2026-12-31T10:13:17Z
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
    time: 2026-12-31T10:13:17Z
  name: key
  namespace: inline-prod
  uid: d95ae1c7-96ff-467b-aa84-e8b022bf8d67
type: Opaque
