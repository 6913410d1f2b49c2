apiVersion: v2
name: clusterstack
description: Turns cluster stack releases into ClusterClasses and addons for Cluster API
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
