# Generated from manifests/policies/karpenter.yaml by `npm run generate`.
# For anyone who runs Karpenter, and the one to start with.
# Tells the pod or the PodDisruptionBudget that Karpenter names as the reason why a node has to stay.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: karpenter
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
