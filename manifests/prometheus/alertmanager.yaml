# Routes for Alertmanager, to merge into your own configuration: see docs/monitoring.md.
# Each team gets the alerts about its own namespaces, and the platform team gets all that no team matches.
route:
  receiver: platform
  group_by: [alertname, namespace, exported_namespace]
  # Alertmanager's defaults, 30s and 5m, could delay an alert until after the pod has been deleted.
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    - matchers: [alertname =~ "EventMirrorLongHold|EventMirrorDeadlineNear"]
      routes:
        - { matchers: [label_team = "checkout"], receiver: checkout }
        - { matchers: [label_team = "research"], receiver: research }

# Any kind of receiver will do. Have it show the annotations `description` and `runbook_url`.
receivers:
  - { name: platform, webhook_configs: [{ url: "https://hooks.example.com/platform" }] }
  - { name: checkout, webhook_configs: [{ url: "https://hooks.example.com/checkout" }] }
  - { name: research, webhook_configs: [{ url: "https://hooks.example.com/research" }] }
