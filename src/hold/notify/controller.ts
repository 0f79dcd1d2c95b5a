/** The controller for holds. Its keys are namespaces, because a holder, its pods and their owners all share one. */
import { earliest, getOrCompute } from "../../api/collections.ts";
import { reportsUnderutilized, type HoldPolicy } from "../../api/policy.ts";
import type { HoldGauges } from "../../api/reporter.ts";
import type { Client, Sender } from "../../kube/client.ts";
import type { Reflector } from "../../kube/reflector.ts";
import { ControllerLoop, type Result } from "../../runtime/controller-loop.ts";
import { runAll, RunnableSet, type Runnable } from "../../runtime/runnable.ts";
import type { ObjectCache } from "../../targets/cache.ts";
import { duesOf } from "../assess/due.ts";
import type { Pod } from "../model/pod.ts";
import { OwnerReader } from "../owner-reader.ts";
import { DelayTracker } from "./delay-tracker.ts";
import { ClusterInformers } from "./informers.ts";
import { apiOwnerSource } from "./owner-source.ts";
import { PackingRounds } from "./packing-rounds.ts";
import { NamespaceReconciler, NOT_SYNCED_MS, type Watched } from "./reconcile.ts";
import { Scraper } from "./scrape.ts";
import type { WriteParts } from "./write.ts";

export interface HoldControllerParts extends WriteParts {
  objects: ObjectCache;
  /** The client for the informers' lists and watches. */
  watches: Client;
  /** The client for reading single owners. */
  reader: Sender;
  /** Whether a policy of this name exists, even if it is suspended or invalid. */
  policyExists: (name: string) => boolean;
}

/** How long an informer may be out of sync before we report it. A start, or a watch's routine restart, takes less. */
const SYNC_PATIENCE_MS = 10_000;
const OWNER_READING_TURN_MS = 1000;
/** Each namespace uses one worker at a time, so writes can hang in almost this many namespaces before any other waits. */
const WORKERS = 32;

export class HoldController implements Runnable {
  readonly loops: readonly ControllerLoop[];
  readonly #parts: HoldControllerParts;
  readonly #namespaceLoop: ControllerLoop;
  /** Its keys are nodes. It only queues the namespaces of a node's pods, at once and again when the node nears expiry. */
  readonly #nodeLoop: ControllerLoop;
  readonly #running = new RunnableSet<Runnable>();
  readonly #reconcilers = new Map<string, NamespaceReconciler>();
  readonly #scraper = new Scraper();
  #watched?: Watched;
  #policies: readonly HoldPolicy[] = [];
  #syncedAt: number;

