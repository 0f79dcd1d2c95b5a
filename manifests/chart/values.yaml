image:
  # The image, with no tag. A released chart sets this to its published image. From a checkout, build the Dockerfile,
  # push the image, and set this to its repository.
  repository: event-mirror
  # The image's tag. The chart's version when empty.
  tag: ""
  # A digest, as sha256:..., to use in place of the tag.
  digest: ""
  # Always, IfNotPresent or Never. Kubernetes chooses when empty.
  pullPolicy: ""
# Secrets to pull the image with, each as `name: SECRET`.
imagePullSecrets: []

crd:
  # If the cluster's CRD is older than the chart's, a Job updates it before the policies are applied. Needs rbac.create.
  update: true

policies:
  # The ready-made policies to install, by the names of the files in manifests/policies.
  readyMade: [karpenter, node-holds]
  # Changes to the specs of ready-made policies, by name, such as `karpenter: {dryRun: true}`. Maps are merged, a list
  # replaces the policy's list, and null puts a field back to the CRD's default.
  # `node-holds: {holds: {allNodes: true}}` also warns about pods and PDBs that would block a future node removal.
  overrides: {}
  # Policies of your own, as `name: spec`. One named karpenter or node-holds replaces the ready-made one.
  custom: {}
  # Stops Helm from deleting a custom policy, both on uninstall and when you take it out of the values.
  keepCustom: true

# More kinds that the operator may read, each as `{apiGroup: argoproj.io, resources: [rollouts]}`. List what a custom
# policy or an override adds to target.kinds, and custom owners whose opt-out should count. Secrets are refused.
extraTargets: []

# The number of pods. One does the work, and the others stand by.
replicas: 2
# More flags for `event-mirror run`, such as --qps=50 or --log-level=debug.
extraArgs: []
# More environment variables, written as in a container's `env`.
extraEnv: []

# The container's requests and limits. The memory request is about what holds need on 5,000 nodes and 40,000 pods.
# The limit is twice the request.
resources:
  requests:
    cpu: 150m
    memory: 192Mi
  limits:
    memory: 384Mi

# Labels for the pods and for every object but the CRD. They are not added to selectors, and cannot override the chart's.
commonLabels: {}
# More labels for the pods.
podLabels: {}
# Annotations for the pods.
podAnnotations: {}

# The pods' priority class.
priorityClassName: ""
# The labels of the nodes that the pods may run on.
nodeSelector:
  kubernetes.io/os: linux
# The pods' tolerations.
tolerations: []
# The pods' affinity.
affinity: {}
# How the pods are spread. By default they prefer different nodes.
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: event-mirror

podDisruptionBudget:
  # Creates a PodDisruptionBudget that allows evicting one pod at a time.
  enabled: true

# The pods' security context. Your fields are merged over these, and setting a field to null removes it.
# Where the platform assigns the user, as OpenShift does, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
# The container's security context. Your fields are merged over these, and null removes one.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

serviceAccount:
  # Creates the ServiceAccount. Turn it off to use one that is already in the release's namespace.
  create: true
  # The ServiceAccount that the pods run as. The role bindings and the forgery guard follow this name.
  name: event-mirror
  # Annotations for the ServiceAccount, if the chart creates it.
  annotations: {}

rbac:
  # Creates the roles and their bindings. If you turn it off, grant the rights in manifests/rbac.yaml yourself.
  create: true

# The labels of namespaces to put on the metrics and alerts about holds. The first identifies the team. `team` becomes
# label_team, and `example.com/owner` becomes label_example_com_owner.
namespaceLabels: []
# Where your tenants can read this repository, such as https://git.example.com/event-mirror/blob/main. The alerts and
# the monitors link to docs/holds.md under it. A released chart names its own tag here.
runbookBaseUrl: ""

serviceMonitor:
  # Creates a Service and a ServiceMonitor, so that Prometheus scrapes every pod. Needs the Prometheus Operator.
  enabled: false
  # Labels by which your Prometheus selects ServiceMonitors.
  labels: {}
  # How often Prometheus scrapes.
  interval: 30s
prometheusRule:
  # Creates a PrometheusRule with the alerts. Needs the Prometheus Operator.
  enabled: false
  # Labels by which your Prometheus selects rules.
  labels: {}

datadog:
  # Annotates the pods, so that the Datadog agent collects their metrics.
  enabled: false
  monitors:
    # Creates the monitors on holds, as DatadogMonitors. They need the metrics, and a Datadog Operator that has
    # datadogMonitor.enabled.
    enabled: false
    # Where to create them. The Datadog Operator must watch it, and by default watches only its own.
    # The release's namespace when empty.
    namespace: ""
    # The handles that the monitors notify, such as "@slack-platform".
    notify: []
    # The handles to notify instead, for a namespace that has the first label in namespaceLabels. For example,
    # "@slack-{{label_team.name}}".
    notifyTeam: []

thresholds:
  # The alert and the monitor fire when a namespace has held a node for longer than this, in whole minutes or hours.
  longHold: 4h
  # The alert and the monitor fire when a pod will be deleted by force within this, in whole minutes or hours.
  deadlineNear: 1h
  # The alert and the monitor fire when a node has been due for removal for longer than this although no pod or PDB
  # holds or delays it, in whole minutes or hours.
  longWait: 12h

networkPolicy:
  # Creates a NetworkPolicy that allows only DNS, the API server and the readers of the metrics.
  enabled: false
  # The NetworkPolicy peers that may read /metrics, which names tenants' namespaces. Nobody when empty, so it is
  # required with serviceMonitor.enabled or datadog.enabled.
  metricsFrom: []
  apiServer:
    # The NetworkPolicy peers that match the API server. Any address when empty.
    to: []
    # The API server's ports.
    ports: [443, 6443]

forgeryGuard:
  # Creates an admission policy against Events that others write under a trusted component's name. Needs Kubernetes 1.30.
  enabled: false
  # What happens to such an Event. Try [Warn, Audit] first: it refuses nothing, warns the writer and marks the request
  # in the audit log. Deny and Warn cannot be combined.
  actions: [Deny]
  # The namespaces to guard. List every one in any policy's source.namespaces. Those that an override adds to a policy
  # are guarded too.
  namespaces: [default, kube-system]
  # For each component, the users and groups that may write Events under its name. Check these against your cluster
  # first: if a controller runs as another user, its Events will be rejected. Set a component to null to leave it
  # unguarded. With Deny, the ready-made policies ignore eks-auto-mode/compute, the three AKS components of
  # node-termination and the health checks of gpu-faults until you list them here.
  trusted:
    karpenter: [system:serviceaccount:kube-system:karpenter, system:serviceaccount:karpenter:karpenter]
    cluster-autoscaler: [system:serviceaccount:kube-system:cluster-autoscaler]
    aws-node-termination-handler: [system:serviceaccount:kube-system:aws-node-termination-handler]
    kubelet: [system:nodes]
