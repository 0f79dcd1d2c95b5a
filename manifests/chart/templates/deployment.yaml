{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if .Values.datadog.enabled }}
{{- $annotations = merge $annotations (.Files.Get "files/datadog-annotations.yaml" | fromYaml).spec.template.metadata.annotations }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "event-mirror.selector" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      # The leader is unready while one of its watches is down. That must not block the rollout that would fix it.
      maxUnavailable: 1
  template:
    metadata:
      labels: {{- mergeOverwrite dict (.Values.commonLabels | default dict) (.Values.podLabels | default dict) (include "event-mirror.selector" . | fromYaml) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "event-mirror.serviceAccountName" . | quote }}
      # Otherwise a Service named event-mirror would inject EVENT_MIRROR_* variables, which the operator reads as flags.
      enableServiceLinks: false
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- if hasKey .Values "podSecurityContext" }}
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
        {{- else }}
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
        {{- end }}
      containers:
        - name: event-mirror
          image: {{ include "event-mirror.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            {{- if include "event-mirror.namespaceLabels" . }}
            - --namespace-labels={{ join "," .Values.namespaceLabels }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          # Holds back the other probes until the port is open. The delay keeps this one from being refused too.
          startupProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 5
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 3
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            {{- if hasKey .Values "securityContext" }}
            {{- toYaml .Values.securityContext | nindent 12 }}
            {{- else }}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            {{- end }}
{{- if dig "enabled" true (.Values.podDisruptionBudget | default dict) }}
---
# Allows evicting one replica at a time, and always allows evicting one that is not ready.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: event-mirror
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "event-mirror.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "event-mirror.selector" . | nindent 6 }}
{{- end }}
