/** A draining node uses up part of its NodePool's budget. Whoever holds it "delays" the nodes that wait for that budget. */
import { distinct, groupBy } from "../../api/collections.ts";
import type { ClusterView } from "../model/cluster.ts";
import { NODE_POOL_LABEL, type Node, type NodeWithClaim } from "../model/node.ts";
import type { Block } from "./block.ts";
import { isDraining } from "./due.ts";
import { exhaustedBudgetOf } from "./pool-budget.ts";

/**
 * By the name of each draining node that uses up a budget, the drifted nodes that wait behind it. This reads no pods, so
 * it does not say whether anyone holds the draining node. It is empty if the NodePools were not read.
 */
export function delaysIn(cluster: ClusterView, nowMs: number): Map<string, readonly Node[]> {
  const delays = new Map<string, readonly Node[]>();
  const nodesByPool = groupBy([...cluster.nodes.values()], ({ labels }) => labels[NODE_POOL_LABEL]);
  for (const pool of cluster.context.pools ?? []) {
    const members = (nodesByPool.get(pool.name) ?? []).map((node) => ({ node, claim: cluster.claimOf(node) }));
    const waiting = members.filter(awaitsReplacement).map(({ node }) => node);
    const exhausted = waiting.length > 0 ? exhaustedBudgetOf(pool, members, nowMs) : undefined;
    if (!exhausted) continue;
    // If the budget would allow nothing even with every drain finished, no holder is to blame for the wait.
    const down = exhausted.usedBy.filter(({ node, claim }) => !node.isReady && !isDraining(node, claim));
    if (down.length >= exhausted.allowed) continue;
    for (const { node, claim } of exhausted.usedBy) if (isDraining(node, claim)) delays.set(node.name, waiting);
  }
  return delays;
}

/** The nodes that wait behind those that these blocks hold, each once. */
export function nodesDelayedBy(blocks: readonly Block[]): Node[] {
  // The draining nodes of one pool share one list.
  return distinct(blocks.map(({ due }) => due.delayed)).flatMap((nodes) => nodes ?? []);
}

/** Whether the node has drifted, and Karpenter has yet to start on it. */
export function awaitsReplacement({ node, claim }: NodeWithClaim): boolean {
  return claim?.driftedMs !== undefined && !claim.isChosen && !isDraining(node, claim);
}
