/** What stops cluster-autoscaler, with its default flags, from removing a node (its simulator/drainability/rules). */
import type { Pod } from "../../model/pod.ts";
import type { Drainer } from "./drainer.ts";
import { eviction } from "./eviction.ts";

const KNOWN_CONTROLLERS = ["ReplicaSet", "StatefulSet", "Job", "ReplicationController"];
/** A pod in kube-system that has no PDB blocks a scale-down until it is this old. */
export const SYSTEM_POD_MS = 3_600_000;
/** Before this minor version, such a pod blocks at any age. cluster-autoscaler's version follows the cluster's. */
const SYSTEM_POD_LIMIT_SINCE = 33;
/** The default of `--expendable-pods-priority-cutoff`. Pods with a lower priority go with their node, unasked. */
const EXPENDABLE_BELOW = -10;

export const clusterAutoscaler: Drainer = {
  ...eviction,
  evicts: (pod) => !ignores(pod),
  ignores,

  objection(pod, { node }, tenant) {
    const { safeToEvict, localVolumes } = pod.template;
    if (ignores(pod) || safeToEvict === "true") return undefined;
    if (safeToEvict === "on-completion") return "WaitCompleted";
    if (!KNOWN_CONTROLLERS.includes(pod.controller?.kind ?? "")) return "NotReplicated";
    if (pod.namespace === "kube-system" && tenant.pdbsOf(pod).length === 0) {
      const hasLimit = (node.kubeletMinor ?? Infinity) >= SYSTEM_POD_LIMIT_SINCE;
      // Past the limit the pod is declared drainable, so the rules below are never asked.
      return hasLimit && tenant.nowMs >= pod.createdMs + SYSTEM_POD_MS ? undefined : "SystemPod";
    }
    if (safeToEvict === "false") return "NotSafeToEvict";
    return localVolumes.length > 0 ? "LocalStorage" : undefined;
  },

  // The annotation skips cluster-autoscaler's own check of PDBs, but the pod still goes through the Eviction API.
  refusingPdbs(pod, pdbs) {
    const byEviction = eviction.refusingPdbs(pod, pdbs);
    if (pod.template.safeToEvict === "true") return byEviction;
    return pdbs.filter((pdb) => pdb.disruptionsAllowed <= 0 || byEviction.includes(pdb));
  },
  attemptsEviction: false,
  cordonsFirst: false,
  ignoresAlwaysAllow: true,
  localStorage: { volumesOf: ({ template }) => template.localVolumes, allowedBy: "annotation" },
};

/** Unlike a drain, cluster-autoscaler takes any controller of the kind DaemonSet for one, whatever its API group. */
function ignores({ template, controller }: Pod): boolean {
  const isDaemon = controller?.kind === "DaemonSet" || template.actsAsDaemon;
  return template.isStatic || isDaemon || template.priority < EXPENDABLE_BELOW;
}
