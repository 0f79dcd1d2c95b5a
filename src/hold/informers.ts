/** The four informers that holds need, and their indexes. They run only while a policy has `holds`. */
import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { NODE, NODE_CLAIM, PDB, POD } from "../api/kinds.ts";
import { LIMITS } from "../api/limits.ts";
import type { Reporter } from "../api/reporter.ts";
import type { Labels } from "../api/selector.ts";
import type { Client } from "../kube/client.ts";
import { Informer } from "../kube/informer.ts";
import { listWatch, type ListWatch } from "../kube/list-watch.ts";
import type { Reflector } from "../kube/reflector.ts";
import { whenServed } from "../kube/when-served.ts";
import { systemClock, type Clock } from "../runtime/clock.ts";
import { runAll, type Runnable } from "../runtime/runnable.ts";
import { toBudget, type Budget } from "./objects/budget.ts";
import { toNode, toNodeClaim, type Node, type NodeClaim } from "./objects/node.ts";
import { toPod, type Pod } from "./objects/pod.ts";

/** Each is called only when something changes that the rules read. */
export interface ClusterHandlers {
  onNode: (name: string) => void;
  onPod: (pod: Pod) => void;
  onBudget: (budget: Budget) => void;
}

/** What the controller reads. */
export interface ClusterView {
  /** Nodes, pods and budgets have synced and their watches are up, so what is missing here is missing in the cluster. */
  readonly isCurrent: boolean;
  readonly nodes: ReadonlyMap<string, Node>;
  claimOf(node: string): NodeClaim | undefined;
  /** It is a Karpenter node, and what `claimOf` says of it may be wrong. Holds on other nodes go on without it. */
  isClaimUnreadable(node: Node): boolean;
  podsOn(node: string): Iterable<Pod>;
  podsIn(namespace: string): Iterable<Pod>;
  budgetsIn(namespace: string): Iterable<Budget>;
}

