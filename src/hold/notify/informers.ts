/** The informers that keep the model of the cluster current. They run only while a policy has `spec.holds`. */
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { NODE, NODE_CLAIM, NODE_POOL, PDB } from "../../api/kinds.ts";
import { LIMITS } from "../../api/limits.ts";
import type { Reporter } from "../../api/reporter.ts";
import type { Labels } from "../../api/selector.ts";
import type { Client } from "../../kube/client.ts";
import { Informer } from "../../kube/informer.ts";
import { listWatch, type ListWatch } from "../../kube/list-watch.ts";
import { PODS } from "../../kube/protobuf.ts";
import type { Reflector } from "../../kube/reflector.ts";
import { whenServed } from "../../kube/when-served.ts";
import type { Clock } from "../../runtime/clock.ts";
import { letHeapGrowUntil } from "../../runtime/heap.ts";
import { runAll, RunnableSet, type Runnable } from "../../runtime/runnable.ts";
import { lacksClaim } from "../assess/unjudged.ts";
import { Cluster } from "../model/cluster.ts";
import { toNodePool, type NodePool } from "../model/node-pool.ts";
import { toNode, toNodeClaim, type Node, type NodeClaim } from "../model/node.ts";
import { toPdb, type Pdb } from "../model/pdb.ts";
import { toPod, type Pod } from "../model/pod.ts";

export interface InformerParts {
  client: Client;
  clock: Clock;
  reporter: Reporter;
}

/** A handler is called only when a field changes that the rules read. */
export interface ClusterHandlers {
  onNode: (name: string) => void;
  onPod: (pod: Pod) => void;
  onPdb: (pdb: Pdb) => void;
}

interface Store<T> {
  add: (item: T) => void;
  delete: (item: T) => void;
}

const CACHE_ENTRY_BYTES = 150;

export class ClusterInformers implements Runnable {
  readonly cluster = new Cluster();
  /** Those of Nodes, NodeClaims, Pods and PDBs. */
  readonly #reflectors: Reflector[] = [];
  readonly #parts: InformerParts;
  readonly #claims: Informer<NodeClaim>;
  readonly #pods: Informer<Pod>;
  /** It has one member, which is replaced when NodePools become required or optional. */
  readonly #pools = new RunnableSet<Informer<NodePool>>();
  #hasTriedClaims = false;
  #hasTriedPools = false;
  /**
   * Equal values, so that the pods of a workload share one copy of their labels, template and owner. A watch delivers
   * pods in any order, so this needs room for all workloads at once: about 6,000 with affinities and a spread.
   */
  readonly #shared = new LRUCache<string, object | string>({ maxSize: 12 << 20 });

