apiVersion: v2
name: qilbee
description: Stores, evaluates and runs tools, at most once, in a sandbox
version: 0.1.0
# Executors need user namespaces, which are on by default from 1.33.
kubeVersion: ">=1.33.0-0"
