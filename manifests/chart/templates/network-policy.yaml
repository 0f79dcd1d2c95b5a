{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- if and (or $.Values.serviceMonitor.enabled $.Values.datadog.enabled) (not .metricsFrom) }}
{{- fail "The NetworkPolicy would shut out your scraper. Name it in networkPolicy.metricsFrom." }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: event-mirror
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "event-mirror.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # The probes need no rule: a pod's own node can always reach it.
  {{- with .metricsFrom }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - {port: metrics, protocol: TCP}
  {{- end }}
  egress:
    - ports:
        {{- range .apiServer.ports }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
      {{- with .apiServer.to }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
    # Some clusters give pods the API server's name and not its address.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
{{- end }}
{{- end }}
