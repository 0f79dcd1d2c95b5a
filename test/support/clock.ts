import { setImmediate as settle } from "node:timers/promises";
import type { Clock } from "../../src/runtime/clock.ts";

/** Time that moves only when a test says so. */
export class FakeClock implements Clock {
  #now = 0;
  readonly #timers = new Set<{ at: number; callback: () => void }>();

  now() {
    return this.#now;
  }

  wallTime() {
    return Date.now();
  }

  after(ms: number, callback: () => void) {
    const timer = { at: this.#now + Math.max(ms, 0), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Fires each timer at its time, and lets the promises that it wakes run. */
  async advance(ms: number) {
    const end = this.#now + ms;
    for (;;) {
      // A controller loop yields to the event loop between keys.
      for (let turn = 0; turn < 3; turn++) await settle();
      const [next] = [...this.#timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
      if (!next) break;
      this.#timers.delete(next);
      this.#now = Math.max(this.#now, next.at);
      next.callback();
    }
    this.#now = end;
  }

  /** As for a paused process: time passes and no timer fires. */
  skip(ms: number) {
    this.#now += ms;
  }
}
