apiVersion: v2
name: priorities
description: Priority classes for platform services and batch work
version: 1.0.0
