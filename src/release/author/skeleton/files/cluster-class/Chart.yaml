apiVersion: v2
name: "@SERIES@-cluster-class"
description: The ClusterClass and its templates
# `clusterstack package` puts the release's version here.
version: v1
