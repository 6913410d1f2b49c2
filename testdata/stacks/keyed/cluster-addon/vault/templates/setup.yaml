apiVersion: batch/v1
kind: Job
metadata:
  name: vault-setup
  annotations:
    helm.sh/hook: post-install
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: setup
          image: registry.example.org/demo/vault:1.0.0