  constructor(parts: InformerParts, { onNode, onPod, onPdb }: ClusterHandlers) {
    const { client, clock } = (this.#parts = parts);
    const { nodes, claims, pods, pdbs } = this.cluster;
    const nodeStore: Store<Node> = { add: (it) => nodes.set(it.name, it), delete: (it) => nodes.delete(it.name) };

    this.#inform(listWatch(client, { resource: NODE }), this.#toNode, nodeStore, ({ name }) => {
      onNode(name);
    });
    const claimList = whenServed(listWatch(client, { resource: NODE_CLAIM }), clock);
    this.#claims = this.#inform(claimList, toNodeClaim, claims, ({ nodeName }) => {
      if (nodeName) onNode(nodeName);
    });
    void this.#claims.reflector.firstAttempt.then(() => (this.#hasTriedClaims = true));
    this.#pods = this.#inform(listWatch(client, PODS), this.#toPod, pods, onPod);
    this.#inform(listWatch(client, { resource: PDB }), this.#toPdb, pdbs, onPdb);
  }

  run(signal: AbortSignal): Promise<void> {
    letHeapGrowUntil(this.#pods.reflector.firstAttempt);
    return runAll(signal, this.#pools, ...this.#reflectors);
  }

  /** The watches that some policy requires. */
  get reflectors(): Reflector[] {
    const pools = this.#pools.get("required");
    return pools ? [...this.#reflectors, pools.reflector] : this.#reflectors;
  }

  /** Only the state Underutilized requires NodePools. Otherwise we read them if we may, and a refusal is no error. */
  watchPools(need: "required" | "optional"): void {
    const { client, clock, reporter } = this.#parts;
    const start = (): Informer<NodePool> => {
      const poolList = whenServed(listWatch(client, { resource: NODE_POOL }), clock);
      const optional = need === "optional";
      const informer = new Informer({ listWatch: poolList, clock, reporter, transform: toNodePool, optional });
      this.#hasTriedPools = false;
      void informer.reflector.firstAttempt.then(() => (this.#hasTriedPools ||= this.#pools.get(need) === informer));
      return informer;
    };
    this.#pools.keep(new Map([[need, start]]));
  }

  /** The model, with the NodePools as they are now. It has none while their watch is down. */
  clusterWithPools(): Cluster {
    const [pools] = this.#pools.values();
    this.cluster.context.pools = pools && isUp(pools.reflector) ? [...pools.store.values()] : undefined;
    return this.cluster;
  }

  /** Whether the watches of Nodes, Pods and PDBs are up, so that whatever the model lacks is really gone. */
  get isCurrent(): boolean {
    const hasTried = this.#hasTriedClaims && this.#hasTriedPools;
    return hasTried && this.#reflectors.every((it) => isUp(it) || it === this.#claims.reflector);
  }

  /** The plural names of the resources that we cannot read at the moment. */
  get unsynced(): string[] {
    const lacksClaims = [...this.cluster.nodes.values()].some((node) => this.#isClaimUnreadable(node));
    return this.#reflectors
      .filter((it) => !isUp(it) || (lacksClaims && it === this.#claims.reflector))
      .map(({ collection }) => collection.resource.plural);
  }

  /** Whether this is a Karpenter node whose NodeClaim is missing or unreadable. Other nodes' holds do not depend on one. */
  isClaimUnknown(node: Node): boolean {
    return this.#isClaimUnreadable(node) || lacksClaim(node, this.cluster.claimOf(node));
  }

  #isClaimUnreadable(node: Node): boolean {
    const { reflector, store } = this.#claims;
    if (!isUp(reflector)) return node.isKarpenterNode || this.cluster.claimOf(node) !== undefined;
    // If there are Karpenter nodes but no NodeClaims at all, the cluster serves them in a version that we do not read.
    return node.isKarpenterNode && store.size === 0;
  }

  #inform<T>(
    from: ListWatch,
    transform: (object: unknown) => T | undefined,
    store: Store<T>,
    notify: (item: T) => void,
  ): Informer<T> {
    const { clock, reporter } = this.#parts;
    const onChange = (_: string, before: T | undefined, after: T | undefined): void => {
      if (before) store.delete(before);
      if (after) store.add(after);
      if (!isDeepStrictEqual(before, after)) for (const item of [before, after]) if (item) notify(item);
    };
    const informer = new Informer<T>({ listWatch: from, clock, reporter, transform, onChange });
    this.#reflectors.push(informer.reflector);
    return informer;
  }

  /** If a cordon has no taint to date it, it counts from when we first saw it. */
  readonly #toNode = (object: unknown): Node => {
    const node = toNode(object);
    if (node.cordon)
      node.cordon.sinceMs ??= this.cluster.nodes.get(node.name)?.cordon?.sinceMs ?? this.#parts.clock.wallTime();
    const labels = Object.fromEntries(Object.entries(node.labels).map(([key, value]) => [key, this.#share(value)]));
    return Object.assign(node, {
      labels,
      allocatable: this.#share(node.allocatable),
      taints: this.#share(node.taints),
    });
  };

  readonly #toPod = (object: unknown): Pod => {
    const pod = toPod(object);
    const labels = withinLimit(pod.labels);
    if (labels !== pod.labels) {
      pod.hasMoreLabels = true;
      this.#warn(pod, `has labels over the limit of ${LIMITS.labelBytes} bytes, so holds may miss its PDB`);
    }
    return Object.assign(pod, {
      namespace: this.#share(pod.namespace),
      nodeName: this.#share(pod.nodeName),
      labels: this.#share(labels),
      template: this.#share(pod.template),
      controller: pod.controller && this.#share(pod.controller),
    });
  };

  readonly #toPdb = (object: unknown): Pdb | undefined => {
    const pdb = toPdb(object);
    if (!pdb) return undefined;
    if (JSON.stringify(pdb.selector).length > LIMITS.selectorBytes) {
      this.#warn(pdb, `has a selector over the limit of ${LIMITS.selectorBytes} bytes, so it is not judged`);
      // The PDB still exists, so its holds must not end. A part of its selector matches all of its pods, and maybe more.
      pdb.selector = { matchLabels: withinLimit(pdb.selector.matchLabels ?? {}) };
      pdb.hasStatus = false;
    }
    return Object.assign(pdb, { labels: withinLimit(pdb.labels) });
  };

  #warn({ kind, namespace, name }: Pod | Pdb, problem: string): void {
    this.#parts.reporter.error("holds", new Error(`${kind} ${namespace}/${name} ${problem}`), namespace);
  }

  #share<T extends object | string>(value: T): T {
    const json = JSON.stringify(value);
    const key = typeof value === "string" ? json : hash("sha256", json, "base64");
    const known = this.#shared.get(key) as T | undefined;
    if (known === undefined) this.#shared.set(key, value, { size: json.length + CACHE_ENTRY_BYTES });
    return known ?? value;
  }
}

function isUp({ currentSince }: Reflector): boolean {
  return currentSince < Infinity;
}

/** A PDB can select on any label, but a tenant must not decide how much memory we use. Past the limit, the longest go. */
function withinLimit(labels: Labels): Labels {
  const sizeOf = ([key, value]: [string, string]): number => key.length + value.length + 16;
  const entries = Object.entries(labels);
  if (entries.reduce((size, entry) => size + sizeOf(entry), 0) <= LIMITS.labelBytes) return labels;
  let room: number = LIMITS.labelBytes;
  return Object.fromEntries(
    entries.sort((a, b) => sizeOf(a) - sizeOf(b)).filter((entry) => (room -= sizeOf(entry)) >= 0),
  );
}
