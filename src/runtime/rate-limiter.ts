import type { Clock } from "./clock.ts";

/** A token bucket's state. It counts tokens and not time, so it stays right when the interval is changed. */
export interface Bucket {
  spent: number;
  at: number;
}

/** An absent bucket is a full one. */
function spentBy(bucket: Bucket | undefined, now: number, intervalMs: number): number {
  return bucket && intervalMs > 0 ? Math.max(0, bucket.spent - (now - bucket.at) / intervalMs) : 0;
}

export function waitForToken(bucket: Bucket | undefined, now: number, intervalMs: number, burst: number): number {
  return Math.max(0, spentBy(bucket, now, intervalMs) + 1 - burst) * intervalMs;
}

export function takeToken(bucket: Bucket | undefined, now: number, intervalMs: number): Bucket {
  return { spent: spentBy(bucket, now, intervalMs) + 1, at: now };
}

/** So many requests a second, after a burst. A rate of 0 sets no limit. */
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

  waitMs(): number {
    return waitForToken(this.#bucket, this.#clock.now(), this.#intervalMs, this.#burst);
  }

  /** Reserves the next free place, and returns how long until it comes. */
  reserve(): number {
    const waitMs = this.waitMs();
    this.#bucket = takeToken(this.#bucket, this.#clock.now(), this.#intervalMs);
    return waitMs;
  }
}
