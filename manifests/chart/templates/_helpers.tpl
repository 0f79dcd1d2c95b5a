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
EKS Auto Mode's name for Karpenter, if the guard is on and does not cover it. We do not know its user, so it cannot be
trusted by default, and anyone could speak under it.
*/}}
{{- define "event-mirror.unguardedComponent" -}}
{{- $component := "eks-auto-mode/compute" }}
{{- if and .Values.forgeryGuard.enabled (not (hasKey .Values.forgeryGuard.trusted $component)) }}{{ $component }}{{ end }}
{{- end }}
