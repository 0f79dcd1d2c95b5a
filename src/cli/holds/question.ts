/** What the `holds` command has been asked, and what it has to read for that. */
import { durationMs } from "../../api/duration.ts";
import type { NamedDrainer } from "../../api/names.ts";
import { DEFAULT_EXPIRING_WITHIN } from "../../api/policy-schema.ts";
import { selects, type Labels, type Selector } from "../../api/selector.ts";
import { awaitsReplacement } from "../../hold/assess/delays.ts";
import { isDraining, isDrainUnderWay, isDue, type Scope } from "../../hold/assess/due.ts";
import { dueNodesIn, type DueNode } from "../../hold/assess/nodes.ts";
import { lacksClaim } from "../../hold/assess/unjudged.ts";
import type { Cluster } from "../../hold/model/cluster.ts";
import type { Context } from "../../hold/model/context.ts";
import type { Node } from "../../hold/model/node.ts";
import { toPod, toPodWithoutScheduling } from "../../hold/model/pod.ts";
import type { OwnerSource } from "../../hold/owner-reader.ts";

export interface Question {
  /** Every namespace if absent. */
  namespace?: string;
  by: "namespace" | "node";
  allNodes: boolean;
  consolidation?: boolean;
  drainer?: NamedDrainer;
  nodeSelector?: Selector;
  nodeNames?: readonly string[];
  nowMs: number;
  labelColumns: readonly string[];
}

/** A cluster at one moment, read from the API server or from files. */
export interface Snapshot {
  cluster: Cluster;
  /** Returns the source of the owners in these namespaces, which are the ones that have holds. */
  ownersIn: (namespaces: readonly string[]) => OwnerSource;
  namespaceLabels: ReadonlyMap<string, Labels | undefined>;
  /** What the user must know in order to trust the answer, such as what could not be read. */
  notes: string[];
}

/** How many small lists are in flight at once. Each holds a page in memory. */
export const CONCURRENT_LISTS = 8;
/** In any cluster, up to this many lists of single namespaces cost less than one list of the whole. */
const FEW_NAMESPACES = 20;
/** One list of the whole cluster is cheaper than more small lists than this for each node that the cluster has. */
const LISTS_PER_NODE = 0.2;

export function mostListsByNode({ nodes }: Cluster): number {
  return Math.ceil(nodes.size * LISTS_PER_NODE);
}

/** The most namespaces that are worth listing one by one, if each takes this many lists. */
export function mostNamespaces(cluster: Cluster, listsEach = 1): number {
  return Math.max(mostListsByNode(cluster) / listsEach, FEW_NAMESPACES);
}

export type ContextKind = Exclude<keyof Context, "remarks">;

/** For the notes about objects that could not be read: what they are, how to save them, and what was not checked. */
export const CONTEXT_KINDS: Record<ContextKind, { noun: string; resources: string; unchecked: string }> = {
  pools: { noun: "NodePools", resources: "nodepools", unchecked: "their disruption budgets and limits" },
  events: {
    noun: "Events",
    resources: "events",
    unchecked: "warnings about nodes, and Karpenter's objections and blocked repairs,",
  },
  webhooks: {
    noun: "webhook configurations",
    resources: "validatingwebhookconfigurations,mutatingwebhookconfigurations",
    unchecked: "webhooks that refuse evictions",
  },
  autoscalers: { noun: "HorizontalPodAutoscalers", resources: "hpa", unchecked: "PDBs at minimum scale" },
};

/** `-l` and `--node` are not part of the scope, because the other nodes still count towards their NodePools' budgets. */
export function scopeOf({ allNodes, drainer }: Question): Scope {
  return { allNodes, drainer, expiringWithinMs: durationMs(DEFAULT_EXPIRING_WITHIN) };
}

/** A question about nodes is about every tenant on them, unless `-n` says otherwise. */
export function isAboutNodes({
  by,
  allNodes,
  consolidation = false,
  drainer,
  nodeSelector,
  nodeNames,
}: Question): boolean {
  return by === "node" || allNodes || consolidation || (drainer ?? nodeSelector ?? nodeNames) !== undefined;
}

/**
 * The one namespace that is enough to answer the question, if there is one. What a node waits for depends on every
 * tenant on it, and whether it could be consolidated on the pods of all the other nodes.
 */
export function tenantOf({ by, consolidation, namespace }: Question): string | undefined {
  return by === "node" || consolidation ? undefined : namespace;
}

/** Whether `-l` and `--node` choose this node. */
export function isAskedAbout({ name, labels }: Node, { nodeSelector = {}, nodeNames }: Question): boolean {
  return selects(nodeSelector, labels) && (nodeNames?.includes(name) ?? true);
}

export function askedNodesIn(cluster: Cluster, question: Question): DueNode[] {
  return dueNodesIn(cluster, scopeOf(question), question.nowMs).filter(({ node }) => isAskedAbout(node, question));
}

/** The kinds of context that could change the answer. */
export function contextNeededFor(cluster: Cluster, question: Question): ContextKind[] {
  const { by, allNodes, consolidation = false } = question;
  const asked = askedNodesIn(cluster, question);
  const nodes = by === "node" ? asked : [];
  const dues = nodes.flatMap((it) => it.dues.filter(isDue));
  const needsPools =
    dues.some(({ claim }) => claim) ||
    (consolidation && asked.some(({ claim }) => claim)) ||
    mayDelayOthers(asked, cluster);
  return [
    ...(needsPools ? (["pools"] as const) : []),
    ...(nodes.some((it) => it.dues.length > 0 || it.claim) ? (["events"] as const) : []),
    ...(allNodes || dues.some(isDrainUnderWay) ? (["webhooks"] as const) : []),
    ...(allNodes ? (["autoscalers"] as const) : []),
  ];
}

/** Whether one of these nodes is draining while another has drifted, and so may be waiting behind it. */
function mayDelayOthers(nodes: readonly DueNode[], cluster: Cluster): boolean {
  return (
    nodes.some(({ node, claim }) => claim && isDraining(node, claim)) &&
    [...cluster.nodes.values()].some((node) => awaitsReplacement({ node, claim: cluster.claimOf(node) }))
  );
}

/** The Karpenter nodes in question that have no NodeClaim. If there are no NodeClaims at all, that is all of them. */
export function nodesWithoutClaim(cluster: Cluster, question: Question): string[] {
  return askedNodesIn(cluster, question)
    .filter(({ node, claim }) => (cluster.claims.isEmpty ? node.isKarpenterNode : lacksClaim(node, claim)))
    .map(({ node }) => node.name);
}

export type PodReader = typeof toPod;

/** Only the check for consolidation needs a pod's requests and scheduling constraints. */
export function podReaderFor({ consolidation }: Question): PodReader {
  return consolidation ? toPod : toPodWithoutScheduling;
}
