# Optional, for Kubernetes 1.30 and later: kubectl apply -f manifests/forgery-guard.yaml
#
# Anyone who may write Events in a source namespace can pose as Karpenter, and event-mirror would copy their text to any
# tenant. This admission policy lets only the identities below write Events there under these components' names.
# Check them against your cluster first: if a controller runs as another user, its Events will be rejected.
#
# The Karpenter policies also admit eks-auto-mode/compute, whose user we do not know. Until you add it to `trusted`, or
# take it out of those policies, anyone can use that name. If you do not run EKS Auto Mode, add it with an empty list.
# Do the same for the AKS senders of node-termination, under whose names anyone can address every pod on a node:
# custom-scheduledevents-consolidated-plugin-monitor, custom-scheduledevents-consolidated-preempt-plugin-monitor and
# aks-node-termination-handler. The same goes for the health checks that gpu-faults lists.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: event-mirror-forgery-guard
  labels:
    app.kubernetes.io/name: event-mirror
spec:
  failurePolicy: Fail
  # Defaults are written out here and in matchResources, because GitOps tools compare each as a single value.
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: ["", events.k8s.io]
        apiVersions: [v1]
        resources: [events]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    # Exempts the operator: its mirrors keep the source's component, and their targets can be in a guarded namespace.
    - name: not-event-mirror
      expression: request.userInfo.username != 'system:serviceaccount:event-mirror:event-mirror'
  variables:
    # For each component, the users and groups that may write Events under its name.
    - name: trusted
      expression: >-
        {
          'karpenter': ['system:serviceaccount:kube-system:karpenter', 'system:serviceaccount:karpenter:karpenter'],
          'cluster-autoscaler': ['system:serviceaccount:kube-system:cluster-autoscaler'],
          'aws-node-termination-handler': ['system:serviceaccount:kube-system:aws-node-termination-handler'],
          'kubelet': ['system:nodes']
        }
    # Each Events API has two fields that name the sender. An update is checked against both the old and the new object.
    - name: claimed
      expression: >-
        (oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]).map(e, [
          e.?source.?component.orValue(''), e.?reportingComponent.orValue(''),
          e.?deprecatedSource.?component.orValue(''), e.?reportingController.orValue('')
        ])
  validations:
    - expression: >-
        variables.claimed.all(names, names.all(name, !(name in variables.trusted) ||
          variables.trusted[name].exists(who, who == request.userInfo.username || who in request.userInfo.groups)))
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not write Events under a trusted component name in ' + request.namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: event-mirror-forgery-guard
  labels:
    app.kubernetes.io/name: event-mirror
spec:
  policyName: event-mirror-forgery-guard
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {}
    # Every namespace in any policy's source.namespaces.
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: [default, kube-system]
