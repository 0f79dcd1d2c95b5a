/** What stops cluster-autoscaler, with its default flags, from removing a node (its simulator/drainability/rules). */
import type { Pod } from "../../model/pod.ts";
import type { Drainer } from "./drainer.ts";
import { eviction } from "./eviction.ts";

const KNOWN_CONTROLLERS = ["ReplicaSet", "StatefulSet", "Job", "ReplicationController"];
/** A pod in kube-system that has no PDB blocks a scale-down until it is this old. */
export const SYSTEM_POD_MS = 3_600_000;

export const clusterAutoscaler: Drainer = {
  ...eviction,
  ignores,

  objection(pod, _, tenant) {
    if (ignores(pod)) return undefined;
    const { safeToEvict, localVolumes } = pod.template;
    if (safeToEvict === "on-completion") return "WaitCompleted";
    if (!KNOWN_CONTROLLERS.includes(pod.controller?.kind ?? "")) return "NotReplicated";
    const isYoung = tenant.nowMs < pod.createdMs + SYSTEM_POD_MS;
    if (pod.namespace === "kube-system" && isYoung && tenant.pdbsOf(pod).length === 0) return "SystemPod";
    if (safeToEvict === "false") return "NotSafeToEvict";
    return localVolumes.length > 0 ? "LocalStorage" : undefined;
  },

  refusingPdbs: (_, pdbs) => pdbs.filter(({ disruptionsAllowed }) => disruptionsAllowed <= 0),
  attemptsEviction: false,
  cordonsFirst: false,
  localStorage: { volumesOf: ({ template }) => template.localVolumes, allowedBy: "annotation" },
};

function ignores(pod: Pod): boolean {
  return eviction.ignores(pod) || pod.template.actsAsDaemon || pod.template.safeToEvict === "true";
}
