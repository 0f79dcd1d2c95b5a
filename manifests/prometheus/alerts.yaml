# A Prometheus rule file. Scrape with honor_labels, so that `namespace` is the tenant's: see docs/monitoring.md.
groups:
  - name: event-mirror
    rules:
      # Only the leader reports holds, and last_over_time carries an alert across a failover. It also keeps a hold that
      # has ended, so `for` is at least as long. The chart puts its thresholds in place of these two numbers.
      - alert: EventMirrorLongHold
        expr: |
          time() - min by (namespace, state) (
            last_over_time(event_mirror_hold_since_timestamp_seconds{state!="Expiring"}[5m])
          ) > 14400
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A tenant has held a node for a long time.
          description: >-
            A pod or a PodDisruptionBudget in {{ $labels.namespace }} has held a {{ $labels.state }} node for
            {{ $value | humanizeDuration }}. To see which: kubectl event-mirror holds -n {{ $labels.namespace }}

      # Not by state, so that it goes on firing when an Expiring node starts to drain.
      - alert: EventMirrorDeadlineNear
        expr: |
          min by (namespace) (last_over_time(event_mirror_hold_deadline_timestamp_seconds[3m])) < time() + 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A tenant's pod will soon be deleted by force.
          description: >-
            Karpenter deletes a pod in {{ $labels.namespace }} at {{ $value | humanizeTimestamp }}, if it is still on
            its node. To see which: kubectl event-mirror holds -n {{ $labels.namespace }}

      # For clusters with no holds policy. A mirror shows neither that the node was wanted, nor that the block was unbroken.
      # The gauge covers every mirror, so the reasons that report a block are picked out.
      # Only the leader reports it, and last_over_time carries the alert across a failover.
      - alert: EventMirrorLongBlock
        expr: |
          time() - min by (namespace, kind, reason) (last_over_time(event_mirror_active_since_timestamp_seconds{
            reason=~"AwaitingPodCompletion|CordonAndDrainError|DeprovisioningBlocked|DisruptionBlocked|Drain|DrainFailed|FailedConsistencyCheck|FailedDraining|FailedInflightCheck|LikelyBlockingDisruption|ScaleDownFailed|WaitingBeforeForceDelete"
          }[5m])) > 4 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A block that was first reported over 4 hours ago has been reported again.
          description: >-
            A {{ $labels.kind }} in {{ $labels.namespace }} was first named in {{ $labels.reason }}
            {{ $value | humanizeDuration }} ago. The block may have come and gone, on a node that nobody wants removed.
            To see what holds a node now: kubectl event-mirror holds -n {{ $labels.namespace }}

      # Also true when no replica is scraped at all.
      - alert: EventMirrorNoLeader
        expr: absent(event_mirror_leader == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Nothing is being mirrored.
          description: No event-mirror replica reports that it leads. Check its pods, its Lease and the scrape.

      - alert: EventMirrorWatchStalled
        expr: min by (resource, source_namespace) (event_mirror_watch_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: event-mirror cannot see new Events or policies.
          description: >-
            The watch of {{ $labels.resource }}{{ with $labels.source_namespace }} in {{ . }}{{ end }} is down.
            The leader's log has the API server's answer.

      # The queue is bounded, so a backlog that has stopped growing may only be full. It has to shrink to be excused.
      - alert: EventMirrorBacklogGrowing
        expr: |
          sum(event_mirror_queue_depth) > 500
          unless sum(event_mirror_queue_depth) < 0.9 * sum(event_mirror_queue_depth offset 10m)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Mirrors are late, and event-mirror is not catching up.
          description: >-
            The queue holds {{ $value }} keys. If they are ready, raise --qps or narrow a policy.
            If they are parked, look for failing requests in the leader's log.

      - alert: EventMirrorPolicyNotReady
        expr: min by (policy, reason) (event_mirror_policy_ready) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A policy is not ready.
          description: >-
            The policy {{ $labels.policy }} has the reason {{ $labels.reason }}.
            To see why: kubectl get eventmirrorpolicy {{ $labels.policy }} -o wide
