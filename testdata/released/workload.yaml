apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: 2026-12-27T10:30:25Z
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
    time: 2026-12-27T10:30:25Z
  name: kube-system
  uid: 5e240bab-7549-4ee8-8ab6-13c4786a0cce
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
data:
  password: eUpwMk9lS2VMOUFsMXAyQ1dSUzMxQ3I0
kind: Secret
metadata:
  creationTimestamp: 2026-12-27T10:30:31Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:password: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-27T10:30:31Z
  name: vault-password
  namespace: kube-system
  uid: 1d567c24-e5af-4dab-a62d-1b6499722a98
type: Opaque
---
apiVersion: v1
data:
  ca.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSURGRENDQWZ5Z0F3SUJBZ0lSQU1MYjZjNVViRmdrNUJ6ei9nckVrcEF3RFFZSktvWklodmNOQVFFTEJRQXcKRXpFUk1BOEdBMVVFQXhNSWRtRjFiSFF0WTJFd0lCY05Nall4TWpJM01UQXpNREk1V2hnUE1qRXlOakV5TURNeApNRE13TWpsYU1CTXhFVEFQQmdOVkJBTVRDSFpoZFd4MExXTmhNSUlCSWpBTkJna3Foa2lHOXcwQkFRRUZBQU9DCkFROEFNSUlCQ2dLQ0FRRUFxSFEwMEM3a2MzcDRIK09VQ0NpdUxxajdId3J3aUZDUTNLM0JoUFR2WXNMZDl2ZlUKTkx2QWN0WHowc1BOMjE1VVV5dFFiWERRcXBQa3BIWEVnK08wZjl0NU5RVlVHYXAxTXJ6U2FITy9LTms5QVB4Lwp1alhLQ1BvNjJkRmJ5RzZQbmdDeENOWGpCZjg0YzJBM2NTaDNZeHZMdndEamtnMUN3Nlg2S1gzMDBZMmdhQm1rCkNaNEVHY3NhdkxtdDV5YzAwbWFUaWtHS0xYTmJXT2Fob3gzQytxbXBvUDFnMHRnUTFDYUtiaFBvUDJxd0x2ZHgKKzVrV3ZTRmpsbXZLd3k2aUswUm5HdGpVaFlmWG12bjVMMGFBNTJwY0k1a2wyekVoa1cybUNtbDI3eTNlajV1SApQTmpjeTFCZU1FSWtyMHUvakhxVHo2ODFTVkVod3ZwT016RDVEd0lEQVFBQm8yRXdYekFPQmdOVkhROEJBZjhFCkJBTUNBcVF3SFFZRFZSMGxCQll3RkFZSUt3WUJCUVVIQXdFR0NDc0dBUVVGQndNQ01BOEdBMVVkRXdFQi93UUYKTUFNQkFmOHdIUVlEVlIwT0JCWUVGSWhtaWMyTHNqZm00bWlnZlRwTmlkenNQV2Q5TUEwR0NTcUdTSWIzRFFFQgpDd1VBQTRJQkFRQnJOQmlub0o1UGpremVITGRwNlJMWTNSbXcyZHFBZmtXQ0F4WGtMTm82THVnTE5sa29kYlF5CkpHV0k5WkdSOGYyWFRVUUpCNWpYak1mSnRFaEc2c21MdnM2SGFacTZHeUVpZUxiaHRUNFRzTGJ2Ymh6RnBrWE4Ka3RPdFRqNTV4V2dqQnFCWnRBSTFtbXo5VWhDd2YzQVlHNDNZRWlOS2w5SVo3Y096cGI5RWZJYlFSTFdpWmRNSQpoYjVNR2xNcThLMzAxa2hpeWZYT0JEbXE5alZQbEdyd3Fja0dKWW12aitTaGRybGZZRy9yNERXWmVDUDZVbHUvCkNUd3QyZU9hY2l3SFQ4Ly91RUJtQUcvN1doRFdTSGg5U09IekxXTkEvbVJUblhJMkdrbFpPUjJkMnVVOXlIZ2oKSEhiNFJkVTE3R1JEYzBGbFVwYkFpNytUUGxJMk9lTVEKLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
  tls.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSURNekNDQWh1Z0F3SUJBZ0lRZVBsdFZYbGg2QmVoZjZEQW4zcUovekFOQmdrcWhraUc5dzBCQVFzRkFEQVQKTVJFd0R3WURWUVFERXdoMllYVnNkQzFqWVRBZ0Z3MHlOakV5TWpjeE1ETXdNamxhR0E4eU1USTJNVEl3TXpFdwpNekF5T1Zvd0VERU9NQXdHQTFVRUF4TUZkbUYxYkhRd2dnRWlNQTBHQ1NxR1NJYjNEUUVCQVFVQUE0SUJEd0F3CmdnRUtBb0lCQVFDQ2pXbjdEOGNpeTl4ZDlaUkRhK2sxeUZ4ZXpidmRybFA5VVZRRUU0SHY5YTE1LzQyNWJnb2sKMHhHcGxmUTVyYjl4cDhOVGorbjJhNlQ3WUN0S2dUNFFEenpVWDFKTEpqbmg4Sy9MU0ZPdzlEU2JQS01qOGxqOAp1c3h1dThVL2xSdXFQRkJQQ2tmSnZCbUpHTDF4NTFOVGwzTTNnVmJxQmM2OGg5ajJhQlQrSGI1QjdZSE5FTWFCCndsekdEKzhQVnQ2eFhoa3ltQXgrYzZrbkU0Y1lHbVluQlFsbkFNUW13eXBNZDJGVk8zcU93LzNVNVVFc0RjZm4KNHJ0eXdYTnZ2RHhnZ0poVVRPNmxHS0VvSHI2dnpwUmxXbStkZ2trcCswK2RQMjlVeFM1NmxYbjB4Q1hWZmhqaQp2RlRMbHBuQjVzWjc1VVQzanhTWURHdnBpUnFVb2U4UkFnTUJBQUdqZ1lNd2dZQXdEZ1lEVlIwUEFRSC9CQVFECkFnV2dNQjBHQTFVZEpRUVdNQlFHQ0NzR0FRVUZCd01CQmdnckJnRUZCUWNEQWpBTUJnTlZIUk1CQWY4RUFqQUEKTUI4R0ExVWRJd1FZTUJhQUZJaG1pYzJMc2pmbTRtaWdmVHBOaWR6c1BXZDlNQ0FHQTFVZEVRUVpNQmVDRlhaaApkV3gwTG10MVltVXRjM2x6ZEdWdExuTjJZekFOQmdrcWhraUc5dzBCQVFzRkFBT0NBUUVBSmUyZjYrRFAzNjNwCjhPT1NqUUw0ZVE3OC9ZRlpVaFhFTTN2ZVZDeWFXcG94RTVCZUNpKy9BRzlSd24ra0pLczlydXN4ZmVOeDF1NUoKRW02ajI2NHhaKzBDZXFCQTIxZEZIY1J0OGoyeU5BZFZ4blEzSHdzQXRONFlsRko4MFpLT1dEWHAxaWFFYnF5OQpkNHR5U1JxSHVsK3Z6aGZ3MFhXSDd4WElHY2ZHeWFDbDNac1BuejhPYVJOaG5HcTJsbXdrWVBWRkNJTllwcStGClplSDdwdzl6RnhSU3RIQjZtRUN4SlF6aGhtZGIwemI0ZXQyaDZHOFl4NE1RN3dHUEFYRWM4NlN5SjJaL2luTnYKYjNqeEtVcEF0djl2SWhVSVZxL045c2Y0cS9SVTB5RXRkNE5Uc25BdHRLbllJdFJDWC9Xc1lYL1pXSnVjaFNpbQpkaFBoQWtQTnpBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
  tls.key: LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQpNSUlFb3dJQkFBS0NBUUVBZ28xcCt3L0hJc3ZjWGZXVVEydnBOY2hjWHMyNzNhNVQvVkZVQkJPQjcvV3RlZitOCnVXNEtKTk1ScVpYME9hMi9jYWZEVTQvcDltdWsrMkFyU29FK0VBODgxRjlTU3lZNTRmQ3Z5MGhUc1BRMG16eWoKSS9KWS9Mck1icnZGUDVVYnFqeFFUd3BIeWJ3WmlSaTljZWRUVTVkek40Rlc2Z1hPdklmWTltZ1UvaDIrUWUyQgp6UkRHZ2NKY3hnL3ZEMWJlc1Y0Wk1wZ01mbk9wSnhPSEdCcG1Kd1VKWndERUpzTXFUSGRoVlR0NmpzUDkxT1ZCCkxBM0g1K0s3Y3NGemI3dzhZSUNZVkV6dXBSaWhLQjYrcjg2VVpWcHZuWUpKS2Z0UG5UOXZWTVV1ZXBWNTlNUWwKMVg0WTRyeFV5NWFad2ViR2UrVkU5NDhVbUF4cjZZa2FsS0h2RVFJREFRQUJBb0lCQUFSU3Z3VDFuWXhSTUd1NwpIMjBKSklpbnFTbHBpalJaMnNXcmZRc0NnMTNKSnJUQXlmWnZScTQ0QUNCN3l3SGk5MUZCOHpXdjhSazhNTk16Ck9OUEhpbURaUkZRckVPeFVxSHVMTHlNZDhzbU1HTGJnVCsyM2o0dFUrMEthZkxweGkyQThqWk5FZmFLWVZFY20KTnRYUUNZSWQ1STZjdlo1VDBXZ01YcHF3VVN1bUQrUnVDZ0g1bjBlM3NkTW5IYlhzUHRRd0ZXYzF3UVYvYlNURQplZnorV0Q5c0JFUlp3OE83ZklEZ05FK0poODhucGM2Rjd0SlA3ay9sYXorSEd0RnV4K0NEVDFWQStFUFRwcEZjClA0Sm9CZ2FrcXBCYkxUSytYam8vL0k1TjRTaXM1cTk0b1RUL1E5WkRCcDgrTDJILzNmaFU0SWFtbWc5dW1UWUQKZmJRSjNWMENnWUVBdDVSS2p3YjFpTEZDd2pISmN1YklHbXk3eDJHM05IM3Rwei9Id1VydHJ6ODJ3OWlSZ0IyWQpEK3ZpdGVFN0toZUNmUU1wcGZMSmVSMFJzVytNSXdjdG4xVTA2SlhiY0hObXphVVRXTWdPbWhrRmhIQWhXeHN2CnJWRUlaTzN3c1EvRVFxT2Q3NDlMN3pYbTh3RVJJeTdtMEF1TmVPTUhJbmFJOUMwZDJhb0xsTFVDZ1lFQXRnM3QKcnIxTm0vYmxvaFpybVdETXVXeDhKaklPeW5kUWFISWVpT2ltTm9qdml4UkkyMG50ZUtTQUgzZHcxZW9RZDJSVAp5cDA4a1JzQVV0UXdob1NBYS85anBub0ZZYXdPckJVM2xzZnRPUS9pZVdkRW5RZVFDZWthdVZSb0Z4VGdrUy9vCkhYem5FbmF0V1VRd1ptdnRFRGdKSXJBcG5PYlcvc0dPU281VjVtMENnWUJ3OUNrNy84Z3Jwd1d3ZnZtNFhROWEKVXZUbkpOU1kwN0xhYVgvN0NxTmNaTVRKbEFOU2xPTHZTUEJoZ0lmcXlqUmJ2d3B0TlFtS0g3eTNOQzlCampVZwpDRWxab25zMm9ZcnJsVnBtRWhJSjlzTlNUYnY0VnEzck1pUzhGVHMzZHNBSFVLem9yWDdIWEo4UmZlS1JoMVkxClJDWno3eHlBcy9ab1p5b3F0MW9RMFFLQmdRQ2k4SlJxY01PbGM3VFMvWDRRS0xNU3dpWGJpYkh6UkJhVFpKQXYKdVFvS2hVVGdGYWVmbk9zTnJ5MTgvRW5oS3p6Um50bmYzaHIzUkZObHpzUWZvVGZQY1NTZk8xYlZ0RWp0ZTQvbApROHJ0NTJtcmZ1SEtLWnFoUkNERy91U3F3K1M2RFVhU0hkZ3lqa1ZZUDgrUjI4YXhYWFhQdGh1SWNwSzZNRUpLCk9GcHBnUUtCZ0d0YXZiM3oxZkR3UWFmSm1LdWRwTHorM0xEbEpKTzlBWHdBWEtOSHAwY0IwTkVPN0xOMElPYzUKUFMwV3FGWWltOVhJYmJJQktmWkkxaG92NUZrVmNqd21xMDhNaHNIYUJCcVVwY25BVlBIeU5RYlpMY3pHMGc1UQpFbkpnWjVpQ3ZPYmZWTVYvRXZyWUY0THFQNUtSZ0NOZmZaQk0zVlVzYVhHWWZwNitrSm5qCi0tLS0tRU5EIFJTQSBQUklWQVRFIEtFWS0tLS0tCg==
  token: SlRDMEI0NG8xUW45cDN4QUFoQjRJVnNO
