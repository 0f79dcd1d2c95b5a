# Generated from manifests/policies/virtual-kubelet.yaml by `npm run generate`.
# For tenants whose pods run on a virtual-kubelet provider that writes Events on its Node.
# Copies such an Event onto the pod that it names. The virtual-kubelet library itself writes Events only on Pods, so
# those on the Node come from the provider. To reach every pod on the node instead, list the provider's reasons and add
# `find.podsOnNode: {}`.
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: virtual-kubelet
spec:
  source:
    namespaces: [default]
    kinds: [Node]
    # The library's convention is <name of the node>/pod-controller. Put in your nodes' names, or see what is sent with
    #   kubectl get events -n default --field-selector involvedObject.name=<the virtual node> -o wide
    components: [virtual-kubelet, virtual-kubelet/pod-controller]
  find:
    related: true
    presets: [generic]
    patterns:
      # The guest-kubelet provider. Events that list groups are skipped, as group names contain namespaces.
      - kind: Pod
        regex: '^no mirror for guest (?P<namespace>[-a-z0-9]+)/(?P<name>[-a-z0-9.]+): host node [-a-z0-9.]+ resolves to no group \([-a-z]+\)$'
  target:
    kinds: [Pod]
