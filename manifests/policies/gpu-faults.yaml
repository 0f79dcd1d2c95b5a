# For tenants who run on GPUs, and want to know whether the hardware or their own code failed.
# When a health check reports trouble with a node's GPUs, writes an Event on each pod there that requests one.
# node-problem-detector ships no GPU check, so this lists the usual ones. Add yours if its text names no process.
# If you use the forgery guard, add the users of all these components but karpenter there, or remove them.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: gpu-faults
  annotations:
    # The operator stops this policy if an outdated CRD prunes one of these fields.
    eventmirror.dev/fields: spec.source.when spec.find.podsOnNode.resources spec.mirror.repeatEvery
spec:
  source:
    namespaces: [default]
    kinds: [Node]
    components:
      - eks-node-monitoring-agent
      # For a fatal fault, the EKS agent only sets a condition on the Node. Karpenter reports that change as an Event.
      - karpenter
      - eks-auto-mode/compute
      # node-problem-detector: the checks of AKS, that of the AMD GPU operator, and a kernel log rule for NVIDIA's Xid.
      - custom-plugin-gpu-count
      - custom-plugin-xid-error
      - custom-plugin-nvlink-status
      - amdgpu-custom-plugin-monitor
      - kernel-monitor
    # Skips recoveries and checks that could not run. Also skips what is no fault of the GPU: a crash in NCCL, and the
    # Xid errors that NVIDIA's device plugin puts down to the application.
    when: >-
      event.reason == 'AcceleratedHardwareReady'
      ? (event.type == 'Warning' || event.message.contains('-> False'))
      && !event.message.matches('(DCGMError|NvidiaNCCLError|NvidiaXID(13|31|43|45|68)Warning)[:,]')
      : (event.reason in ['GPUMissing', 'XIDErrorIsPresent', 'NVLinkStatusBad', 'AMDGPUIsDown']
      || event.message.contains('NVRM: Xid'))
      && !event.message.matches('is now: (False|Unknown)|message: "Error: |Xid [(][^)]*[)]: (13|31|43|45|68),')
    maxAge: 15m
  find:
    related: false
    presets: []
    podsOnNode:
      # Add any other name that your device plugin gives a GPU. Pods that use only a ResourceClaim are not found.
      resources:
        - nvidia.com/gpu*
        - nvidia.com/mig-*
        - amd.com/gpu*
        # The partitions of an AMD GPU, such as amd.com/cpx_nps4.
        - amd.com/spx_*
        - amd.com/dpx_*
        - amd.com/tpx_*
        - amd.com/qpx_*
        - amd.com/cpx_*
        - aws.amazon.com/neuron*
  target:
    kinds: [Pod]
  mirror:
    type: Warning
    reason: GPUFault
    message: "A GPU on this pod's node, which may not be one that this pod uses, reported: {{message}}"
    repeatEvery: 30m
