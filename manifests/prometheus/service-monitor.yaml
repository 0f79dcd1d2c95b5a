apiVersion: v1
kind: Service
metadata:
  name: event-mirror
  namespace: event-mirror
  labels:
    app.kubernetes.io/name: event-mirror
spec:
  clusterIP: None
  # Scrape unready pods too. The leader is unready while a watch is down, and only its metrics show that.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: event-mirror
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: event-mirror
  namespace: event-mirror
  labels:
    app.kubernetes.io/name: event-mirror
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: event-mirror
  endpoints:
    - port: metrics
      interval: 30s
      # The metrics' `namespace` label is the tenant's namespace. Keep Prometheus from replacing it with the operator's.
      honorLabels: true
