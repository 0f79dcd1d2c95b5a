/**
 * Merges notices into a mirror. Merging is commutative, associative and idempotent, so the operator needs no storage of
 * its own: any replica can process the sources in any order, any number of times, and get the same mirror.
 * `mirror.repeatEvery` is the one exception. It leaves out some repeats, judging only by the stored mirror.
 */
import { eventUidOf } from "../api/live-object.ts";
import { repeatEveryMsOf, type Mirror, type MirrorState } from "../api/mirror.ts";
import { REPEAT_EVERY_ANNOTATION } from "../api/names.ts";
import { CLOCK_SKEW_MS, type Seen } from "../api/source.ts";
import { countFor } from "../events/fields.ts";
import { eventName } from "../events/name.ts";
import { messageOf, says, type Wording } from "./identity.ts";
import type { Notice, Resolved } from "./notice.ts";

export function mirrorName({ target, live, wording }: Resolved): string {
  return eventName({ name: target.name, uid: eventUidOf(live) }, wording.identity);
}

/** Returns the mirror with this notice merged in, or undefined if the stored mirror would not change. */
export function mergedInto(
  stored: Mirror | undefined,
  notice: Resolved,
  name: string,
  nowMs: number,
): Mirror | undefined {
  const { live, wording, policy } = notice;
  const target = { ...notice.target, uid: eventUidOf(live) };
  const before = stored && isIntact(stored, wording, target, nowMs) ? stored : undefined;
  const state = merge(before?.state, stateOf(notice), live.createdMs);
  if (before && (isSame(before.state, state) || isEarlyRepeat(before, notice))) return undefined;
  const { component, type, reason } = wording;
  const { repeatEvery } = policy.spec.mirror;
  const annotations = repeatEvery === undefined ? undefined : { [REPEAT_EVERY_ANNOTATION]: repeatEvery };
  return { name, policy: stored?.policy ?? policy.name, target, component, type, reason, annotations, state };
}

/**
 * Whether `mirror.repeatEvery` leaves this notice out. A mirror that records a shorter interval, or none, is written
 * once more to record this one. Otherwise it would count as inactive before its next write.
 */
function isEarlyRepeat(stored: Mirror, { policy: { repeatEveryMs }, seen }: Notice): boolean {
  if (repeatEveryMs === 0 || repeatEveryMsOf(stored) < repeatEveryMs) return false;
  return seen.lastMs < stored.state.lastMs + repeatEveryMs;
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

/** Limits the first-seen time to between the target's creation and the last-seen time. */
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
 * Whether the stored Event is one that we could have written for this notice. An Event that someone has edited is
 * overwritten and not merged, because its text, or a timestamp in the future, would otherwise win every merge.
 */
function isIntact(stored: Mirror, wording: Wording, target: Mirror["target"], nowMs: number): boolean {
  return (
    stored.target.uid === target.uid &&
    stored.target.kind === target.kind &&
    stored.target.name === target.name &&
    stored.target.apiVersion === target.apiVersion &&
    stored.component === wording.component &&
    stored.type === wording.type &&
    stored.reason === wording.reason &&
    stored.state.lastMs <= nowMs + CLOCK_SKEW_MS &&
    says(stored.state.message, stored.state.subject, wording)
  );
}

function outranks(a: MirrorState, b: MirrorState): boolean {
  return a.lastMs === b.lastMs ? rank(a) < rank(b) : a.lastMs > b.lastMs;
}

/**
 * Breaks ties between sources seen at the same time: a Node wins, then the first name. The other fields make the order
 * total.
 */
function rank({ subject, message }: MirrorState): string {
  const { kind, name, apiVersion, namespace, uid } = subject;
  return [kind === "Node" ? 0 : 1, name, kind, message, apiVersion, namespace, uid].join("\0");
}
