/**
 * Takes keys from a work queue and reconciles them, like a controller-runtime controller. Each key belongs to a flow,
 * such as a namespace, and these rules stop one flow from delaying the others:
 *
 * - Flows take turns (see fair-queue.ts).
 * - A flow uses at most `workersPerFlow` workers, and most workers are reserved for flows that have none yet.
 * - A flow that keeps failing backs off as a whole, so its retries do not use up the rate limit.
 * - Failing flows together use at most half of the workers, because each of their retries may hang until it times out.
 */
import { once } from "node:events";
import { setImmediate as nextTick } from "node:timers/promises";
import { backoffMs, retryAfterOf, sleep, type Clock } from "./clock.ts";
import type { RateLimiter } from "./rate-limiter.ts";
import { WorkQueue, type Request } from "./work-queue.ts";

export interface Result {
  requeueAfterMs?: number;
}

export interface LoopOptions {
  clock: Clock;
  /** If `reconcile` throws, the key is requeued with backoff. The loop logs nothing, so `reconcile` must report errors. */
  reconcile: (request: Request, signal: AbortSignal) => Promise<Result | undefined>;
  /** The most reconciles that run at once. Set it well above the number of flows that might hang together. */
  workers: number;
  /** The default is 1. */
  workersPerFlow?: number;
  /**
   * The rate limiter of the client that `reconcile` uses. The loop waits for a token before it picks the next key, so
   * that a key which arrives during the wait can still go first.
   */
  rateLimiter?: RateLimiter;
}

interface Flow {
  running: number;
  /** Consecutive failures, counted across all of the flow's keys. */
  failures: number;
  /** Set while the flow is backing off. */
  cancelBackoff?: () => void;
}

/** A flow gets more than one worker only while less than this fraction of all workers is busy. */
const SHARED_FRACTION = 1 / 4;
const FAILURES_BEFORE_FLOW_BACKOFF = 3;
/** A flow's backoff is kept short, because some of its other keys might succeed. */
const MAX_FLOW_BACKOFF_MS = 2000;
/** Reconciles that send no request never yield to the event loop, so the loop yields this often to let the Lease renew. */
const TIME_SLICE_MS = 10;

export class ControllerLoop {
  readonly queue: WorkQueue;
  /** Whether the most recent reconcile threw. */
  isFailing = false;
  readonly #options: LoopOptions;
  /** The flows that have been reconciled and still have keys in the queue. */
  readonly #flows = new Map<string, Flow>();
  /** The start time of each running reconcile, oldest first. */
  readonly #running = new Map<Request, number>();
  /** The running reconciles whose flow was failing when they started. */
  readonly #retries = new Set<Request>();

  constructor(options: LoopOptions) {
    this.#options = options;
    this.queue = new WorkQueue(options.clock, (flow) => {
      this.#flows.get(flow)?.cancelBackoff?.();
      this.#flows.delete(flow);
    });
  }

  get longestRunMs(): number {
    const [oldest] = this.#running.values();
    return oldest === undefined ? 0 : this.#options.clock.now() - oldest;
  }

  /** Works until `signal` aborts, and resolves when the running reconciles have ended. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, rateLimiter } = this.#options;
    signal.addEventListener("abort", () => this.queue.emit("change"));
    const isStopped = (): boolean => signal.aborted;
    for (let yieldedAt = clock.now(); !isStopped();) {
      const waitMs = rateLimiter?.waitMs() ?? 0;
      // Wait once and do not check again: other controllers share the limiter, so a token may never be free.
      if (waitMs > 0) await sleep(clock, waitMs, signal);
      const request = isStopped() ? undefined : this.#next();
      if (!request) {
        if (!isStopped()) await once(this.queue, "change");
        continue;
      }
      void this.#process(request, signal);
      // Under a rate limit, yielding also lets the new reconcile take its token before the loop checks the limiter.
      if (rateLimiter?.isLimited || clock.now() - yieldedAt > TIME_SLICE_MS) {
        await nextTick();
        yieldedAt = clock.now();
      }
    }

    while (this.#running.size > 0) await once(this.queue, "change");
    this.queue.shutDown();
    for (const { cancelBackoff } of this.#flows.values()) cancelBackoff?.();
  }

  #next(): Request | undefined {
    const { workers, workersPerFlow = 1 } = this.#options;
    if (this.#running.size >= workers) return undefined;
    const hasSharedWorker = this.#running.size < workers * SHARED_FRACTION;
    return this.queue.get((name) => {
      const flow = this.#flows.get(name);
      if (!flow) return true;
      if (flow.cancelBackoff) return false;
      if (flow.failures > 0) return flow.running === 0 && this.#retries.size < workers / 2;
      return flow.running < (hasSharedWorker ? workersPerFlow : 1);
    });
  }

  async #process(request: Request, signal: AbortSignal): Promise<void> {
    const { clock, reconcile } = this.#options;
    const flow = this.#flows.get(request.flow) ?? { running: 0, failures: 0 };
    this.#flows.set(request.flow, flow);
    flow.running++;
    this.#running.set(request, clock.now());
    if (flow.failures > 0) this.#retries.add(request);
    try {
      const result = await reconcile(request, signal);
      flow.failures = 0;
      this.queue.done(request, result?.requeueAfterMs);
    } catch (error) {
      this.#backOff(flow, retryAfterOf(error));
      this.queue.failed(request, retryAfterOf(error));
    }
    this.isFailing = flow.failures > 0;
    flow.running--;
    this.#running.delete(request);
    this.#retries.delete(request);
    this.queue.emit("change");
  }

  /** Counts a failure, and pauses the flow if it keeps failing or the API server sent a Retry-After header. */
  #backOff(flow: Flow, retryAfterMs: number | undefined): void {
    const excess = ++flow.failures - FAILURES_BEFORE_FLOW_BACKOFF;
    if (!retryAfterMs && excess < 0) return;
    flow.cancelBackoff?.();
    flow.cancelBackoff = this.#options.clock.after(retryAfterMs ?? backoffMs(excess, MAX_FLOW_BACKOFF_MS), () => {
      flow.cancelBackoff = undefined;
      this.queue.emit("change");
    });
  }
}
