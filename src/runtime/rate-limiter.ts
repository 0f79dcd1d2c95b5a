import { sleep, type Clock } from "./clock.ts";

/**
 * The state of a token bucket: how many tokens were spent as of the time `at`. It stays valid if the refill interval
 * changes.
 */
export interface Bucket {
  spent: number;
  at: number;
}

/** How many spent tokens have not been refilled yet. An undefined bucket is full. */
function spentBy(bucket: Bucket | undefined, now: number, intervalMs: number): number {
  return bucket && intervalMs > 0 ? Math.max(0, bucket.spent - (now - bucket.at) / intervalMs) : 0;
}

export function waitForToken(bucket: Bucket | undefined, now: number, intervalMs: number, burst: number): number {
  return Math.max(0, spentBy(bucket, now, intervalMs) + 1 - burst) * intervalMs;
}

export function takeToken(bucket: Bucket | undefined, now: number, intervalMs: number): Bucket {
  return { spent: spentBy(bucket, now, intervalMs) + 1, at: now };
}

/** A token bucket for API requests, like client-go's QPS and Burst. A rate of 0 means no limit. */
export class RateLimiter {
  readonly #clock: Clock;
  readonly #intervalMs: number;
  readonly #burst: number;
  #bucket?: Bucket;

  constructor(clock: Clock, perSecond: number, burst: number) {
    this.#clock = clock;
    this.#intervalMs = perSecond > 0 ? 1000 / perSecond : 0;
    this.#burst = burst;
  }

  get isLimited(): boolean {
    return this.#intervalMs > 0;
  }

  /** Whether more than half of the burst is used up, which means that requests are being made at the full rate. */
  get isSaturated(): boolean {
    return spentBy(this.#bucket, this.#clock.now(), this.#intervalMs) > this.#burst / 2;
  }

  waitMs(): number {
    return waitForToken(this.#bucket, this.#clock.now(), this.#intervalMs, this.#burst);
  }

  /** Takes a token, and returns how long the caller must wait before using it. */
  reserve(): number {
    const waitMs = this.waitMs();
    this.#bucket = takeToken(this.#bucket, this.#clock.now(), this.#intervalMs);
    return waitMs;
  }
}

const MAX_REST_MS = 10_000;

/**
 * Limits slow synchronous work to a share of the event loop's time, so that watches and Lease renewals still run.
 * After a computation, all callers pause together. If each caller paused on its own, the others would fill the gap.
 */
export class CpuLimiter {
  readonly #clock: Clock;
  readonly #share: number;
  readonly #burstMs: number;
  readonly #stopwatch: () => number;
  #restUntil = -Infinity;

  /** Nobody waits until the pauses that are owed add up to `burstMs`. The work is timed by `stopwatch`. */
  constructor(clock: Clock, share = 1 / 2, burstMs = 20, stopwatch = (): number => clock.now()) {
    this.#stopwatch = stopwatch;
    this.#clock = clock;
    this.#share = share;
    this.#burstMs = burstMs;
  }

  waitMs(): number {
    return Math.max(this.#restUntil - this.#burstMs - this.#clock.now(), 0);
  }

  /** Runs `work` once the pause is over. */
  run<T>(work: () => T): T | Promise<T> {
    const waitMs = this.waitMs();
    return waitMs > 0 ? sleep(this.#clock, waitMs).then(() => this.run(work)) : this.measure(work);
  }

  /** Runs `work` at once and counts its time, for a caller that has already waited for `waitMs`. */
  measure<T>(work: () => T): T {
    const [startedAt, before] = [this.#clock.now(), this.#stopwatch()];
    const result = work();
    const elapsedMs = this.#stopwatch() - before;
    const restMs = Math.min(elapsedMs / this.#share - elapsedMs, MAX_REST_MS);
    this.#restUntil = Math.max(this.#restUntil, startedAt) + elapsedMs + restMs;
    return result;
  }
}

/** Unlike the time on a clock, this includes the garbage collector's threads, and does not grow when the node is busy. */
export function cpuTimeMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
