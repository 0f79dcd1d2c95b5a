{{/*
Every object is named event-mirror, whatever the release's name, because a cluster needs only one installation.
`--reuse-values` keeps an older chart's defaults, so the templates repeat the default of each value added since.
*/}}

{{- define "event-mirror.selector" -}}
app.kubernetes.io/name: event-mirror
{{- end }}

{{- define "event-mirror.ownLabels" -}}
{{ include "event-mirror.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}

{{- define "event-mirror.labels" -}}
{{ include "event-mirror.labelsWith" (list . dict) }}
{{- end }}

{{/* Takes the root context and an object's labels. These override commonLabels, and the chart's own override both. */}}
{{- define "event-mirror.labelsWith" -}}
{{- $root := first . }}
{{- $own := include "event-mirror.ownLabels" $root | fromYaml }}
{{- mergeOverwrite dict ($root.Values.commonLabels | default dict) (last . | default dict) $own | toYaml }}
{{- end }}

{{- define "event-mirror.serviceAccountName" -}}
{{ (.Values.serviceAccount).name | default "event-mirror" }}
{{- end }}

{{- define "event-mirror.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The namespaceLabels as the operator spells them in its metrics, with spaces between. */}}
{{- define "event-mirror.namespaceLabels" -}}
{{- $names := list }}
{{- range .Values.namespaceLabels }}
{{- $name := regexReplaceAll "([a-z0-9])([A-Z])" (regexReplaceAll "\\W" . "_") "${1}_${2}" | lower | print "label_" }}
{{- if has $name $names }}
{{- fail (printf "namespaceLabels: two keys would both be %s in the metrics. Take one out." $name) }}
{{- end }}
{{- $names = append $names $name }}
{{- end }}
{{- join " " $names }}
{{- end }}

{{/* The prefix of each alert's runbook URL. */}}
{{- define "event-mirror.docs" -}}
{{ with .Values.runbookBaseUrl }}{{ trimSuffix "/" . }}/{{ end }}docs/
{{- end }}

{{/* The alert thresholds in seconds, as strings. */}}
{{- define "event-mirror.thresholds" -}}
{{- range $name, $default := dict "longHold" "4h" "deadlineNear" "1h" "longWait" "12h" }}
{{- $duration := get ($.Values.thresholds | default dict) $name | default $default }}
{{ $name }}: {{ mul (regexFind "[0-9]+" $duration) (hasSuffix "h" $duration | ternary 3600 60) | quote }}
{{- end }}
{{- end }}

{{/*
The senders of EKS Auto Mode and AKS, with spaces between, if the guard is on and does not cover them. We do not know
their users, so they cannot be trusted by default, and anyone could write Events under their names.
*/}}
{{- define "event-mirror.unguardedComponents" -}}
{{- if .Values.forgeryGuard.enabled }}
{{- range list "eks-auto-mode/compute" "custom-scheduledevents-consolidated-plugin-monitor" "custom-scheduledevents-consolidated-preempt-plugin-monitor" "aks-node-termination-handler" "eks-node-monitoring-agent" "custom-plugin-gpu-count" "custom-plugin-xid-error" "custom-plugin-nvlink-status" "amdgpu-custom-plugin-monitor" "kernel-monitor" }}
{{- if not (hasKey $.Values.forgeryGuard.trusted .) }} {{ . }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not empty if the forgery guard is on with Deny. While it only warns or audits, the policies are left unchanged. */}}
{{- define "event-mirror.guardDenies" -}}
{{- if and .Values.forgeryGuard.enabled (has "Deny" (.Values.forgeryGuard.actions | default (list "Deny"))) }}true{{ end }}
{{- end }}
