/**
 * The mirrors that are to be written, with a flow for each tenant. A key stands for one mirror: repeats share it, and so
 * do Karpenter's twin Events on a Node and its NodeClaim. Reconciling it resolves the notices, merges them and writes.
 */
import type { NonEmpty } from "../api/collections.ts";
import type { Mirror } from "../api/mirror.ts";
import { SHED, SUPERSEDED } from "../api/outcomes.ts";
import type { MirrorPolicy, Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import { blockedOutcome, handleError } from "../events/retry.ts";
import type { EventWriter } from "../events/writer.ts";
import { isBusy, isNamespaceLimit } from "../kube/errors.ts";
import { ControllerLoop, type Result } from "../runtime/controller-loop.ts";
import type { RateLimiter } from "../runtime/rate-limiter.ts";
import type { Runnable } from "../runtime/runnable.ts";
import type { Request } from "../runtime/work-queue.ts";
import type { Readers } from "../targets/owners.ts";
import { mergedInto, mirrorName, stateOf } from "./merge.ts";
import type { Notice, Resolved } from "./notice.ts";
import { PendingNotices, type Pending } from "./pending.ts";
import { resolve, type Lookup } from "./resolve.ts";
import { Shares } from "./shares.ts";

export interface MirrorQueueParts extends Readers {
  events: EventWriter;
  policies: { active: ReadonlySet<Policy> };
  /** For `lastMirrorTime`. */
  status: { noteWrite(policy: MirrorPolicy): void };
  reporter: Reporter;
  /** The one that the reads and the writes spend. */
  rateLimiter?: RateLimiter;
  /** Work was shed, and there is room for it now. */
  onRecovery: () => void;
  /** In notices. */
  capacity?: number;
}

/** The notices that go into one mirror. */
type Batch = NonEmpty<{ pending: Pending; resolved: Resolved }>;

const CAPACITY = 30_000;
/** Each needs a connection. More would let etcd commit more at once, and spend that gain on handshakes. */
const WORKERS = 32;
const WORKERS_PER_TENANT = 6;
const RECHECK_BLOCKED_MS = 5000;

export class MirrorQueue implements Runnable {
  readonly loop: ControllerLoop;
  readonly shares: Shares;
  readonly #parts: MirrorQueueParts;
  readonly #pending: PendingNotices;
  readonly #lookup: Lookup;

  constructor(parts: MirrorQueueParts) {
    const { objects, discovery, clock, events, rateLimiter } = (this.#parts = parts);
    this.shares = new Shares(parts.capacity ?? CAPACITY, parts.onRecovery);
    this.#pending = new PendingNotices(this.shares, (notice) => {
      parts.reporter.outcome(notice, SHED);
    });
    this.#lookup = {
      ...{ objects, discovery, clock },
      isWritten: (notice): boolean => {
        const stored = events.mirrors.get(notice.target.namespace, mirrorName(notice))?.event;
        return stored !== undefined && !mergedInto(stored, notice, stored.name);
      },
    };
    this.loop = new ControllerLoop({
      ...{ clock, rateLimiter, workers: WORKERS, workersPerFlow: WORKERS_PER_TENANT },
      reconcile: (request): Promise<Result | undefined> => this.#reconcile(request),
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.loop.run(signal);
  }

  add(notice: Notice, receivedAt: number, backlog: boolean): void {
    const request = this.#pending.add(notice, receivedAt);
    if (request) this.loop.queue.add(request, backlog);
  }

  async #reconcile(request: Request): Promise<Result | undefined> {
    const { policies, reporter } = this.#parts;
    const open = new Set(this.#pending.get(request));
    const finish = (pending: Pending): void => {
      open.delete(pending);
      this.#pending.remove(request, pending);
    };
    const park = (requeueAfterMs: number): Result => {
      this.#pending.park(request, open);
      return { requeueAfterMs };
    };

    let isWriting = false;
    try {
      // By uid. There are two if the target was replaced while these waited.
      const batches = new Map<string, Batch>();
      for (const pending of open) {
        const { notice, receivedAt } = pending;
        const isCurrent = policies.active.has(notice.policy);
        if (!isCurrent) reporter.outcome(notice, SUPERSEDED);
        let resolved: Resolved | undefined;
        for (const result of isCurrent ? await resolve(notice, this.#lookup, receivedAt) : []) {
          if (result.action === "skip") reporter.outcome(result, result);
          else if (notice.policy.spec.dryRun) reporter.outcome(result, { outcome: "DryRun" }, stateOf(result).message);
          else resolved = result;
        }
        if (!resolved) finish(pending);
        else if (!batches.get(resolved.live.uid)?.push({ pending, resolved })) {
          batches.set(resolved.live.uid, [{ pending, resolved }]);
        }
      }

      isWriting = true;
      for (const batch of batches.values()) {
        const waitMs = await this.#mergeAndWrite(batch);
        if (waitMs > 0) return park(waitMs);
        for (const { pending } of batch) finish(pending);
      }
      this.#pending.trim(request);
      return undefined;
    } catch (error) {
      const now = this.#parts.clock.now();
      for (const pending of open) {
        const { notice, failure: earlier } = pending;
        pending.failure = { error, since: earlier?.since ?? now };
        if (!handleError("mirror", error, notice, reporter, earlier, now)) finish(pending);
      }
      if (open.size === 0) return undefined;
      // A kind that we cannot read is no failure of the tenant's, whose other notices must not back off with it.
      if (!isWriting && blockedOutcome(error)) return park(RECHECK_BLOCKED_MS);
      if (isBusy(error) && !isNamespaceLimit(error)) this.shares.notePace(request.flow, Infinity);
      else this.shares.setStalled(request.flow, true);
      this.#pending.trim(request);
      throw error;
    }
  }

  /** Returns how long `mirror.minInterval` puts the write off, or 0 when it is done. */
  async #mergeAndWrite(batch: Batch): Promise<number> {
    const { events, status, clock, reporter } = this.#parts;
    const [{ resolved: first }] = batch;
    const { namespace } = first.target;
    const name = mirrorName(first);
    const intervalMs = batch.reduce((least, { resolved }) => Math.min(least, resolved.policy.minIntervalMs), Infinity);

    let news: Batch[number][] = [];
    const startedAt = clock.now();
    const waitMs = await events.createOrUpdate(namespace, name, intervalMs, (stored) => {
      let mirror: Mirror | undefined;
      news = batch.filter(({ resolved }) => {
        const next = mergedInto(mirror ?? stored, resolved, name);
        mirror = next ?? mirror;
        return next !== undefined;
      });
      return mirror;
    });
    if (waitMs > 0) return waitMs;

    if (news.length > 0) this.shares.notePace(namespace, clock.now() - startedAt);
    for (const item of batch) {
      const isNews = news.includes(item);
      reporter.outcome(item.resolved, { outcome: isNews ? "Mirrored" : "Unchanged" });
      if (!isNews) continue;
      reporter.lag(clock.now() - item.pending.firstReceivedAt);
      status.noteWrite(item.resolved.policy);
    }
    return 0;
  }
}
