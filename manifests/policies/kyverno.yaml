# For Kyverno v1.11 and later, which reports a blocked change only on the ClusterPolicy.
# Copies the Event onto the workload in its `related` field. A blocked create leaves no object, and so is not copied.
# Where Kyverno only audits, it also writes to the object itself: drop kyverno-scan if that is enough for you.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: kyverno
  annotations:
    eventmirror.dev/fields: spec.mirror.repeatEvery # The operator stops this policy if an outdated CRD prunes this field.
spec:
  source:
    namespaces: [default]
    components: [kyverno-admission, kyverno-scan]
    reasons: [PolicyViolation]
  find:
    related: true
    # A rule's message is free text, so it must not be used to find targets.
    presets: []
  target:
    kinds: [Pod, Deployment.apps, StatefulSet.apps, DaemonSet.apps, Job.batch, CronJob.batch]
  mirror:
    repeatEvery: 30m
