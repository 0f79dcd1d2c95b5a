import { ClusterTime } from "./cluster-time.ts";

export interface Clock {
  /** Monotonic milliseconds, for measuring intervals. Setting the system's clock does not move it. */
  now(): number;
  /**
   * The cluster's time of day in epoch milliseconds, for comparing with the timestamps on Kubernetes objects. Call it
   * after the objects were read: a wrong local clock is corrected by the API server's first response.
   */
  wallTime(): number;
  /** Starts a timer, and returns a function that cancels it. */
  after(ms: number, callback: () => void): () => void;
}

/** Node fires a timer that is longer than this immediately. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Shared by the whole process, which talks to one cluster. The API client feeds it each response's `Date` header. */
export const clusterTime = new ClusterTime(
  () => Date.now(),
  () => performance.now(),
);

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => clusterTime.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
    return () => {
      clearTimeout(timer);
    };
  },
};

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal?.addEventListener("abort", wake);
  });
}

/** Exponential backoff from 250 ms up to `maxMs`, shortened by up to 50% of random jitter. */
export function backoffMs(failures: number, maxMs: number): number {
  return Math.min(250 * 2 ** (failures - 1), maxMs) * (1 - Math.random() / 2);
}

/** The server's `Retry-After` in milliseconds, if this error carries one. */
export function retryAfterOf(error: unknown): number | undefined {
  return (error as { retryAfterMs?: number } | undefined)?.retryAfterMs;
}

/** Resolves when `work` does, or after `ms`. */
export function waitAtMost(clock: Clock, ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, resolve);
    void work.then(() => {
      cancel();
      resolve();
    });
  });
}

/** Runs `work` repeatedly, with a pause of `intervalMs` after each run, until `signal` aborts. */
export async function repeat(
  clock: Clock,
  intervalMs: number,
  signal: AbortSignal,
  work: () => Promise<void> | void,
): Promise<void> {
  while (!signal.aborted) {
    await work();
    await sleep(clock, intervalMs, signal);
  }
}
