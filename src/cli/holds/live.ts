/** `holds` on a cluster, with lists alone. */
import { NAMESPACE, NODE, NODE_CLAIM, PDB } from "../../api/kinds.ts";
import { metadataOf } from "../../api/live-object.ts";
import type { Mirror } from "../../api/mirror.ts";
import { formatTime } from "../../api/source.ts";
import { listMirrors } from "../../delivery/writer.ts";
import { standing, toldIn } from "../../hold/events.ts";
import { BOUND_PODS } from "../../hold/informers.ts";
import { toBudget, toNodeClaim, toNode, toPod, type Node } from "../../hold/objects.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { hasCode } from "../../kube/errors.ts";
import { pages, type Collection } from "../../kube/list-watch.ts";
import { age } from "../output/age.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import type { Progress } from "../output/progress.ts";
import { show, type Format } from "../output/show.ts";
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

/** Shows what the operator has told a namespace and not taken back, and returns how many Events that is. */
export async function showTold(client: Client, { namespace = "", nowMs }: Question, format: Format): Promise<number> {
  const events: Mirror[] = [];
  for await (const { mirror } of listMirrors(client, namespace)) events.push(mirror);
  const told = [...toldIn(events).values()]
    .flatMap((it) => standing(it) ?? [])
    .sort((a, b) => a.state.firstMs - b.state.firstMs);

  const columns: Column<Mirror>[] = [
    { heading: "OBJECT", text: ({ target }) => `${target.kind}/${target.name}`, style: () => "yellow" },
    { heading: "HELD FOR", text: ({ state }) => age(nowMs - state.firstMs) },
    { heading: "MESSAGE", text: ({ state }) => state.message },
  ];
  await show(
    format,
    () =>
      told.map(({ target, state }) => ({ holder: target, since: formatTime(state.firstMs), message: state.message })),
    (screen) =>
      told.length > 0
        ? table(columns, told, screen)
        : paragraph(`Nothing in ${namespace} has been told that it holds a node.`, screen),
    [
      `You may not list Nodes, so this is what event-mirror has told ${namespace}. It leaves out holds that are new or opted out, and all if the cluster has no holds policy.`,
    ],
  );
  return told.length;
}
