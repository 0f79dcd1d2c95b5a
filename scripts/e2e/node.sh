#!/usr/bin/env bash
# usage: node.sh NAME ADDRESS POD-CIDR
# The first process of a node. It runs containerd and the kubelet, and stops or starts the kubelet when a test asks.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=scripts/e2e/isolation.sh
source "$here/isolation.sh"
name=$1 address=$2 pods=$3
folder=$RUN_FOLDER/$name

hostname "$name"
protect_kernel_settings
mkdir -p "$folder"/{lib,log}
mount --bind "$folder/lib" /var/lib
mount --bind "$folder/log" /var/log
mount -t tmpfs tmpfs /run

# The kubelet exits unless these sysctls have its values or it can set them. It is shown plain files in their place.
for setting in kernel/panic=10 kernel/panic_on_oops=1 kernel/keys/root_maxbytes=25000000 \
  kernel/keys/root_maxkeys=1000000 vm/overcommit_memory=1 vm/panic_on_oom=0; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
# Containers need shared mounts. unshare has cut these off from the machine's, so they are shared only within the node.
mount --make-rshared /

mkdir -p /run/cni/config
ln -s "$DEBIAN_ROOT/usr/lib/cni" /run/cni/bin
sed "s|POD_CIDR|$pods|" "$here/config/cni.json" >/run/cni/config/pods.conflist
containerd --config "$here/config/containerd.toml" &>"$RUN_FOLDER/logs/$name-containerd" &
until ctr version &>/dev/null; do
  kill -0 $!
  sleep 0.5
done
for archive in "$RUN_FOLDER"/images/*.tar; do
  # The tests keep the operator on the first node, and its images are large.
  [[ $name == node-1 || $archive != */operator-*.tar ]] || continue
  ctr --namespace k8s.io images import "$archive"
done

kubelet_pid=
start_kubelet() {
  [[ -z $kubelet_pid ]] || return 0
  kubelet --config "$here/config/kubelet.yaml" --kubeconfig "$RUN_FOLDER/$name.kubeconfig" --node-ip "$address" \
    --max-open-files "$(ulimit -Hn)" &>>"$RUN_FOLDER/logs/$name-kubelet" &
  kubelet_pid=$!
}
stop_kubelet() {
  kill -KILL "$kubelet_pid"
  wait "$kubelet_pid" || true
  kubelet_pid=
}

mkfifo "$folder/kubelet-actions"
start_kubelet
# The pipe is opened for writing too, so that it does not end when a test closes it.
while read -r action; do "${action}_kubelet"; done <>"$folder/kubelet-actions"