  constructor(parts: HoldControllerParts) {
    const { clock, events, objects, reporter } = (this.#parts = parts);
    this.#syncedAt = clock.now();
    this.#namespaceLoop = new ControllerLoop({
      clock,
      workers: WORKERS,
      reconcile: ({ key }): Promise<Result> =>
        this.#reconcileNamespace(key).catch((error: unknown) => {
          reporter.error("holds", error, key);
          throw error;
        }),
    });
    this.#nodeLoop = new ControllerLoop({
      clock,
      workers: 1,
      reconcile: ({ key }): Promise<Result> => Promise.resolve(this.#reconcileNode(key)),
    });
    this.loops = [this.#namespaceLoop, this.#nodeLoop];

    events.holds.on("change", (namespace) => {
      this.#enqueue(namespace);
    });
    objects.on("namespace", (namespace, wasDeleted) => {
      if (wasDeleted) this.#forget(namespace);
      this.#reconcilers.get(namespace)?.forgetRefusals();
      this.#enqueue(namespace);
    });
  }

  get reflectors(): readonly Reflector[] {
    return this.#watched?.informers.reflectors ?? [];
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, this.#running, ...this.loops);
  }

  /** Takes the active hold policies. The first one starts the informers, and they stop when none is left. */
  follow(policies: readonly HoldPolicy[]): void {
    const { events, policyExists } = this.#parts;
    const hasChanged =
      policies.length !== this.#policies.length || policies.some((it, at) => it !== this.#policies[at]);
    this.#policies = policies;
    for (const reconciler of this.#reconcilers.values()) reconciler.keepOnly(policies, policyExists);
    if (!hasChanged) return;

    const watched = (this.#watched = policies.length > 0 ? (this.#watched ?? this.#watch()) : undefined);
    const running = new Map<string, () => Runnable>();
    if (watched) {
      const { informers, delays, packing } = watched;
      const needsPacking = policies.some(reportsUnderutilized);
      informers.watchPools(needsPacking ? "required" : "optional");
      packing.follow(policies);
      running
        .set("informers", () => informers)
        .set("events", () => events.holds)
        .set("delays", () => delays);
      if (needsPacking) running.set("packing", () => packing);
    }
    this.#running.keep(running);
    for (const node of watched?.informers.cluster.nodes.keys() ?? []) this.#enqueueNode(node);
    this.#enqueueKnownNamespaces();
  }

  /** The resources that we have been unable to read for a while, for the policies' Ready condition. */
  unsynced(): string[] {
    const { clock, events } = this.#parts;
    const ownEvents = events.holds.hasSynced ? [] : ["our own events"];
    const names = this.#watched ? [...this.#watched.informers.unsynced, ...ownEvents] : [];
    if (names.length === 0) this.#syncedAt = clock.now();
    return clock.now() - this.#syncedAt > SYNC_PATIENCE_MS ? names : [];
  }

  gauges(): HoldGauges {
    const { clock, objects } = this.#parts;
    return this.#scraper.scrape({
      policies: this.#policies,
      informers: this.#watched?.informers,
      delays: this.#watched?.delays.current() ?? new Map(),
      namespaces: this.#reconcilers,
      labelsOf: (namespace) => objects.lastSeenNamespace(namespace)?.labels ?? {},
      nowMs: clock.wallTime(),
    });
  }

  #watch(): Watched {
    const { watches, reader, objects, discovery, clock, reporter } = this.#parts;
    this.#syncedAt = clock.now();
    const onNode = (name: string): void => {
      this.#enqueueNode(name);
    };
    const informers = new ClusterInformers(
      { client: watches, clock, reporter },
      {
        onNode,
        onPdb: ({ namespace }): void => {
          this.#enqueue(namespace);
        },
        onPod: (pod): void => {
          if (this.#mayAffectHolds(pod)) this.#enqueue(pod.namespace);
        },
      },
    );
    const owners = new OwnerReader(informers.cluster, {
      source: apiOwnerSource({ objects, discovery, clock }, reader),
      clock,
      turnMs: OWNER_READING_TURN_MS,
      onError: (error, namespace): void => {
        reporter.error("owner", error, namespace);
      },
    });
    const packing = new PackingRounds({
      informers,
      clock,
      reporter,
      onNodeChange: onNode,
      onFirstRound: (): void => {
        this.#enqueueKnownNamespaces();
      },
    });
    return { informers, owners, packing, delays: new DelayTracker(informers, clock, onNode) };
  }

  /** A pod on a node that is not due matters only to a namespace with holds, where it can use up a PDB, for example. */
  #mayAffectHolds({ namespace, nodeName }: Pod): boolean {
    const cluster = this.#watched?.informers.cluster;
    const node = cluster?.nodes.get(nodeName);
    return this.#policies.some(
      (policy) =>
        !this.#reconcilers.get(namespace)?.isIdleUnder(policy) ||
        this.#watched?.packing.latestFor(policy)?.has(nodeName) === true ||
        (node && duesOf(node, cluster?.claimOf(node), policy.holds, this.#parts.clock.wallTime()).length > 0),
    );
  }

  #enqueue(namespace: string): void {
    if (this.#watched) this.#namespaceLoop.queue.add({ key: namespace, flow: namespace });
  }

  #enqueueKnownNamespaces(): void {
    const withEvents = this.#parts.events.holds.namespaces();
    for (const namespace of [...this.#reconcilers.keys(), ...withEvents]) this.#enqueue(namespace);
  }

  #enqueueNode(name: string): void {
    this.#nodeLoop.queue.add({ key: name, flow: "" });
  }

  /** A namespace of the same name may be created later, and must hear nothing about this one's objects. */
  #forget(namespace: string): void {
    this.#reconcilers.delete(namespace);
    this.#watched?.owners.forget(namespace);
    this.#parts.events.forgetNamespace(namespace);
  }

  #reconcileNode(name: string): Result {
    const cluster = this.#watched?.informers.cluster;
    for (const { namespace } of cluster?.podsOn(name) ?? []) this.#enqueue(namespace);
    const node = cluster?.nodes.get(name);
    const { expiresMs = -Infinity } = (node && cluster?.claimOf(node)) ?? {};
    const nowMs = this.#parts.clock.wallTime();
    const untilExpiring = this.#policies.map(({ holds }) => expiresMs - holds.expiringWithinMs - nowMs + 1);
    return { requeueAfterMs: earliest(...untilExpiring.filter((ms) => ms > 0)) };
  }

  async #reconcileNamespace(namespace: string): Promise<Result> {
    const { events, objects, clock, policyExists } = this.#parts;
    const watched = this.#watched;
    if (!watched) return {};
    // Our own Events say when the holds began, so at a start even the gauges wait a little for them.
    const isStarting = !events.holds.hasSynced && clock.now() - this.#syncedAt < SYNC_PATIENCE_MS;
    if (!watched.informers.isCurrent || isStarting) return { requeueAfterMs: NOT_SYNCED_MS };

    const reconciler = getOrCompute(
      this.#reconcilers,
      namespace,
      () => new NamespaceReconciler(namespace, this.#parts),
    );
    const requeueAfterMs = await reconciler.reconcile(this.#policies, watched).finally(() => {
      // A policy may have been deleted or suspended while we worked.
      reconciler.keepOnly(this.#policies, policyExists);
    });
    const [anyPod] = watched.informers.cluster.podsIn(namespace);
    // The pods' watch can lag behind the namespaces', so a deleted namespace may have started a new counter.
    const isDeleted = objects.namespaces?.has(namespace) === false;
    const hasCost = !isDeleted && [...reconciler.gauges.values()].some(({ costs }) => costs);
    if (!anyPod && !hasCost && requeueAfterMs === undefined) this.#reconcilers.delete(namespace);
    return { requeueAfterMs };
  }
}
