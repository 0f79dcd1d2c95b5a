# Publishes the image, the chart, install.yaml and the executables for a tag such as v0.3.0.
# The steps are in scripts/release.sh.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  # An executable is a copy of the Node that builds it, so each platform builds its own.
  executable:
    strategy:
      matrix:
        include:
          - { platform: linux-amd64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-amd64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: windows-amd64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: npm ci --ignore-scripts
      - run: npm run executable
      - name: Try it on a saved cluster
        shell: bash
        run: release/kubectl-event_mirror holds -f test/fixtures/bundles --at 2026-03-04T12:00:00Z | grep stats-clickhouse
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: release/
          if-no-files-found: error

  release:
    needs: executable
    # It has buildah, helm, kubectl and gh.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ghcr.io
      REPOSITORY: ${{ github.repository }}
      TAG: ${{ github.ref_name }}
      OUT: release
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Package the chart and install.yaml
        run: scripts/release.sh package
      - uses: actions/download-artifact@v5
        with:
          path: ${{ runner.temp }}/executables
      - name: Archive the executables
        run: scripts/release.sh archive "$RUNNER_TEMP/executables"
      - name: Build the image
        # GitHub links a package to the repository that this label names.
        run: scripts/release.sh build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$REPOSITORY"
      - name: Push the image and the chart
        run: scripts/release.sh push
        env:
          REGISTRY_USER: ${{ github.actor }}
          REGISTRY_PASSWORD: ${{ github.token }}
      - name: Create the release
        run: scripts/release.sh announce
        env:
          GH_TOKEN: ${{ github.token }}
