/** Reads a snapshot from the API server. It needs only the right to list. */
import { getOrCompute } from "../../api/collections.ts";
import { EVENT, NAMESPACE, NODE, NODE_CLAIM, PDB, POD } from "../../api/kinds.ts";
import { metadataOf } from "../../api/live-object.ts";
import { listed } from "../../hold/advice/words.ts";
import { dueNodesIn } from "../../hold/assess/nodes.ts";
import { Cluster } from "../../hold/model/cluster.ts";
import { toAutoscaler, toEvictionWebhooks, toKarpenterObjection, type Context } from "../../hold/model/context.ts";
import { toNodePool } from "../../hold/model/node-pool.ts";
import { toNode, toNodeClaim, type NodeClaim } from "../../hold/model/node.ts";
import { toPdb } from "../../hold/model/pdb.ts";
import { toPod } from "../../hold/model/pod.ts";
import type { OwnerSource } from "../../hold/owner-reader.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { hasCode } from "../../kube/errors.ts";
import { pages, type Collection } from "../../kube/list-watch.ts";
import type { Progress } from "../output/progress.ts";
import { number } from "../output/terminal.ts";
import { listedOwnerSource, toListedOwner, type ListedOwner } from "./owners.ts";
import { askedNodesIn, CONTEXT_KINDS, contextNeededFor, nodesWithoutClaim, scopeOf } from "./question.ts";
import type { Question, Snapshot } from "./question.ts";

/** Lists a collection page by page, and keeps only what `transform` returns for each object. */
type List = <T>(collection: Collection, transform: (object: unknown) => T | T[] | undefined) => Promise<T[]>;

/** Up to this many lists of single namespaces cost less than one list of the whole cluster. */
const FEW_NAMESPACES = 20;
const NODE_POOLS = { apiVersion: NODE_CLAIM.apiVersion, plural: "nodepools" };
const AUTOSCALERS = { apiVersion: "autoscaling/v2", plural: "horizontalpodautoscalers" };
const WEBHOOKS = ["validating", "mutating"].map((type) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  plural: `${type}webhookconfigurations`,
}));

/** Returns undefined for a tenant who asks only about one namespace and may not list Nodes. */
export async function readLive(client: Client, question: Question, progress: Progress): Promise<Snapshot | undefined> {
  const list = lister(client, progress);
  const discovery = new Discovery(client);
  const cluster = new Cluster();
  const snapshot: Snapshot = {
    cluster,
    ownersIn: (namespaces) => liveOwners(list, discovery, namespaces),
    namespaceLabels: new Map(),
    notes: [],
  };

  try {
    for (const node of await list({ resource: NODE }, toNode)) cluster.nodes.set(node.name, node);
  } catch (error) {
    const { namespace, by, allNodes, drainer, nodeSelector, nodeNames } = question;
    const isAboutNodes = by === "node" || allNodes || (drainer ?? nodeSelector ?? nodeNames) !== undefined;
    if (namespace && !isAboutNodes && hasCode(error, 403)) return undefined;
    throw error;
  }
  for (const claim of await readClaims(list, discovery)) cluster.claims.add(claim);
  await requireClaims(list, cluster, question);
  if (!askedNodesIn(cluster, question).some(({ dues }) => dues.length > 0)) return snapshot;

  // What a node waits for depends on every tenant on it, so `--by node` reads all namespaces.
  const namespace = question.by === "node" ? undefined : question.namespace;
  await readPodsAndPdbs(list, cluster, question, namespace);

  const readers = contextReaders(list, namespace, question.nowMs);
  for (const kind of contextNeededFor(cluster, question)) {
    const objects = await readers[kind]().catch(ifRefused);
    Object.assign(cluster.context, { [kind]: objects });
    const { noun, unchecked } = CONTEXT_KINDS[kind];
    if (!objects) snapshot.notes.push(`You cannot list ${noun}, so ${unchecked} were not checked.`);
  }
  if (question.labelColumns.length > 0) {
    const namespaces = await list({ resource: NAMESPACE, metadataOnly: true }, metadataOf);
    snapshot.namespaceLabels = new Map(namespaces.map(({ name, labels }) => [name, labels]));
  }
  return snapshot;
}

