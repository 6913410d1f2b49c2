apiVersion: apps/v1
kind: Deployment
metadata:
  name: previous
spec:
  selector:
    matchLabels: {app: previous}
  template:
    metadata:
      labels: {app: previous}
    spec:
      containers:
        - {name: manager, image: previous}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: previous
webhooks:
  - name: clusters.previous.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {name: previous, namespace: {{ .Release.Namespace }}}
    rules:
      - {apiGroups: [cluster.x-k8s.io], apiVersions: ["*"], resources: [clusters], operations: [CREATE, UPDATE]}
---
apiVersion: runtime.cluster.x-k8s.io/v1alpha1
kind: ExtensionConfig
metadata:
  name: previous
spec:
  clientConfig:
    service: {name: previous, namespace: {{ .Release.Namespace }}}
