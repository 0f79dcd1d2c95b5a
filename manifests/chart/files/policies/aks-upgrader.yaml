# Generated from manifests/policies/aks-upgrader.yaml by `npm run generate`.
# For AKS, whose upgrader names the pod that blocks a drain without its namespace.
# The name is looked up among the pods on the node. If two namespaces have such a pod, neither gets the Event.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: aks-upgrader
  annotations:
    eventmirror.dev/fields: spec.mirror.repeatEvery # The operator stops this policy if an outdated CRD prunes this field.
spec:
  source:
    namespaces: [default]
    kinds: [Node]
    components: [upgrader]
    reasons: [Drain]
  find:
    related: false
    presets: []
    patterns:
      - kind: Pod
        regex: '\(usually a pdb\): \[?(?P<name>[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)'
  target:
    kinds: [Pod]
  mirror:
    # The upgrader's own message, without the names of any other pods that it lists.
    message: "Eviction blocked by Too many Requests (usually a pdb): {{target.name}}"
    repeatEvery: 30m
