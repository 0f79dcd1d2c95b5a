# For tenants on spot or autoscaled nodes, who want to know why their pod died.
# Writes an Event on every pod of a node that is being interrupted, paused, restarted or terminated.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: node-termination
  annotations:
    # The operator stops this policy if an outdated CRD prunes one of these fields.
    eventmirror.dev/fields: spec.source.when spec.mirror.repeatEvery
spec:
  source:
    namespaces: [default]
    kinds: [Node, NodeClaim]
    components:
      - karpenter
      - eks-auto-mode/compute # EKS Auto Mode. If you use the forgery guard, add its user there or remove this line.
      - aws-node-termination-handler
      - cluster-autoscaler
      # AKS. If you use the forgery guard, add the users of these three components there or remove them.
      - custom-scheduledevents-consolidated-plugin-monitor # AKS's node problem detector
      - custom-scheduledevents-consolidated-preempt-plugin-monitor
      - aks-node-termination-handler
      - kubelet
    reasons:
      # Karpenter
      - SpotInterrupted
      - CapacityReservationInstanceInterrupted
      - InstanceStopping
      - InstanceTerminating
      - InstanceUnhealthy
      - TerminatingOnInterruption
      - DisruptionTerminating
      - TerminationGracePeriodExpiring
      # aws-node-termination-handler, with emitKubernetesEvents on
      - SpotInterruption
      - ScheduledEvent
      - StateChange
      - ASGLifecycle
      - SQSTermination
      - RebalanceRecommendation
      # cluster-autoscaler
      - ScaleDown
      # AKS's node problem detector
      - PreemptScheduled
      - RebootScheduled
      - RedeployScheduled
      - TerminateScheduled
      - FreezeScheduled
      # aks-node-termination-handler
      - Preempt
      - Reboot
      - Redeploy
      - Terminate
      - Freeze
      # The kubelet
      - Shutdown
    # Skips unrelated Events with the same reasons: failures of AKS's plugin, cancelled shutdowns and instance launches.
    when: >-
      event.reason.endsWith('Scheduled')
      ? event.message.matches(r'^(\(combined from similar events\): )?(Scheduled: |Started\.)')
      : !event.message.contains('shutdown cancellation') && !event.message.contains('ASG Lifecycle Launch')
    maxAge: 15m
  find:
    related: false
    presets: []
    podsOnNode: {}
  target:
    kinds: [Pod]
  mirror:
    repeatEvery: 30m
