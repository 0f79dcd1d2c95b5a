/**
 * Writes mirrors, giving namespaces turns. A key stands for one mirror, so repeats of a source share a key, and so do
 * the two Events that Karpenter emits for a Node and its NodeClaim. A reconcile looks up the target, merges the waiting
 * notices into the stored mirror, and writes the result.
 */
import { groupBy, type NonEmpty } from "../api/collections.ts";
import { LIMITS } from "../api/limits.ts";
import type { Mirror } from "../api/mirror.ts";
import { SHED, SUPERSEDED } from "../api/outcomes.ts";
import type { MirrorPolicy, Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import { blockedOutcome, handleError } from "../events/retry.ts";
import type { EventWriter } from "../events/writer.ts";
import { ControllerLoop, type Result } from "../runtime/controller-loop.ts";
import type { RateLimiter } from "../runtime/rate-limiter.ts";
import type { Runnable } from "../runtime/runnable.ts";
import type { Request } from "../runtime/work-queue.ts";
import type { Readers } from "../targets/owners.ts";
import { KeyedMutex } from "./keyed-mutex.ts";
import { mergedInto, mirrorName, stateOf } from "./merge.ts";
import type { Notice, Resolved } from "./notice.ts";
import { PendingNotices, type Pending, type WaitingLimits } from "./pending.ts";
import { resolve, type Lookup } from "./resolve.ts";

export interface MirrorQueueParts extends Readers {
  events: EventWriter;
  policies: { active: ReadonlySet<Policy> };
  /** Records writes for each policy's `status.lastMirrorTime`. */
  status: { noteWrite(policy: MirrorPolicy): void };
  reporter: Reporter;
  /** The `--qps` limiter, which both the reads of targets and the writes of mirrors use. */
  rateLimiter?: RateLimiter;
  /** Lists the sources again, to recover the notices that were shed. */
  relist: () => void;
  /** Lets tests lower the caps. */
  limits?: WaitingLimits;
}

/** The notices that are merged into one mirror. */
type Batch = NonEmpty<{ pending: Pending; resolved: Resolved }>;

/** Each worker may hold a connection. With this many, writes can hang in about 100 namespaces and delay no other. */
const WORKERS = 128;
const WORKERS_PER_NAMESPACE = 6;
const RECHECK_BLOCKED_MS = 5000;
const KEEPING_UP_MS = 100;

export class MirrorQueue implements Runnable {
  readonly loop: ControllerLoop;
  readonly #parts: MirrorQueueParts;
  readonly #pending: PendingNotices;
  readonly #lookup: Lookup;
  /** The pods of one workload have a key each but share their owner's mirror, so their writes would conflict. */
  readonly #writing = new KeyedMutex();
  /** When the queue last had plenty of room, or was working through notices that need no write. */
  #keptUpAt = -Infinity;

  constructor(parts: MirrorQueueParts) {
    const { objects, discovery, clock, events, reporter, rateLimiter, relist, limits = LIMITS } = parts;
    this.#parts = parts;
    this.loop = new ControllerLoop({
      clock,
      rateLimiter,
      workers: WORKERS,
      workersPerFlow: WORKERS_PER_NAMESPACE,
      reconcile: (request): Promise<Result | undefined> => this.#reconcile(request),
    });
    const onShed = (notice: Notice): void => {
      reporter.outcome(notice, SHED);
    };
    this.#pending = new PendingNotices({ limits, queue: this.loop.queue, onShed, relist });
    const isWritten = (notice: Resolved): boolean => {
      const stored = events.mirrors.get(notice.target.namespace, mirrorName(notice))?.event;
      return stored !== undefined && !mergedInto(stored, notice, stored.name, clock.wallTime());
    };
    this.#lookup = { objects, discovery, clock, isWritten, unreadable: parts.unreadable };
  }

  /**
   * Whether many listed notices are waiting, and only for our own rate limit or CPU. The list then waits too, which is
   * cheaper than shedding its notices and listing again. It never waits for slow or failing writes, nor for a flood
   * from the watch, because those may not end.
   */
  get isBehind(): boolean {
    const { rateLimiter, clock } = this.#parts;
    if (!this.#isCrowded || this.loop.isFailing) return false;
    return Boolean(rateLimiter?.isSaturated) || clock.now() - this.#keptUpAt < KEEPING_UP_MS;
  }

  get #isCrowded(): boolean {
    return this.#pending.backlogSize > (this.#parts.limits ?? LIMITS).waitingMirrorsPerNamespace / 2;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.loop.run(signal);
  }

  add(notice: Notice, receivedAt: number, backlog: boolean): void {
    if (!this.#isCrowded) this.#keptUpAt = this.#parts.clock.now();
    this.#pending.add(notice, receivedAt, backlog);
  }

  async #reconcile(request: Request): Promise<Result | undefined> {
    const { policies, reporter } = this.#parts;
    const unfinished = new Set(this.#pending.get(request));
    const finish = (pending: Pending): void => {
      unfinished.delete(pending);
      this.#pending.remove(request, pending);
    };

    let isWriting = false;
    try {
      const toWrite: Batch[number][] = [];
      for (const pending of unfinished) {
        const { notice, receivedAt } = pending;
        const isCurrent = policies.active.has(notice.policy);
        if (!isCurrent) reporter.outcome(notice, SUPERSEDED);
        let resolved: Resolved | undefined;
        for (const result of isCurrent ? await resolve(notice, this.#lookup, receivedAt) : []) {
          if (result.action === "skip") reporter.outcome(result, result);
          else if (notice.policy.spec.dryRun) reporter.outcome(result, { outcome: "DryRun" }, stateOf(result).message);
          else resolved = result;
        }
        if (resolved) toWrite.push({ pending, resolved });
        else finish(pending);
      }

      isWriting = true;
      let wrote = false;
      // Notices are batched by the target's UID. There is more than one batch if the target was recreated meanwhile.
      for (const batch of groupBy(toWrite, ({ resolved }) => resolved.live.uid).values()) {
        const { waitMs, changed } = await this.#writing.run(mirrorName(batch[0].resolved), () =>
          this.#mergeAndWrite(batch),
        );
        wrote ||= changed;
        if (waitMs > 0) return { requeueAfterMs: waitMs };
        for (const { pending } of batch) finish(pending);
      }
      if (!wrote && this.#pending.has(request.flow)) this.#keptUpAt = this.#parts.clock.now();
      return undefined;
    } catch (error) {
      const now = this.#parts.clock.now();
      for (const pending of unfinished) {
        const { notice, failure: earlier } = pending;
        pending.failure = { error, since: earlier?.since ?? now };
        if (!handleError("mirror", error, notice, reporter, earlier, now)) finish(pending);
      }
      if (unfinished.size === 0) return undefined;
      // Being unable to read one kind must not make the whole namespace back off, so this is not thrown.
      if (!isWriting && blockedOutcome(error)) return { requeueAfterMs: RECHECK_BLOCKED_MS };
      throw error;
    }
  }

  /** `waitMs` is 0 once the mirror is up to date. Otherwise it is how long `mirror.minInterval` postpones the write. */
  async #mergeAndWrite(batch: Batch): Promise<{ changed: boolean; waitMs: number }> {
    const { events, status, clock, reporter } = this.#parts;
    const [{ resolved: first }] = batch;
    const { namespace } = first.target;
    const name = mirrorName(first);
    const intervalMs = batch.reduce((least, { resolved }) => Math.min(least, resolved.policy.minIntervalMs), Infinity);

    let changes: Batch[number][] = [];
    const waitMs = await events.createOrUpdate(namespace, name, intervalMs, (stored) => {
      let mirror: Mirror | undefined;
      changes = batch.filter(({ resolved }) => {
        const next = mergedInto(mirror ?? stored, resolved, name, clock.wallTime());
        mirror = next ?? mirror;
        return next !== undefined;
      });
      return mirror;
    });
    if (waitMs > 0) return { changed: false, waitMs };

    for (const item of batch) {
      const isChange = changes.includes(item);
      reporter.outcome(item.resolved, { outcome: isChange ? "Mirrored" : "Unchanged" });
      if (!isChange) continue;
      reporter.lag(clock.now() - item.pending.firstReceivedAt);
      status.noteWrite(item.resolved.policy);
    }
    return { changed: changes.length > 0, waitMs: 0 };
  }
}
