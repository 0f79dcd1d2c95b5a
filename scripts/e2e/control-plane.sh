#!/usr/bin/env bash
# usage: sandbox.sh --net --cgroup control-plane.sh API-ADDRESS NODE...
# Runs the control plane, and starts each node in namespaces inside its own. It ends when any of them does.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=scripts/e2e/isolation.sh
source "$here/isolation.sh"
api_address=$1 nodes=("${@:2}")

protect_kernel_settings
protect_files /run
cd "$RUN_FOLDER"

# The nodes are 10.200.0.11 and up, on one bridge. Node N has the pods in 10.244.N.0/24.
ip link set lo up
ip address add "$api_address/32" dev lo
ip link add nodes up type bridge
ip address add 10.200.0.1/24 dev nodes
echo 1 >/proc/sys/net/ipv4/ip_forward

etcd --data-dir=etcd --unsafe-no-fsync &>logs/etcd &
# The nodes' names do not resolve, so `kubectl exec` has to reach them by address.
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs \
  --bind-address="$api_address" --secure-port=443 --service-cluster-ip-range="$api_address/24" \
  --advertise-address=10.200.0.1 --endpoint-reconciler-type=none --kubelet-preferred-address-types=InternalIP \
  --token-auth-file=tokens.csv --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction \
  --admission-control-config-file="$here/config/admission.yaml" --service-account-issuer="https://$api_address" \
  --service-account-key-file=service-accounts.key --service-account-signing-key-file=service-accounts.key \
  &>logs/kube-apiserver &
until kubectl --kubeconfig=admin.kubeconfig get --raw=/readyz &>/dev/null; do
  kill -0 $!
  sleep 1
done

common=(--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0)
kube-scheduler "${common[@]}" &>logs/kube-scheduler &
# The grace period is six of the kubelets' heartbeats (config/kubelet.yaml), so a stopped one is soon noticed.
kube-controller-manager "${common[@]}" --node-monitor-grace-period=30s --root-ca-file=certs/apiserver.crt \
  --use-service-account-credentials --service-account-private-key-file=service-accounts.key \
  --flex-volume-plugin-dir=/run/flex-volumes &>logs/kube-controller-manager &

number=0
for node in "${nodes[@]}"; do
  number=$((number + 1))
  address=10.200.0.1$number pods=10.244.$number.0/24
  ip netns add "$node"
  ip link add "$node" up master nodes type veth peer name eth0 netns "$node"
  ip -netns "$node" link set lo up
  ip -netns "$node" link set eth0 up
  ip -netns "$node" address add "$address/24" dev eth0
  ip -netns "$node" route add default via 10.200.0.1
  ip route add "$pods" via "$address"
  (
    enter_child_cgroup "$node" /dev/null
    exec nsenter --net="/run/netns/$node" unshare --mount --uts --ipc --cgroup --pid --mount-proc --kill-child \
      "$here/node.sh" "$node" "$address" "$pods"
  ) &>"logs/$node" &
done
wait -n
