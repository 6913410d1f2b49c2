apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "network.name" . }}
spec:
  selector:
    matchLabels:
      app: {{ include "network.name" . }}
  template:
    metadata:
      labels:
        app: {{ include "network.name" . }}
    spec:
      containers:
        - name: agent
          image: {{ .Values.image }}
          envFrom:
            - configMapRef:
                name: {{ include "network.name" . }}
            - secretRef:
                name: {{ include "network.name" . }}
