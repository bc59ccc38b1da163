apiVersion: v2
name: casework
description: A workflow engine for cases that services, people and AI agents work on together
type: application
version: 0.1.0
appVersion: 0.1.0
# The first with stable gRPC probes.
kubeVersion: ">=1.27.0-0"
