{{- if .Values.forgeryGuard.enabled }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail (printf "forgeryGuard.enabled needs Kubernetes 1.30 or later, and this is %s." .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- $actions := .Values.forgeryGuard.actions | default (list "Deny") }}
{{- if and (has "Deny" $actions) (has "Warn" $actions) }}
{{- fail "forgeryGuard.actions cannot have both Deny and Warn. Kubernetes refuses that pair." }}
{{- end }}
{{- $namespaces := .Values.forgeryGuard.namespaces }}
{{- $specs := include "event-mirror.readyMadeSpecs" . | fromJson }}
{{- $default := (include "event-mirror.specSchema" . | fromJson).properties.source.properties.namespaces.default }}
{{- range $name, $spec := $specs }}
{{- $original := ($.Files.Get (printf "files/policies/%s.yaml" $name) | fromYaml).spec }}
{{- range dig "source" "namespaces" $default $spec }}
{{- if not (has . (concat $namespaces (dig "source" "namespaces" $default $original))) }}
{{- $namespaces = append $namespaces . }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: event-mirror-forgery-guard
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # Defaults are written out here and in matchResources, because GitOps tools compare each as a single value.
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: ["", events.k8s.io]
        apiVersions: [v1]
        resources: [events]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    # Exempts the operator: its mirrors keep the source's component, and their targets can be in a guarded namespace.
    - name: not-event-mirror
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "event-mirror.serviceAccountName" . }}'
  variables:
    # For each component, the users and groups that may write Events under its name.
    - name: trusted
      expression: {{ toJson .Values.forgeryGuard.trusted | quote }}
    # Each Events API has two fields that name the sender. An update is checked against both the old and the new object.
    - name: claimed
      expression: >-
        (oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]).map(e, [
          e.?source.?component.orValue(''), e.?reportingComponent.orValue(''),
          e.?deprecatedSource.?component.orValue(''), e.?reportingController.orValue('')
        ])
  validations:
    - expression: >-
        variables.claimed.all(names, names.all(name, !(name in variables.trusted) ||
          variables.trusted[name].exists(who, who == request.userInfo.username || who in request.userInfo.groups)))
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not write Events under a trusted component name in ' + request.namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: event-mirror-forgery-guard
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
spec:
  policyName: event-mirror-forgery-guard
  validationActions: {{ toJson $actions }}
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson $namespaces }}
{{- end }}
