apiVersion: v2
name: storage
description: A made-up storage class
version: 1.0.0
