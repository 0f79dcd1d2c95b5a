# For an overlay's `resources`. Read forgery-guard.yaml first: it lists who may write Events under which name.
# An overlay that moves or renames the ServiceAccount must also patch its name in the guard's matchConditions.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - forgery-guard.yaml
