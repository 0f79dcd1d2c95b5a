/** Collects the objects from saved files, each reduced to our model as it is read, and makes a snapshot of them. */
import * as z from "zod";
import { getOrCompute, groupBy } from "../../api/collections.ts";
import { assumedResource, groupOf, POD } from "../../api/kinds.ts";
import type { Labels } from "../../api/selector.ts";
import { Cluster } from "../../hold/model/cluster.ts";
import { toAutoscaler, toEvictionWebhooks } from "../../hold/model/context.ts";
import { toNodePool } from "../../hold/model/node-pool.ts";
import { toNode, toNodeClaim } from "../../hold/model/node.ts";
import { toPdb } from "../../hold/model/pdb.ts";
import { toPod } from "../../hold/model/pod.ts";
import { metadata } from "../../hold/model/metadata.ts";
import { SUBJECT_KINDS, toEventRemark, toObjectRemarks } from "../../hold/model/remarks.ts";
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

/** Kubernetes' own API groups have no dot, or end in `.k8s.io`. */
const customResourceSchema = z.object({
  apiVersion: z.string().regex(/^[^/]+\.[^/]+(?<!\.k8s\.io)\//),
  kind: z.string(),
  metadata: metadata.required({ uid: true }),
});

/** Whether this is a custom resource that we read only because it may own pods or PDBs. */
export function mayBeCustomOwner(object: object): boolean {
  return customOwnerOf(object) !== undefined;
}

function customOwnerOf(object: object): z.output<typeof customResourceSchema> | undefined {
  const { apiVersion, kind } = object as { apiVersion?: unknown; kind?: unknown };
  const isRead = typeof apiVersion !== "string" || SAVED_KINDS[kind as SavedKind] === groupOf(apiVersion);
  return isRead ? undefined : customResourceSchema.safeParse(object).data;
}

export class SavedObjects {
  readonly kinds = new Set<SavedKind>();
  /** The namespaces that were saved, or that some saved object is in. */
  readonly namespaces = new Set<string>();
  readonly #nowMs: number;
  readonly #readPod: typeof toPod;
  readonly #cluster = new Cluster();
  readonly #namespaceLabels = new Map<string, Labels | undefined>();
  /** By `KIND.GROUP`. */
  readonly #owners = new Map<string, ListedOwner[]>();
  /**
   * For each object, the function that stores it. Files may overlap, and a PDB that was stored twice would seem to
   * overlap with itself, so we store nothing until we have the last copy of every object.
   */
  readonly #latest = new Map<string, () => void>();

  constructor(nowMs: number, readPod = toPod) {
    this.#nowMs = nowMs;
    this.#readPod = readPod;
  }

  /** Throws a ZodError if the object is not a valid one of its kind. */
  add(object: { kind?: unknown }): void {
    const custom = customOwnerOf(object);
    if (custom) {
      this.#ownersOf(custom.kind, groupOf(custom.apiVersion)).push(toListedOwner(custom.kind, custom));
      return;
    }
    const kind = object.kind as SavedKind;
    const { name, namespace, labels } = keySchema.parse(object).metadata;
    this.kinds.add(kind);
    this.namespaces.add(kind === "Namespace" ? name : namespace);
    if (kind === "Namespace") this.#namespaceLabels.set(name, labels);
    else this.#latest.set(`${kind} ${namespace}/${name}`, this.#prepare(kind, object));

    const subjectKind = SUBJECT_KINDS.find((it) => it === kind);
    if (!subjectKind) return;
    const store = later(toObjectRemarks(subjectKind, object), (it) =>
      (this.#cluster.context.remarks ??= []).push(...it),
    );
    this.#latest.set(`remarks ${kind} ${name}`, store);
  }

  /** Call this once, after the last `add`. */
  toSnapshot(): Snapshot {
    for (const store of this.#latest.values()) store();
    this.#latest.clear();
    this.#inferReplicaSets();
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
        return later(this.#readPod(object), pods.add.bind(pods));
      case "PodDisruptionBudget":
        return later(toPdb(object), pdbs.add.bind(pdbs));
      case "NodePool":
        return later(toNodePool(object), pushTo((context.pools ??= [])));
      case "Event":
        return later(toEventRemark(object, this.#nowMs), pushTo((context.events ??= [])));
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
        return later(toListedOwner(kind, object), pushTo(this.#ownersOf(kind, SAVED_KINDS[kind])));
    }
  }

  #ownersOf(kind: string, group: string): ListedOwner[] {
    return getOrCompute(this.#owners, `${kind}.${group}`, () => []);
  }

  /** If a file has a Deployment but not its ReplicaSets, the pods' labels still show that they belong to it. */
  #inferReplicaSets(): void {
    const replicaSets = this.#ownersOf("ReplicaSet", "apps");
    const saved = new Set(replicaSets.map(({ key }) => key));
    const deployments = groupBy(this.#ownersOf("Deployment", "apps"), ({ key }) => key.slice(0, key.indexOf("/")));
    for (const [namespace, inNamespace] of deployments) {
      const podsByDeployment = groupBy(this.#cluster.podsIn(namespace), deploymentOf);
      for (const deployment of inNamespace) {
        const name = deployment.key.slice(namespace.length + 1);
        const controller = {
          apiVersion: "apps/v1",
          kind: "Deployment",
          name,
          uid: deployment.live.uid || deployment.key,
        };
        const keys = new Set(podsByDeployment.get(name)?.map((pod) => `${namespace}/${pod.controller?.name ?? ""}`));
        const live = { uid: "", createdMs: 0, labels: {}, optedOut: false, controller };
        // In a rollout, we cannot tell how the Deployment's replicas are divided among its ReplicaSets.
        const replicas = keys.size === 1 ? deployment.replicas : undefined;
        for (const key of keys) if (!saved.has(key)) replicaSets.push({ key, live, replicas });
      }
    }
  }

  #ownerSource(): OwnerSource {
    const podLists = new Map<string, ListedOwner[]>();
    // A pod can own other pods, as a Spark driver does.
    const podsIn = (namespace: string): ListedOwner[] =>
      getOrCompute(podLists, namespace, () =>
        Array.from(this.#cluster.podsIn(namespace), (live) => ({ key: `${namespace}/${live.name}`, live })),
      );
    return listedOwnerSource({
      resolve: (apiVersion, kind) => Promise.resolve(assumedResource(apiVersion, kind)),
      list: (resource, namespace) =>
        Promise.resolve(resource === POD ? podsIn(namespace) : this.#ownersOf(resource.kind, resource.group)),
      isComplete: false,
    });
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
