{{- if .Values.prometheusRule.enabled }}
{{- $seconds := include "event-mirror.thresholds" . | fromYaml }}
{{- $thresholds := dict "EventMirrorLongHold" $seconds.longHold "EventMirrorDeadlineNear" $seconds.deadlineNear }}
{{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range $rule := (first $spec.groups).rules }}
{{- with get $thresholds $rule.alert }}
{{- $_ := set $rule "expr" (regexReplaceAllLiteral "(?m)[0-9]+$" $rule.expr .) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
