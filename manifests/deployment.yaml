apiVersion: apps/v1
kind: Deployment
metadata:
  name: event-mirror
  namespace: event-mirror
  labels:
    app.kubernetes.io/name: event-mirror
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: event-mirror
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      # The leader is unready while one of its watches is down. That must not block the rollout that would fix it.
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: event-mirror
    spec:
      serviceAccountName: event-mirror
      # Otherwise a Service named event-mirror would inject EVENT_MIRROR_* variables, which the operator reads as flags.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: event-mirror
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: event-mirror
          image: event-mirror
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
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
          # The memory request covers holds on 5,000 nodes and 40,000 pods (docs/performance.md). The limit is twice the request.
          resources:
            requests:
              cpu: 150m
              memory: 192Mi
            limits:
              memory: 384Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
# Allows evicting one replica at a time, and always allows evicting one that is not ready.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: event-mirror
  namespace: event-mirror
  labels:
    app.kubernetes.io/name: event-mirror
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: event-mirror
