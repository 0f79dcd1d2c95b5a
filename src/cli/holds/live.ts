/** `holds` on a cluster, with lists alone. */
import { NAMESPACE, NODE, NODE_CLAIM, PDB } from "../../api/kinds.ts";
import { metadataOf } from "../../api/live-object.ts";
import { BOUND_PODS } from "../../hold/informers.ts";
import { toBudget, toNodeClaim, toNode, toPod, type Node } from "../../hold/objects.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { hasCode } from "../../kube/errors.ts";
import { pages, type Collection } from "../../kube/list-watch.ts";
import type { Progress } from "../output/progress.ts";
import { number } from "../output/terminal.ts";
import { duesIn, type Question, type Snapshot } from "./snapshot.ts";

/** Nothing for a tenant who asks about a namespace and may not read Nodes. */
export async function readLive(client: Client, question: Question, progress: Progress): Promise<Snapshot | undefined> {
  const list = async <T>(collection: Collection, transform: (object: unknown) => T | undefined): Promise<T[]> => {
    const kept: T[] = [];
    let read = 0;
    for await (const { items } of pages(client, collection)) {
      kept.push(...items.flatMap((item) => transform(item) ?? []));
      read += items.length;
      progress(() => `Reading ${collection.resource.plural}: ${number(read)}`);
    }
    return kept;
  };

  const { namespace } = question;
  let nodes: Node[];
  try {
    nodes = await list({ resource: NODE }, toNode);
  } catch (error) {
    if (namespace && !question.allNodes && hasCode(error, 403)) return undefined;
    throw error;
  }
  const claims = await list({ resource: NODE_CLAIM }, toNodeClaim).catch(async (error: unknown) => {
    // RBAC answers first, also where there is no such kind.
    const isAbsent =
      hasCode(error, 403) && !(await new Discovery(client).resolve(NODE_CLAIM.apiVersion, NODE_CLAIM.kind));
    if (isAbsent || hasCode(error, 404)) return [];
    throw error;
  });

  const snapshot: Snapshot = { nodes, claims, pods: [], budgets: [], namespaceLabels: new Map(), notes: [] };
  const dues = duesIn(snapshot, question);
  if (dues.size === 0) return snapshot;
  snapshot.budgets = await list({ resource: PDB, namespace }, toBudget);
  snapshot.pods = await list({ ...BOUND_PODS, namespace }, (object) => {
    const pod = toPod(object);
    return pod && dues.has(pod.nodeName) ? pod : undefined;
  });
  if (question.labelColumns.length > 0) {
    const namespaces = await list({ resource: NAMESPACE, metadataOnly: true }, metadataOf);
    snapshot.namespaceLabels = new Map(namespaces.map(({ name, labels }) => [name, labels]));
  }
  return snapshot;
}
