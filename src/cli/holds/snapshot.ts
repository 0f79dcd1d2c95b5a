import { durationMs } from "../../api/duration.ts";
import { DEFAULT_EXPIRING_WITHIN } from "../../api/policy-schema.ts";
import type { Labels } from "../../api/selector.ts";
import { duesOf, notDue, type Due } from "../../hold/due.ts";
import type { Budget, NodeClaim, Node, Pod } from "../../hold/objects.ts";

export interface Question {
  /** Every namespace when absent. */
  namespace?: string;
  allNodes: boolean;
  nowMs: number;
  labelColumns: readonly string[];
}

/** A cluster at one moment, as far as the question goes. */
export interface Snapshot {
  nodes: Node[];
  claims: NodeClaim[];
  pods: Pod[];
  budgets: Budget[];
  namespaceLabels: Map<string, Labels | undefined>;
  /** What the reader must know to trust the answer. */
  notes: string[];
}

/** The nodes to judge, by name. */
export function duesIn(
  { nodes, claims }: Pick<Snapshot, "nodes" | "claims">,
  { nowMs, allNodes }: Question,
): Map<string, Due[]> {
  const claimsByNode = new Map(claims.map((claim) => [claim.nodeName, claim]));
  const dues = new Map<string, Due[]>();
  for (const node of nodes) {
    const claim = claimsByNode.get(node.name);
    const found = duesOf(node, claim, nowMs, durationMs(DEFAULT_EXPIRING_WITHIN));
    if (found.length > 0 || allNodes) dues.set(node.name, found.length > 0 ? found : [notDue(node, claim)]);
  }
  return dues;
}
