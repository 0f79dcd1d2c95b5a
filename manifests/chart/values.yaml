image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: event-mirror
  # The chart's appVersion when empty.
  tag: ""
  # sha256:..., which is used in place of the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# One mirrors, and the others stand by.
replicas: 2
# More flags for `event-mirror run`, such as --qps=50 or --log-level=debug.
extraArgs: []

# `npm run generate` copies these from manifests/deployment.yaml.
resources:
  requests:
    cpu: 150m
    memory: 128Mi
  limits:
    memory: 384Mi

priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: event-mirror
podLabels: {}
podAnnotations: {}

policies:
  # Files of manifests/policies, by name.
  readyMade: [karpenter]
  # Your own, as `name: spec`.
  custom: {}
  # Helm never deletes a custom policy: neither on uninstall, nor when you take it out of the values.
  keepCustom: true

# Lets the operator read the kinds that your policies add to target.kinds:
#   - apiGroup: argoproj.io
#     resources: [rollouts]
extraTargets: []

# Both need the Prometheus Operator's CRDs. `labels` are for its selectors.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

datadog:
  # Annotates the pods, so that the Datadog agent collects their metrics.
  enabled: false
  # The two monitors on holds, as DatadogMonitors. They need the metrics, and the Datadog Operator.
  monitors:
    enabled: false
    # Handles to tell, such as "@slack-platform".
    notify: []

# For the alerts and the monitors on holds, in whole minutes or hours.
thresholds:
  # A namespace has held a node for longer than this.
  longHold: 4h
  # A pod will be deleted by force within this.
  deadlineNear: 1h

networkPolicy:
  enabled: false
  # The NetworkPolicy peers that may read /metrics, which names tenants' namespaces. Nobody when empty.
  metricsFrom: []
  apiServer:
    # The peers that hold the API server. Any address when empty.
    to: []
    ports: [443, 6443]

# Refuses Events that others write under a trusted component's name. Needs Kubernetes 1.30.
forgeryGuard:
  enabled: false
  # Every namespace in any policy's source.namespaces.
  namespaces: [default, kube-system]
  # For each component, the users and groups that may speak as it. Check these against your cluster first:
  # an emitter that runs under another name has its Events refused. Set a component to null to leave it unguarded.
  # On EKS Auto Mode, add eks-auto-mode/compute with its user. Until then the ready-made policies leave it out.
  # On AKS, the same goes for the three AKS senders in files/policies/node-termination.yaml.
  trusted:
    karpenter: [system:serviceaccount:kube-system:karpenter, system:serviceaccount:karpenter:karpenter]
    cluster-autoscaler: [system:serviceaccount:kube-system:cluster-autoscaler]
    aws-node-termination-handler: [system:serviceaccount:kube-system:aws-node-termination-handler]
    kubelet: [system:nodes]
