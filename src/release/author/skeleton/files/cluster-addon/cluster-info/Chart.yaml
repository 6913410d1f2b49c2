apiVersion: v2
name: cluster-info
description: Tells workloads which cluster they run in
version: 1.0.0
