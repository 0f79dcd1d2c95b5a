{{- $custom := .Values.policies.custom | default dict }}
{{- $specs := include "event-mirror.readyMadeSpecs" . | fromJson }}
{{- range $name := .Values.policies.readyMade }}
{{- if hasKey $custom $name }}
{{- fail (printf "%q is in both policies.readyMade and policies.custom. Take it out of one." $name) }}
{{- end }}
{{- $spec := get $specs $name }}
{{- include "event-mirror.refuseOlderCrd" (dict "root" $ "name" $name "spec" $spec) }}
---
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- range $name, $spec := $custom }}
{{- include "event-mirror.refuseOlderCrd" (dict "root" $ "name" $name "spec" $spec) }}
---
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
  {{- if $.Values.policies.keepCustom }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
