# A k9s plugin: press Shift-H on a node or a namespace to see its holds. To install it, see docs/command.md#in-k9s.
#
# k9s fills in the variables. They reach the shell as arguments and never as code. KUBECONFIG is passed on so that the
# command reads the cluster that k9s shows, also after `k9s --kubeconfig`.
plugins:
  event-mirror-node:
    shortCut: Shift-H
    description: Holds
    scopes: [nodes]
    command: sh
    background: false
    args:
      - -c
      - |
        KUBECONFIG="$1" kubectl event-mirror holds --context="$2" --by=node --all-nodes --node="$3"
        printf '\nPress Enter to return to k9s. ' && read -r _
      - sh
      - $KUBECONFIG
      - $CONTEXT
      - $NAME
  event-mirror-namespace:
    shortCut: Shift-H
    description: Holds
    scopes: [namespaces]
    command: sh
    background: false
    args:
      - -c
      # k9s lists a row named "all" among the namespaces.
      - |
        if [ "$3" = all ]; then set -- "$1" "$2" --all-namespaces; else set -- "$1" "$2" --namespace="$3"; fi
        KUBECONFIG="$1" kubectl event-mirror holds --context="$2" "$3"
        printf '\nPress Enter to return to k9s. ' && read -r _
      - sh
      - $KUBECONFIG
      - $CONTEXT
      - $NAME
