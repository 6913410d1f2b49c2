apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ .Values.clusterName }}-disks
provisioner: disks.example.org
parameters:
  region: {{ .Values.region | quote }}
