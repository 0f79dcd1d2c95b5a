# Generated from manifests/policies/node-holds.yaml by `npm run generate`.
# For every cluster that replaces or upgrades nodes, with or without Karpenter.
# Writes an Event on each pod and PodDisruptionBudget that holds a node, that is, blocks its removal. The Event gives the
# cause, any deadline and the fix. Another Event follows when the hold ends.
# A workload that has kept an underused node from being removed for an hour gets one Normal Event.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: node-holds
  annotations:
    eventmirror.dev/fields: spec.holds # The operator stops this policy if an outdated CRD prunes this field.
spec:
  holds:
    states: [Draining, Drifted, Cordoned, Expiring, Underutilized]
  target:
    owner: Top
