apiVersion: v2
name: vault
description: A made-up server with generated keys
version: 1.0.0
