{{- if or .Values.admission.enabled .Values.runtimeHooks.enabled }}
{{- $name := .Values.name }}
{{- $labels := include "clusterstack.labels" . }}
{{- /* The certificate is made once. Delete its Secret and upgrade to get a new one. */}}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace (print $name "-tls")).data }}
{{- $isNew := not $tls }}
{{- if $isNew }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $ca := genCA (print $name "-ca") 3650 }}
{{- $leaf := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-tls
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $tls | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- include "clusterstack.selector" . | nindent 4 }}
  ports:
    - {name: hooks, port: 9442}
    - {name: admission, port: 9443}
{{- if .Values.admission.enabled }}
{{- $previous := "" }}
{{- if $isNew }}
{{- range (lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" $name).webhooks }}
{{- $previous = .clientConfig.caBundle }}
{{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
webhooks:
  - name: validate.clusterstack.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.admission.failurePolicy }}
    timeoutSeconds: 10
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, port: 9443, path: /validate}
      caBundle: {{ include "clusterstack.caBundle" (list $tls $previous) }}
    rules:
      - apiGroups: [clusterstack.x-k8s.io]
        apiVersions: ["*"]
        resources: [clusterstacks, clusterstackreleases]
        operations: [DELETE]
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta1, v1beta2]
        resources: [clusters]
        operations: [CREATE, UPDATE]
    {{- with .Values.admission.namespaceSelector }}
    namespaceSelector: {{ toJson . }}
    {{- end }}
    # Only a new topology of a class that is named like a release depends on the operator being up.
    matchConditions:
      - name: has-a-class-of-ours
        expression: >-
          request.operation == 'DELETE' || (has(object.spec) && has(object.spec.topology) &&
          (has(object.spec.topology.classRef) ? object.spec.topology.classRef.name : object.spec.topology.class)
          .matches('-[0-9]+-[0-9]+-v[0-9]'))
      - name: changes-the-topology
        expression: >-
          request.operation != 'UPDATE' || !has(oldObject.spec) || !has(oldObject.spec.topology) ||
          oldObject.spec.topology != object.spec.topology
{{- end }}
{{- if .Values.runtimeHooks.enabled }}
---
{{- $version := ternary "v1beta2" "v1alpha1" (.Capabilities.APIVersions.Has "runtime.cluster.x-k8s.io/v1beta2") }}
{{- $previous := "" }}
{{- if $isNew }}
{{- $previous = lookup (print "runtime.cluster.x-k8s.io/" $version) "ExtensionConfig" "" $name | dig "spec" "clientConfig" "caBundle" "" }}
{{- end }}
apiVersion: runtime.cluster.x-k8s.io/{{ $version }}
kind: ExtensionConfig
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  clientConfig:
    service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, port: 9442}
    caBundle: {{ include "clusterstack.caBundle" (list $tls $previous) }}
  {{- with .Values.runtimeHooks.namespaceSelector }}
  namespaceSelector: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
