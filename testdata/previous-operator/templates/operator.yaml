apiVersion: v1
kind: Secret
metadata:
  name: previous-variables
stringData:
  oci-registry: {{ splitList "/" .Values.repository | first | quote }}
  oci-repository: {{ quote .Values.repository }}
  oci-username: {{ quote .Values.username }}
  oci-password: {{ quote .Values.password }}
  oci-access-token: ""
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: previous
  labels: {cluster.x-k8s.io/provider: cluster-stack-operator}
spec:
  selector:
    matchLabels: {app: previous}
  template:
    metadata:
      labels: {app: previous}
    spec:
      containers:
        - name: manager
          image: previous
          command: [/manager, -source, oci]
          env:
            - {name: HELM_CACHE_HOME, value: /tmp/cache}
            {{- range list "registry" "repository" "username" "password" "access-token" }}
            - name: OCI_{{ upper . | replace "-" "_" }}
              valueFrom: {secretKeyRef: {name: previous-variables, key: oci-{{ . }}}}
            {{- end }}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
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