function lister(client: Client, progress: Progress): List {
  return async <T>(collection: Collection, transform: (object: unknown) => T | T[] | undefined) => {
    const kept: T[] = [];
    let read = 0;
    for await (const { items } of pages(client, collection)) {
      kept.push(...items.flatMap((item) => transform(item) ?? []));
      read += items.length;
      progress(() => `Reading ${collection.resource.plural}: ${number(read)}`);
    }
    return kept;
  };
}

async function readClaims(list: List, discovery: Discovery): Promise<NodeClaim[]> {
  try {
    return await list({ resource: NODE_CLAIM }, toNodeClaim);
  } catch (error) {
    // RBAC is checked first, so a cluster without Karpenter can answer 403 as well as 404.
    if (!hasCode(error, 403, 404)) throw error;
    const served = await discovery.resolve(NODE_CLAIM.apiVersion, NODE_CLAIM.kind);
    if (!served) return [];
    if (served.apiVersion === NODE_CLAIM.apiVersion || hasCode(error, 403)) throw error;
    const message = `The cluster serves NodeClaims as ${served.apiVersion}, and we read only ${NODE_CLAIM.apiVersion}, which came with Karpenter 1.0`;
    throw new Error(message, { cause: error });
  }
}

async function requireClaims(list: List, cluster: Cluster, question: Question): Promise<void> {
  if (nodesWithoutClaim(cluster, question).length === 0) return;
  // A node and its NodeClaim may both have been deleted between our two lists.
  const remaining = new Set(await list({ resource: NODE, metadataOnly: true }, (object) => metadataOf(object).name));
  for (const name of cluster.nodes.keys()) if (!remaining.has(name)) cluster.nodes.delete(name);
  const names = listed(nodesWithoutClaim(cluster, question), 3);
  if (!names) return;
  throw new Error(
    `There is no NodeClaim for Karpenter's ${names}, so we cannot tell whether it is due. Choose other nodes with -l or --node`,
  );
}

/** To save memory, a pod is kept only if its node has a state, or a PDB may count it. */
async function readPodsAndPdbs(list: List, cluster: Cluster, question: Question, namespace?: string): Promise<void> {
  const pdbs = await list({ resource: PDB, namespace }, toPdb);
  for (const pdb of pdbs) cluster.pdbs.add(pdb);
  const withPdbs = new Set(pdbs.map((pdb) => pdb.namespace));
  const nodes = dueNodesIn(cluster, scopeOf(question), question.nowMs);
  const withState = new Set(nodes.flatMap(({ node, dues }) => (dues.length > 0 ? node.name : [])));
  const pods = await list({ resource: POD, namespace }, (object) => {
    const pod = toPod(object);
    return withState.has(pod.nodeName) || withPdbs.has(pod.namespace) ? pod : undefined;
  });
  for (const pod of pods) cluster.pods.add(pod);
}

function liveOwners(list: List, discovery: Discovery, namespaces: readonly string[]): OwnerSource {
  const lists = new Map<string, Promise<ListedOwner[] | undefined>>();
  return listedOwnerSource({
    resolve: (apiVersion, kind) => discovery.resolve(apiVersion, kind),
    list(resource, ownNamespace, needsSpec) {
      const namespace = namespaces.length > FEW_NAMESPACES ? undefined : ownNamespace;
      const collection = { resource, namespace, metadataOnly: !needsSpec };
      return getOrCompute(lists, JSON.stringify(collection), () =>
        list(collection, (object) => toListedOwner(resource.kind, object)).catch(ifRefused),
      );
    },
    isComplete: true,
  });
}

function contextReaders(
  list: List,
  namespace: string | undefined,
  nowMs: number,
): { [Kind in keyof Context]-?: () => Promise<NonNullable<Context[Kind]>> } {
  const blocked = { resource: EVENT, namespace: "default", query: { fieldSelector: "reason=DisruptionBlocked" } };
  return {
    pools: () => list({ resource: NODE_POOLS }, toNodePool),
    events: () => list(blocked, (object) => toKarpenterObjection(object, nowMs)),
    webhooks: async () =>
      (await Promise.all(WEBHOOKS.map((resource) => list({ resource }, toEvictionWebhooks)))).flat(),
    autoscalers: () => list({ resource: AUTOSCALERS, namespace }, toAutoscaler),
  };
}

function ifRefused(error: unknown): undefined {
  if (hasCode(error, 403, 404)) return undefined;
  throw error;
}
