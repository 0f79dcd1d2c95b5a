/** Which drainer's rules apply to a node. */
import type { NamedDrainer } from "../../../api/names.ts";
import { DO_NOT_DISRUPT, SCALE_DOWN_DISABLED, type Node, type NodeClaim } from "../../model/node.ts";
import { withClusterApi } from "./cluster-api.ts";
import { clusterAutoscaler } from "./cluster-autoscaler.ts";
import type { Drainer } from "./drainer.ts";
import { eviction } from "./eviction.ts";
import { karpenterChoice } from "./karpenter.ts";
import { kubectlDrain } from "./kubectl-drain.ts";

const NAMED: Record<NamedDrainer, Drainer> = { "kubectl-drain": kubectlDrain, "cluster-autoscaler": clusterAutoscaler };

/** For a node that Karpenter is not removing: the drainer that the user named, or else plain eviction. */
export function drainerFor(node: Node, name?: NamedDrainer): Drainer {
  const chosen = name ? NAMED[name] : eviction;
  const drainer = node.isClusterApiNode ? withClusterApi(chosen) : chosen;
  const isProtected = chosen === clusterAutoscaler && node.scaleDownDisabled;
  return isProtected ? withoutHolders(drainer, SCALE_DOWN_DISABLED) : drainer;
}

export function drainerForDrift(node: Node, claim: NodeClaim): Drainer {
  if (node.doNotDisrupt) return withoutHolders(karpenterChoice, DO_NOT_DISRUPT);
  // With a terminationGracePeriod, Karpenter starts to replace a drifted node whatever its pods and PDBs say.
  return claim.graceMs === undefined ? karpenterChoice : withoutHolders(karpenterChoice);
}

/** For a node whose fate does not depend on its pods, so that no pod or PDB can be blamed. */
export function withoutHolders(drainer: Drainer, protectedBy?: string): Drainer {
  return { ...drainer, ignores: () => true, objection: () => undefined, protectedBy };
}
