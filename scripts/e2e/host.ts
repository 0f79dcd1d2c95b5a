/** What a machine needs in order to run our own cluster. */
import { existsSync, readFileSync } from "node:fs";
import { onPath } from "../lib/conda.ts";

const PROGRAMS = ["unshare", "nsenter", "setpriv", "apt-get", "dpkg", "git"];
const CAP_SYS_ADMIN = 1n << 21n;

function mayMakeNamespaces(): boolean {
  const [, capabilities = "0"] = /^CapEff:\s*(\w+)/m.exec(readFileSync("/proc/self/status", "utf8")) ?? [];
  return process.getuid?.() === 0 && (BigInt(`0x${capabilities}`) & CAP_SYS_ADMIN) !== 0n;
}

function unmetNeed(): string | undefined {
  const release = existsSync("/etc/os-release") ? readFileSync("/etc/os-release", "utf8") : "";
  if (!/^ID=debian$/m.test(release) || !/^VERSION_ID="12"$/m.test(release) || process.arch !== "x64") {
    return "Debian 12 on amd64, whose containerd it unpacks";
  }
  if (!mayMakeNamespaces()) return "root with CAP_SYS_ADMIN, to make namespaces and cgroups";
  if (!existsSync("/sys/fs/cgroup/memory/tasks")) return "cgroup v1 or hybrid cgroups, and this machine has neither";
  const missing = PROGRAMS.filter((program) => !onPath(program));
  return missing.length > 0 ? `${missing.join(", ")} on the PATH` : undefined;
}

export function checkHost(): void {
  const need = unmetNeed();
  if (!need) return;
  throw new Error(
    `Starting real kubelets needs ${need}. To use a disposable cluster such as kind's instead, set E2E_KUBECONFIG ` +
      "as docs/contributing.md shows.",
  );
}
