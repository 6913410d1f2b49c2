apiVersion: v2
name: network
description: A made-up network agent
version: 1.0.0
