# For platform teams who want tenants to act. Use it in place of karpenter.yaml: with both, a tenant hears twice.
# Turns Karpenter's blocks into Warnings, and puts them on the pod's top owner too.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: karpenter-warnings
spec:
  source:
    namespaces: [default]
    components:
      - karpenter
      - eks-auto-mode/compute # EKS Auto Mode. With the forgery guard on, trust its user there or take this line out.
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
    # No advice, since no one cure fits every cause, and Karpenter reports blocks on nodes that it has no wish to remove.
    # node-holds.yaml knows both, and says what to do.
    message: "Karpenter says: {{message}}"
