/**
 * What a mirror should hold. Merging is commutative, associative and idempotent. That is why we keep no state
 * of our own: any replica can read any sources, in any order and any number of times, and arrive at the same mirror.
 */
import type { Mirror, MirrorState } from "../api/mirror.ts";
import { CLOCK_SKEW_MS, type Seen } from "../api/source.ts";
import { countFor } from "../events/fields.ts";
import { eventName } from "../events/name.ts";
import { systemClock } from "../runtime/clock.ts";
import { messageOf, says, type Wording } from "./identity.ts";
import type { Notice, Resolved } from "./notice.ts";

export function mirrorName({ target, live, wording }: Resolved): string {
  return eventName({ name: target.name, uid: live.staticUid ?? live.uid }, wording.identity);
}

/** The mirror once this notice is in it, or nothing if it says all that already. */
export function mergedInto(stored: Mirror | undefined, notice: Resolved, name: string): Mirror | undefined {
  const { live, wording } = notice;
  const target = { ...notice.target, uid: live.staticUid ?? live.uid };
  const before = stored && isIntact(stored, wording, target) ? stored.state : undefined;
  const state = merge(before, stateOf(notice), live.createdMs);
  if (before && isSame(before, state)) return undefined;
  const { component, type, reason } = wording;
  return { name, policy: stored?.policy ?? notice.policy.name, target, component, type, reason, state };
}

export function stateOf({ seen, subject, wording }: Notice): MirrorState {
  const { count, firstMs, lastMs } = seen;
  return { count, firstMs, lastMs, subject, message: messageOf(wording, subject) };
}

export function mergeSeen(a: Seen, b: Seen): Seen {
  return {
    count: Math.max(a.count, b.count),
    firstMs: Math.min(a.firstMs, b.firstMs),
    lastMs: Math.max(a.lastMs, b.lastMs),
  };
}

/** The first time is never before the target's creation, nor after the last. */
export function sinceCreation({ count, firstMs, lastMs }: Seen, createdMs: number): Seen {
  return { count, firstMs: Math.min(Math.max(firstMs, createdMs), lastMs), lastMs };
}

export function merge(stored: MirrorState | undefined, next: MirrorState, targetCreatedMs: number): MirrorState {
  const { subject, message } = stored && !outranks(next, stored) ? stored : next;
  const { count, firstMs, lastMs } = sinceCreation(mergeSeen(stored ?? next, next), targetCreatedMs);
  return { count: countFor(count, firstMs, lastMs), firstMs, lastMs, subject, message };
}

function isSame(a: MirrorState, b: MirrorState): boolean {
  const sameSeen = a.count === b.count && a.firstMs === b.firstMs && a.lastMs === b.lastMs;
  return sameSeen && a.message === b.message && (!(a.subject.name || b.subject.name) || rank(a) === rank(b));
}

/**
 * Whether we could have written this under the notice's name. One that someone has edited is written afresh: merged
 * into, its words or its time in the future would outrank every source.
 */
function isIntact(stored: Mirror, wording: Wording, target: Mirror["target"]): boolean {
  return (
    stored.target.uid === target.uid &&
    stored.target.kind === target.kind &&
    stored.target.name === target.name &&
    stored.target.apiVersion === target.apiVersion &&
    stored.component === wording.component &&
    stored.type === wording.type &&
    stored.reason === wording.reason &&
    stored.state.lastMs <= systemClock.wallTime() + CLOCK_SKEW_MS &&
    says(stored.state.message, stored.state.subject, wording)
  );
}

function outranks(a: MirrorState, b: MirrorState): boolean {
  return a.lastMs === b.lastMs ? rank(a) < rank(b) : a.lastMs > b.lastMs;
}

/** A Node first, then by name. The rest only makes the order total. */
function rank({ subject, message }: MirrorState): string {
  const { kind, name, apiVersion, namespace, uid } = subject;
  return [kind === "Node" ? 0 : 1, name, kind, message, apiVersion, namespace, uid].join("\0");
}
