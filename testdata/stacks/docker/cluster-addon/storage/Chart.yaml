apiVersion: v2
name: storage
version: v1
