# Generated from manifests/policies/gpu-faults.yaml by `npm run generate`.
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
    # Skips recoveries, a check that could not run, and the crash of a process in NCCL, which is no fault of the node.
    when: >-
      event.reason == 'AcceleratedHardwareReady'
      ? (event.type == 'Warning' || event.message.contains('-> False'))
      && !event.message.matches('(DCGMError|NvidiaNCCLError)[:,]')
      : (event.reason in ['GPUMissing', 'XIDErrorIsPresent', 'NVLinkStatusBad', 'AMDGPUIsDown']
      || event.message.contains('NVRM: Xid'))
      && !event.message.matches('is now: (False|Unknown)|message: "Error: ')
    maxAge: 15m
  find:
    related: false
    presets: []
    podsOnNode:
      # Add any other name that your device plugin gives a GPU. Pods that use only a ResourceClaim are not found.
      resources:
        - nvidia.com/gpu
        - nvidia.com/gpu.shared
        - nvidia.com/mig-1g.5gb
        - nvidia.com/mig-1g.10gb
        - nvidia.com/mig-1g.20gb
        - nvidia.com/mig-2g.10gb
        - nvidia.com/mig-2g.20gb
        - nvidia.com/mig-3g.20gb
        - nvidia.com/mig-3g.40gb
        - nvidia.com/mig-4g.20gb
        - nvidia.com/mig-4g.40gb
        - nvidia.com/mig-7g.40gb
        - nvidia.com/mig-7g.80gb
        - amd.com/gpu
        - aws.amazon.com/neuron
        - aws.amazon.com/neuroncore
        - aws.amazon.com/neurondevice
  target:
    kinds: [Pod]
  mirror:
    type: Warning
    reason: GPUFault
    message: "A GPU on this pod's node, which may not be one that this pod uses, reported: {{message}}"
    repeatEvery: 30m
