apiVersion: v2
name: cluster-addon
description: Every addon of the stack, each as a subchart
version: v1
dependencies:
  - name: network
    version: 1.0.0
