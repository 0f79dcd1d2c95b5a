# Generated from manifests/policies/karpenter.yaml by `npm run generate`.
# For anyone who runs Karpenter, and the one to start with.
# When Karpenter names a pod or a PodDisruptionBudget as the reason that it cannot remove a node, copies the Event there.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: karpenter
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
  mirror:
    repeatEvery: 30m