kind: Secret
metadata:
  creationTimestamp: 2026-12-27T10:30:31Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:ca.crt: {}
        f:tls.crt: {}
        f:tls.key: {}
        f:token: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:type: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-27T10:30:31Z
  name: vault-tls
  namespace: kube-system
  uid: 31b1f3b9-788e-4516-b63b-2ee261ebd5d1
type: kubernetes.io/tls
---
apiVersion: v1
data:
  greeting: hello
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-27T10:30:31Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:greeting: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-27T10:30:31Z
  name: vault-greeting
  namespace: kube-system
  uid: 97d6fff2-0e1d-44c9-8784-c94a43407a18
---
apiVersion: v1
data:
  vault.conf: |-
    listen 8200
    storage memory
kind: ConfigMap
metadata:
  creationTimestamp: 2026-12-27T10:30:31Z
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:vault.conf: {}
      f:metadata:
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-27T10:30:31Z
  name: vault-settings
  namespace: kube-system
  uid: fe79d21b-6f91-44a2-88f9-5a9df6895039
---
apiVersion: apps/v1
kind: Deployment
metadata:
  creationTimestamp: 2026-12-27T10:30:31Z
  generation: 2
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
            f:annotations:
              f:checksum/password: {}
              f:checksum/settings: {}
              f:checksum/tls: {}
            f:labels:
              f:app: {}
              f:clusterstack.x-k8s.io/instance: {}
          f:spec:
            f:containers:
              k:{"name":"vault"}:
                .: {}
                f:image: {}
                f:name: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-27T10:30:32Z
  name: vault
  namespace: kube-system
  uid: 547a1da2-e497-4417-a381-ee91137b6bfe
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: vault
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      annotations:
        checksum/password: 7727250e618d7115086b92f52b503807d07d0a33b7f59d928a87d0d85643d1e7
        checksum/settings: 096163fd790d4785cddbd8ce121a87f826f2115907d773c94389890dc68af213
        checksum/tls: a230b149d8161ca74add50704e8235d56ee0d0379029f9ca6d6f21391a3f9153
      labels:
        app: vault
        clusterstack.x-k8s.io/instance: owned
    spec:
      containers:
      - image: registry.example.org/demo/vault:1.0.0
        imagePullPolicy: IfNotPresent
        name: vault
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
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    clusterstack.x-k8s.io/hook-attempt: 6b658f8c307685ed52e6a459
    helm.sh/hook: post-install
  creationTimestamp: 2026-12-27T10:30:31Z
  generation: 1
  labels:
    clusterstack.x-k8s.io/instance: owned
  managedFields:
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:clusterstack.x-k8s.io/hook-attempt: {}
          f:helm.sh/hook: {}
        f:labels:
          f:clusterstack.x-k8s.io/instance: {}
      f:spec:
        f:template:
          f:metadata:
            f:labels:
              f:clusterstack.x-k8s.io/instance: {}
          f:spec:
            f:containers:
              k:{"name":"setup"}:
                .: {}
                f:image: {}
                f:name: {}
            f:restartPolicy: {}
    manager: clusterstack
    operation: Apply
    time: 2026-12-27T10:30:31Z
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:completionTime: {}
        f:conditions: {}
        f:startTime: {}
        f:succeeded: {}
    manager: unknown
    operation: Update
    subresource: status
    time: 2026-12-27T10:30:31Z
  name: vault-setup
  namespace: kube-system
  uid: ff7a86b7-f728-43b6-b001-3acf68013746
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: ff7a86b7-f728-43b6-b001-3acf68013746
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: ff7a86b7-f728-43b6-b001-3acf68013746
        batch.kubernetes.io/job-name: vault-setup
        clusterstack.x-k8s.io/instance: owned
        controller-uid: ff7a86b7-f728-43b6-b001-3acf68013746
        job-name: vault-setup
    spec:
      containers:
      - image: registry.example.org/demo/vault:1.0.0
        imagePullPolicy: IfNotPresent
        name: setup
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  completionTime: 2026-12-27T10:30:31Z
  conditions:
  - lastProbeTime: null
    lastTransitionTime: null
    status: 'True'
    type: SuccessCriteriaMet
  - lastProbeTime: null
    lastTransitionTime: null
    status: 'True'
    type: Complete
  startTime: 2026-12-27T10:30:31Z
  succeeded: 1
