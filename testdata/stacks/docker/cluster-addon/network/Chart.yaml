apiVersion: v2
name: network
version: v1
