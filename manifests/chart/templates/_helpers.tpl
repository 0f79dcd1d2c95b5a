{{/* Every object is named event-mirror, whatever the release: policies are cluster-wide, so a cluster needs one. */}}

{{- define "event-mirror.selector" -}}
app.kubernetes.io/name: event-mirror
{{- end }}

{{- define "event-mirror.labels" -}}
{{ include "event-mirror.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}

{{- define "event-mirror.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* In seconds, as strings. The defaults are here too, since `--reuse-values` brings those of an older chart. */}}
{{- define "event-mirror.thresholds" -}}
{{- range $name, $default := dict "longHold" "4h" "deadlineNear" "1h" }}
{{- $duration := get ($.Values.thresholds | default dict) $name | default $default }}
{{ $name }}: {{ mul (regexFind "[0-9]+" $duration) (hasSuffix "h" $duration | ternary 3600 60) | quote }}
{{- end }}
{{- end }}

{{/*
The senders of EKS Auto Mode and AKS, with spaces between, if the guard is on and does not cover them. We do not know
their users, so they cannot be trusted by default, and anyone could speak under their names.
*/}}
{{- define "event-mirror.unguardedComponents" -}}
{{- if .Values.forgeryGuard.enabled }}
{{- range list "eks-auto-mode/compute" "custom-scheduledevents-consolidated-plugin-monitor" "custom-scheduledevents-consolidated-preempt-plugin-monitor" "aks-node-termination-handler" }}
{{- if not (hasKey $.Values.forgeryGuard.trusted .) }} {{ . }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
