import { sleep, type Clock } from "../runtime/clock.ts";

const QUICK_MS = 20;

/**
 * Follows each slow computation with a rest of the same length, which all workers keep. If each rested on its own, the
 * others would fill the gap, and leave no turn for the watches and the Lease.
 */
export class Pacer {
  readonly #clock: Clock;
  #restUntil = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  readonly run = async (work: () => void): Promise<void> => {
    const clock = this.#clock;
    while (clock.now() < this.#restUntil) await sleep(clock, this.#restUntil - clock.now());
    const startedAt = clock.now();
    work();
    const elapsedMs = clock.now() - startedAt;
    if (elapsedMs > QUICK_MS) this.#restUntil = clock.now() + elapsedMs;
  };
}
