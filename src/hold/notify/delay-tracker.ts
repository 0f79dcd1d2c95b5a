/** Keeps track of which draining nodes use up their NodePool's budget, and which nodes wait behind them. */
import { repeat, type Clock } from "../../runtime/clock.ts";
import type { Runnable } from "../../runtime/runnable.ts";
import { delaysIn } from "../assess/delays.ts";
import type { Node } from "../model/node.ts";
import type { ClusterInformers } from "./informers.ts";

/** The answer depends on every node of a pool and on the budgets' schedules, so we poll instead of following changes. */
const POLL_MS = 5000;
const MAX_AGE_MS = 1000;

export class DelayTracker implements Runnable {
  readonly #informers: ClusterInformers;
  readonly #clock: Clock;
  readonly #onChange: (nodeName: string) => void;
  #delays = new Map<string, readonly Node[]>();
  #updatedAt = -Infinity;

  /** `onChange` gets each draining node behind which the number of waiting nodes has changed. */
  constructor(informers: ClusterInformers, clock: Clock, onChange: (nodeName: string) => void) {
    this.#informers = informers;
    this.#clock = clock;
    this.#onChange = onChange;
  }

  run(signal: AbortSignal): Promise<void> {
    return repeat(this.#clock, POLL_MS, signal, () => void this.current());
  }

  /** By the name of the draining node. Empty while we cannot read NodePools. */
  current(): ReadonlyMap<string, readonly Node[]> {
    const before = this.#delays;
    if (!this.#informers.isCurrent || this.#clock.now() - this.#updatedAt < MAX_AGE_MS) return before;
    const after = delaysIn(this.#informers.clusterWithPools(), this.#clock.wallTime());
    this.#delays = after;
    this.#updatedAt = this.#clock.now();
    for (const name of new Set([...before.keys(), ...after.keys()])) {
      if (before.get(name)?.length !== after.get(name)?.length) this.#onChange(name);
    }
    return after;
  }
}
