/** What to write for one policy in one namespace, given who holds and what they have been told. It does no I/O. */
import { DUE_STATES } from "../api/policy-schema.ts";
import type { Mirror } from "../api/mirror.ts";
import type { Notice } from "../api/notice.ts";
import type { HoldPolicy } from "../api/policy.ts";
import { wholeSeconds } from "../api/source.ts";
import { countFor } from "../delivery/merge.ts";
import { expand } from "../delivery/wording.ts";
import type { Listener } from "./audience.ts";
import { earliest, earliestOf } from "./due.ts";
import { holdWording, standing, type Told } from "./events.ts";
import type { Owners } from "./owners.ts";
import { endedSentence, holdingSentence, mostUrgent, type Blocks } from "./sentence.ts";

/** A reminder says nothing new, so it may wait behind what does. */
export type HoldNotice = Notice & { isReminder?: boolean };

export interface Plan {
  /** By `toldKey`. */
  notices: Map<string, HoldNotice>;
  /** When there will be more to write, if nothing changes. */
  wakeAtMs?: number;
}

export interface HoldFacts {
  audience: ReadonlyMap<string, Listener>;
  told: ReadonlyMap<string, Told>;
  /** Those that had opted out when they last held. They hear of no end, also once they are gone and cannot be asked. */
  silenced: ReadonlySet<string>;
  owners: Pick<Owners, "doubts">;
  nowMs: number;
}

/** The next `silenced`, of those whose Event still stands. */
export function silencedAmong(
  audiences: HoldFacts["audience"][],
  told: HoldFacts["told"],
  before: ReadonlySet<string>,
): Set<string> {
  const isSilenced = (key: string): boolean =>
    audiences.find((it) => it.has(key))?.get(key)?.live.optedOut ?? before.has(key);
  return new Set([...told.keys()].filter((key) => standing(told.get(key)) && isSilenced(key)));
}

export function decide(policy: HoldPolicy, { audience, told, silenced, owners, nowMs }: HoldFacts): Plan {
  const plan: Plan = { notices: new Map() };

  for (const [key, listener] of audience) {
    const [first, ...rest] = listener.blocks;
    if (!first) continue;
    const blocks: Blocks = [first, ...rest];
    const notice = holdingNotice(policy, listener, blocks, told.get(key), nowMs);
    const stored = standing(told.get(key));
    const dueAtMs = writeDueAt(policy, notice, blocks, stored);
    if (dueAtMs <= nowMs)
      plan.notices.set(key, { ...notice, isReminder: stored?.state.message === notice.wording.text });
    else plan.wakeAtMs = earliest(plan.wakeAtMs, dueAtMs);
  }

  // Anything but a budget may have been told as an owner, and only the owners of the holding pods can say that it is none.
  const mayOwn = owners.doubts();
  const isSurelyOver = (target: Mirror["target"]): boolean =>
    target.kind === "PodDisruptionBudget" ||
    (policy.spec.target.owner === "None" ? target.kind === "Pod" || audience.size === 0 : !mayOwn(target));
  for (const [key, events] of told) {
    const holding = standing(events);
    if (holding?.policy !== policy.name || audience.has(key) || silenced.has(key)) continue;
    if (isSurelyOver(holding.target)) plan.notices.set(key, endedNotice(policy, holding, events.ended, nowMs));
  }
  return plan;
}

function writeDueAt(
  { holds }: HoldPolicy,
  { wording, seen }: Notice,
  blocks: Blocks,
  stored: Mirror | undefined,
): number {
  // `after` delays only the first telling.
  if (!stored) {
    const dueAt = ({ sinceMs = Infinity, deadlineMs = Infinity }: Blocks[0]): number =>
      Math.min(sinceMs + holds.afterMs, deadlineMs - holds.afterMs);
    return holds.afterMs === 0 ? 0 : (earliestOf(blocks, dueAt) ?? Infinity);
  }
  const { message, firstMs, lastMs } = stored.state;
  const isSame = message === wording.text && stored.type === wording.type && firstMs === Math.min(seen.firstMs, lastMs);
  return isSame && lastMs <= seen.lastMs + holds.remindEveryMs ? lastMs + holds.remindEveryMs : 0;
}

function holdingNotice(
  policy: HoldPolicy,
  listener: Listener,
  blocks: Blocks,
  told: Told | undefined,
  nowMs: number,
): Notice {
  const { target, resource, live, isOwner } = listener;
  const sentence = holdingSentence(blocks, isOwner ? { kind: target.kind, uid: live.uid } : undefined);
  const text = expand(policy.spec.mirror.message, target, "HoldingNode", sentence);
  const type = blocks.every(({ due }) => due.state === "Expiring") ? "Normal" : "Warning";
  const lastMs = after(told?.ended, nowMs);
  const firstMs = Math.min(wholeSeconds(earliestOf(blocks, ({ sinceMs }) => sinceMs) ?? nowMs), lastMs);
  return {
    action: "deliver",
    policy,
    source: { namespace: "", name: mostUrgent(blocks).due.node },
    ...{ target, resource, live, isOwner, replaces: true, recheck: isOwner },
    wording: holdWording(policy.name, "HoldingNode", type, text),
    seen: { count: countFor((standing(told)?.state.count ?? 0) + 1, firstMs, lastMs), firstMs, lastMs },
  };
}

function endedNotice(policy: HoldPolicy, holding: Mirror, earlier: Mirror | undefined, nowMs: number): Notice {
  const { uid, ...target } = holding.target;
  const { states, nodeSelector } = policy.holds;
  const watchesAll = new Set(states).size === DUE_STATES.length && Object.keys(nodeSelector).length === 0;
  const lastMs = after(holding, nowMs);
  return {
    action: "deliver",
    policy,
    source: { namespace: "", name: holding.name },
    ...{ target, isOwner: true, replaces: true, recheck: true },
    live: { uid, createdMs: 0, labels: {}, optedOut: false },
    wording: holdWording(
      policy.name,
      "HoldEnded",
      "Normal",
      endedSentence(target.kind, watchesAll ? undefined : policy.name),
    ),
    seen: { count: (earlier?.state.count ?? 0) + 1, firstMs: earlier?.state.firstMs ?? lastMs, lastMs },
  };
}

/** Now, or if need be a second after the other Event: their order is what says whether a hold stands. */
function after(other: Mirror | undefined, nowMs: number): number {
  return Math.max(wholeSeconds(nowMs), (other?.state.lastMs ?? 0) + 1000);
}
