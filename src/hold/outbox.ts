import type { Delivery } from "../delivery/delivery.ts";
import type { Clock } from "../runtime/clock.ts";
import type { HoldNotice } from "./decide.ts";

interface Sent {
  notice: HoldNotice;
  sentAt: number;
}

/** What delivery refused, or wrote in a dry run, never reaches the stored Events. It is offered again this often. */
const RETRY_MS = 10 * 60_000;
const NO_ROOM_MS = 2000;

/** The notices of one namespace that we have handed to delivery, and do not yet see stored. */
export class Outbox {
  readonly #delivery: Pick<Delivery, "submit" | "withdraw">;
  readonly #clock: Clock;
  #sent = new Map<string, Sent>();

  constructor(delivery: Pick<Delivery, "submit" | "withdraw">, clock: Clock) {
    this.#delivery = delivery;
    this.#clock = clock;
  }

  /** Hands over what is new, and takes back what is no longer true. Returns when to call again, if at all. */
  sync(wanted: ReadonlyMap<string, HoldNotice>): number | undefined {
    const now = this.#clock.now();
    const before = this.#sent;
    this.#sent = new Map();
    for (const [key, { notice }] of before) {
      if (wanted.get(key)?.wording.identity !== notice.wording.identity) this.#delivery.withdraw(notice);
    }

    let againInMs = Infinity;
    for (const [key, notice] of wanted) {
      let sent = before.get(key);
      const retryMs = Math.min(RETRY_MS, notice.policy.holds?.remindEveryMs ?? RETRY_MS);
      if (!sent || !isSame(sent.notice, notice) || now - sent.sentAt >= retryMs) {
        sent = this.#delivery.submit(notice, now, notice.isReminder === true) ? { notice, sentAt: now } : undefined;
      }
      if (sent) this.#sent.set(key, sent);
      againInMs = Math.min(againInMs, sent ? sent.sentAt + retryMs - now : NO_ROOM_MS);
    }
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
