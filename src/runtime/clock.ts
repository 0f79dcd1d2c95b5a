export interface Clock {
  /** Monotonic milliseconds, for measuring intervals. Setting the system's clock does not move it. */
  now(): number;
  /** The time of day in epoch milliseconds, for comparing with the timestamps on Kubernetes objects. */
  wallTime(): number;
  /** Returns the function that cancels it. */
  after(ms: number, callback: () => void): () => void;
}

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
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

/** Doubles from a quarter of a second up to `maxMs`, less up to half, so that those who failed together part. */
export function backoffMs(failures: number, maxMs: number): number {
  return Math.min(250 * 2 ** (failures - 1), maxMs) * (1 - Math.random() / 2);
}

/** How long the server asked us to wait, if that is what this error says. */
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

/** Runs `work` at once, and again `intervalMs` after each time that it ends, until `signal` aborts. */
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
