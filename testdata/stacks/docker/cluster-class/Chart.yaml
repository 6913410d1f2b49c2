apiVersion: v2
name: cluster-class
description: A ClusterClass for kubeadm and the Docker provider
version: v1
