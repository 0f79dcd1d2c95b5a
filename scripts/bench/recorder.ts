/** Writes DisruptionBlocked Events at the pace of Karpenter's recorder, by a simulated clock. */
import type { Api, KubeEvent } from "../lib/api.ts";
import { anEvent, onNode, onNodeClaim } from "../lib/objects.ts";

/** Karpenter drops an Event that it has published for the same object within this time. */
const DEDUPE_MINUTES = 2;
/** client-go's spam filter allows a burst of writes for one object, and then one in each interval. */
const BURST = 25;
const REFILL_MINUTES = 5;

/** One blocked node. Karpenter reports the block on both its Node and its NodeClaim. */
export class BlockedNode {
  readonly #api: Api;
  readonly #name: string;
  readonly #message: string;
  readonly #sinceMinute: number;
  #events: KubeEvent[] = [];
  #count = 0;
  #writes = 0;

  constructor(api: Api, name: string, message: string, sinceMinute: number) {
    this.#api = api;
    this.#name = name;
    this.#message = message;
    this.#sinceMinute = sinceMinute;
  }

  /** Call it for each minute of the block. Returns whether the Events were written. */
  async report(minute: number, time: string): Promise<boolean> {
    const age = minute - this.#sinceMinute;
    if (age < 0 || age % DEDUPE_MINUTES !== 0) return false;
    this.#count++;
    if (this.#writes + 1 > BURST + age / REFILL_MINUTES) return false;
    this.#writes++;

    const seen = { count: this.#count, lastTimestamp: time };
    for (const event of this.#events) await this.#api.patch(event, seen);
    if (this.#events.length > 0) return true;
    for (const involvedObject of [onNode(this.#name), onNodeClaim(this.#name)]) {
      this.#events.push(
        await this.#api.create(anEvent(this.#message, { involvedObject, firstTimestamp: time, ...seen })),
      );
    }
    return true;
  }

  async expire(): Promise<void> {
    for (const event of this.#events) await this.#api.delete(event);
  }
}
