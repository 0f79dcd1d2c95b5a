# Generated from manifests/policies/related.yaml by `npm run generate`.
# For clusters whose controllers fill in an Event's `related` field.
# Copies any such Event onto the pod or PodDisruptionBudget in that field. The message is not searched for targets.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: related
spec:
  find:
    related: true
    presets: []
