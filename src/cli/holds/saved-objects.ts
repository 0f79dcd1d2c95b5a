/** Collects the objects from saved files, each reduced to our model as it is read, and makes a snapshot of them. */
import * as z from "zod";
import { distinct, getOrCompute, groupBy } from "../../api/collections.ts";
import { BUILT_IN, groupOf, pluralOf, type Resource } from "../../api/kinds.ts";
import type { Labels } from "../../api/selector.ts";
import { Cluster } from "../../hold/model/cluster.ts";
import { toAutoscaler, toEvictionWebhooks, toKarpenterObjection } from "../../hold/model/context.ts";
import { toNodePool } from "../../hold/model/node-pool.ts";
import { toNode, toNodeClaim } from "../../hold/model/node.ts";
import { toPdb } from "../../hold/model/pdb.ts";
import { toPod, type Pod } from "../../hold/model/pod.ts";
import { deploymentOf } from "../../hold/model/workload.ts";
import type { OwnerSource } from "../../hold/owner-reader.ts";
import { listedOwnerSource, toListedOwner, type ListedOwner } from "./owners.ts";
import type { Snapshot } from "./question.ts";

/** The kinds that we read, with their API groups, since other projects also have kinds called Node and NodePool. */
export const SAVED_KINDS = {
  Node: "",
  Pod: "",
  Namespace: "",
  Event: "",
  ReplicationController: "",
  NodeClaim: "karpenter.sh",
  NodePool: "karpenter.sh",
  PodDisruptionBudget: "policy",
  Deployment: "apps",
  ReplicaSet: "apps",
  StatefulSet: "apps",
  DaemonSet: "apps",
  Job: "batch",
  CronJob: "batch",
  HorizontalPodAutoscaler: "autoscaling",
  ValidatingWebhookConfiguration: "admissionregistration.k8s.io",
  MutatingWebhookConfiguration: "admissionregistration.k8s.io",
};
export type SavedKind = keyof typeof SAVED_KINDS;

const keySchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string().default("default"),
    labels: z.record(z.string(), z.string()).optional(),
  }),
});

export class SavedObjects {
  readonly kinds = new Set<SavedKind>();
  readonly #nowMs: number;
  readonly #cluster = new Cluster();
  readonly #namespaceLabels = new Map<string, Labels | undefined>();
  readonly #owners = new Map<string, ListedOwner[]>();
  /**
   * For each object, the function that stores it. Files may overlap, and a PDB that was stored twice would seem to
   * overlap with itself, so we store nothing until we have the last copy of every object.
   */
  readonly #latest = new Map<string, () => void>();

  constructor(nowMs: number) {
    this.#nowMs = nowMs;
  }

  /** Throws a ZodError if the object is not a valid one of its kind. */
  add(object: { kind?: unknown }): void {
    const kind = object.kind as SavedKind;
    const { name, namespace, labels } = keySchema.parse(object).metadata;
    this.kinds.add(kind);
    if (kind === "Namespace") this.#namespaceLabels.set(name, labels);
    else this.#latest.set(`${kind} ${namespace}/${name}`, this.#prepare(kind, object));
  }

  /** Call this once, after the last `add`. */
  toSnapshot(): Snapshot {
    for (const store of this.#latest.values()) store();
    this.#latest.clear();
    const ownersIn = (): OwnerSource => this.#ownerSource();
    return { cluster: this.#cluster, ownersIn, namespaceLabels: this.#namespaceLabels, notes: [] };
  }

  #prepare(kind: Exclude<SavedKind, "Namespace">, object: unknown): () => void {
    const { nodes, claims, pods, pdbs, context } = this.#cluster;
    switch (kind) {
      case "Node":
        return later(toNode(object), (node) => nodes.set(node.name, node));
      case "NodeClaim":
        return later(toNodeClaim(object), claims.add.bind(claims));
      case "Pod":
        return later(toPod(object), pods.add.bind(pods));
      case "PodDisruptionBudget":
        return later(toPdb(object), pdbs.add.bind(pdbs));
      case "NodePool":
        return later(toNodePool(object), pushTo((context.pools ??= [])));
      case "Event":
        return later(toKarpenterObjection(object, this.#nowMs), pushTo((context.events ??= [])));
      case "HorizontalPodAutoscaler":
        return later(toAutoscaler(object), pushTo((context.autoscalers ??= [])));
      case "ValidatingWebhookConfiguration":
      case "MutatingWebhookConfiguration":
        return later(toEvictionWebhooks(object), (names) => (context.webhooks ??= []).push(...names));
      case "Deployment":
      case "ReplicaSet":
      case "ReplicationController":
      case "StatefulSet":
      case "DaemonSet":
      case "Job":
      case "CronJob":
        return later(toListedOwner(kind, object), pushTo(getOrCompute(this.#owners, kind, () => [])));
    }
  }

  #ownerSource(): OwnerSource {
    const source = listedOwnerSource({
      resolve: (apiVersion, kind) => Promise.resolve(assumedResource(apiVersion, kind)),
      list: ({ kind, group }) =>
        Promise.resolve(SAVED_KINDS[kind as SavedKind] === group ? this.#owners.get(kind) : undefined),
      isComplete: false,
    });
    const deployments = new Map(this.#owners.get("Deployment")?.map(({ key, replicas }) => [key, replicas]));
    const podsByDeployment = new Map<string, Map<string | undefined, Pod[]>>();

    // If a file has Deployments but no ReplicaSets, a Deployment with pods of only one ReplicaSet can stand in for it.
    const replicasOfDeployment = (pod: Pod): number | undefined => {
      const { namespace } = pod;
      const byName = getOrCompute(podsByDeployment, namespace, () =>
        groupBy(this.#cluster.podsIn(namespace), deploymentOf),
      );
      const name = deploymentOf(pod) ?? "";
      const replicaSets = distinct(byName.get(name)?.map(({ controller }) => controller?.name) ?? []);
      return replicaSets.length === 1 ? deployments.get(`${namespace}/${name}`) : undefined;
    };
    return { ...source, replicasOf: async (pod) => (await source.replicasOf(pod)) ?? replicasOfDeployment(pod) };
  }
}

/** A separate function, so that the closure keeps only the reduced object alive, and not the whole manifest. */
function later<T>(reduced: T | undefined, store: (it: T) => unknown): () => void {
  return () => {
    if (reduced !== undefined) store(reduced);
  };
}

function pushTo<T>(list: T[]): (item: T) => number {
  return (item) => list.push(item);
}

/** There is no discovery without a cluster, so a kind that we do not know is assumed to be namespaced. */
function assumedResource(apiVersion: string, kind: string): Resource {
  const group = groupOf(apiVersion);
  const builtIn = BUILT_IN.find((it) => it.kind === kind && it.group === group);
  return builtIn ?? { apiVersion, group, kind, plural: pluralOf(kind), namespaced: true, shortNames: [] };
}
