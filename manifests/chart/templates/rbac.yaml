{{- if dig "create" true (.Values.rbac | default dict) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: event-mirror
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
rules:
  - apiGroups: [eventmirror.dev]
    resources: [eventmirrorpolicies]
    verbs: [list, watch]
  - apiGroups: [eventmirror.dev]
    resources: [eventmirrorpolicies/status]
    verbs: [patch]
  # The operator watches source Events. It creates and updates its own Events, and reads one again after a conflict.
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch, create, update]
  # The default target kinds and their namespaces. Holds are computed from the same pods and PDBs.
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  # To follow a pod's owner references, for `target.owner` and to see its workload's opt-out.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get]
  # The same, for the workloads of Spark, Argo Workflows, Argo Rollouts and Ray.
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications, sparkapplications, sparkconnects]
    verbs: [get]
  - apiGroups: [spark.apache.org]
    resources: [sparkapplications, sparkclusters]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [analysisruns, cronworkflows, experiments, rollouts, workflows]
    verbs: [get]
  - apiGroups: [ray.io]
    resources: [rayclusters, raycronjobs, rayjobs, rayservices]
    verbs: [get]
  # To find the Node of a Karpenter NodeClaim or Machine, for `find.podsOnNode`.
  - apiGroups: [karpenter.sh]
    resources: [machines, nodeclaims]
    verbs: [get]
  # To find the nodes that are due for removal. Used only while a policy has `holds`.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [list, watch]
  # For the state Underutilized, and to count the nodes that a held node delays by using up its pool's budget.
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  {{- range .Values.extraTargets }}
  - apiGroups: [{{ quote .apiGroup }}]
    resources: {{ toJson .resources }}
    verbs: [get, list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: event-mirror
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: event-mirror
subjects:
  - kind: ServiceAccount
    name: {{ include "event-mirror.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
---
# To target more kinds, create a ClusterRole with the label below. Its rules are added to this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: event-mirror-targets
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        eventmirror.dev/aggregate-to-event-mirror: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: event-mirror-targets
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: event-mirror-targets
subjects:
  - kind: ServiceAccount
    name: {{ include "event-mirror.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [event-mirror]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: event-mirror
subjects:
  - kind: ServiceAccount
    name: {{ include "event-mirror.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- else if .Values.extraTargets }}
{{- fail "extraTargets adds to the chart's roles, and rbac.create is false. Grant those rights in your own role." }}
{{- end }}
