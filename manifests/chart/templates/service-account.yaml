{{- if dig "create" true (.Values.serviceAccount | default dict) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "event-mirror.serviceAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
