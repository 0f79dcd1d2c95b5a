{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A leader whose watch is down is not ready, and is the one replica that can say so.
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
      # Our `namespace` label is the tenant's. Prometheus would otherwise put the operator's in its place.
      honorLabels: true
{{- end }}
