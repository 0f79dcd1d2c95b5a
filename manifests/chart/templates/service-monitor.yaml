{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # Scrape unready pods too. The leader is unready while a watch is down, and only its metrics show that.
  publishNotReadyAddresses: true
  selector: {{- include "event-mirror.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "event-mirror.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      # The metrics' `namespace` label is the tenant's namespace. Keep Prometheus from replacing it with the operator's.
      honorLabels: true
{{- end }}
