/**
 * Turns source Events into notices, and hands the notices to the mirror queue. A key stands for one version of a source,
 * because an emitter may overwrite an Event with a message about a different tenant.
 *
 * There are two queues. Every source goes through the first, where most policies need only the Event itself. A policy
 * that needs a node's pods or its subject, or whose request failed, continues in the lookup queue. A slow or forbidden lookup
 * therefore never delays the policies that do not need it.
 */
import { SHED, SUPERSEDED } from "../api/outcomes.ts";
import type { MirrorPolicy, Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import type { Source } from "../api/source.ts";
import { handleError, type Failure } from "../events/retry.ts";
import { weightOf } from "../message/text.ts";
import type { Clock } from "../runtime/clock.ts";
import { ControllerLoop, type Result } from "../runtime/controller-loop.ts";
import { CpuLimiter } from "../runtime/rate-limiter.ts";
import { runAll, type Runnable } from "../runtime/runnable.ts";
import type { Request } from "../runtime/work-queue.ts";
import type { ObjectCache } from "../targets/cache.ts";
import { namespaceKey } from "../targets/reader.ts";
import { excludedBy } from "./admit.ts";
import { noticesFor, type Decided } from "./gather.ts";
import type { NodePods } from "./node-pods.ts";
import type { MirrorQueue } from "./queue.ts";
import type { Subjects } from "./subjects.ts";

export interface MirrorControllerParts {
  policies: { active: ReadonlySet<Policy> };
  objects: Pick<ObjectCache, "namespaces" | "get">;
  nodePods: Pick<NodePods, "find">;
  subjects: Pick<Subjects, "references">;
  queue: Pick<MirrorQueue, "add" | "isBehind">;
  /** Lists the sources again, to recover those that were shed. */
  relist: () => void;
  clock: Clock;
  reporter: Reporter;
  /** Lets tests lower `QUEUE_BYTES`. */
  queueBytes?: number;
}

/** One version of a source, waiting in one of the two queues. */
interface Version {
  source: Source;
  /** The policies that admit the source and have not finished with it. */
  policies: Set<MirrorPolicy>;
  /** The time of day at which the source arrived. `source.maxAge` is judged against it, however long the source waits. */
  nowMs: number;
  /** The same moment on the monotonic clock. */
  receivedAt: number;
  /** The source came from a list, and not from the watch. */
  backlog: boolean;
  bytes: number;
  failure?: Failure;
}

interface SourceQueue {
  loop: ControllerLoop;
  /** By work queue key, oldest first. */
  versions: Map<string, Version>;
  bytes: number;
}

const WORKERS = 16;
/** The memory limit of each queue, which is enough for about 7,000 ordinary Events. */
const QUEUE_BYTES = 16 * 1024 * 1024;
/** A list fills only this fraction of a queue, which leaves the rest for the watch. */
const LIST_FRACTION = 1 / 4;
/** Messages longer than this can be slow to parse, so they all share one flow. Other sources get a flow per subject. */
const LONG_MESSAGE = 4096;
const MIN_RECHECK_MS = 500;

export class MirrorController implements Runnable {
  readonly loops: readonly ControllerLoop[];
  readonly #parts: MirrorControllerParts;
  readonly #maxBytes: number;
  readonly #cpu: CpuLimiter;
  readonly #incoming: SourceQueue;
  readonly #lookups: SourceQueue;
  #needsRelist = false;

  constructor(parts: MirrorControllerParts) {
    this.#parts = parts;
    this.#maxBytes = parts.queueBytes ?? QUEUE_BYTES;
    this.#cpu = new CpuLimiter(parts.clock);
    this.#incoming = this.#newQueue();
    this.#lookups = this.#newQueue();
    this.loops = [this.#incoming.loop, this.#lookups.loop];
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, ...this.loops);
  }

  /** Whether a list (`backlog`) or a watch may deliver another source now. A watch never waits for any tenant. */
  hasRoom(backlog: boolean): boolean {
    if (!backlog) return this.#incoming.bytes < this.#maxBytes;
    // Failing lookups may never drain, so a list does not wait for them.
    const lookupBytes = this.#lookups.loop.isFailing ? 0 : this.#lookups.bytes;
    return this.#incoming.bytes + lookupBytes < this.#maxBytes * LIST_FRACTION;
  }

  /** Queues the source if any policy admits it. `backlog` is true if the source came from a list. */
  enqueue(source: Source, backlog: boolean): void {
    const { policies: all, clock } = this.#parts;
    const policies = new Set<MirrorPolicy>();
    for (const policy of all.active) if (policy.type === "mirror" && !excludedBy(source, policy)) policies.add(policy);
    if (policies.size === 0) return;
    // The constant covers the objects around the Event. Their strings are shared with it, so they are counted once.
    const bytes = 2000 + weightOf(source.event);
    addTo(this.#incoming, { source, policies, nowMs: clock.wallTime(), receivedAt: clock.now(), backlog, bytes });
  }

  #newQueue(): SourceQueue {
    const reconcile = (request: Request): Promise<Result | undefined> => this.#reconcile(queue, request);
    const loop = new ControllerLoop({ clock: this.#parts.clock, workers: WORKERS, reconcile });
    const queue: SourceQueue = { loop, versions: new Map(), bytes: 0 };
    return queue;
  }

  async #reconcile(from: SourceQueue, { key }: Request): Promise<Result | undefined> {
    const { queue, clock, reporter } = this.#parts;
    const version = from.versions.get(key);
    if (!version) return undefined;
    const mustWait = (): boolean => version.backlog && queue.isBehind;
    // The delay grows with the queue, so that all waiting sources together are rechecked about 1,000 times a second.
    const later = { requeueAfterMs: Math.max(MIN_RECHECK_MS, from.versions.size) };
    if (mustWait()) return later;

    const { source, policies, failure: earlier } = version;
    const isLookup = from === this.#lookups;
    const forLookup = new Set<MirrorPolicy>();
    let failure: Failure | undefined;
    for await (const { policy, results, needsLookup, error } of this.#decide(version, isLookup)) {
      if (!isLookup && (needsLookup || error !== undefined)) {
        forLookup.add(policy);
        policies.delete(policy);
        continue;
      }
      // Other workers may have filled the mirror queue since the check above.
      if (mustWait()) break;
      for (const result of results) {
        if (result.action === "skip") reporter.outcome(result, result);
        else queue.add(result, version.receivedAt, version.backlog);
      }
      if (error !== undefined && handleError("mirror", error, { policy, source }, reporter, earlier, clock.now())) {
        failure = { error, since: earlier?.since ?? clock.now() };
      } else {
        policies.delete(policy);
      }
    }

    if (forLookup.size > 0) this.#addLookup({ ...version, policies: forLookup });
    version.failure = failure;
    if (failure) throw failure.error;
    if (policies.size > 0) return later;
    removeFrom(from, key, version);
    if (this.#needsRelist && this.#lookups.bytes < this.#maxBytes * LIST_FRACTION) {
      this.#needsRelist = false;
      this.#parts.relist();
    }
    return undefined;
  }

  /** Drops the policies that changed while the version waited, and applies the others to it. */
  #decide({ source, policies, nowMs, receivedAt }: Version, isLookup: boolean): AsyncIterable<Decided> {
    const { objects, nodePods, reporter } = this.#parts;
    for (const policy of policies) {
      if (this.#parts.policies.active.has(policy)) continue;
      reporter.outcome({ policy, source }, SUPERSEDED);
      policies.delete(policy);
    }
    return noticesFor(source, [...policies], {
      nowMs,
      namespaces: objects.namespaces,
      namespaceExists: async (name) => Boolean(await objects.get(namespaceKey(name), receivedAt)),
      nodePods: isLookup ? nodePods : undefined,
      subjects: isLookup ? this.#parts.subjects : undefined,
      cpu: this.#cpu,
    });
  }

  /** When the lookup queue is full, its oldest sources are shed, since those are the likeliest to be stuck. */
  #addLookup(version: Version): void {
    addTo(this.#lookups, version);
    if (this.#lookups.bytes <= this.#maxBytes) return;
    this.#needsRelist = true;
    for (const [key, oldest] of this.#lookups.versions) {
      for (const policy of oldest.policies) this.#parts.reporter.outcome({ policy, source: oldest.source }, SHED);
      removeFrom(this.#lookups, key, oldest);
      if (this.#lookups.bytes <= this.#maxBytes) return;
    }
  }
}

/** A version that is already waiting, because both a list and the watch delivered it, only gains the new policies. */
function addTo(queue: SourceQueue, version: Version): void {
  const { source, policies, backlog } = version;
  const key = `${source.namespace}/${source.name}@${source.resourceVersion}`;
  const waiting = queue.versions.get(key);
  if (waiting) {
    for (const policy of policies) waiting.policies.add(policy);
    waiting.backlog &&= backlog;
  } else {
    queue.versions.set(key, version);
    queue.bytes += version.bytes;
  }
  const flow = source.message.length > LONG_MESSAGE ? "long messages" : source.subject.name;
  queue.loop.queue.add({ key, flow }, backlog);
}

function removeFrom(queue: SourceQueue, key: string, version: Version): void {
  // A version can be shed while it is being reconciled, and must not be subtracted twice.
  if (queue.versions.get(key) !== version) return;
  queue.versions.delete(key);
  queue.bytes -= version.bytes;
  queue.loop.queue.remove(key);
}
