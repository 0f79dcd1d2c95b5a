/** Any tool that cordons a node and calls the Eviction API for each pod, such as kured or a managed upgrade. */
import type { Pdb } from "../../model/pdb.ts";
import { isDaemonSetPod, type Pod } from "../../model/pod.ts";
import type { Drainer } from "./drainer.ts";

export const eviction: Drainer = {
  evicts: (pod) => !isBoundToNode(pod),
  ignores: isBoundToNode,
  awaitsCompletion: () => false,
  objection: () => undefined,
  refusingPdbs,
  attemptsEviction: true,
  cordonsFirst: true,
  waitsPastGracePeriod: true,
  listsPodsAgain: true,
};

/** Static pods and DaemonSet pods would only come back to the same node, so a drain leaves them in place. */
function isBoundToNode(pod: Pod): boolean {
  return pod.template.isStatic || isDaemonSetPod(pod);
}

/** The API server's answer to an eviction, as in Kubernetes' pkg/registry/core/pod/storage/eviction.go. */
function refusingPdbs(pod: Pod, pdbs: Pdb[]): Pdb[] {
  const [pdb, another] = pdbs;
  if (pod.isPending || !pdb) return [];
  if (another) return pdbs;
  const hasEnoughHealthyPods = pdb.currentHealthy >= pdb.desiredHealthy && pdb.desiredHealthy > 0;
  if (!pod.ready && (pdb.alwaysAllowsUnready || hasEnoughHealthyPods)) return [];
  return pdb.disruptionsAllowed <= 0 || pdb.isStatusBehind ? pdbs : [];
}
