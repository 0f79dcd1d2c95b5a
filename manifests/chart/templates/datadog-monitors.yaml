{{- $settings := .Values.datadog.monitors | default dict }}
{{- if $settings.enabled }}
{{- $seconds := include "event-mirror.thresholds" . | fromYaml }}
{{- $team := include "event-mirror.namespaceLabels" . | splitList " " | first }}
{{- if and $settings.notifyTeam (not $team) }}
{{- fail "datadog.monitors.notifyTeam needs namespaceLabels, to know which label names a team." }}
{{- end }}
{{- /* The agent reports the time since a deadline, which is negative until then. */}}
{{- $thresholds := dict "long-hold" $seconds.longHold "deadline-near" (print "-" $seconds.deadlineNear) "long-wait" $seconds.longWait }}
{{- range $name, $threshold := $thresholds }}
{{- $monitor := $.Files.Get (printf "files/%s-monitor.json" $name) | replace "docs/" (include "event-mirror.docs" $) | fromJson }}
{{- $query := regexReplaceAllLiteral "\\S+$" $monitor.query $threshold }}
{{- $usual := dict "name" $monitor.name "query" $query "notify" $settings.notify }}
{{- $variants := dict $name $usual }}
{{- /* A monitor that is grouped by a tag misses every series without it, so namespaces with no team get a separate monitor. */}}
{{- if and $team (contains "kube_namespace" $query) }}
{{- $_ := set $usual "query" (replace "{!state" (printf "{!%s:*,!state" $team) $query) }}
{{- $byTeam := $query | replace "{!state" (printf "{%s:*,!state" $team) | replace " by {" (printf " by {%s," $team) }}
{{- $title := printf "%s (team {{%s.name}})" $monitor.name $team }}
{{- $_ := set $variants (print $name "-by-team") (dict "name" $title "query" $byTeam "notify" ($settings.notifyTeam | default $settings.notify)) }}
{{- end }}
{{- range $name, $variant := $variants }}
---
apiVersion: datadoghq.com/v1alpha1
kind: DatadogMonitor
metadata:
  name: event-mirror-{{ $name }}
  namespace: {{ $settings.namespace | default $.Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
spec:
  name: {{ quote $variant.name }}
  type: {{ quote $monitor.type }}
  query: {{ quote $variant.query }}
  message: {{ prepend ($variant.notify | default list) $monitor.message | join " " | quote }}
  {{- /* The Datadog Operator adds this tag if it is missing, and Argo CD would then report the monitor as OutOfSync. */}}
  tags: {{ append $monitor.tags "generated:kubernetes" | toJson }}
  options:
    thresholds:
      critical: {{ quote $threshold }}
    onMissingData: {{ $monitor.options.on_missing_data }}
    requireFullWindow: {{ $monitor.options.require_full_window }}
    newGroupDelay: {{ $monitor.options.new_group_delay }}
    includeTags: {{ $monitor.options.include_tags }}
{{- end }}
{{- end }}
{{- end }}
