# For an overlay's `resources`. Read forgery-guard.yaml first: it lists who may write Events under which name.
# Replace that list with a patch:
#
#   patches:
#     - target: { kind: ValidatingAdmissionPolicy }
#       patch: |
#         - op: replace
#           path: /spec/variables/0/expression
#           value: "{'karpenter': ['system:serviceaccount:infra:karpenter'], 'eks-auto-mode/compute': []}"
#
# An overlay that moves or renames the ServiceAccount must also patch its name in the guard's matchConditions.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - forgery-guard.yaml
