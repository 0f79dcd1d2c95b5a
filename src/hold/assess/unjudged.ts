/** What we cannot judge must never pass for nothing. The command names it, and the operator ends no hold that depends on it. */
import type { Node, NodeClaim } from "../model/node.ts";
import { isActive } from "../model/pod.ts";
import type { Block } from "./block.ts";
import type { Due } from "./due.ts";
import { PdbIndex } from "./pdb-index.ts";
import type { Tenant } from "./tenant.ts";

/** Without its NodeClaim, we cannot tell whether a Karpenter node is due. One that is being deleted is due anyway. */
export function lacksClaim(node: Node, claim: NodeClaim | undefined): boolean {
  return node.isKarpenterNode && !claim && node.deletedMs === undefined;
}

/**
 * What may hold a node because a PDB has no status yet. The Eviction API refuses the pods of such a PDB, but that is
 * not its owner's fault and normally lasts a moment. Any other PDB of the same pod may hold by the overlap.
 */
export function blocksAwaitingStatus(tenant: Tenant, duesOf: (node: Node) => readonly Due[]): Block[] {
  const { cluster, pods } = tenant;
  const withoutStatus = pods[0] ? cluster.pdbsWithoutStatusIn(pods[0].namespace) : [];
  if (withoutStatus.length === 0) return [];
  const index = new PdbIndex(withoutStatus);
  return pods.filter(isActive).flatMap((pod) => {
    const [node, selecting] = [cluster.nodes.get(pod.nodeName), index.selecting(pod)];
    if (!node || selecting.length === 0) return [];
    const pdbs = [...selecting, ...tenant.pdbsOf(pod)];
    return duesOf(node)
      .filter(({ drainer }) => !drainer.ignores(pod))
      .flatMap((due) =>
        due.drainer
          .refusingPdbs(pod, pdbs)
          .map((holder): Block => ({ due, holder, pod, cause: "BudgetBroken", tenant })),
      );
  });
}
