# A patch for the Deployment, which makes the Datadog agent collect the metrics that the dashboards and monitors use.
#
# - The tag kube_namespace is the tenant's namespace. ignore_tags drops the operator's own, and rename_labels renames
#   the metrics' `namespace` label to it.
# - A Datadog query cannot use the current time, so time_elapsed makes the agent convert each timestamp to an age.
#   For a deadline, that is negative until it has passed.
# - share_labels tags a tenant's series with its label_team. The agent would otherwise read those labels only once.
# - The agent stops at 2,000 series unless told otherwise, which a few hundred tenants would pass.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: event-mirror
  namespace: event-mirror
spec:
  template:
    metadata:
      annotations:
        # Scrape unready pods too. The leader is unready while a watch is down, and only its metrics show that.
        ad.datadoghq.com/tolerate-unready: "true"
        ad.datadoghq.com/event-mirror.checks: |
          {
            "openmetrics": {
              "init_config": {},
              "instances": [
                {
                  "openmetrics_endpoint": "http://%%host%%:8080/metrics",
                  "namespace": "event_mirror",
                  "raw_metric_prefix": "event_mirror_",
                  "metrics": [
                    "active_targets",
                    {"active_since_timestamp_seconds": {"name": "active_seconds", "type": "time_elapsed"}},
                    "api_requests",
                    "delayed_node_seconds",
                    "delayed_nodes",
                    "due_nodes",
                    "held_idle_resource_seconds",
                    "held_idle_resources",
                    "held_node_seconds",
                    "held_nodes",
                    {"hold_deadline_timestamp_seconds": {"name": "seconds_past_deadline", "type": "time_elapsed"}},
                    {"hold_since_timestamp_seconds": {"name": "hold_seconds", "type": "time_elapsed"}},
                    {"holder_deadline_timestamp_seconds": {"name": "holder_seconds_past_deadline", "type": "time_elapsed"}},
                    "holder_nodes",
                    {"holder_since_timestamp_seconds": {"name": "holder_seconds", "type": "time_elapsed"}},
                    "lag_seconds",
                    "leader",
                    "outcomes",
                    "policy_ready",
                    "queue_depth",
                    "unheld_nodes",
                    {"unheld_since_timestamp_seconds": {"name": "unheld_seconds", "type": "time_elapsed"}},
                    "watch_up"
                  ],
                  "ignore_tags": ["^kube_namespace:"],
                  "rename_labels": {"namespace": "kube_namespace", "kind": "kube_kind", "name": "kube_name"},
                  "share_labels": {"namespace_labels": {"match": ["namespace"]}},
                  "cache_shared_labels": false,
                  "collect_histogram_buckets": false,
                  "max_returned_metrics": 50000
                }
              ]
            }
          }
