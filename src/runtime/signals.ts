import { setMaxListeners } from "node:events";

/** As Go's sync.Cond: wakes whoever waits for some state to change. A waiter checks the state again afterwards. */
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

/** Aborts with its parent, or sooner. Unlike `AbortSignal.any` on Node 20, it leaves nothing behind on the parent. */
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
