# For an overlay's `components`. It makes the Datadog agent collect the operator's metrics.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: annotations.yaml
