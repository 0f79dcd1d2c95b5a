# Generated from manifests/prometheus/alerts.yaml by `npm run generate`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: event-mirror
  namespace: event-mirror
  labels:
    app.kubernetes.io/name: event-mirror
spec:
  groups:
    - name: event-mirror
      interval: 15s
      rules:
        - alert: EventMirrorLongHold
          expr: |
            (
              max by (namespace, exported_namespace, state) (
                timestamp(event_mirror_hold_since_timestamp_seconds{state!~"Expiring|NotDue"})
                - event_mirror_hold_since_timestamp_seconds
              ) > 14400
            or
              time() - min by (namespace, exported_namespace, state) (
                last_over_time(event_mirror_hold_since_timestamp_seconds[5m])
              )
              and on (namespace, exported_namespace, state) ALERTS{alertname="EventMirrorLongHold"}
              unless on (namespace, exported_namespace) event_mirror_namespace_labels
            )
            * on (namespace, exported_namespace) group_left (label_team)
            topk by (namespace, exported_namespace) (1, group by (namespace, exported_namespace, label_team) (
              event_mirror_namespace_labels{label_team!=""}
              or on (namespace, exported_namespace) ALERTS{alertname="EventMirrorLongHold"}
              or on (namespace, exported_namespace) event_mirror_namespace_labels
            ))
          labels:
            severity: warning
          annotations:
            summary: A tenant has held a node for a long time.
            runbook_url: '{{ $holders := printf "event_mirror_holder_nodes{namespace=%q, exported_namespace=%q, state=%q}" $labels.namespace $labels.exported_namespace $labels.state -}} {{ $cause := "" }}{{ range query $holders | sortByLabel "cause" -}} {{ if eq $cause "" "BudgetUsedUp" }}{{ $cause = .Labels.cause }}{{ end }}{{ end -}} docs/holds.md{{ with $cause }}#{{ toLower . }}{{ end }}'
            description: '{{ $tenant := or $labels.exported_namespace $labels.namespace -}} {{ $holders := printf "event_mirror_holder_nodes{namespace=%q, exported_namespace=%q, state=%q}" $labels.namespace $labels.exported_namespace $labels.state -}} The namespace {{ $tenant }} has held a {{ $labels.state }} node for {{ $value | humanizeDuration }}. {{ range printf "group by (kind, name, cause) (%s)" $holders | query | sortByLabel "name" -}} Holder: {{ .Labels.kind }} {{ .Labels.name }} ({{ .Labels.cause }}). {{ end -}} For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n {{ $tenant }}'
        - alert: EventMirrorDeadlineNear
          expr: |
            (
              min by (namespace, exported_namespace) (
                event_mirror_hold_deadline_timestamp_seconds
                < timestamp(event_mirror_hold_deadline_timestamp_seconds) + 3600
                and on (namespace, exported_namespace, policy, state) (
                  event_mirror_holder_nodes{cause!="BudgetUsedUp"}
                  or timestamp(event_mirror_hold_since_timestamp_seconds) - event_mirror_hold_since_timestamp_seconds > 5 * 60
                  or event_mirror_hold_deadline_timestamp_seconds < time() + 5 * 60
                  or event_mirror_hold_deadline_timestamp_seconds
                    and on (namespace, exported_namespace) ALERTS{alertname="EventMirrorDeadlineNear"}
                )
              )
            or
              min by (namespace, exported_namespace) (last_over_time(event_mirror_hold_deadline_timestamp_seconds[5m]))
              and on (namespace, exported_namespace) ALERTS{alertname="EventMirrorDeadlineNear"}
              unless on (namespace, exported_namespace) event_mirror_namespace_labels
            )
            * on (namespace, exported_namespace) group_left (label_team)
            topk by (namespace, exported_namespace) (1, group by (namespace, exported_namespace, label_team) (
              event_mirror_namespace_labels{label_team!=""}
              or on (namespace, exported_namespace) ALERTS{alertname="EventMirrorDeadlineNear"}
              or on (namespace, exported_namespace) event_mirror_namespace_labels
            ))
          labels:
            severity: warning
          annotations:
            summary: A tenant's pod will soon be deleted by force.
            runbook_url: '{{ $holders := printf "event_mirror_holder_nodes{namespace=%q, exported_namespace=%q} and on (namespace, exported_namespace, policy, state) event_mirror_hold_deadline_timestamp_seconds == %.0f" $labels.namespace $labels.exported_namespace $value -}} {{ $cause := "" }}{{ range query $holders | sortByLabel "cause" -}} {{ if eq $cause "" "BudgetUsedUp" }}{{ $cause = .Labels.cause }}{{ end }}{{ end -}} docs/holds.md{{ with $cause }}#{{ toLower . }}{{ end }}'
            description: '{{ $tenant := or $labels.exported_namespace $labels.namespace -}} {{ $holders := printf "event_mirror_holder_nodes{namespace=%q, exported_namespace=%q} and on (namespace, exported_namespace, policy, state) event_mirror_hold_deadline_timestamp_seconds == %.0f" $labels.namespace $labels.exported_namespace $value -}} Karpenter deletes a pod in {{ $tenant }} at {{ $value | humanizeTimestamp }}, if it is still on its node. {{ range printf "group by (kind, name, cause) (%s)" $holders | query | sortByLabel "name" -}} Holder: {{ .Labels.kind }} {{ .Labels.name }} ({{ .Labels.cause }}). {{ end -}} For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n {{ $tenant }}'
        - alert: EventMirrorLongWait
          expr: |
            max by (state) (
              timestamp(event_mirror_unheld_since_timestamp_seconds{state!="Expiring"})
              - event_mirror_unheld_since_timestamp_seconds
            ) > 43200
            or
            time() - min by (state) (last_over_time(event_mirror_unheld_since_timestamp_seconds[5m]))
            and on (state) ALERTS{alertname="EventMirrorLongWait"}
            unless on (state) event_mirror_unheld_since_timestamp_seconds
          labels:
            severity: warning
            namespace: event-mirror
          annotations:
            summary: A node has been due for a long time, and no tenant holds or delays it.
            runbook_url: docs/holds.md#my-node-will-not-go
            description: "A node has been {{ $labels.state }} for {{ $value | humanizeDuration }} with no pod or PDB in its way. To see what it waits for: kubectl event-mirror holds -A --by node"
        - alert: EventMirrorLongBlock
          expr: |
            max by (namespace, exported_namespace, kind, reason) (
              timestamp(event_mirror_active_since_timestamp_seconds{
                reason=~"AwaitingPodCompletion|CordonAndDrainError|DeprovisioningBlocked|DisruptionBlocked|Drain|DrainFailed|FailedConsistencyCheck|FailedDraining|FailedInflightCheck|LikelyBlockingDisruption|ScaleDownFailed|WaitingBeforeForceDelete"
              }) - event_mirror_active_since_timestamp_seconds
            ) > 4 * 3600
            or
            time() - min by (namespace, exported_namespace, kind, reason) (
              last_over_time(event_mirror_active_since_timestamp_seconds[5m])
            )
            and on (namespace, exported_namespace, kind, reason) ALERTS{alertname="EventMirrorLongBlock"}
            unless on (namespace, exported_namespace, kind, reason) event_mirror_active_since_timestamp_seconds
          labels:
            severity: warning
          annotations:
            summary: A block that was first reported over 4 hours ago has been reported again.
            runbook_url: docs/holds.md
            description: "{{ $tenant := or $labels.exported_namespace $labels.namespace -}} A {{ $labels.kind }} in {{ $tenant }} was first named in {{ $labels.reason }} {{ $value | humanizeDuration }} ago. The block may have come and gone, on a node that nobody wants removed. To see what holds a node now: kubectl event-mirror holds -n {{ $tenant }}"
        - alert: EventMirrorNoLeader
          expr: absent(event_mirror_leader == 1)
          for: 5m
          labels:
            severity: warning
            namespace: event-mirror
          annotations:
            summary: Nothing is being mirrored.
            runbook_url: docs/monitoring.md#troubleshoot-the-operator
            description: No event-mirror replica reports that it leads. Check its pods, its Lease and the scrape.
        - alert: EventMirrorWatchStalled
          expr: min by (resource, source_namespace) (event_mirror_watch_up) == 0
          for: 5m
          labels:
            severity: warning
            namespace: event-mirror
          annotations:
            summary: event-mirror cannot see new Events or policies.
            runbook_url: docs/monitoring.md#troubleshoot-the-operator
            description: The watch of {{ $labels.resource }}{{ with $labels.source_namespace }} in {{ . }}{{ end }} is down. The leader's log has the API server's answer.
        - alert: EventMirrorBacklogGrowing
          expr: |
            sum(
              event_mirror_queue_depth{state!="parked"}
              or event_mirror_queue_depth and on () rate(event_mirror_api_requests_total{code=~"0|403|429|5.."}[5m]) > 0
            ) > 500
            unless sum(event_mirror_queue_depth) < 0.9 * sum(event_mirror_queue_depth offset 10m)
          for: 15m
          labels:
            severity: warning
            namespace: event-mirror
          annotations:
            summary: Mirrors are late, and event-mirror is not catching up.
            runbook_url: docs/monitoring.md#troubleshoot-the-operator
            description: The queue holds {{ $value }} keys. If they are ready, raise --qps or narrow a policy. If they are parked, look for failing requests in the leader's log.
        - alert: EventMirrorPolicyNotReady
          expr: min by (policy, reason) (event_mirror_policy_ready) == 0
          for: 15m
          labels:
            severity: warning
            namespace: event-mirror
          annotations:
            summary: A policy is not ready.
            runbook_url: docs/monitoring.md#troubleshoot-the-operator
            description: "The policy {{ $labels.policy }} has the reason {{ $labels.reason }}. To see why: kubectl get eventmirrorpolicy {{ $labels.policy }} -o wide"
