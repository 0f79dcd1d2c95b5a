/** The controller for holds. Its keys are namespaces, since a holder, its pods and their owners all share one. */
import { earliest, earliestOf, getOrCompute, groupBy } from "../api/collections.ts";
import { isHoldPolicy, type HoldPolicy, type Policy } from "../api/policy.ts";
import type { HoldGauges } from "../api/reporter.ts";
import type { Client, Sender } from "../kube/client.ts";
import { ControllerLoop, type Result } from "../runtime/controller-loop.ts";
import { runAll, RunnableSet, type Runnable } from "../runtime/runnable.ts";
import type { ObjectCache } from "../targets/cache.ts";
import { systemClock } from "../runtime/clock.ts";
import { policyDuesOf, type Due } from "./due.ts";
import { costAfter, secondsAt } from "./gauges.ts";
import { ClusterInformers, type ClusterHandlers } from "./informers.ts";
import { NOT_CURRENT_MS, reconcile, type NamespaceState, type ReconcileParts } from "./reconcile.ts";
import { Replicas } from "./replicas.ts";
import type { TellParts } from "./tell.ts";

export interface HoldControllerParts extends TellParts, Pick<ReconcileParts, "policyExists"> {
  objects: ObjectCache;
  /** For the informers, and for single reads. */
  watches: Client;
  reader: Sender;
}

/** A start takes some seconds, and so does a watch's routine restart. Neither is news. */
const SYNC_PATIENCE_MS = 10_000;

export class HoldController implements Runnable {
  readonly loops: readonly ControllerLoop[];
  readonly #parts: HoldControllerParts;
  readonly #loop: ControllerLoop;
  /** A node's key only passes the change on to the namespaces of its pods, and comes back when it starts to expire. */
  readonly #nodeLoop: ControllerLoop;
  readonly #informers = new RunnableSet<ClusterInformers>();
  readonly #eventStore = new RunnableSet<Runnable>();
  readonly #replicas: Replicas;
  readonly #states = new Map<string, NamespaceState>();
  #policies: readonly HoldPolicy[] = [];
  #syncedAt: number;
  /** By policy and due node: the last scrape at which it had a holder. */
  #heldAtMs = new Map<string, number>();

