/**
 * The waiting items of each flow, oldest first. The order of the map is the order in which the flows get their turns.
 */
type Ring<T> = Map<string, Set<T>>;

/**
 * Serves flows round-robin, so that a flow with many items cannot starve the others. A flow is a group of items, such
 * as those of one namespace.
 *
 * - Items from a list (the backlog) have low priority, but get every eighth turn.
 * - A flow that had nothing waiting is new. New flows get every other turn, so they do not wait for a whole round.
 */
export class FairQueue<T> {
  readonly #newFlows: Ring<T> = new Map();
  readonly #oldFlows: Ring<T> = new Map();
  readonly #backlog: Ring<T> = new Map();
  readonly #rings = [this.#newFlows, this.#oldFlows, this.#backlog];
  #turn = 0;

  push(flow: string, item: T, backlog: boolean): void {
    const ring = backlog ? this.#backlog : this.#oldFlows.has(flow) ? this.#oldFlows : this.#newFlows;
    ring.set(flow, (ring.get(flow) ?? new Set<T>()).add(item));
  }

  remove(flow: string, item: T): void {
    for (const ring of this.#rings) {
      const items = ring.get(flow);
      if (items?.delete(item) && items.size === 0) ring.delete(flow);
    }
  }

  /** Removes and returns the next item from a flow that `mayRun` accepts. */
  pop(mayRun: (flow: string) => boolean): T | undefined {
    const first = this.#turn % 8 === 7 ? this.#backlog : this.#turn % 2 === 1 ? this.#oldFlows : this.#newFlows;
    for (const ring of [first, ...this.#rings]) {
      for (const [flow, items] of ring) {
        if (!mayRun(flow)) continue;
        const [item] = items;
        items.delete(item as T);
        ring.delete(flow);
        if (items.size > 0) (ring === this.#backlog ? ring : this.#oldFlows).set(flow, items);
        this.#turn++;
        return item;
      }
    }
    return undefined;
  }
}
