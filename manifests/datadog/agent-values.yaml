# Generated from manifests/policies by `npm run generate`.
# Values for Datadog's Helm chart, if your agent filters or unbundles Events: see docs/monitoring.md.
# Delete the policies that you do not use, from their comment to the next.
datadog:
  kubernetesEvents:
    # Without this, Datadog's chart does not pass the list on to the agent.
    unbundleEvents: true
    collectedEventTypes:
      # Datadog's defaults
      - { kind: Pod, reasons: [Failed, BackOff, Unhealthy, FailedScheduling, FailedMount, FailedAttachVolume] }
      - { kind: Node, reasons: [TerminatingEvictedPod, NodeNotReady, Rebooted, HostPortConflict] }
      - { kind: CronJob, reasons: [SawCompletedJob] }
      # aks-upgrader
      - { source: upgrader, reasons: [Drain] }
      # drains
      - { source: cluster-autoscaler, reasons: [ScaleDownFailed, CordonAndDrainError, DrainFailed, AwaitingPodCompletion, WaitingBeforeForceDelete, Drain, GPUDriverUpgrade] }
      - { source: aws-node-termination-handler, reasons: [ScaleDownFailed, CordonAndDrainError, DrainFailed, AwaitingPodCompletion, WaitingBeforeForceDelete, Drain, GPUDriverUpgrade] }
      - { source: draino, reasons: [ScaleDownFailed, CordonAndDrainError, DrainFailed, AwaitingPodCompletion, WaitingBeforeForceDelete, Drain, GPUDriverUpgrade] }
      - { source: nvsentinel-node-drainer, reasons: [ScaleDownFailed, CordonAndDrainError, DrainFailed, AwaitingPodCompletion, WaitingBeforeForceDelete, Drain, GPUDriverUpgrade] }
      - { source: nodewright-controller, reasons: [ScaleDownFailed, CordonAndDrainError, DrainFailed, AwaitingPodCompletion, WaitingBeforeForceDelete, Drain, GPUDriverUpgrade] }
      - { source: nvidia-gpu-operator, reasons: [ScaleDownFailed, CordonAndDrainError, DrainFailed, AwaitingPodCompletion, WaitingBeforeForceDelete, Drain, GPUDriverUpgrade] }
      # gpu-faults
      - { source: eks-node-monitoring-agent, reasons: [GPUFault] }
      - { source: karpenter, reasons: [GPUFault] }
      - { source: eks-auto-mode/compute, reasons: [GPUFault] }
      - { source: custom-plugin-gpu-count, reasons: [GPUFault] }
      - { source: custom-plugin-xid-error, reasons: [GPUFault] }
      - { source: custom-plugin-nvlink-status, reasons: [GPUFault] }
      - { source: amdgpu-custom-plugin-monitor, reasons: [GPUFault] }
      - { source: kernel-monitor, reasons: [GPUFault] }
      # karpenter-hidden-blockers
      - { source: karpenter, reasons: [LikelyBlockingDisruption] }
      - { source: eks-auto-mode/compute, reasons: [LikelyBlockingDisruption] }
      # karpenter-warnings
      - { source: karpenter, reasons: [DisruptionBlocked, FailedDraining, Unconsolidatable, DeprovisioningBlocked, FailedConsistencyCheck, FailedInflightCheck] }
      - { source: eks-auto-mode/compute, reasons: [DisruptionBlocked, FailedDraining, Unconsolidatable, DeprovisioningBlocked, FailedConsistencyCheck, FailedInflightCheck] }
      # karpenter
      - { source: karpenter, reasons: [DisruptionBlocked, FailedDraining, Unconsolidatable, DeprovisioningBlocked, FailedConsistencyCheck, FailedInflightCheck] }
      - { source: eks-auto-mode/compute, reasons: [DisruptionBlocked, FailedDraining, Unconsolidatable, DeprovisioningBlocked, FailedConsistencyCheck, FailedInflightCheck] }
      # kyverno
      - { source: kyverno-admission, reasons: [PolicyViolation] }
      - { source: kyverno-scan, reasons: [PolicyViolation] }
      # node-holds
      - { source: event-mirror }
      # node-pressure
      - { source: kubelet, reasons: [EvictionThresholdMet, NodeHasDiskPressure, NodeHasInsufficientMemory, NodeHasInsufficientPID, SystemOOM, Rebooted] }
      # node-termination
      - { source: karpenter, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      - { source: eks-auto-mode/compute, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      - { source: aws-node-termination-handler, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      - { source: cluster-autoscaler, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      - { source: custom-scheduledevents-consolidated-plugin-monitor, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      - { source: custom-scheduledevents-consolidated-preempt-plugin-monitor, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      - { source: aks-node-termination-handler, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      - { source: kubelet, reasons: [SpotInterrupted, CapacityReservationInstanceInterrupted, InstanceStopping, InstanceTerminating, InstanceUnhealthy, TerminatingOnInterruption, DisruptionTerminating, TerminationGracePeriodExpiring, SpotInterruption, ScheduledEvent, StateChange, ASGLifecycle, SQSTermination, RebalanceRecommendation, ScaleDown, PreemptScheduled, RebootScheduled, RedeployScheduled, TerminateScheduled, FreezeScheduled, Preempt, Reboot, Redeploy, Terminate, Freeze, Shutdown] }
      # related takes any sender and any reason. These lines would let every Event about these kinds through:
      # - { kind: Pod }
      # - { kind: PodDisruptionBudget }
      # virtual-kubelet
      - { source: virtual-kubelet }
      - { source: virtual-kubelet/pod-controller }
