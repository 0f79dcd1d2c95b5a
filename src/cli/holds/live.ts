/** Reads a snapshot from the API server. It needs only the right to list. */
import { distinct, getOrCompute } from "../../api/collections.ts";
import { EVENT, NAMESPACE, NODE, NODE_CLAIM } from "../../api/kinds.ts";
import { metadataOf } from "../../api/live-object.ts";
import { listed } from "../../hold/advice/words.ts";
import { Cluster } from "../../hold/model/cluster.ts";
import { toAutoscaler, toEvictionWebhooks, type Context } from "../../hold/model/context.ts";
import { toNodePool } from "../../hold/model/node-pool.ts";
import { toNode, toNodeClaim, type NodeClaim } from "../../hold/model/node.ts";
import {
  toEventRemark,
  toObjectRemarks,
  type EventRemark,
  type Remark,
  type SubjectKind,
} from "../../hold/model/remarks.ts";
import type { OwnerSource } from "../../hold/owner-reader.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { hasCode } from "../../kube/errors.ts";
import type { Progress } from "../output/progress.ts";
import { ifRefused, lister, livePods, type List } from "./lists.ts";
import { NO_LABELS, readNamespace } from "./namespace.ts";
import { listedOwnerSource, toListedOwner, type ListedOwner } from "./owners.ts";
import { readPodsAndPdbs } from "./pods.ts";
import {
  askedNodesIn,
  CONTEXT_KINDS,
  contextNeededFor,
  isAboutNodes,
  mostNamespaces,
  nodesWithoutClaim,
  podReaderFor,
  tenantOf,
} from "./question.ts";
import type { ContextKind, Question, Snapshot } from "./question.ts";

/** A namespace's owners usually take three lists: ReplicaSets with and without their specs, and Deployments. */
const OWNER_LISTS = 3;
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
    ownersIn: (namespaces) => liveOwners(list, discovery, namespaces.length <= mostNamespaces(cluster, OWNER_LISTS)),
    namespaceLabels: new Map(),
    notes: [],
  };

  const pods = livePods(client, podReaderFor(question), progress);
  // The PDBs are listed beside the nodes. If no node turns out to be due, neither they nor a failure matter.
  const pdbs = pods.pdbsIn(tenantOf(question));
  pdbs.catch(() => undefined);

  const [nodeRemarks, claimRemarks]: [Remark[], Remark[]] = [[], []];
  const [nodes, claims] = await Promise.allSettled([
    list({ resource: NODE }, keepingRemarks("Node", toNode, nodeRemarks)),
    readClaims(list, discovery, claimRemarks),
  ]);
  if (nodes.status === "rejected") {
    // The operator's Events tell of underused nodes too.
    const wouldEventsAnswer = !isAboutNodes({ ...question, consolidation: false });
    if (question.namespace && wouldEventsAnswer && hasCode(nodes.reason, 403)) return undefined;
    throw nodes.reason;
  }
  if (claims.status === "rejected") throw claims.reason;
  for (const node of nodes.value) cluster.nodes.set(node.name, node);
  for (const claim of claims.value) cluster.claims.add(claim);
  await requireClaims(list, cluster, question);

  const remarks = [...nodeRemarks, ...claimRemarks];
  cluster.context.remarks = remarks;
  const readers = contextReaders(list, question, remarks);
  // Only an Event shows that a node is due for a repair, so Events are read in every view, and before the pods.
  const hasClaims = askedNodesIn(cluster, question).some(({ claim }) => claim);
  const kinds = distinct([...contextNeededFor(cluster, question), ...(hasClaims ? (["events"] as const) : [])]);
  const context = await Promise.all(
    kinds.map(async (kind) => ({ kind, objects: await readers[kind]().catch(ifRefused) })),
  );
  for (const { kind, objects } of context) {
    Object.assign(cluster.context, { [kind]: objects });
    const { noun, unchecked } = CONTEXT_KINDS[kind];
    if (!objects) snapshot.notes.push(`You cannot list ${noun}, so ${unchecked} were not checked.`);
  }
  if (question.consolidation || askedNodesIn(cluster, question).some(({ dues }) => dues.length > 0)) {
    await readPodsAndPdbs({ ...pods, pdbsIn: () => pdbs }, cluster, question);
  }
  await readNamespaces(client, list, snapshot, question);
  return snapshot;
}

