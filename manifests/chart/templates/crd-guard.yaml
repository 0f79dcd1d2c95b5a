{{- /*
Helm 4 applies crds/ at every install, before it renders a template. Installing an older chart after an uninstall would
therefore take fields from the CRD, and from every stored policy. Only the API server can stop that, so this admission
policy refuses an older CRD: one whose schema's title counts fewer fields. It is a hook so that, like the CRD, it belongs
to no release and outlasts an uninstall.
The lookup finds nothing under `helm template`, whose output has no hooks.
*/}}
{{- $crd := include "event-mirror.crd" . | fromJson }}
{{- $managesCrd := and (dig "update" true (.Values.crd | default dict)) (dig "create" true (.Values.rbac | default dict)) }}
{{- $isServed := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- if and $managesCrd $isServed (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
{{- $name := "event-mirror-crd-guard" }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- $metadata := dict "name" $name "labels" (include "event-mirror.labels" . | fromYaml) "annotations" $hook }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  # A title that has no size must not lock the CRD.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        resourceNames: [{{ $crd.metadata.name }}]
        operations: [UPDATE]
  validations:
    - expression: >-
        int(object.spec.versions[0].schema.openAPIV3Schema.?title.orValue('0').replace('Schema size ', '')) >=
        int(oldObject.spec.versions[0].schema.openAPIV3Schema.?title.orValue('0').replace('Schema size ', ''))
      message: >-
        This CRD is older than the cluster's, and stored policies would lose the fields that it lacks.
        To install an older chart, pass --skip-crds to Helm.
        To replace the CRD anyway, first delete the ValidatingAdmissionPolicyBinding {{ $name }}.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
