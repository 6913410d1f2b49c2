apiVersion: v2
name: cluster-class
description: A ClusterClass for kubeadm and the in-memory backend of the Docker provider
version: v1
