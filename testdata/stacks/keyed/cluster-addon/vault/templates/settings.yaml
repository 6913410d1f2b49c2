apiVersion: v1
kind: ConfigMap
metadata:
  name: vault-settings
data:
  vault.conf: |
    listen 8200
    storage memory