  constructor(parts: HoldControllerParts) {
    const { clock, events, objects, reporter } = (this.#parts = parts);
    this.#replicas = new Replicas(parts.reader);
    this.#syncedAt = clock.now();
    const options = { clock, workers: 8, workersPerFlow: 1 };
    this.#loop = new ControllerLoop({
      ...options,
      reconcile: ({ key }): Promise<Result> =>
        this.#reconcile(key).catch((error: unknown) => {
          reporter.error("holds", error, key);
          throw error;
        }),
    });
    this.#nodeLoop = new ControllerLoop({
      ...options,
      reconcile: ({ key }): Promise<Result> => Promise.resolve(this.#reconcileNode(key)),
    });
    this.loops = [this.#loop, this.#nodeLoop];

    events.holds.onChange((namespace) => {
      if (this.cluster) this.#enqueue(namespace);
    });
    objects.onNamespace((namespace, exists) => {
      // Whatever its labels or its opt-out refused is worth another try.
      this.#states.get(namespace)?.lastTried.clear();
      if (!exists) this.#states.delete(namespace);
      else if (this.#states.has(namespace)) this.#enqueue(namespace);
    });
  }

  /** Present while a policy has `holds`. */
  get cluster(): ClusterInformers | undefined {
    return this.#informers.values()[0];
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, this.#informers, this.#eventStore, ...this.loops);
  }

  follow(active: readonly Policy[]): void {
    const { watches: client, events, clock, policyExists } = this.#parts;
    const policies = active.filter(isHoldPolicy);
    const isChanged = policies.length !== this.#policies.length || policies.some((it, at) => it !== this.#policies[at]);
    if (!this.cluster) this.#syncedAt = clock.now();
    this.#policies = policies;

    const ifNeeded = <T>(make: () => T): Map<string, () => T> => new Map(policies.length > 0 ? [["", make]] : []);
    this.#informers.keep(ifNeeded(() => new ClusterInformers({ ...this.#parts, client }, this.#handlers)));
    this.#eventStore.keep(ifNeeded(() => events.holds));
    for (const state of this.#states.values()) {
      for (const [name, { cost }] of state.policies) {
        if (policies.some((policy) => policy.name === name)) continue;
        // A suspended policy keeps its counter.
        const stopped = { clocks: new Map(), memories: new Map(), cost: costAfter(cost, [], systemClock.wallTime()) };
        if (policyExists(name)) state.policies.set(name, stopped);
        else state.policies.delete(name);
      }
    }
    if (isChanged) for (const node of this.cluster?.nodes.keys() ?? []) this.#handlers.onNode(node);
    // Also if only a suspended policy has gone, since its Events now need an heir.
    if (this.cluster) for (const it of [...this.#states.keys(), ...events.holds.namespaces()]) this.#enqueue(it);
  }

  /** What we have not been able to read for a while, if anything. */
  unsynced(): string[] {
    const { clock, events } = this.#parts;
    const names = this.cluster ? [...this.cluster.unsynced, ...(events.holds.hasSynced ? [] : ["our own events"])] : [];
    if (names.length === 0) this.#syncedAt = clock.now();
    return clock.now() - this.#syncedAt > SYNC_PATIENCE_MS ? names : [];
  }

  gauges(): HoldGauges {
    const gauges: HoldGauges = { due: [], unheld: [], held: [], holders: [], costs: [], namespaces: [] };
    const [heldAtMs, nowMs] = [new Map<string, number>(), systemClock.wallTime()];
    for (const policy of this.#policies) {
      const nodes = [...(this.cluster?.nodes.keys() ?? [])];
      const dues = nodes.flatMap((node) => this.#duesOf(node, policy)).filter(({ state }) => state !== "NotDue");
      for (const [state, inState] of groupBy(dues, (due) => due.state)) {
        const labels = { policy: policy.name, state };
        const unheldSince = inState.flatMap(({ node: { name }, sinceMs = nowMs }) => {
          const [key, isHeld] = [`${policy.name} ${name}`, this.#isHeld(name, policy)];
          const lastMs = isHeld ? nowMs : this.#heldAtMs.get(key);
          if (lastMs !== undefined) heldAtMs.set(key, lastMs);
          return isHeld ? [] : isHeld === false ? Math.max(sinceMs, lastMs ?? 0) : undefined;
        });
        gauges.due.push({ labels, nodes: inState.length });
        // The nodes that have been judged so far may not include the oldest.
        if (unheldSince.length > 0 && !unheldSince.includes(undefined))
          gauges.unheld.push({ labels, nodes: unheldSince.length, sinceMs: earliestOf(unheldSince, (ms) => ms) });
      }
    }
    this.#heldAtMs = heldAtMs;

    for (const [namespace, { policies }] of this.#states) {
      for (const [policy, { series, cost }] of policies) {
        gauges.held.push(...(series?.held ?? []));
        gauges.holders.push(...(series?.holders ?? []));
        if (cost) gauges.costs.push({ labels: { policy, namespace }, seconds: secondsAt(cost, nowMs) });
      }
      if ([...policies.values()].some(({ series, cost }) => cost ?? series?.held.length))
        gauges.namespaces.push({ namespace, labels: this.#parts.objects.lastSeenNamespace(namespace)?.labels ?? {} });
    }
    return gauges;
  }

  readonly #handlers: ClusterHandlers = {
    onNode: (key) => {
      this.#nodeLoop.queue.add({ key, flow: "" });
    },
    onBudget: ({ namespace }) => {
      this.#enqueue(namespace);
    },
    // A pod on any node can use a budget up, or be a database's replica.
    onPod: ({ namespace, nodeName }) => {
      const states = this.#states.get(namespace)?.policies;
      const concerns = (policy: HoldPolicy): boolean =>
        states?.get(policy.name)?.memories.size !== 0 || this.#duesOf(nodeName, policy).length > 0;
      if (this.#policies.some(concerns)) this.#enqueue(namespace);
    },
  };

  #enqueue(namespace: string): void {
    this.#loop.queue.add({ key: namespace, flow: namespace });
  }

  #duesOf(name: string, policy: HoldPolicy): Due[] {
    const node = this.cluster?.nodes.get(name);
    return node ? policyDuesOf(policy, node, this.cluster?.claimOf(name), systemClock.wallTime()) : [];
  }

  /** Nothing while we cannot tell. */
  #isHeld(node: string, { name }: HoldPolicy): boolean | undefined {
    const pods = [...(this.cluster?.podsOn(node) ?? [])];
    const verdicts = pods.map(({ namespace }) => this.#states.get(namespace)?.policies.get(name)?.nodes?.has(node));
    return verdicts.includes(true) || (this.cluster?.isCurrent && !verdicts.includes(undefined) ? false : undefined);
  }

  #reconcileNode(name: string): Result {
    for (const { namespace } of this.cluster?.podsOn(name) ?? []) this.#enqueue(namespace);
    const { expiresMs = -Infinity } = this.cluster?.claimOf(name) ?? {};
    const waits = this.#policies.map(({ holds }) => expiresMs - holds.expiringWithinMs - systemClock.wallTime() + 1);
    return { requeueAfterMs: earliest(...waits.filter((ms) => ms > 0)) };
  }

  async #reconcile(namespace: string): Promise<Result> {
    const { cluster } = this;
    if (!cluster) return {};
    // Our own Events date the holds, so even the gauges wait a while for them.
    const { events, clock } = this.#parts;
    const isStarting = !events.holds.hasSynced && clock.now() - this.#syncedAt < SYNC_PATIENCE_MS;
    if (!cluster.isCurrent || isStarting) return { requeueAfterMs: NOT_CURRENT_MS };
    const state = getOrCompute(this.#states, namespace, () => ({
      policies: new Map(),
      lastTried: new Map(),
      deadEnds: new Map(),
    }));
    const policies = this.#policies;
    const requeueAfterMs = await reconcile(namespace, state, {
      ...this.#parts,
      cluster,
      policies,
      replicas: this.#replicas,
    });
    // A policy went while we worked, and we may have put its series back.
    if (policies.some((policy) => !this.#policies.includes(policy))) this.follow(this.#policies);
    const [pod] = cluster.podsIn(namespace);
    const hasCost = [...state.policies.values()].some(({ cost }) => cost);
    if (!pod && !hasCost && requeueAfterMs === undefined) this.#states.delete(namespace);
    return { requeueAfterMs };
  }
}
