apiVersion: v2
name: fairlead
description: A Kubernetes gateway for streams
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [ingress, gateway-api, grpc, websocket, ssh]
annotations:
  artifacthub.io/license: Apache-2.0
