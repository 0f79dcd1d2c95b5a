/**
 * The controller for Events. A key stands for one version of one source, and not for the source, because a combined
 * Event names another tenant in each version. Reconciling it puts the source's notices into the mirror queue.
 *
 * A version is first read for all policies together. Those that need the pods on its node, or met an error, go on under
 * a second key and at their own charge, so that the others never wait for them.
 */
import { NAMESPACE } from "../api/kinds.ts";
import { SHED, SUPERSEDED, type Verdict } from "../api/outcomes.ts";
import type { MirrorPolicy, Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import type { Source } from "../api/source.ts";
import { handleError, type Failure } from "../events/retry.ts";
import { weightOf } from "../message/text.ts";
import { isBusy } from "../kube/errors.ts";
import { systemClock, type Clock } from "../runtime/clock.ts";
import { ControllerLoop, type Result } from "../runtime/controller-loop.ts";
import { CpuLimiter } from "../runtime/rate-limiter.ts";
import type { Runnable } from "../runtime/runnable.ts";
import type { Request } from "../runtime/work-queue.ts";
import type { ObjectCache } from "../targets/cache.ts";
import { excludedBy } from "./admit.ts";
import { noticesFor, type FactReaders } from "./gather.ts";
import type { MirrorQueue } from "./queue.ts";
import { COMMON, Shares } from "./shares.ts";

export interface MirrorControllerParts extends Pick<FactReaders, "nodePods"> {
  policies: { active: ReadonlySet<Policy> };
  objects: Pick<ObjectCache, "namespaces" | "get">;
  queue: Pick<MirrorQueue, "add" | "shares">;
  /** Work was shed, and there is room for it now. */
  onRecovery: () => void;
  clock: Clock;
  reporter: Reporter;
  /** For tests, which cannot wait for the real bound to be reached. */
  sourceBytes?: number;
}

/** How a source came to us. */
export type Feed = "watch" | "list";

interface Version {
  source: Source;
  /** Those that admit it and are not done with it. */
  policies: Set<MirrorPolicy>;
  /** It is under its second key, and charged to each of its policies. */
  isApart: boolean;
  /** By the wall clock, for its age, and by ours. */
  nowMs: number;
  receivedAt: number;
  backlog: boolean;
  bytes: number;
  wasDeferred?: boolean;
  failure?: Failure;
}

const WORKERS = 16;
/** About 14,000 ordinary Events. */
const SOURCE_BYTES = 32 * 1024 * 1024;
/** Messages over this length can be slow to read, so any number of them take one turn in a round. */
const LONG_MESSAGE = 4096;
const MIN_DEFERRAL_MS = 500;

const DEFERRED: Verdict = { outcome: "Deferred", why: "too many mirrors are waiting, so the source waits too" };
const NOT_YET = new Error("The pods on a node are listed only under a version's second key");
const NO_PODS: FactReaders["nodePods"] = { find: () => Promise.reject(NOT_YET) };

export class MirrorController implements Runnable {
  readonly loop: ControllerLoop;
  readonly #parts: MirrorControllerParts;
  readonly #versions = new Map<string, Version>();
  readonly #cpu: CpuLimiter;
  readonly #shares: Shares;

  constructor(parts: MirrorControllerParts) {
    this.#parts = parts;
    this.#cpu = new CpuLimiter(parts.clock);
    this.#shares = new Shares(parts.sourceBytes ?? SOURCE_BYTES, parts.onRecovery);
    this.loop = new ControllerLoop({
      clock: parts.clock,
      workers: WORKERS,
      workersPerFlow: 1,
      // A flow is a node, and what fails under one policy says nothing of the others' work there.
      retriesApart: true,
      reconcile: (request): Promise<Result | undefined> => this.#reconcile(request),
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.loop.run(signal);
  }

  /** Whether the feed may read on. */
  hasCapacity(feed: Feed): boolean {
    return !this.#shares.isBusy(feed === "list");
  }

  /** Queues the source if a policy admits it. `backlog` says that it came from a list. */
  enqueue(source: Source, backlog: boolean): void {
    const key = `${source.namespace}/${source.name}@${source.resourceVersion}`;
    let version = this.#versions.get(key);
    for (const policy of this.#parts.policies.active) {
      if (policy.type !== "mirror") continue;
      if (excludedBy(source, policy)) continue;
      if (!version) {
        // The source's other strings are the Event's.
        const [bytes, receivedAt] = [2000 + weightOf(source.event), this.#parts.clock.now()];
        version = {
          source,
          policies: new Set(),
          isApart: false,
          nowMs: systemClock.wallTime(),
          receivedAt,
          backlog,
          bytes,
        };
        this.#versions.set(key, version);
        this.#shares.charge(COMMON, bytes);
      }
      version.policies.add(policy);
    }
    if (!version) return;
    version.backlog &&= backlog;
    const flow = source.message.length > LONG_MESSAGE ? "long messages" : source.subject.name;
    this.loop.queue.add({ key, flow }, backlog);
  }

  async #reconcile(request: Request): Promise<Result | undefined> {
    const { objects, policies: current, queue, clock, reporter } = this.#parts;
    const version = this.#versions.get(request.key);
    if (!version) return undefined;
    // One that costs no request is read once, to see whose it is.
    if ((version.wasDeferred || version.isApart) && queue.shares.isBusy(version.backlog)) return this.#defer(version);

    const { source, policies, isApart, nowMs, receivedAt: since, failure: earlier } = version;
    const finish = (policy: MirrorPolicy): void => {
      policies.delete(policy);
      if (isApart) this.#shares.release(policy.name, version.bytes);
    };
    for (const policy of policies) {
      if (current.active.has(policy)) continue;
      reporter.outcome({ policy, source }, SUPERSEDED);
      finish(policy);
    }

    const namespaceExists = async (name: string): Promise<boolean> =>
      Boolean(await objects.get({ resource: NAMESPACE, namespace: "", name }, { since }));
    const nodePods = isApart ? this.#parts.nodePods : NO_PODS;
    const readers = { nowMs, namespaces: objects.namespaces, namespaceExists, nodePods, cpu: this.#cpu };
    const startedAt = clock.now();
    version.failure = undefined;
    for await (const { policy, results, error } of noticesFor(source, [...policies], readers)) {
      const tenants = results.flatMap((it) => (it.action === "skip" ? [] : it.target.namespace));
      if (queue.shares.mustWait(tenants, version.backlog)) return this.#defer(version);
      if (error !== undefined && !isApart) {
        this.#setApart(request, version, policy);
        finish(policy);
        continue;
      }
      for (const result of results) {
        if (result.action === "skip") reporter.outcome(result, result);
        else queue.add(result, since, version.backlog);
      }
      const retries =
        error !== undefined && handleError("mirror", error, { policy, source }, reporter, earlier, clock.now());
      if (retries && !isBusy(error)) this.#shares.setStalled(policy.name, true);
      else this.#shares.notePace(isApart ? policy.name : COMMON, retries ? Infinity : clock.now() - startedAt);
      if (retries) version.failure = { error, since: earlier?.since ?? clock.now() };
      else finish(policy);
    }

    if (version.failure) throw version.failure.error;
    // A policy that was added meanwhile has queued the key again.
    if (policies.size > 0) return undefined;
    this.#versions.delete(request.key);
    if (!isApart) this.#shares.release(COMMON, version.bytes);
    return undefined;
  }

  /** That a list's sources wait is routine, and is not reported. */
  #defer(version: Version): Result {
    const { source, policies, backlog, wasDeferred } = version;
    if (!backlog && !wasDeferred) {
      for (const policy of policies) this.#parts.reporter.outcome({ policy, source }, DEFERRED);
    }
    version.wasDeferred = true;
    // However many wait, they ask for capacity a thousand times a second between them.
    return { requeueAfterMs: Math.max(MIN_DEFERRAL_MS, this.#versions.size) };
  }

  #setApart({ key: firstKey, flow }: Request, first: Version, policy: MirrorPolicy): void {
    const key = `${firstKey} apart`;
    const version = this.#versions.get(key) ?? { ...first, policies: new Set<MirrorPolicy>(), isApart: true };
    if (!version.policies.has(policy)) {
      if (this.#shares.mustShed(policy.name, version.bytes)) {
        this.#parts.reporter.outcome({ policy, source: first.source }, SHED);
        return;
      }
      this.#shares.charge(policy.name, version.bytes);
      version.policies.add(policy);
      this.#versions.set(key, version);
    }
    version.backlog &&= first.backlog;
    this.loop.queue.add({ key, flow: `${flow} apart` }, version.backlog);
  }
}
