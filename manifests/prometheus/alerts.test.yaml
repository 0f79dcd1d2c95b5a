# promtool test rules manifests/prometheus/alerts.test.yaml
# Time starts at 0, and series have one sample a minute. Pod a leads first, and pod b after it.
rule_files: [alerts.yaml]
tests:
  - name: a hold alerts at 4 hours with its team and holders, through a failover, and until the moment that it ends
    interval: 1m
    input_series:
      - series: event_mirror_hold_since_timestamp_seconds{pod="a", policy="all", namespace="shop", state="Drifted"}
        values: 0x249 stale
      - series: event_mirror_hold_since_timestamp_seconds{pod="a", policy="gpu", namespace="shop", state="Drifted"}
        values: 60x249 stale
      - series: event_mirror_hold_since_timestamp_seconds{pod="b", policy="all", namespace="shop", state="Drifted"}
        values: _x253 0x2 stale
      - series: event_mirror_holder_nodes{namespace="shop", state="Drifted", kind="Deployment", name="web", cause="DoNotDisrupt"}
        values: 1x249 stale _x2 1x2 stale
      - series: event_mirror_holder_nodes{namespace="shop", state="Drifted", kind="PodDisruptionBudget", name="cart", cause="BudgetUsedUp"}
        values: 3x249 stale
      - series: event_mirror_holder_nodes{namespace="shop", state="NotDue", kind="Pod", name="debug", cause="DoNotDisrupt"}
        values: 1x260
      - series: event_mirror_holder_nodes{namespace="ml", state="Drifted", kind="Job", name="train", cause="DoNotDisrupt"}
        values: 1x260
      - series: event_mirror_namespace_labels{pod="a", namespace="shop", label_team="checkout"}
        values: 1x249 stale
      - series: event_mirror_namespace_labels{pod="b", namespace="shop"}
        values: _x253 1 stale
      - series: event_mirror_namespace_labels{pod="b", namespace="shop", label_team="checkout"}
        values: _x254 1x9
    alert_rule_test:
      - { alertname: EventMirrorLongHold, eval_time: 4h }
      - alertname: EventMirrorLongHold
        eval_time: 4h1m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, state: Drifted, label_team: checkout }
            exp_annotations:
              summary: A tenant has held a node for a long time.
              runbook_url: docs/holds.md#donotdisrupt
              description: >-
                The namespace shop has held a Drifted node for 4h 1m 0s.
                Holder: PodDisruptionBudget cart (BudgetUsedUp).
                Holder: Deployment web (DoNotDisrupt).
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n shop
      # Nobody leads.
      - alertname: EventMirrorLongHold
        eval_time: 4h12m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, state: Drifted, label_team: checkout }
            exp_annotations:
              summary: A tenant has held a node for a long time.
              runbook_url: docs/holds.md
              description: >-
                The namespace shop has held a Drifted node for 4h 12m 0s.
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n shop
      # The new leader knows the hold, and not yet the namespace's labels.
      - alertname: EventMirrorLongHold
        eval_time: 4h13m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, state: Drifted, label_team: checkout }
            exp_annotations:
              summary: A tenant has held a node for a long time.
              runbook_url: docs/holds.md#donotdisrupt
              description: >-
                The namespace shop has held a Drifted node for 4h 13m 0s.
                Holder: Deployment web (DoNotDisrupt).
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n shop
      - { alertname: EventMirrorLongHold, eval_time: 4h16m }

  - name: a forecast never alerts, nor does a hold that ended just in time, and a failover brings no cured hold back
    interval: 1m
    input_series:
      - series: event_mirror_hold_since_timestamp_seconds{namespace="forecast", state="Expiring"}
        values: 0x250
      - series: event_mirror_hold_since_timestamp_seconds{namespace="forecast", state="NotDue"}
        values: 0x250
      - series: event_mirror_namespace_labels{namespace="forecast"}
        values: 1x250
      - series: event_mirror_hold_since_timestamp_seconds{namespace="just-in-time", state="Draining"}
        values: 0x240 stale
      - series: event_mirror_namespace_labels{namespace="just-in-time"}
        values: 1x240 stale
      - series: event_mirror_hold_since_timestamp_seconds{namespace="no-stale-marker", state="Draining"}
        values: 0x240
      - series: event_mirror_namespace_labels{namespace="no-stale-marker"}
        values: 1x240
      - series: event_mirror_hold_since_timestamp_seconds{namespace="cured", state="Draining"}
        values: -600x240 stale
      - series: event_mirror_namespace_labels{namespace="cured"}
        values: 1x241 stale
    alert_rule_test:
      - { alertname: EventMirrorLongHold, eval_time: 4h1m }
      - { alertname: EventMirrorLongHold, eval_time: 4h2m }
      - { alertname: EventMirrorLongHold, eval_time: 4h3m }

  - name: where the namespace label is enforced, the text names the tenant and not the operator
    interval: 1m
    input_series:
      - series: event_mirror_hold_since_timestamp_seconds{namespace="event-mirror", exported_namespace="shop", state="Drifted"}
        values: -14460x5
      - series: event_mirror_hold_since_timestamp_seconds{namespace="event-mirror", exported_namespace="ml", state="Draining"}
        values: 0x5
      - series: event_mirror_hold_deadline_timestamp_seconds{namespace="event-mirror", exported_namespace="ml", state="Draining"}
        values: 1800x5
      - series: event_mirror_holder_nodes{namespace="event-mirror", exported_namespace="shop", state="Drifted", kind="PodDisruptionBudget", name="cart", cause="BudgetUsedUp"}
        values: 1x5
      - series: event_mirror_holder_nodes{namespace="event-mirror", exported_namespace="ml", state="Draining", kind="Job", name="train", cause="DoNotDisrupt"}
        values: 1x5
      - series: event_mirror_namespace_labels{namespace="event-mirror", exported_namespace="shop", label_team="checkout"}
        values: 1x5
      - series: event_mirror_namespace_labels{namespace="event-mirror", exported_namespace="ml"}
        values: 1x5
    alert_rule_test:
      - alertname: EventMirrorLongHold
        eval_time: 1m
        exp_alerts:
          - exp_labels:
              {
                severity: warning,
                namespace: event-mirror,
                exported_namespace: shop,
                state: Drifted,
                label_team: checkout,
              }
            exp_annotations:
              summary: A tenant has held a node for a long time.
              runbook_url: docs/holds.md#budgetusedup
              description: >-
                The namespace shop has held a Drifted node for 4h 2m 0s.
                Holder: PodDisruptionBudget cart (BudgetUsedUp).
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n shop
      - alertname: EventMirrorDeadlineNear
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: event-mirror, exported_namespace: ml }
            exp_annotations:
              summary: A tenant's pod will soon be deleted by force.
              runbook_url: docs/holds.md#donotdisrupt
              description: >-
                Karpenter deletes a pod in ml at 1970-01-01 00:30:00 +0000 UTC, if it is still on its node.
                Holder: Job train (DoNotDisrupt).
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n ml

  - name: a deadline alerts at once in its last hour, through a failover and the drain's start, until it is cured
    interval: 1m
    input_series:
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="a", namespace="ml", state="Expiring"}
        values: 7200x79 stale
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="b", namespace="ml", state="Expiring"}
        values: _x82 7200x7 stale
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="b", namespace="ml", state="Draining"}
        values: _x90 7200x9 stale
      - series: event_mirror_hold_deadline_timestamp_seconds{pod="b", namespace="ml", state="Expiring", policy="gpu"}
        values: _x90 90000x40
      - series: event_mirror_holder_nodes{namespace="ml", state="Expiring", kind="Job", name="train", cause="DoNotDisrupt"}
        values: 1x79 stale _ 1x7 stale
      - series: event_mirror_holder_nodes{namespace="ml", state="Draining", kind="Job", name="train", cause="DoNotDisrupt"}
        values: _x90 1x9 stale
      - series: event_mirror_holder_nodes{namespace="ml", state="Expiring", kind="Job", name="later", cause="DoNotDisrupt", policy="gpu"}
        values: _x90 1x40
      - series: event_mirror_namespace_labels{namespace="ml", label_team="research"}
        values: 1x79 stale _ 1x40
    alert_rule_test:
      - { alertname: EventMirrorDeadlineNear, eval_time: 60m }
      - alertname: EventMirrorDeadlineNear
        eval_time: 61m
        exp_alerts: &deadline
          - exp_labels: { severity: warning, namespace: ml, label_team: research }
            exp_annotations:
              summary: A tenant's pod will soon be deleted by force.
              runbook_url: docs/holds.md#donotdisrupt
              description: >-
                Karpenter deletes a pod in ml at 1970-01-01 02:00:00 +0000 UTC, if it is still on its node.
                Holder: Job train (DoNotDisrupt).
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n ml
      - alertname: EventMirrorDeadlineNear
        eval_time: 81m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: ml, label_team: research }
            exp_annotations:
              summary: A tenant's pod will soon be deleted by force.
              runbook_url: docs/holds.md
              description: >-
                Karpenter deletes a pod in ml at 1970-01-01 02:00:00 +0000 UTC, if it is still on its node.
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n ml
      - { alertname: EventMirrorDeadlineNear, eval_time: 82m, exp_alerts: *deadline }
      - { alertname: EventMirrorDeadlineNear, eval_time: 90m, exp_alerts: *deadline }
      - { alertname: EventMirrorDeadlineNear, eval_time: 100m }

  - name: a PDB that a healthy drain uses up is quiet, until it has lasted five minutes or its deadline is that near
    interval: 1m
    input_series:
      - series: event_mirror_hold_deadline_timestamp_seconds{namespace="shop", state="Draining"}
        values: 1800x10 stale _x14 1800x1
      - series: event_mirror_hold_since_timestamp_seconds{namespace="shop", state="Draining"}
        values: 0x3 240x6 stale _x14 1560x1
      - series: event_mirror_holder_nodes{namespace="shop", state="Draining", kind="PodDisruptionBudget", name="cart", cause="BudgetUsedUp"}
        values: 1x27
      - series: event_mirror_namespace_labels{namespace="shop"}
        values: 1x27
    alert_rule_test:
      - { alertname: EventMirrorDeadlineNear, eval_time: 3m }
      - { alertname: EventMirrorDeadlineNear, eval_time: 9m }
      - alertname: EventMirrorDeadlineNear
        eval_time: 10m
        exp_alerts: &used-up
          - exp_labels: { severity: warning, namespace: shop }
            exp_annotations:
              summary: A tenant's pod will soon be deleted by force.
              runbook_url: docs/holds.md#budgetusedup
              description: >-
                Karpenter deletes a pod in shop at 1970-01-01 00:30:00 +0000 UTC, if it is still on its node.
                Holder: PodDisruptionBudget cart (BudgetUsedUp).
                For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n shop
      - { alertname: EventMirrorDeadlineNear, eval_time: 11m }
      - { alertname: EventMirrorDeadlineNear, eval_time: 26m, exp_alerts: *used-up }

  - name: a node with no holder alerts the platform at 12 hours, through a failover; one that will expire never does
    interval: 1m
    input_series:
      - series: event_mirror_unheld_since_timestamp_seconds{pod="a", state="Drifted"}
        values: -43080x4 stale
      - series: event_mirror_unheld_since_timestamp_seconds{pod="b", state="Drifted"}
        values: _x8 -43080x1 0x5
      - series: event_mirror_unheld_since_timestamp_seconds{pod="a", state="Draining"}
        values: -43080x2 stale
      - series: event_mirror_unheld_since_timestamp_seconds{pod="a", state="Expiring"}
        values: -80000x15
    alert_rule_test:
      - { alertname: EventMirrorLongWait, eval_time: 2m }
      - alertname: EventMirrorLongWait
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: event-mirror, state: Drifted }
            exp_annotations:
              summary: A node has been due for a long time, and no tenant holds or delays it.
              runbook_url: docs/holds.md#my-node-will-not-go
              description: >-
                A node has been Drifted for 12h 1m 0s with no pod or PDB in its way.
                To see what it waits for: kubectl event-mirror holds -A --by node
      - alertname: EventMirrorLongWait
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: event-mirror, state: Drifted }
            exp_annotations:
              summary: A node has been due for a long time, and no tenant holds or delays it.
              runbook_url: docs/holds.md#my-node-will-not-go
              description: >-
                A node has been Drifted for 12h 5m 0s with no pod or PDB in its way.
                To see what it waits for: kubectl event-mirror holds -A --by node
      - { alertname: EventMirrorLongWait, eval_time: 10m }

  - name: a block alerts after 4 hours, through a failover, until it ends; other reasons never do
    interval: 1m
    input_series:
      - series: event_mirror_active_since_timestamp_seconds{pod="a", namespace="shop", kind="Pod", reason="DisruptionBlocked"}
        values: 0x269 stale
      - series: event_mirror_active_since_timestamp_seconds{pod="b", namespace="shop", kind="Pod", reason="DisruptionBlocked"}
        values: _x274 0x26 stale
      - series: event_mirror_active_since_timestamp_seconds{pod="a", namespace="shop", kind="Pod", reason="PolicyViolation"}
        values: 0x320
      - series: event_mirror_active_since_timestamp_seconds{pod="a", namespace="just-in-time", kind="Pod", reason="DisruptionBlocked"}
        values: 1800x270 stale
    alert_rule_test:
      - { alertname: EventMirrorLongBlock, eval_time: 4h }
      - alertname: EventMirrorLongBlock
        eval_time: 4h33m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, kind: Pod, reason: DisruptionBlocked }
            exp_annotations:
              summary: A block that was first reported over 4 hours ago has been reported again.
              runbook_url: docs/holds.md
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
          - exp_labels: { severity: warning, namespace: event-mirror }
            exp_annotations:
              summary: Nothing is being mirrored.
              runbook_url: docs/monitoring.md#troubleshoot-the-operator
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
          - exp_labels: { severity: warning, namespace: event-mirror, resource: events, source_namespace: default }
            exp_annotations:
              summary: event-mirror cannot see new Events or policies.
              runbook_url: docs/monitoring.md#troubleshoot-the-operator
              description: The watch of events in default is down. The leader's log has the API server's answer.
          - exp_labels: { severity: warning, namespace: event-mirror, resource: eventmirrorpolicies }
            exp_annotations:
              summary: event-mirror cannot see new Events or policies.
              runbook_url: docs/monitoring.md#troubleshoot-the-operator
              description: The watch of eventmirrorpolicies is down. The leader's log has the API server's answer.

  - name: a backlog alerts while it grows and while it stays full
    interval: 1m
    input_series:
      - series: event_mirror_queue_depth{state="ready"}
        values: 0+100x29 3000x30
      - series: event_mirror_queue_depth{state="parked"}
        values: 10x60
      - series: event_mirror_api_requests_total{code="429"}
        values: 0+1x60
    alert_rule_test:
      - { alertname: EventMirrorBacklogGrowing, eval_time: 19m }
      - alertname: EventMirrorBacklogGrowing
        eval_time: 30m
        exp_alerts: &backlog
          - exp_labels: { severity: warning, namespace: event-mirror }
            exp_annotations:
              summary: Mirrors are late, and event-mirror is not catching up.
              runbook_url: docs/monitoring.md#troubleshoot-the-operator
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

  - name: work that is parked while no request fails is quiet
    interval: 1m
    input_series:
      - { series: 'event_mirror_queue_depth{state="ready"}', values: 0x30 }
      - { series: 'event_mirror_queue_depth{state="parked"}', values: 5000x30 }
      - { series: 'event_mirror_api_requests_total{code="200"}', values: 0+9x30 }
      - { series: 'event_mirror_api_requests_total{code="429"}', values: 3x30 }
    alert_rule_test:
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
          - exp_labels: { severity: warning, namespace: event-mirror, policy: rollouts, reason: Forbidden }
            exp_annotations:
              summary: A policy is not ready.
              runbook_url: docs/monitoring.md#troubleshoot-the-operator
              description: >-
                The policy rollouts has the reason Forbidden.
                To see why: kubectl get eventmirrorpolicy rollouts -o wide
