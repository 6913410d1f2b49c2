apiVersion: v2
name: previous-operator
description: A stand-in for the Go operator's chart, with the parts that make it hard to remove
version: 0.1.0
