#!/usr/bin/env bash
# usage: sandbox.sh [UNSHARE-FLAG...] COMMAND...
# Runs a command in the run's cgroups, as the first process of a PID namespace, with mounts of its own. When the caller
# dies the kernel kills that process, and with it everything that it started.
set -euo pipefail
# shellcheck source=scripts/e2e/isolation.sh
source "$(dirname "$0")/isolation.sh"

enter_child_cgroup "event-mirror-e2e.$(basename "$RUN_FOLDER")" "$RUN_FOLDER/cgroups"
# In a session of its own, it does not get the terminal's Ctrl-C before the launcher has seen it.
exec setsid setpriv --pdeathsig KILL unshare --mount --uts --ipc --pid --mount-proc --kill-child "$@"
