apiVersion: v2
name: cluster-class
description: A ClusterClass for the made-up provider "demo"
version: v1
