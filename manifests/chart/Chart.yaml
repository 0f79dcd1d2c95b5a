apiVersion: v2
name: event-mirror
description: Mirrors Kubernetes Events about Nodes onto the tenant objects that they concern
type: application
# `npm run generate` copies both versions from package.json.
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
keywords: [events, karpenter, multi-tenancy]