export class ClusterInformers implements ClusterView, Runnable {
  readonly reflectors: Reflector[] = [];
  readonly nodes: ReadonlyMap<string, Node>;
  readonly #reporter: Reporter;
  readonly #claimInformer: Informer<NodeClaim>;
  #hasTriedClaims = false;
  readonly #podsByKey: ReadonlyMap<string, Pod>;
  readonly #budgetsByKey: ReadonlyMap<string, Budget>;
  readonly #claims = new Index<NodeClaim>((claim) => claim.nodeName ?? "");
  readonly #podsByNode = new Index<Pod>((pod) => pod.nodeName);
  readonly #podsByNamespace = new Index<Pod>((pod) => pod.namespace);
  readonly #budgets = new Index<Budget>((budget) => budget.namespace);
  /** A workload's pods have the same labels, template and owner, and a node's the same node. They need one copy. */
  readonly #shared = new LRUCache<string, object | string>({
    maxSize: 2 << 20,
    sizeCalculation: (_, key): number => key.length,
  });

  constructor(
    parts: { client: Client; clock: Clock; reporter: Reporter },
    { onNode, onPod, onBudget }: ClusterHandlers,
  ) {
    const { client, clock, reporter } = parts;
    this.#reporter = reporter;
    const informer = <T>(
      from: ListWatch,
      transform: (object: unknown) => T | undefined,
      indexes: Index<T>[],
      report: (it: T) => void,
    ): Informer<T> => {
      const made = new Informer<T>({
        ...{ listWatch: from, clock, reporter, transform },
        onChange: (_, before, after): void => {
          for (const index of indexes) index.replace(before, after);
          if (!isDeepStrictEqual(before, after)) for (const it of [before, after]) if (it) report(it);
        },
      });
      this.reflectors.push(made.reflector);
      return made;
    };

    this.nodes = informer(listWatch(client, { resource: NODE }), this.#toNode, [], ({ name }) => {
      onNode(name);
    }).store;
    const claims = whenServed(listWatch(client, { resource: NODE_CLAIM }), clock);
    this.#claimInformer = informer(claims, toNodeClaim, [this.#claims], ({ nodeName }) => {
      if (nodeName) onNode(nodeName);
    });
    void this.#claimInformer.reflector.firstAttempt.then(() => (this.#hasTriedClaims = true));
    const pods = listWatch(client, { resource: POD });
    this.#podsByKey = informer(pods, this.#toPod, [this.#podsByNode, this.#podsByNamespace], onPod).store;
    this.#budgetsByKey = informer(
      listWatch(client, { resource: PDB }),
      this.#toBudget,
      [this.#budgets],
      onBudget,
    ).store;
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, ...this.reflectors);
  }

  get isCurrent(): boolean {
    return this.#hasTriedClaims && this.reflectors.every((it) => isUp(it) || it === this.#claimInformer.reflector);
  }

  /** The collections that we lack. */
  get unsynced(): string[] {
    const lacksClaims = [...this.nodes.values()].some((node) => this.isClaimUnreadable(node));
    return this.reflectors
      .filter((it) => !isUp(it) || (lacksClaims && it === this.#claimInformer.reflector))
      .map(({ collection }) => collection.resource.plural);
  }

  isClaimUnreadable({ name, isKarpenters }: Node): boolean {
    const { reflector, store } = this.#claimInformer;
    // A Karpenter node in a cluster with no NodeClaim at all has one in a version that we do not read.
    return isUp(reflector) ? isKarpenters && store.size === 0 : isKarpenters || this.claimOf(name) !== undefined;
  }

  claimOf(node: string): NodeClaim | undefined {
    const [claim] = this.#claims.get(node);
    return claim;
  }

  podsOn(node: string): Iterable<Pod> {
    return this.#podsByNode.get(node);
  }

  podsIn(namespace: string): Iterable<Pod> {
    return this.#podsByNamespace.get(namespace);
  }

  budgetsIn(namespace: string): Iterable<Budget> {
    return this.#budgets.get(namespace);
  }

  /** A cordon with no taint counts from when we first saw it. */
  readonly #toNode = (object: unknown): Node => {
    const node = toNode(object);
    if (node.cordon) node.cordon.sinceMs ??= this.nodes.get(node.name)?.cordon?.sinceMs ?? systemClock.wallTime();
    return node;
  };

  readonly #toPod = (object: unknown): Pod => {
    const pod = toPod(object);
    const earlier = pod.protectedUntilMs && this.#podsByKey.get(`${pod.namespace}/${pod.name}`);
    if (earlier && earlier.uid === pod.uid)
      pod.protectedSinceMs = earlier.protectedUntilMs ? earlier.protectedSinceMs : systemClock.wallTime();
    const labels = bounded(pod.labels);
    if (labels !== pod.labels) {
      pod.hasMoreLabels = true;
      this.#warn(pod, `has labels over the limit of ${LIMITS.labelBytes} bytes, so holds may miss its budget`);
    }
    return Object.assign(pod, {
      namespace: this.#share(pod.namespace),
      nodeName: this.#share(pod.nodeName),
      labels: this.#share(labels),
      template: this.#share(pod.template),
      controller: pod.controller && this.#share(pod.controller),
    });
  };

  readonly #toBudget = (object: unknown): Budget | undefined => {
    const budget = toBudget(object);
    if (!budget) return undefined;
    if (JSON.stringify(budget.selector).length > LIMITS.selectorBytes) {
      this.#warn(budget, `has a selector over the limit of ${LIMITS.selectorBytes} bytes, and is left out of holds`);
      return undefined;
    }
    // Every edit leaves the status behind for a moment. That refusal is as old as the edit, not as the condition.
    if (budget.isBehind && budget.allowed > 0) {
      const earlier = this.#budgetsByKey.get(`${budget.namespace}/${budget.name}`);
      budget.changedMs = earlier?.isBehind ? earlier.changedMs : systemClock.wallTime();
    }
    return Object.assign(budget, { labels: bounded(budget.labels) });
  };

  #warn({ kind, namespace, name }: Pod | Budget, what: string): void {
    this.#reporter.error("holds", new Error(`${kind} ${namespace}/${name} ${what}`), namespace);
  }

  #share<T extends object | string>(value: T): T {
    const key = JSON.stringify(value);
    const known = this.#shared.get(key) as T | undefined;
    if (known === undefined) this.#shared.set(key, value);
    return known ?? value;
  }
}

function isUp({ currentSince }: Reflector): boolean {
  return currentSince < Infinity;
}

/** Any label may come to matter to a budget, but a tenant must not decide how much we keep. The shortest stay. */
function bounded(labels: Labels): Labels {
  const sizeOf = ([key, value]: [string, string]): number => key.length + value.length + 16;
  const entries = Object.entries(labels);
  if (entries.reduce((size, entry) => size + sizeOf(entry), 0) <= LIMITS.labelBytes) return labels;
  let room: number = LIMITS.labelBytes;
  return Object.fromEntries(
    entries.sort((a, b) => sizeOf(a) - sizeOf(b)).filter((entry) => (room -= sizeOf(entry)) >= 0),
  );
}

class Index<T> {
  readonly #keyOf: (item: T) => string;
  readonly #items = new Map<string, Set<T>>();

  constructor(keyOf: (item: T) => string) {
    this.#keyOf = keyOf;
  }

  get(key: string): Iterable<T> {
    return this.#items.get(key) ?? [];
  }

  replace(before: T | undefined, after: T | undefined): void {
    const items = before && this.#items.get(this.#keyOf(before));
    if (before && items?.delete(before) && items.size === 0) this.#items.delete(this.#keyOf(before));
    if (after) this.#items.set(this.#keyOf(after), (this.#items.get(this.#keyOf(after)) ?? new Set<T>()).add(after));
  }
}
