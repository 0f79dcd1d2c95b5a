# For clusters whose nodes are drained by cluster-autoscaler, aws-node-termination-handler, draino, NVSentinel,
# NodeWright or the NVIDIA GPU operator. Copies their Events onto each pod that a drain failed on or is waiting for.
# When a PDB makes draino's drain time out, its Event names no pod and is not copied. node-holds.yaml covers that case.
# On OpenShift, add the namespace openshift-machine-config-operator,
# the component machineconfigcontroller-nodecontroller and the reason DrainThresholdExceeded.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: drains
  annotations:
    eventmirror.dev/fields: spec.mirror.repeatEvery # The operator stops this policy if an outdated CRD prunes this field.
spec:
  source:
    namespaces: [default]
    kinds: [Node]
    components:
      - cluster-autoscaler
      - aws-node-termination-handler
      - draino
      - nvsentinel-node-drainer
      - nodewright-controller
      - nvidia-gpu-operator
    reasons:
      - ScaleDownFailed # cluster-autoscaler
      - CordonAndDrainError # aws-node-termination-handler
      - DrainFailed # draino
      - AwaitingPodCompletion # NVSentinel
      - WaitingBeforeForceDelete # NVSentinel
      - Drain # NodeWright
      - GPUDriverUpgrade # the NVIDIA GPU operator
  find:
    presets: [cluster-autoscaler, kubectl-drain, generic]
  target:
    kinds: [Pod]
  mirror:
    repeatEvery: 30m
