#!/usr/bin/env bash
# The steps of a release, in order. Each needs REGISTRY (a host), REPOSITORY (owner/name), TAG (v0.3.0) and OUT (a folder).
#
#   package    Writes the chart and install.yaml to OUT. Needs helm and kubectl.
#   archive    Writes an archive of each executable, their checksums and a krew manifest to OUT. Its argument is a folder
#              with one subfolder for each platform, such as linux-amd64, that has what `npm run executable` built there.
#   build      Builds the image for amd64 and arm64. Further arguments go to buildah.
#              BUILD_IMAGE and RUNTIME_IMAGE replace the Dockerfile's base images.
#   push       Pushes the image, then the chart, as REGISTRY_USER with REGISTRY_PASSWORD.
#   announce   Creates the GitHub release, with the files that package and archive wrote. Needs gh.
set -euo pipefail

fail() {
  echo "error: $*" >&2
  exit 2
}

: "${REGISTRY:?}" "${REPOSITORY:?}" "${TAG:?}" "${OUT:?}"
root=$(cd "$(dirname "$0")/.." && pwd)
version=$(sed -n 's/^version: //p' "$root/manifests/chart/Chart.yaml")
[[ $TAG == "v$version" ]] ||
  fail "the tag is $TAG, and the version is $version. Set it in package.json, run npm run generate, and tag that commit."

# A registry takes only lower case, and a GitHub name may have capitals.
image=$(tr '[:upper:]' '[:lower:]' <<<"$REGISTRY/$REPOSITORY")
chart=$OUT/event-mirror-$version.tgz
list=localhost/event-mirror-release:$version

package() {
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cp -R "$root/crds" "$root/manifests" "$work"
  mkdir -p "$OUT"

  sed -e "s|^  repository: .*|  repository: $image|" \
    -e "s|^runbookBaseUrl: .*|runbookBaseUrl: ${GITHUB_SERVER_URL:-https://github.com}/$REPOSITORY/blob/$TAG|" \
    "$root/manifests/chart/values.yaml" >"$work/manifests/chart/values.yaml"
  helm package "$work/manifests/chart" --destination "$OUT"

  # It has no policy, since kubectl cannot apply a CRD and an object of that kind at once.
  cat >"$work/kustomization.yaml" <<YAML
resources: [manifests]
images: [{name: event-mirror, newName: "$image", newTag: "$version"}]
YAML
  kubectl kustomize "$work" >"$OUT/install.yaml"
}

archive() {
  local built=${1:?name the folder that has the executables} folder platform program file
  local home=${GITHUB_SERVER_URL:-https://github.com}/$REPOSITORY
  mkdir -p "$OUT"
  : >"$OUT/checksums.txt"
  cat >"$OUT/event-mirror.yaml" <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: event-mirror
spec:
  version: $TAG
  homepage: $home
  shortDescription: Show which pods and PDBs block a node's removal
  description: |
    Shows what each node that is due for removal is waiting for, which pods and
    PodDisruptionBudgets hold it, and what their owners can do about it.
    It needs nothing installed in the cluster.
  platforms:
YAML
  for folder in "$built"/*-*/; do
    platform=$(basename "$folder")
    program=kubectl-event_mirror
    [[ $platform != windows-* ]] || program+=.exe
    [[ -f $folder$program ]] || fail "there is no $folder$program."
    # A workflow's artifact does not keep the permissions of its files.
    chmod 755 "$folder$program"
    file=kubectl-event_mirror-$version-$platform.tar.gz
    tar -czf "$OUT/$file" -C "$folder" "$program" THIRD-PARTY-NOTICES.txt
    (cd "$OUT" && shasum -a 256 "$file" >>checksums.txt)
    cat >>"$OUT/event-mirror.yaml" <<YAML
    - selector:
        matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
      uri: $home/releases/download/$TAG/$file
      sha256: "$(tail -n 1 "$OUT/checksums.txt" | cut -d ' ' -f 1)"
      bin: $program
YAML
  done
}

build() {
  # buildah would add to the list of an earlier run.
  buildah manifest rm "$list" &>/dev/null || true
  native=linux/$(buildah info --format '{{.host.arch}}')
  builder=$(pull BUILD_IMAGE "$native")
  for platform in linux/amd64 linux/arm64; do
    runtime=$(pull RUNTIME_IMAGE "$platform")
    # Some versions of buildah do not set BUILDPLATFORM for a FROM line.
    buildah build --platform "$platform" --manifest "$list" --build-arg "BUILDPLATFORM=$native" \
      --build-arg "BUILD_IMAGE=$builder" --build-arg "RUNTIME_IMAGE=$runtime" "$@" "$root"
  done
}

# Prints the id of a base image for one platform. Given one name for both stages, buildah can use the build stage's
# image for the last stage too, and still label the result as arm64.
pull() {
  buildah pull --quiet --policy always --platform "$2" "${!1:-$(sed -n "s/^ARG $1=//p" "$root/Dockerfile")}"
}

push() {
  [[ -f $chart ]] || fail "there is no $chart. Run the step package first."
  local login=("--username=${REGISTRY_USER:?}" --password-stdin "$REGISTRY")
  buildah login "${login[@]}" <<<"${REGISTRY_PASSWORD:?}"
  helm registry login "${login[@]}" <<<"$REGISTRY_PASSWORD"
  buildah manifest push --all "$list" "docker://$image:$version"
  helm push "$chart" "oci://$image/charts"
}

announce() {
  local prerelease=false
  [[ $version != *-* ]] || prerelease=true
  local files=("$OUT"/{install.yaml,checksums.txt,event-mirror.yaml} "$chart" "$OUT/kubectl-event_mirror-$version"-*.tar.gz)
  gh release create "$TAG" "${files[@]}" --repo "$REPOSITORY" --verify-tag --prerelease="$prerelease" \
    --generate-notes --notes "The image is \`$image:$version\`, and the chart is \`oci://$image/charts/event-mirror\`."
}

case ${1:-} in
  package | archive | build | push | announce) "$@" ;;
  *) fail "name a step: package, archive, build, push or announce." ;;
esac
