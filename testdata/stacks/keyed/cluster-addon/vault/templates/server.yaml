apiVersion: apps/v1
kind: Deployment
metadata:
  name: vault
spec:
  selector:
    matchLabels:
      app: vault
  template:
    metadata:
      labels:
        app: vault
      annotations:
        {{- range list "password" "settings" "tls" }}
        checksum/{{ . }}: {{ include (printf "%s/%s.yaml" $.Template.BasePath .) $ | sha256sum }}
        {{- end }}
    spec:
      containers:
        - name: vault
          image: registry.example.org/demo/vault:1.0.0
