# shellcheck shell=bash
# Functions that keep the cluster away from the machine's settings. The other scripts source this file.

# Otherwise mount keeps a table in /run/mount, which may still be the machine's.
mount() { command mount --no-mtab "$@"; }

# Prints a line for each cgroup hierarchy: its folder under /sys/fs/cgroup, this process's cgroup, and its controllers.
hierarchies() {
  local controllers cgroup folder
  while IFS=: read -r _ controllers cgroup; do
    folder=${controllers#name=}
    echo "/sys/fs/cgroup/${folder:-unified} $cgroup $controllers"
  done </proc/self/cgroup
}

# Moves this shell into the cgroup $1 under its present one, so that any limit on the caller still applies.
# Each folder is added to the file $2 before it is made, so that clean-up.sh finds it even after a SIGKILL.
enter_child_cgroup() {
  local all hierarchy cgroup controllers parent
  all=$(hierarchies)
  while read -r hierarchy cgroup controllers; do
    parent=$hierarchy${cgroup%/}
    # The kernel also lists hierarchies that are not mounted.
    [[ -d $hierarchy ]] || continue
    if [[ ! -d $parent ]]; then
      echo "Cannot find this process's cgroup, $parent. In a container, run with --cgroupns=private." >&2
      return 1
    fi
    echo "$parent/$1" >>"$2"
    mkdir -p "$parent/$1"
    case ,$controllers, in
      # A cpuset takes no process until it has CPUs and memory.
      *,cpuset,*) cp "$parent"/cpuset.{cpus,mems} "$parent/$1/" ;;
      # By default the whole cgroup would get no more of a busy machine than one process does.
      *,cpu,*) echo 8192 >"$parent/$1/cpu.shares" ;;
    esac
    echo "$BASHPID" >"$parent/$1/cgroup.procs"
  done <<<"$all"
}

# Needs new mount, network and cgroup namespaces. It makes /sys and /proc/sys read-only, except for our own cgroups and
# our own network's sysctls. The kubelet then takes our cgroup for the root, and makes /kubepods inside it.
protect_kernel_settings() {
  local hierarchy controllers
  umount --no-mtab --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r hierarchy _ controllers; do
    mkdir "$hierarchy"
    if [[ -z $controllers ]]; then
      mount -t cgroup2 cgroup2 "$hierarchy"
    else
      mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$hierarchy"
    fi
  done < <(hierarchies)

  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
}

# Needs a new mount namespace. It leaves the run's folder and the folders $@ writable, the latter as empty ones.
protect_files() {
  local folder
  mount --bind "$RUN_FOLDER" "$RUN_FOLDER"
  mount -o remount,bind,ro /
  for folder in "$@"; do mount -t tmpfs tmpfs "$folder"; done
}
