import { setMaxListeners } from "node:events";

/** A condition variable, like Go's sync.Cond. A waiter must check its condition again after it wakes. */
export class Cond {
  #waiters: (() => void)[] = [];

  wait(): Promise<void> {
    return new Promise((resolve) => this.#waiters.push(resolve));
  }

  readonly broadcast = (): void => {
    if (this.#waiters.length === 0) return;
    const waiters = this.#waiters;
    this.#waiters = [];
    for (const wake of waiters) wake();
  };
}

/**
 * Returns a controller that also aborts when `parent` does. Unlike `AbortSignal.any` on Node 20, it leaks nothing on
 * the parent.
 */
export function childController(parent: AbortSignal): AbortController {
  const child = new AbortController();
  setMaxListeners(0, parent, child.signal);
  const abort = (): void => {
    child.abort();
  };
  if (parent.aborted) abort();
  else parent.addEventListener("abort", abort, { signal: child.signal });
  return child;
}
