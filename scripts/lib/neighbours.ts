/** Tenants and sources that could harm the others. The benchmark times what follows, and the tests judge it. */
import { randomUUID } from "node:crypto";
import type { Api, KubeEvent, KubeObject } from "./api.ts";
import type { ControlPlane } from "./control-plane.ts";
import { aNamespace, anEvent, aPod, aPolicy, blockedBy, onNode, unique } from "./objects.ts";
import { SlowWebhook } from "./webhook.ts";

function times<T>(count: number, make: (at: number) => T): T[] {
  return Array.from({ length: count }, (_, at) => make(at));
}

/** A new namespace's pods. */
export async function createTenant(
  api: Api,
  prefix: string,
  pods: number,
  metadata?: Parameters<typeof aPod>[2],
): Promise<KubeObject[]> {
  const { name } = (await api.create(aNamespace(unique(prefix)))).metadata;
  const created = await api.createAll(times(pods, (at) => aPod(name, `worker-${at}`, metadata)));
  // What is bulky stays in the cluster.
  return created.map(({ metadata: { name: pod, uid } }) => aPod(name, pod, { uid }));
}

export function namespacesOf(objects: readonly KubeObject[]): string[] {
  return [...new Set(objects.map(({ metadata }) => metadata.namespace ?? ""))];
}

/** A source for each pod, each on a node of its own. */
export function sourcesFor(pods: readonly KubeObject[], reason = "DisruptionBlocked"): KubeEvent[] {
  return pods.map((pod, at) => anEvent(blockedBy(pod), { involvedObject: onNode(`node-${at}`), reason }));
}

export interface SlowTenants {
  pods: KubeObject[];
  webhook: SlowWebhook;
}

/** One tenant of 100 pods, whose writes take 2 s. It has no sources yet. */
export async function createSlowTenant(plane: ControlPlane): Promise<SlowTenants> {
  const pods = await createTenant(plane.api, "slow", 100);
  return { pods, webhook: await SlowWebhook.start(plane, namespacesOf(pods), 2000) };
}

/** 60 tenants of 3 pods, whose writes hang. They have no sources yet. */
export async function createHangingTenants(plane: ControlPlane): Promise<SlowTenants> {
  const pods = (await Promise.all(times(60, () => createTenant(plane.api, "hanging", 3)))).flat();
  return { pods, webhook: await SlowWebhook.start(plane, namespacesOf(pods), "hang") };
}

/** One tenant's pods, each with the 25,000 labels `label-0: x` to `label-24999: x`. */
export function createLabelledPods(api: Api, pods: number): Promise<KubeObject[]> {
  return createTenant(api, "labelled", pods, {
    labels: Object.fromEntries(times(25_000, (at) => [`label-${at}`, "x"])),
  });
}

export const ON_NODE_POLICY = { source: { reasons: ["SpotInterrupted"] }, find: { podsOnNode: {} } };

export interface SharedNode {
  annotated: KubeObject[];
  /** Another tenant's pod. It comes last in a list of the node's pods. */
  other: KubeObject;
  /** Makes a source for `ON_NODE_POLICY`. */
  interruption: () => KubeEvent;
}

/** A node with 24 pods that have an annotation of 250 KB. The API server's JSON makes six bytes of each `<`. */
export async function createSharedNode(api: Api): Promise<SharedNode> {
  const node = unique("node");
  const annotated = await createTenant(api, "annotated", 24, { node, annotations: { bulk: "<".repeat(250_000) } });
  return {
    annotated,
    other: await createBystander(api, node),
    interruption: () =>
      anEvent("Spot interruption warning was triggered", { involvedObject: onNode(node), reason: "SpotInterrupted" }),
  };
}

/** An ordinary pod, in a namespace of its own. */
export async function createBystander(api: Api, node?: string): Promise<KubeObject> {
  const { name } = (await api.create(aNamespace(unique("quiet")))).metadata;
  return api.create(aPod(name, "web", { node }));
}

/** After each match, its optional tail reads on to the end of the message. */
export const QUADRATIC_POLICY = {
  find: { patterns: [{ regex: "evict (?P<namespace>[a-z0-9-]+)/(?P<name>[a-z0-9-]+)(.*timeout)?" }] },
};

/** 70 KiB with 900 matches of that pattern. No two read the same, so that no cache helps. */
export function aQuadraticSource(): KubeEvent {
  const namespace = unique("noisy");
  return anEvent(times(900, (at) => `evict ${namespace}/worker-${at} `.padEnd(80, ".")).join(""));
}

/** The teams numbered from `first` on. Each has a namespace with 5 pods, and a policy that selects only that. */
export async function createTeams(api: Api, count: number, first = 0): Promise<KubeObject[]> {
  const teams = times(count, (at) => `team-${first + at}`);
  await api.createAll(teams.map((team) => aNamespace(team, { labels: { team } })));
  await api.createAll(teams.map((team) => aPolicy(team, { target: { namespaceSelector: { matchLabels: { team } } } })));
  return api.createAll(teams.flatMap((team) => times(5, (at) => aPod(team, `worker-${at}`))));
}

export function aSourceNaming(pods: readonly KubeObject[], reason = "FailedDraining"): KubeEvent {
  const names = pods.map(({ metadata: { namespace = "", name } }) => `${namespace}/${name}`);
  return anEvent(`Cannot evict pods [${names.join(" ")}]`, { reason });
}

/**
 * One tenant's Events with the labels and the fields of mirrors, each on a target of its own. Names and reasons are as
 * long as they can be, so with a message of 1,024 bytes each is the size of the largest real mirror.
 */
export async function createLookalikes(api: Api, count: number, messageBytes: number): Promise<void> {
  const { name: namespace } = (await api.create(aNamespace(unique("lookalike")))).metadata;
  const labels = { "app.kubernetes.io/managed-by": "event-mirror", "eventmirror.dev/policy": "karpenter" };
  const related = onNode("node-".padEnd(253, "x"));
  const message = ` [Node ${related.name ?? ""}]`.padStart(messageBytes, "x");
  const lookalikes = times(count, (at) => {
    const name = `worker-${at}-`.padEnd(253, "x");
    return anEvent(message, {
      metadata: { namespace, name, labels },
      involvedObject: { apiVersion: "v1", kind: "Pod", namespace, name, uid: randomUUID() },
      related,
      reason: "Blocked".padEnd(128, "x"),
      reportingComponent: "event-mirror",
    });
  });
  await api.createAll(lookalikes);
}
