/** The three Events about holds, as they are stored. After a restart they are our only record of who was told what. */
import { groupBy } from "../api/collections.ts";
import { isHoldEvent, type Mirror } from "../api/mirror.ts";
import { PROGRAM } from "../api/names.ts";
import { CLOCK_SKEW_MS } from "../api/source.ts";
import { eventName } from "./name.ts";

/** The hold Events on one target, the latest first. We never give two of one policy the same `lastTimestamp`. */
export type History = readonly Mirror[];

/** The name depends on the policy and the reason but not on the text, so each Event is updated in place. */
export function holdEventName(target: Mirror["target"], policy: string, reason: string): string {
  return eventName(target, [PROGRAM, reason, policy].join("\n"));
}

export function targetKey({ name, uid }: { name: string; uid: string }): string {
  return `${name} ${uid}`;
}

/**
 * Groups hold Events by `targetKey`. A tenant can write any Event in its own namespace, so we ignore an Event that has
 * our labels but is dated in the future, or has a name that we would not have given it.
 */
export function historiesIn(events: Iterable<Mirror>, nowMs: number): Map<string, History> {
  const ours = [...events].filter(
    (it) =>
      isHoldEvent(it) &&
      it.state.lastMs <= nowMs + CLOCK_SKEW_MS &&
      it.name === holdEventName(it.target, it.policy, it.reason),
  );
  const isEnd = ({ reason }: Mirror): number => Number(reason === "HoldEnded");
  ours.sort((a, b) => b.state.lastMs - a.state.lastMs || isEnd(b) - isEnd(a));
  return groupBy(ours, ({ target }) => targetKey(target));
}

/** The HoldingNode or WouldHoldNode Event that no HoldEnded has followed, if there is one. */
export function standingEvent([latest]: History): Mirror | undefined {
  return latest?.reason === "HoldEnded" ? undefined : latest;
}

/**
 * The order in which a full store forgets a namespace's hold Events. A target's Events are forgotten together, since a
 * HoldingNode without its HoldEnded would look like a hold whose end is still to be told. Targets whose holds have all
 * ended go first, since nothing more is owed to them.
 */
export function holdEvictionOrder(events: readonly Mirror[], nowMs: number): Mirror[][] {
  const awaitingEnd = new Set<string>();
  for (const history of historiesIn(events, nowMs).values()) {
    for (const ofPolicy of groupBy(history, ({ policy }) => policy).values()) {
      if (standingEvent(ofPolicy)) awaitingEnd.add(ofPolicy[0].target.name);
    }
  }
  const rank = (name: string): number => Number(awaitingEnd.has(name));
  const byTarget = [...groupBy(events, ({ target }) => target.name)];
  return byTarget.sort(([a], [b]) => rank(a) - rank(b)).map(([, group]) => group);
}
