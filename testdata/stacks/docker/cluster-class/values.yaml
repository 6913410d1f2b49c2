image: example.org/node:a
pullPolicy: IfNotPresent
workerClass: default-worker
# Further fields of the class's spec.
spec: {}
