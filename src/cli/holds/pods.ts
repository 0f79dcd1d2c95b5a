/**
 * Reads the pods and PDBs that a question needs. A question about a few nodes takes two steps: the pods on those nodes,
 * and then the whole of each namespace that holds one of them. Neither the rules nor the advice look any further, so
 * the answer is the one that a list of every pod would give.
 */
import pMap from "p-map";
import { distinct, groupBy } from "../../api/collections.ts";
import { blocksOf } from "../../hold/assess/holders.ts";
import { dueNodesIn, type DueNode } from "../../hold/assess/nodes.ts";
import { exhaustedBudgetOf } from "../../hold/assess/pool-budget.ts";
import { Tenant } from "../../hold/assess/tenant.ts";
import type { Cluster } from "../../hold/model/cluster.ts";
import { NODE_POOL_LABEL } from "../../hold/model/node.ts";
import type { Pdb } from "../../hold/model/pdb.ts";
import type { Pod } from "../../hold/model/pod.ts";
import {
  CONCURRENT_LISTS,
  isAskedAbout,
  mostListsByNode,
  mostNamespaces,
  scopeOf,
  tenantOf,
  type Question,
} from "./question.ts";

/** In both methods that take a namespace, undefined stands for all of them. */
export interface PodSource {
  /** Undefined if we may not list PDBs. */
  pdbsIn: (namespace: string | undefined) => Promise<Pdb[] | undefined>;
  /** `isCached` reads the API server's watch cache, which costs it far less than etcd does but may lag behind. */
  podsIn: (
    namespace: string | undefined,
    isKept: (pod: Pod) => boolean,
    options?: { isCached?: boolean },
  ) => Promise<Pod[]>;
  /** Undefined if these nodes' pods cannot be listed cheaply. */
  podsOn: (nodeNames: readonly string[]) => Promise<Pod[] | undefined>;
}

export async function readPodsAndPdbs(source: PodSource, cluster: Cluster, question: Question): Promise<void> {
  const tenant = tenantOf(question);
  const nodes = dueNodesIn(cluster, scopeOf(question), question.nowMs);
  const needed = nodesNeeded(nodes, cluster, question);
  const isByNode = tenant === undefined && !question.consolidation && needed.length <= mostListsByNode(cluster);

  const [pdbs, onNodes] = await Promise.all([
    source.pdbsIn(tenant),
    isByNode ? source.podsOn(needed.map(({ node }) => node.name)) : undefined,
  ]);
  cluster.arePdbsUnread = !pdbs;
  for (const pdb of pdbs ?? []) cluster.pdbs.add(pdb);

  const isKept = question.consolidation ? (): boolean => true : mayMatter(nodes, pdbs ?? []);
  const namespaces = onNodes && namespacesNeeded(onNodes, needed, cluster, question);
  const pods =
    namespaces && namespaces.size <= mostNamespaces(cluster)
      ? await withWholeNamespaces(onNodes, namespaces, (namespace) =>
          source.podsIn(namespace, isKept, { isCached: true }),
        )
      : await source.podsIn(tenant, isKept);
  for (const pod of pods) cluster.pods.add(pod);
}

/** To save memory, a pod is kept only if its node has a state, a PDB may count it, or a peer may wait for it. */
function mayMatter(nodes: readonly DueNode[], pdbs: readonly Pdb[]): (pod: Pod) => boolean {
  const withState = new Set(nodes.filter(hasState).map(({ node }) => node.name));
  const withPdbs = new Set(pdbs.map(({ namespace }) => namespace));
  return (pod) =>
    withState.has(pod.nodeName) || withPdbs.has(pod.namespace) || (pod.unready !== undefined && !pod.isFinished);
}

/** The nodes in question, and those that use up a NodePool budget for which they wait, since we name who holds those. */
function nodesNeeded(nodes: readonly DueNode[], cluster: Cluster, question: Question): DueNode[] {
  const isAsked = ({ node }: DueNode): boolean => isAskedAbout(node, question);
  const nodesByPool = groupBy(nodes, ({ node }) => node.labels[NODE_POOL_LABEL]);
  const budgetUsers = (cluster.context.pools ?? []).flatMap((pool) => {
    const members = nodesByPool.get(pool.name) ?? [];
    const mayWait = members.some((it) => isAsked(it) && it.dues[0]?.state === "Drifted");
    return mayWait ? (exhaustedBudgetOf(pool, members, question.nowMs)?.usedBy ?? []) : [];
  });
  return distinct([...nodes.filter(isAsked), ...budgetUsers]).filter(hasState);
}

/**
 * The namespaces in which the answer depends on more than these pods. Whether anything keeps a pod on its node shows
 * from that pod and the PDBs alone. But why, and what to do, depends on the PDB's other pods and on the pod's peers.
 */
function namespacesNeeded(
  pods: readonly Pod[],
  nodes: readonly DueNode[],
  cluster: Cluster,
  question: Question,
): Set<string> {
  const duesByNode = new Map(nodes.map(({ node, dues }) => [node.name, dues]));
  // The pods of the namespace of `-n` show that it exists.
  const namespaces = new Set(question.namespace === undefined ? [] : [question.namespace]);
  for (const [namespace, inNamespace] of groupBy(pods, (pod) => pod.namespace)) {
    // The cluster has no pods yet, so this has only the PDBs.
    const tenant = new Tenant(cluster, namespace, question.nowMs);
    const isBlocked = (pod: Pod): boolean =>
      (duesByNode.get(pod.nodeName) ?? []).some((due) => blocksOf(pod, due, tenant).length > 0);
    // Even a PDB that allows evictions gets a caution if it would allow none at its workloads' minimum scale.
    const mayGetCaution = (pod: Pod): boolean => question.allNodes && tenant.pdbsOf(pod).length > 0;
    if (inNamespace.some((pod) => isBlocked(pod) || mayGetCaution(pod))) namespaces.add(namespace);
  }
  return namespaces;
}

/** The result is in the order of a single list, because the advice names the first of several pods as an example. */
async function withWholeNamespaces(
  pods: readonly Pod[],
  namespaces: ReadonlySet<string>,
  podsIn: (namespace: string) => Promise<Pod[]>,
): Promise<Pod[]> {
  const whole = await pMap(namespaces, podsIn, { concurrency: CONCURRENT_LISTS });
  const keyOf = ({ namespace, name }: Pod): string => `${namespace}/${name}`;
  return [...pods.filter(({ namespace }) => !namespaces.has(namespace)), ...whole.flat()].sort((a, b) =>
    keyOf(a) < keyOf(b) ? -1 : 1,
  );
}

function hasState({ dues }: DueNode): boolean {
  return dues.length > 0;
}
