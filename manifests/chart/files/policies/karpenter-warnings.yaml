# Generated from manifests/policies/karpenter-warnings.yaml by `npm run generate`.
# Like karpenter.yaml, but the copies are Warnings, and are also written on the pod's top owner, such as its Deployment.
# Use only one of the two policies, or tenants get each Event twice.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: karpenter-warnings
  annotations:
    eventmirror.dev/fields: spec.mirror.repeatEvery # The operator stops this policy if an outdated CRD prunes this field.
spec:
  source:
    namespaces: [default]
    components:
      - karpenter
      - eks-auto-mode/compute # EKS Auto Mode. If you use the forgery guard, add its user there or remove this line.
    reasons:
      - DisruptionBlocked
      - FailedDraining
      - Unconsolidatable
      - DeprovisioningBlocked # until v0.32
      - FailedConsistencyCheck # until v1.1
      - FailedInflightCheck # v0.27
  find:
    presets: [karpenter, generic]
  target:
    owner: Top
  mirror:
    type: Warning
    # This gives no advice, because the fix depends on the cause, and Karpenter also reports blocks on nodes that it
    # does not want to remove. node-holds.yaml knows the cause and the node's state, and says what to do.
    message: "Karpenter says: {{message}}"
    repeatEvery: 30m
