import { once } from "node:events";
import { childController } from "./signals.ts";

/**
 * A long-running component, as in controller-runtime. It handles its own errors, so a rejection is a bug and ends the
 * process.
 */
export interface Runnable {
  /** Resolves once `signal` has aborted and the work in flight has ended. */
  run(signal: AbortSignal): Promise<void>;
}

/** Runs the components concurrently. When one ends or throws, the others are stopped and awaited. */
export async function runAll(signal: AbortSignal, ...parts: (Runnable | Runnable["run"])[]): Promise<void> {
  const group = childController(signal);
  const results = await Promise.allSettled(
    parts.map((part) =>
      (typeof part === "function" ? part(group.signal) : part.run(group.signal)).finally(() => {
        group.abort();
      }),
    ),
  );
  for (const result of results) if (result.status === "rejected") throw result.reason;
}

/** A set of components that changes at run time, such as the informers that the current policies need. */
export class RunnableSet<T extends Runnable> implements Runnable {
  readonly #members = new Map<string, { member: T; stop: AbortController }>();
  readonly #all = new AbortController();

  /** Starts the components in `wanted` that are not running, and stops the running ones that are not in it. */
  keep(wanted: ReadonlyMap<string, () => T>): void {
    for (const [key, { stop }] of this.#members) {
      if (wanted.has(key)) continue;
      stop.abort();
      this.#members.delete(key);
    }
    for (const [key, create] of wanted) {
      if (this.#members.has(key)) continue;
      const running = { member: create(), stop: childController(this.#all.signal) };
      this.#members.set(key, running);
      void running.member.run(running.stop.signal);
    }
  }

  get(key: string): T | undefined {
    return this.#members.get(key)?.member;
  }

  values(): T[] {
    return Array.from(this.#members.values(), ({ member }) => member);
  }

  async run(signal: AbortSignal): Promise<void> {
    if (!signal.aborted) await once(signal, "abort");
    this.#all.abort();
  }
}