/** Reads the labels for `-L`, and makes sure that the namespace of `-n` exists. */
async function readNamespaces(client: Client, list: List, snapshot: Snapshot, question: Question): Promise<void> {
  const { namespace, labelColumns } = question;
  const isUnproven = namespace !== undefined && [...snapshot.cluster.podsIn(namespace)].length === 0;
  if (labelColumns.length === 0 && !isUnproven) return;
  const listAll = async (): Promise<Snapshot["namespaceLabels"]> => {
    const namespaces = await list({ resource: NAMESPACE, metadataOnly: true }, metadataOf);
    return new Map(namespaces.map(({ name, labels }) => [name, labels]));
  };
  const labels = await (namespace ? readNamespace(client, namespace) : listAll().catch(ifRefused));
  if (labels) snapshot.namespaceLabels = labels;
  else if (isUnproven) snapshot.notes.push(`You cannot read namespaces, so we did not check that ${namespace} exists.`);
  else snapshot.notes.push(NO_LABELS);
}

/** Wraps a transform, so that it also collects each object's conditions and annotations. */
function keepingRemarks<T>(kind: SubjectKind, transform: (object: unknown) => T, remarks: Remark[]): typeof transform {
  return (object) => {
    remarks.push(...toObjectRemarks(kind, object));
    return transform(object);
  };
}

async function readClaims(list: List, discovery: Discovery, remarks: Remark[]): Promise<NodeClaim[]> {
  try {
    return await list({ resource: NODE_CLAIM }, keepingRemarks("NodeClaim", toNodeClaim, remarks));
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
  if (!names || !cluster.claims.isEmpty) return;
  throw new Error(
    `There is no NodeClaim for Karpenter's ${names}, so we cannot tell whether it is due. Choose other nodes with -l or --node`,
  );
}

function liveOwners(list: List, discovery: Discovery, isByNamespace: boolean): OwnerSource {
  const lists = new Map<string, Promise<ListedOwner[] | undefined>>();
  return listedOwnerSource({
    resolve: (apiVersion, kind) => discovery.resolve(apiVersion, kind),
    list(resource, ownNamespace, needsSpec) {
      const namespace = isByNamespace ? ownNamespace : undefined;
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
  question: Question,
  remarks: Remark[],
): { [Kind in ContextKind]: () => Promise<NonNullable<Context[Kind]>> } {
  const about = (kind: SubjectKind, namespace?: string): Promise<EventRemark[]> =>
    list({ resource: EVENT, namespace, query: { fieldSelector: `involvedObject.kind=${kind}` } }, (object) =>
      toEventRemark(object, question.nowMs),
    );
  return {
    pools: () => list({ resource: NODE_POOLS }, keepingRemarks("NodePool", toNodePool, remarks)),
    async events(): Promise<EventRemark[]> {
      // Karpenter reports a blocked repair on the NodeClaim as well as on the Node.
      const ofClaims = about("NodeClaim", "default");
      if (question.by !== "node") return ofClaims;
      // Some upgrade tools write their Events about Nodes into a namespace of their own.
      const ofNodes = async (): Promise<EventRemark[]> =>
        (await about("Node").catch(ifRefused)) ?? about("Node", "default");
      return (await Promise.all([ofClaims, ofNodes(), about("NodePool", "default")])).flat();
    },
    webhooks: async () =>
      (await Promise.all(WEBHOOKS.map((resource) => list({ resource }, toEvictionWebhooks)))).flat(),
    autoscalers: () => list({ resource: AUTOSCALERS, namespace: tenantOf(question) }, toAutoscaler),
  };
}
