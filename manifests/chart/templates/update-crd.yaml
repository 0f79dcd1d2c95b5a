{{- /*
Helm installs crds/ and never updates it. The CRD cannot be a template either: Helm would refuse to adopt it, and a
rollback would prune the stored policies. So a hook updates it, and no release ever owns it.
*/}}
{{- if include "event-mirror.updatesCrd" . }}
{{- $name := "event-mirror-update-crd" }}
{{- $crd := include "event-mirror.crd" . | fromJson }}
{{- /* The name label differs from the operator's, so that the operator's Deployment and PDB do not select this pod. */}}
{{- $selector := dict "app.kubernetes.io/name" $name }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $clusterWide := dict "name" $name "labels" (include "event-mirror.labels" . | fromYaml) "annotations" $hook }}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $clusterWide }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $namespaced | nindent 2 }}
{{- /* Copies the pull secrets of the operator's ServiceAccount, which may be needed to pull the image. */}}
{{- with (lookup "v1" "ServiceAccount" .Release.Namespace (include "event-mirror.serviceAccountName" .)).imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- toYaml $clusterWide | nindent 2 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [{{ $crd.metadata.name }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- toYaml $clusterWide | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- toYaml $namespaced | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{- (include (print .Template.BasePath "/network-policy.yaml") . | fromYaml).spec.egress | toYaml | nindent 4 }}
{{- end }}
---
{{- /* The Job uses the operator's scheduling and security settings. */}}
{{- $pod := (include (print .Template.BasePath "/deployment.yaml") . | splitList "\n---\n" | first | fromYaml).spec.template.spec }}
apiVersion: batch/v1
kind: Job
metadata: {{- merge (dict "annotations" (dict "helm.sh/hook-weight" "1")) $namespaced | toYaml | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 600
  # A failed Job is kept this long, so that its logs can be read.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- /* A sidecar would keep the Job from finishing. So it has no podAnnotations, and opts out of mesh injection. */}}
      labels: {{- mergeOverwrite dict (.Values.commonLabels | default dict) (.Values.podLabels | default dict) $selector (dict "sidecar.istio.io/inject" "false") | toYaml | nindent 8 }}
      annotations: {linkerd.io/inject: disabled}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- omit $pod "serviceAccountName" "containers" "affinity" "topologySpreadConstraints" | toYaml | nindent 6 }}
      affinity: {{- pick ($pod.affinity | default dict) "nodeAffinity" | toYaml | nindent 8 }}
      containers:
        - name: update-crd
          {{- /* The kubelet expands $(NAME) in arguments, and reads $$ as $. */}}
          args: [update-crd, {{ toJson $crd | replace "$" "$$" | toJson }}]
          {{- pick (first $pod.containers) "image" "imagePullPolicy" "env" "resources" "securityContext" | toYaml | nindent 10 }}
{{- end }}
