{{- $custom := .Values.policies.custom | default dict }}
{{- $specs := include "event-mirror.readyMadeSpecs" . | fromJson }}
{{- $schema := include "event-mirror.specSchema" . | fromJson }}
{{- $pruned := include "event-mirror.prunedFields" . | splitList " " }}
{{- range $name := concat (include "event-mirror.readyMadeNames" . | fromJsonArray) (keys $custom | sortAlpha) }}
{{- $isCustom := hasKey $custom $name }}
{{- $spec := index (ternary $custom $specs $isCustom) $name }}
{{- if and (hasKey ($spec | default dict) "holds") (kindIs "invalid" $spec.holds) }}
{{- fail (printf "policies.custom.%s.holds has no value. Write holds: {} to report holds, or remove the line to mirror Events." $name) }}
{{- end }}
{{- $fields := include "event-mirror.fieldsSet" (dict "path" "spec" "value" $spec "schema" $schema) | splitList " " | compact | uniq }}
{{- $lost := list }}
{{- range $fields }}
{{- if has . $pruned }}
{{- $lost = append $lost . }}
{{- end }}
{{- end }}
{{- range dig "holds" "states" list ($spec | default dict) }}
{{- if and (not $lost) (has (print "spec.holds.states[]=" .) $pruned) }}
{{- fail (printf "The cluster's CRD is not this chart's. It would refuse the state %s in the policy %q. Run this with the chart's path for CHART, then try again:\n\n  %s\n" . $name (include "event-mirror.updateCrd" $)) }}
{{- end }}
{{- end }}
{{- if $lost }}
{{- fail (printf "The cluster's CRD is not this chart's. It would drop %s from the policy %q. Run this with the chart's path for CHART, then try again:\n\n  %s\n" (join " and " $lost) $name (include "event-mirror.updateCrd" $)) }}
{{- end }}
---
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
  annotations:
    {{- /* If an outdated CRD still prunes one of these fields, the operator stops the policy. */}}
    eventmirror.dev/fields: {{ join " " $fields | quote }}
    {{- if and $isCustom $.Values.policies.keepCustom }}
    helm.sh/resource-policy: keep
    {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
