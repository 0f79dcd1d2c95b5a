import type { Delivery } from "../delivery/delivery.ts";
import type { Clock } from "../runtime/clock.ts";
import type { HoldNotice } from "./decide.ts";

interface Sent {
  notice: HoldNotice;
  retryAt: number;
}

/** What delivery refused, or wrote in a dry run, or a full store has let go, seems unwritten. It is offered this often. */
const RETRY_MS = 10 * 60_000;
const NO_ROOM_MS = 2000;

/** The notices of one namespace that we have handed to delivery lately. */
export class Outbox {
  readonly #delivery: Pick<Delivery, "submit" | "withdraw">;
  readonly #clock: Clock;
  readonly #sent = new Map<string, Sent>();

  constructor(delivery: Pick<Delivery, "submit" | "withdraw">, clock: Clock) {
    this.#delivery = delivery;
    this.#clock = clock;
  }

  /** Hands over what is new, and takes back what is no longer true. Returns when to call again, if at all. */
  sync(wanted: ReadonlyMap<string, HoldNotice>): number | undefined {
    const now = this.#clock.now();
    for (const [key, { notice, retryAt }] of this.#sent) {
      if (wanted.get(key)?.wording.identity === notice.wording.identity) continue;
      if (this.#delivery.withdraw(notice) || retryAt <= now) this.#sent.delete(key);
    }

    let againInMs = Infinity;
    for (const [key, notice] of wanted) {
      const sent = this.#sent.get(key);
      if (sent && sent.retryAt > now && isSame(sent.notice, notice)) continue;
      const retryAt = now + Math.min(RETRY_MS, notice.policy.holds?.remindEveryMs ?? RETRY_MS);
      if (this.#delivery.submit(notice, now, notice.isReminder === true)) this.#sent.set(key, { notice, retryAt });
      else againInMs = NO_ROOM_MS;
    }
    for (const { retryAt } of this.#sent.values()) if (retryAt > now) againInMs = Math.min(againInMs, retryAt - now);
    return againInMs === Infinity ? undefined : againInMs;
  }
}

/** The last time is left out, since it is always now. The count follows the stored Event's. */
function isSame(a: HoldNotice, b: HoldNotice): boolean {
  const gist = ({ wording, seen, live }: HoldNotice): string =>
    JSON.stringify([wording, seen.count, live?.optedOut, live?.labels]);
  return (
    a.policy === b.policy &&
    gist(a) === gist(b) &&
    (a.wording.reason === "HoldEnded" || a.seen.firstMs === b.seen.firstMs)
  );
}
