#!/usr/bin/env bash
# usage: sandbox.sh build-image.sh SOURCE-FOLDER TAG ARCHIVE
# Builds a Dockerfile with buildah. No registry is needed: the base images are put together from busybox, conda-forge's
# Node and the machine's glibc. The first build of a run also saves the images for workloads and for pod sandboxes.
set -euo pipefail
# shellcheck source=scripts/e2e/isolation.sh
source "$(dirname "$0")/isolation.sh"
source_folder=$1 tag=$2 archive=$3
work=$RUN_FOLDER/build
root=$work/base

buildah() { command buildah --root "$work/storage" --runroot /run/buildah --storage-driver overlay "$@"; }
save() { buildah push --quiet "$1" "docker-archive:$2:$1"; }

# Makes the image $1 from what is in $root now. The other arguments go to `buildah config`.
commit_root() {
  local container
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$root" /
  buildah config --env PATH=/usr/local/bin:/bin "${@:2}" "$container"
  buildah commit --quiet --rm "$container" "$1"
}

add_busybox() {
  local applet
  install -D "$DEBIAN_ROOT/bin/busybox" "$root/bin/busybox"
  for applet in $("$root/bin/busybox" --list | grep -vx busybox); do ln -s busybox "$root/bin/$applet"; done
  install -d "$root/etc" "$root/usr/bin"
  install -d -m 1777 "$root/tmp"
  ln -s /bin/env "$root/usr/bin/env"
  echo "root:x:0:0:root:/root:/bin/sh" >"$root/etc/passwd"
}

add_node() {
  local library
  install -D -t "$root/usr/local/bin" "$NODE_PREFIX/bin/node"
  for library in $(ldd "$NODE_PREFIX/bin/node" | grep -o '/\S*'); do
    case $library in
      # Node looks for these in ../lib.
      "$NODE_PREFIX"/*) install -D -t "$root/usr/local/lib" "$library" ;;
      *) install -D "$library" "$root$library" ;;
    esac
  done
}

add_npm() {
  cp -a "$NODE_PREFIX/lib/node_modules" "$root/usr/local/lib/"
  ln -s ../lib/node_modules/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
  # `npm ci` uses the machine's network, so it has to trust what the machine trusts.
  cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ca.crt"
}

make_base_images() {
  add_busybox
  commit_root localhost/busybox:e2e
  commit_root localhost/pause:e2e --user 65535 --entrypoint '["sleep", "2147483647"]'
  save localhost/busybox:e2e "$RUN_FOLDER/images/busybox.tar"
  save localhost/pause:e2e "$RUN_FOLDER/images/pause.tar"
  add_node
  commit_root localhost/node:runtime
  add_npm
  commit_root localhost/node:build --env NODE_EXTRA_CA_CERTS=/etc/ca.crt --env npm_config_audit=false
}

# Whatever its flags say, buildah reads /etc/containers and writes under /var. It also starts itself again with no
# environment, so its libraries have to appear in the usual place.
libraries=/usr/lib/x86_64-linux-gnu
install -D "$(dirname "$0")/config/image-policy.json" "$work/etc/containers/policy.json"
mount -t overlay -o "ro,lowerdir=$work/etc:/etc" overlay /etc
mount -t overlay -o "ro,lowerdir=$libraries:$DEBIAN_ROOT$libraries" overlay "$libraries"
for folder in /run /var/cache /var/lib /var/tmp; do mount -t tmpfs tmpfs "$folder"; done

[[ -d $root ]] || make_base_images
# buildah's default limits may be above ours, and root in a container may not raise a limit.
buildah build --isolation chroot --pull-never --ulimit "nofile=$(ulimit -Hn)" --ulimit nproc=4096 \
  --build-arg BUILD_IMAGE=localhost/node:build --build-arg RUNTIME_IMAGE=localhost/node:runtime \
  --tag "$tag" "$source_folder"
save "$tag" "$archive"
