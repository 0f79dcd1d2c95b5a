#!/usr/bin/env bash
# usage: clean-up.sh RUN-FOLDER
# Removes a run's cgroups and its folder. Its processes are already dying, and its mounts and networks go with them.
set -euo pipefail
# A second Ctrl-C must not leave the work half done.
trap '' INT TERM HUP
folder=$1

if [[ -e $folder/cgroups ]]; then
  while read -r cgroup; do
    # The kernel refuses to remove a cgroup until its last process has gone.
    while [[ -d $cgroup ]] && ! find "$cgroup" -type d -delete 2>/dev/null; do
      if ((SECONDS > 120)); then
        echo "error: $cgroup still has processes. The next run will try again to remove it and $folder." >&2
        exit 1
      fi
      sleep 0.2
    done
  done <"$folder/cgroups"
fi
rm -rf --one-file-system "$folder"
