/** The holds of the whole cluster, arranged by node. */
import { byName, distinct, groupBy } from "../../api/collections.ts";
import type { ClusterView } from "../model/cluster.ts";
import type { Node, NodeWithClaim } from "../model/node.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";
import type { Block } from "./block.ts";
import { underuseOf } from "./consolidation/underuse.ts";
import type { NodeUse } from "./consolidation/verdict.ts";
import { delaysIn } from "./delays.ts";
import { withoutHolders } from "./drainers/choose.ts";
import { karpenterChoice } from "./drainers/karpenter.ts";
import { duesOf, type Due, type Findings, type Scope } from "./due.ts";
import { blocksIn } from "./holders.ts";
import { KarpenterEvents } from "./karpenter-events.ts";
import { Tenant } from "./tenant.ts";
import { blocksAwaitingStatus } from "./unjudged.ts";

export interface DueNode extends NodeWithClaim {
  /** Empty if the node is not due, unless the scope has `allNodes`. */
  dues: Due[];
}

export interface AssessedNode extends DueNode {
  /** Ordered by name. Empty if `dues` is. */
  pods: Pod[];
  blocks: Block[];
  /** The PDBs that may hold the node, but have no status to judge by. */
  unjudgedPdbs: Pdb[];
  /** Present if the node was checked for consolidation. */
  use?: NodeUse;
}

export interface Assessment {
  cluster: ClusterView;
  nowMs: number;
  /** Every node, ordered by name. */
  nodes: AssessedNode[];
  /** By name, the namespaces that have a pod in `nodes`. */
  tenants: ReadonlyMap<string, Tenant>;
}

/** Every node with the reasons for which it is due, ordered by name. This needs no pods. */
export function dueNodesIn(
  cluster: ClusterView,
  scope: Scope,
  nowMs: number,
  findingsOf?: (node: Node) => Findings,
): DueNode[] {
  const events = new KarpenterEvents(cluster.context.events, nowMs);
  return [...cluster.nodes.values()].sort(byName).map((node) => {
    const claim = cluster.claimOf(node);
    const findings = { ...findingsOf?.(node), blockedRepair: events.blockedRepairOf(node, claim) };
    return { node, claim, dues: duesOf(node, claim, scope, nowMs, findings) };
  });
}

/** `uses` has the nodes that were checked for consolidation. Each of those gets a state, if only `NotDue`. */
export function assessNodes(
  cluster: ClusterView,
  scope: Scope,
  nowMs: number,
  uses?: ReadonlyMap<string, NodeUse>,
): Assessment {
  const delays = delaysIn(cluster, nowMs);
  const findingsOf = ({ name }: Node): Findings => ({
    delayed: delays.get(name),
    underuse: underuseOf(uses?.get(name)),
  });
  const nodes = dueNodesIn(cluster, scope, nowMs, findingsOf).map(({ node, claim, dues }) => {
    const use = uses?.get(node.name);
    if (use && dues.length === 0) dues.push({ node, claim, state: "NotDue", drainer: withoutHolders(karpenterChoice) });
    return { node, claim, dues, use, pods: dues.length > 0 ? [...cluster.podsOn(node.name)].sort(byName) : [] };
  });
  const duesByNode = new Map(nodes.map(({ node, dues }) => [node, dues]));
  const namespaces = distinct(nodes.flatMap(({ pods }) => pods.map(({ namespace }) => namespace))).sort();
  const tenants = new Map(namespaces.map((namespace) => [namespace, new Tenant(cluster, namespace, nowMs)]));

  const byNode = (find: typeof blocksIn): Map<Node, Block[]> =>
    groupBy(
      [...tenants.values()].flatMap((tenant) => find(tenant, (node) => duesByNode.get(node) ?? [])),
      ({ due }) => due.node,
    );
  const [blocks, awaitingStatus] = [byNode(blocksIn), byNode(blocksAwaitingStatus)];
  const assessed = nodes.map((it) => ({
    ...it,
    blocks: blocks.get(it.node) ?? [],
    unjudgedPdbs: distinct(
      (awaitingStatus.get(it.node) ?? []).flatMap(({ holder }) =>
        holder.kind === "Pod" || holder.hasStatus ? [] : holder,
      ),
    ),
  }));
  return { cluster, nowMs, tenants, nodes: assessed };
}
