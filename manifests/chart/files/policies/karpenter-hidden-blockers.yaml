# Generated from manifests/policies/karpenter-hidden-blockers.yaml by `npm run generate`.
# Prefer node-holds.yaml, which finds every blocking pod and PDB itself, and also reports when a hold ends.
# Karpenter names only the first blocker that it finds on a node. When a pod or a PDB blocks a node, this policy writes
# an Event on every do-not-disrupt pod there. It omits Karpenter's message, which may name another tenant's object.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: karpenter-hidden-blockers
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
    reasons: [DisruptionBlocked]
    # Skips Events in which the node itself is the cause, such as being uninitialized or nominated for a pending pod.
    when: >-
      event.message.matches(r'(?i)^(\(combined from similar events\): )?(cannot disrupt \w+: )?(pod (\S+ )?has |pdb |eviction does not support multiple pdbs)')
  find:
    related: false
    presets: []
    podsOnNode:
      annotations:
        karpenter.sh/do-not-disrupt: "true"
  target:
    kinds: [Pod]
  mirror:
    reason: LikelyBlockingDisruption
    message: >-
      Inferred by event-mirror, not reported by Karpenter: Karpenter cannot disrupt this pod's node,
      and this pod's karpenter.sh/do-not-disrupt annotation is enough to hold it.
    repeatEvery: 30m
