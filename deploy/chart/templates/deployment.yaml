{{- $serves := or .Values.admission.enabled .Values.runtimeHooks.enabled }}
{{- range $selector := .Values.shards | default (list "") }}
{{- $shard := ternary "all" (sha256sum $selector | trunc 8) (empty $selector) }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Values.name }}{{ if $selector }}-{{ $shard }}{{ end }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "clusterstack.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "clusterstack.selector" . | nindent 6 }}
      clusterstack.x-k8s.io/shard: {{ quote $shard }}
  template:
    metadata:
      labels: {{- include "clusterstack.labels" . | nindent 8 }}
        clusterstack.x-k8s.io/shard: {{ quote $shard }}
    spec:
      serviceAccountName: {{ .Values.name }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            - run
            - --cache-dir=/cache
            - --max-cache-size={{ .Values.cacheSize }}
            {{- with $selector }}
            - {{ print "--shard-selector=" . | quote }}
            {{- end }}
            {{- with .Values.watchNamespace }}
            - {{ print "--namespace=" . | quote }}
            {{- end }}
            {{- range .Values.allowedSources }}
            - {{ print "--allowed-source=" . | quote }}
            {{- end }}
            {{- if .Values.admission.enabled }}
            - --webhook-cert-dir=/tls
            {{- end }}
            {{- if .Values.runtimeHooks.enabled }}
            - --hook-cert-dir=/tls
            - --hook-failure-policy={{ .Values.runtimeHooks.failurePolicy | default "Fail" }}
            - --delete-hook-failure-policy={{ .Values.runtimeHooks.deleteFailurePolicy | default "Ignore" }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.env }}
          env:
            {{- range $name, $value := . }}
            - name: {{ quote $name }}
              value: {{ quote $value }}
            {{- end }}
          {{- end }}
          envFrom:
            - secretRef: {name: {{ quote .Values.envSecret }}, optional: true}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 9440}
            - {name: hooks, containerPort: 9442}
            - {name: admission, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          {{- if $serves }}
          {{- /*
          A deleted pod gets calls until every node's proxy has dropped it. This allows 5 s for that, and
          the 10 s that a call may take. The default grace period of 30 s leaves enough to stop in.
          The kubelet does the sleeping, since Kubernetes 1.30, so the image needs no shell.
          */}}
          lifecycle:
            preStop:
              sleep: {seconds: 15}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            {{- if $serves }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: cache, emptyDir: {}}
        {{- if $serves }}
        - {name: tls, secret: {secretName: {{ .Values.name }}-tls}}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "clusterstack.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
{{- end }}
{{- end }}
