/** The holds of the whole cluster, arranged by node. */
import { byName, distinct, groupBy } from "../../api/collections.ts";
import type { ClusterView } from "../model/cluster.ts";
import type { Node, NodeClaim } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Block } from "./block.ts";
import { duesOf, type Due, type Scope } from "./due.ts";
import { blocksIn } from "./holders.ts";
import { Tenant } from "./tenant.ts";

export interface DueNode {
  node: Node;
  claim?: NodeClaim;
  /** Empty if the node is not due, unless the scope has `allNodes`. */
  dues: Due[];
}

export interface AssessedNode extends DueNode {
  /** Ordered by name. Empty if `dues` is. */
  pods: Pod[];
  blocks: Block[];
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
export function dueNodesIn(cluster: ClusterView, scope: Scope, nowMs: number): DueNode[] {
  return [...cluster.nodes.values()].sort(byName).map((node) => {
    const claim = cluster.claimOf(node);
    return { node, claim, dues: duesOf(node, claim, scope, nowMs) };
  });
}

export function assessNodes(cluster: ClusterView, scope: Scope, nowMs: number): Assessment {
  const nodes = dueNodesIn(cluster, scope, nowMs).map((it) => ({
    ...it,
    pods: it.dues.length > 0 ? [...cluster.podsOn(it.node.name)].sort(byName) : [],
  }));
  const duesByNode = new Map(nodes.map(({ node, dues }) => [node, dues]));
  const namespaces = distinct(nodes.flatMap(({ pods }) => pods.map(({ namespace }) => namespace))).sort();
  const tenants = new Map(namespaces.map((namespace) => [namespace, new Tenant(cluster, namespace, nowMs)]));

  const blocks = [...tenants.values()].flatMap((tenant) => blocksIn(tenant, (node) => duesByNode.get(node) ?? []));
  const blocksByNode = groupBy(blocks, ({ due }) => due.node);
  return { cluster, nowMs, tenants, nodes: nodes.map((it) => ({ ...it, blocks: blocksByNode.get(it.node) ?? [] })) };
}
