# For tenants whose pods are evicted or restarted by trouble on the node.
# The kubelet's own text is left out: SystemOOM names a process, which may be another tenant's.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: node-pressure
  annotations:
    eventmirror.dev/fields: spec.mirror.repeatEvery # The operator stops this policy if an outdated CRD prunes this field.
spec:
  source:
    namespaces: [default]
    kinds: [Node]
    components: [kubelet]
    reasons:
      - EvictionThresholdMet
      - NodeHasDiskPressure
      - NodeHasInsufficientMemory
      - NodeHasInsufficientPID
      - SystemOOM
      - Rebooted
    maxAge: 15m
  find:
    related: false
    presets: []
    podsOnNode: {}
  target:
    kinds: [Pod]
  mirror:
    type: Warning
    message: "The kubelet reported {{reason}} on this pod's node. The cause may be any pod there, or the node itself."
    repeatEvery: 30m
