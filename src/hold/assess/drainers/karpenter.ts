/** Karpenter's two sets of rules, as in its pkg/utils/pdb, pkg/utils/pod and node terminator. */
import type { Pod } from "../../model/pod.ts";
import type { Drainer } from "./drainer.ts";
import { eviction } from "./eviction.ts";

/** The rules by which Karpenter drains a node that is being deleted. */
export const karpenterDrain: Drainer = {
  ...eviction,
  evicts: (pod) => !isLeftOnNode(pod),
  ignores: isLeftOnNode,
  objection(pod, { drain }, { nowMs }) {
    // On a node that will expire, the annotation matters only if it is still active when the drain begins.
    const isProtected = isProtectedAt(pod, Math.max(nowMs, drain?.startMs ?? 0));
    return isProtected && !isLeftOnNode(pod) ? "DoNotDisrupt" : undefined;
  },
  cordonsFirst: false,
  waitsPastGracePeriod: false,
};

/** The rules by which Karpenter decides whether it may disrupt a node at all. Until it may, it does not touch the node. */
export const karpenterChoice: Drainer = {
  ...karpenterDrain,
  objection: (pod, _, { nowMs }) => (isProtectedAt(pod, nowMs) ? "DoNotDisrupt" : undefined),
  // This is stricter than the Eviction API: a Pending pod counts, and so does almost any pod that is not ready.
  refusingPdbs(pod, pdbs) {
    const [pdb, another] = pdbs;
    if (!pdb || another) return pdbs;
    return pdb.disruptionsAllowed === 0 && !(pdb.alwaysAllowsUnready && pod.ready === false) ? pdbs : [];
  },
  attemptsEviction: false,
};

function isLeftOnNode({ template }: Pod): boolean {
  return template.isStatic || template.toleratesDisruption;
}

function isProtectedAt({ protectedUntilMs = 0 }: Pod, timeMs: number): boolean {
  return protectedUntilMs > timeMs;
}
