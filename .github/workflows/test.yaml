# Runs the linters and the tests on each pull request. The steps are in .ci/run.
name: Test

on: pull_request

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # .ci/run takes promtool and Alertmanager from Debian 12, as root.
    container:
      image: node:20-bookworm
      # Some tests wait for orphaned processes to be gone, so something must reap them.
      options: --init
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Let git read the checkout, which belongs to the runner's user
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run
