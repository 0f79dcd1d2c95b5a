# promtool test rules manifests/prometheus/alerts.test.yaml
# Time starts at 0, and series have one sample a minute.
rule_files: [alerts.yaml]
tests:
  - name: a hold alerts once after 4 hours, through a failover, until it ends; a forecast or a shorter one never does
    interval: 1m
    input_series:
      - series: event_mirror_hold_since_timestamp_seconds{pod="a", policy="node-holds", namespace="shop", state="Drifted"}
        values: 0x269 stale
      - series: event_mirror_hold_since_timestamp_seconds{pod="b", policy="node-holds", namespace="shop", state="Drifted"}
        values: _x273 0x27 stale
      - series: event_mirror_hold_since_timestamp_seconds{pod="a", policy="gpu", namespace="shop", state="Drifted"}
        values: 60x269 stale
      - series: event_mirror_hold_since_timestamp_seconds{pod="a", policy="node-holds", namespace="ml", state="Expiring"}
        values: 0x320
      - series: event_mirror_hold_since_timestamp_seconds{pod="a", policy="node-holds", namespace="just-in-time", state="Draining"}
        values: 0x239 stale
    alert_rule_test:
      - { alertname: EventMirrorLongHold, eval_time: 4h2m }
      - { alertname: EventMirrorLongHold, eval_time: 4h5m }
      - alertname: EventMirrorLongHold
        eval_time: 4h33m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, state: Drifted }
            exp_annotations:
              summary: A tenant has held a node for a long time.
              description: >-
                A pod or a PodDisruptionBudget in shop has held a Drifted node for 4h 33m 0s.
                To see which: kubectl event-mirror holds -n shop
      - { alertname: EventMirrorLongHold, eval_time: 5h10m }

  - name: a deadline alerts in its last hour, through a failover and the drain's start; a brief hold never does
    interval: 1m
    input_series:
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="a", policy="node-holds", namespace="ml", state="Expiring"}
        values: 7200x79 stale
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="b", policy="node-holds", namespace="ml", state="Expiring"}
        values: _x82 7200x7 stale
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="b", policy="node-holds", namespace="ml", state="Draining"}
        values: _x90 7200x29 stale
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="b", policy="gpu", namespace="ml", state="Expiring"}
        values: _x90 90000x40
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="a", policy="node-holds", namespace="rolling", state="Draining"}
        values: _x10 1800x1 stale
    alert_rule_test:
      - { alertname: EventMirrorDeadlineNear, eval_time: 11m }
      - { alertname: EventMirrorDeadlineNear, eval_time: 15m }
      - { alertname: EventMirrorDeadlineNear, eval_time: 59m }
      - alertname: EventMirrorDeadlineNear
        eval_time: 66m
        exp_alerts: &deadline
          - exp_labels: { severity: warning, namespace: ml }
            exp_annotations:
              summary: A tenant's pod will soon be deleted by force.
              description: >-
                Karpenter deletes a pod in ml at 1970-01-01 02:00:00 +0000 UTC, if it is still on its node.
                To see which: kubectl event-mirror holds -n ml
      - { alertname: EventMirrorDeadlineNear, eval_time: 82m, exp_alerts: *deadline }
      - { alertname: EventMirrorDeadlineNear, eval_time: 94m, exp_alerts: *deadline }
      - { alertname: EventMirrorDeadlineNear, eval_time: 124m }

  - name: a block alerts after 4 hours, through a failover, until it ends; other reasons never do
    interval: 1m
    input_series:
      - series: event_mirror_active_since_timestamp_seconds{pod="a", namespace="shop", kind="Pod", reason="DisruptionBlocked"}
        values: 0x269 stale
      - series: event_mirror_active_since_timestamp_seconds{pod="b", namespace="shop", kind="Pod", reason="DisruptionBlocked"}
        values: _x272 0x28 stale
      - series: event_mirror_active_since_timestamp_seconds{pod="a", namespace="shop", kind="Pod", reason="PolicyViolation"}
        values: 0x320
    alert_rule_test:
      - { alertname: EventMirrorLongBlock, eval_time: 4h }
      - alertname: EventMirrorLongBlock
        eval_time: 4h33m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, kind: Pod, reason: DisruptionBlocked }
            exp_annotations:
              summary: A block that was first reported over 4 hours ago has been reported again.
              description: >-
                A Pod in shop was first named in DisruptionBlocked 4h 33m 0s ago.
                The block may have come and gone, on a node that nobody wants removed.
                To see what holds a node now: kubectl event-mirror holds -n shop
      - { alertname: EventMirrorLongBlock, eval_time: 5h10m }

  - name: a failover is quiet; standbys alone alert, and so does no replica at all
    interval: 1m
    input_series:
      - series: event_mirror_leader{pod="a"}
        values: 1x9 0x30 stale
      - series: event_mirror_leader{pod="b"}
        values: 0x11 1x7 0x20 stale
    alert_rule_test:
      - { alertname: EventMirrorNoLeader, eval_time: 11m }
      - { alertname: EventMirrorNoLeader, eval_time: 19m }
      - alertname: EventMirrorNoLeader
        eval_time: 26m
        exp_alerts: &no-leader
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Nothing is being mirrored.
              description: No event-mirror replica reports that it leads. Check its pods, its Lease and the scrape.
      - { alertname: EventMirrorNoLeader, eval_time: 60m, exp_alerts: *no-leader }

  - name: a watch that stays down alerts, and one that comes back does not
    interval: 1m
    input_series:
      - series: event_mirror_watch_up{resource="events", source_namespace="default"}
        values: 1x4 0x15
      - series: event_mirror_watch_up{resource="events", source_namespace="kube-system"}
        values: 1x7 0x3 1x10
      - series: event_mirror_watch_up{resource="eventmirrorpolicies"}
        values: 1x4 0x15
    alert_rule_test:
      - { alertname: EventMirrorWatchStalled, eval_time: 9m }
      - alertname: EventMirrorWatchStalled
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, resource: events, source_namespace: default }
            exp_annotations:
              summary: event-mirror cannot see new Events or policies.
              description: The watch of events in default is down. The leader's log has the API server's answer.
          - exp_labels: { severity: warning, resource: eventmirrorpolicies }
            exp_annotations:
              summary: event-mirror cannot see new Events or policies.
              description: The watch of eventmirrorpolicies is down. The leader's log has the API server's answer.

  - name: a backlog alerts while it grows and while it stays full
    interval: 1m
    input_series:
      - series: event_mirror_queue_depth{state="ready"}
        values: 0+100x29 3000x30
      - series: event_mirror_queue_depth{state="parked"}
        values: 10x60
    alert_rule_test:
      - { alertname: EventMirrorBacklogGrowing, eval_time: 19m }
      - alertname: EventMirrorBacklogGrowing
        eval_time: 30m
        exp_alerts: &backlog
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Mirrors are late, and event-mirror is not catching up.
              description: >-
                The queue holds 3010 keys. If they are ready, raise --qps or narrow a policy.
                If they are parked, look for failing requests in the leader's log.
      - { alertname: EventMirrorBacklogGrowing, eval_time: 60m, exp_alerts: *backlog }

  - name: a burst that is being worked off is quiet
    interval: 1m
    input_series:
      - series: event_mirror_queue_depth{state="ready"}
        values: 0x9 9000-200x40
    alert_rule_test:
      - { alertname: EventMirrorBacklogGrowing, eval_time: 19m }
      - { alertname: EventMirrorBacklogGrowing, eval_time: 30m }

  - name: a policy that stays unready alerts
    interval: 1m
    input_series:
      - series: event_mirror_policy_ready{policy="rollouts", reason="Forbidden"}
        values: 0x20
      - series: event_mirror_policy_ready{policy="paused", reason="Suspended"}
        values: 1x20
    alert_rule_test:
      - { alertname: EventMirrorPolicyNotReady, eval_time: 14m }
      - alertname: EventMirrorPolicyNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, policy: rollouts, reason: Forbidden }
            exp_annotations:
              summary: A policy is not ready.
              description: >-
                The policy rollouts has the reason Forbidden.
                To see why: kubectl get eventmirrorpolicy rollouts -o wide
