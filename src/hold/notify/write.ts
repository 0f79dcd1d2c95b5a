/** Writes the Events that one reconcile has planned for a namespace. */
import { hash } from "node:crypto";
import pMap from "p-map";
import { earliest } from "../../api/collections.ts";
import type { Verdict } from "../../api/outcomes.ts";
import type { Policy } from "../../api/policy.ts";
import type { Reporter } from "../../api/reporter.ts";
import { handleError } from "../../events/retry.ts";
import type { EventWriter } from "../../events/writer.ts";
import type { Readers } from "../../targets/owners.ts";
import { readRefusalOf } from "../../targets/selection.ts";
import type { Write } from "./plan.ts";

export interface WriteParts extends Readers {
  events: EventWriter;
  /** Keeps each policy's `status.lastMirrorTime`. */
  status: { noteWrite(policy: Policy): void };
  reporter: Reporter;
}

/**
 * The latest attempt for each Event, by its name. A write that was refused, or only logged in a dry run, leaves no
 * Event behind, so every reconcile plans it again. This record stops us from repeating it until it changes.
 */
export type Attempts = Map<string, { policy: Policy; digest: string; retryAt: number }>;

export interface Turn {
  /** When the reconcile began. An owner that was read since then is not read again for its opt-out. */
  startedAt: number;
  /** No write starts after this time. The rest are planned again from fresh facts, after other namespaces' turns. */
  endsAt: number;
}

const RETRY_MS = 10 * 60_000;
const CONCURRENT_WRITES = 6;

/** Returns how soon to reconcile again, if at all. Throws the first error that a retry may cure. */
export async function writeAll(
  writes: readonly Write[],
  attempts: Attempts,
  parts: WriteParts,
  turn: Turn,
): Promise<number | undefined> {
  const { clock, reporter } = parts;
  for (const [name, { retryAt }] of attempts) if (retryAt <= clock.now()) attempts.delete(name);
  const errors: unknown[] = [];

  const writeOne = async (write: Write): Promise<number> => {
    const { policy, event } = write;
    if (clock.now() > turn.endsAt || errors.length >= CONCURRENT_WRITES) return 0;
    const [last, digest] = [attempts.get(event.name), digestOf(write)];
    if (last?.policy === policy && last.digest === digest) return last.retryAt - clock.now();
    try {
      const result = await attempt(write, parts, turn.startedAt);
      if (typeof result === "number") return result;
      reporter.outcome(write, result, result.outcome === "DryRun" ? event.state.message : undefined);
    } catch (error) {
      if (handleError("holds", error, write, reporter)) {
        errors.push(error);
        return 0;
      }
    }
    const retryMs = Math.min(RETRY_MS, policy.holds.remindEveryMs);
    attempts.set(event.name, { policy, digest, retryAt: clock.now() + retryMs });
    return retryMs;
  };

  const delays = await pMap(writes, writeOne, { concurrency: CONCURRENT_WRITES });
  if (errors.length > 0) throw errors[0];
  return delays.reduce<number | undefined>((soonest, ms) => earliest(soonest, ms), undefined);
}

/** Returns the outcome, or else the milliseconds for which `mirror.minInterval` postpones the write. */
async function attempt(write: Write, parts: WriteParts, since: number): Promise<Verdict | number> {
  const { policy, event, recipient, ends } = write;
  const refusal = recipient && (await readRefusalOf(policy, recipient, event.reason, parts, since));
  if (refusal) return refusal;
  if (policy.spec.dryRun) return { outcome: "DryRun" };
  const waitMs = await (ends === undefined
    ? parts.events.replace(event, policy.minIntervalMs)
    : parts.events.endHold(ends, event, policy.minIntervalMs));
  if (waitMs === "NotStanding") return { outcome: "Unchanged", why: "the hold's Event is gone, or has been ended" };
  if (waitMs > 0) return waitMs;
  parts.status.noteWrite(policy);
  return { outcome: "Mirrored" };
}

/** Covers all that can change a write's outcome. `lastTimestamp` is left out, because it is always the present time. */
function digestOf({ event: { type, state }, recipient, followsMs }: Write): string {
  const ofRecipient = recipient && [state.firstMs, recipient.live.optedOut, recipient.live.labels];
  return hash("sha256", JSON.stringify([type, state.message, state.count, followsMs, ofRecipient]), "base64");
}
