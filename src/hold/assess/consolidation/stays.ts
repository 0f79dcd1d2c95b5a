/** Why an autoscaler keeps a node that is not due. advice/stays.ts has the words. */
import type { Pod } from "../../model/pod.ts";
import { karpenterChoice } from "../drainers/karpenter.ts";
import type { Due } from "../due.ts";
import { blocksOf } from "../holders.ts";
import type { AssessedNode } from "../nodes.ts";
import type { Surroundings, Wait } from "../waits.ts";
import type { Verdict } from "./verdict.ts";

/** The waits that only consolidation has. */
export type Stay =
  | Extract<Verdict, { reason: "PoolPolicy" | "ConsolidateAfter" | "Undecided" }>
  /** Karpenter does not look for a cheaper node to replace one that `hasProtectedPods`. */
  | (Extract<Verdict, { reason: "Needed" }> & { hasProtectedPods: boolean });

/** Undefined if no autoscaler runs the node, or if it would remove the node. */
export function stayOf(assessed: AssessedNode, { events, tenants, nodesByName }: Surroundings): Wait | undefined {
  const { node, claim, use, pods } = assessed;
  if (!use) return undefined;
  const { verdict } = use;
  if (verdict.reason === "AlreadyDue" || verdict.reason === "Underutilized") return undefined;
  if (verdict.reason === "PoolBudget") {
    const { pool, budget, disruption } = verdict;
    const usedBy = budget.usedBy.flatMap((it) => nodesByName.get(it.node.name) ?? []);
    return { reason: "PoolBudget", pool, exhausted: { ...budget, usedBy }, disruption };
  }
  if (verdict.reason !== "Needed" && verdict.reason !== "Undecided") return verdict;
  if (claim?.isChosen) return { reason: "Replacement" };

  const ifWanted: Due = { node, claim, state: "Underutilized", drainer: karpenterChoice };
  const isProtected = (pod: Pod): boolean => {
    const tenant = tenants.get(pod.namespace);
    return tenant !== undefined && blocksOf(pod, ifWanted, tenant).length > 0;
  };
  const hasProtectedPods = use.autoscaler === "karpenter" && pods.some(isProtected);
  // Karpenter does not consider a node that has a holder, so an Event about such a node is from before the holder came.
  const refusal = hasProtectedPods ? undefined : events.refusalToConsolidate(node, claim);
  if (refusal) return { reason: "Karpenter", message: refusal.message };
  return verdict.reason === "Needed" ? { ...verdict, hasProtectedPods } : verdict;
}
