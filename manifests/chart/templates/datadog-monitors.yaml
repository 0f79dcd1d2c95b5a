{{- $settings := .Values.datadog.monitors | default dict }}
{{- if $settings.enabled }}
{{- $seconds := include "event-mirror.thresholds" . | fromYaml }}
{{- /* The agent reports the time since a deadline, which is negative until then. */}}
{{- range $name, $threshold := dict "long-hold" $seconds.longHold "deadline-near" (print "-" $seconds.deadlineNear) }}
{{- $monitor := $.Files.Get (printf "files/%s-monitor.json" $name) | fromJson }}
---
apiVersion: datadoghq.com/v1alpha1
kind: DatadogMonitor
metadata:
  name: event-mirror-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
spec:
  name: {{ quote $monitor.name }}
  type: {{ quote $monitor.type }}
  query: {{ regexReplaceAllLiteral "\\S+$" $monitor.query $threshold | quote }}
  message: {{ prepend ($settings.notify | default list) $monitor.message | join " " | quote }}
  tags: {{ toJson $monitor.tags }}
  options:
    thresholds:
      critical: {{ quote $threshold }}
    onMissingData: {{ $monitor.options.on_missing_data }}
    requireFullWindow: {{ $monitor.options.require_full_window }}
    includeTags: {{ $monitor.options.include_tags }}
{{- end }}
{{- end }}
