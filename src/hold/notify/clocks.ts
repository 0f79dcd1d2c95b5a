/**
 * How long each hold has lasted. The objects' own timestamps are often misleading, and a running operator knows better:
 *
 * - A hold that we saw begin is no older than that, however old its pod is.
 * - A hold that returns after a short gap keeps its clock. A crash-looping pod is Ready for a moment at each restart,
 *   and its PDB would otherwise seem to have held the node for only a few minutes, for ever.
 * - A gap in which one of the pods went away does restart the clock, because that is a drain making progress.
 * - A namespace's do-not-disrupt pods share one clock on a node, which runs on while one job hands over to the next.
 */
import { getOrCompute, groupBy } from "../../api/collections.ts";
import { wholeSeconds } from "../../api/source.ts";
import { sinceOf, type Block, type Blocks, type Cause } from "../assess/block.ts";
import { isDue } from "../assess/due.ts";
import type { Tenant } from "../assess/tenant.ts";
import { isActive, type Pod } from "../model/pod.ts";
import { SHORT_GAP_MS } from "./state.ts";

/** A block whose `sinceMs` comes from its hold's clock. */
export interface TimedBlock extends Block {
  /** The total time since `sinceMs` for which it did not hold. That time does not count towards `holds.after`. */
  readonly pausedMs?: number;
}

interface HoldClock {
  sinceMs: number;
  pausedMs: number;
  /** The latest gap. It has no end while the hold is absent. */
  gap?: { startMs: number; endMs?: number };
  /** When we last saw one of `pods` go away. */
  progressAtMs?: number;
  /** As of the last time that the hold was present: its start according to the objects, and the pods behind it. */
  objectsSinceMs: number;
  pods: readonly Pod[];
}

/** The clocks of one policy in one namespace. */
export type Clocks = ReadonlyMap<string, HoldClock>;

/** These causes date from a shutdown or a cordon, which the objects do record exactly. */
const EXACTLY_DATED: readonly Cause[] = ["SlowShutdown", "Finalizer", "ToleratesCordon"];
/** Pods and PDBs come through separate watches, so an eviction can reach us a little before or after its gap. */
const WATCH_SKEW_MS = 30_000;

/** `startOf` dates a hold that has no clock yet. If it returns undefined, the hold stays without one for now. */
export function advanceClocks(
  before: Clocks,
  blocks: readonly Block[],
  tenant: Tenant,
  startOf: (hold: Blocks) => number | undefined,
  allNodes = false,
): { clocks: Clocks; blocks: TimedBlock[] } {
  const { nowMs } = tenant;
  const clocked = blocks.filter(({ cause }) => !EXACTLY_DATED.includes(cause));
  const holds = [
    ...groupBy(
      clocked.filter(({ due }) => isDue(due)),
      clockKeyOf,
    ),
    // A holder's NotDue clock runs whether or not its nodes are due, so that an uncordon does not restart it.
    ...groupBy(allNodes ? clocked : [], ({ holder }) => holder.uid),
  ];

  const clocks = new Map<string, HoldClock>();
  const progress = new Map<readonly Pod[], boolean>();
  for (const [key, hold] of holds) {
    const previous = before.get(key);
    const objectsSinceMs = sinceOf(hold) ?? 0;
    const pods = podsBehind(hold);
    if (previous && !hasLapsed(previous, nowMs)) {
      // All of a PDB's holds have the same list of pods, so each list is checked only once.
      const hasProgressed = getOrCompute(progress, previous.pods, () => hasLostPod(previous.pods, tenant));
      clocks.set(key, continued(previous, hold, { objectsSinceMs, pods }, hasProgressed, nowMs));
    } else {
      const sinceMs = startOf(hold);
      if (sinceMs !== undefined) clocks.set(key, { sinceMs, pausedMs: 0, objectsSinceMs, pods });
    }
  }
  for (const [key, clock] of before) {
    if (clocks.has(key) || hasLapsed(clock, nowMs)) continue;
    clocks.set(key, isPaused(clock) ? clock : { ...clock, gap: { startMs: nowMs } });
  }

  const timed = blocks.map((block): TimedBlock => {
    const clock = EXACTLY_DATED.includes(block.cause) ? undefined : clocks.get(clockKeyOf(block));
    // Adding a property after a spread would give each copy its own hidden class, which slows down all that reads it.
    return clock ? { pausedMs: clock.pausedMs, ...block, sinceMs: clock.sinceMs } : block;
  });
  return { clocks, blocks: timed };
}

/** Whether this block shares its clock with the namespace's other do-not-disrupt pods on the node. */
export function sharesClock({ cause, due }: Block): boolean {
  return cause === "DoNotDisrupt" && isDue(due);
}

/** The clock of a hold that is present now, and was present no more than a short gap ago. */
function continued(
  clock: HoldClock,
  hold: Blocks,
  { objectsSinceMs, pods }: Pick<HoldClock, "objectsSinceMs" | "pods">,
  hasProgressed: boolean,
  nowMs: number,
): HoldClock {
  let { gap, pausedMs } = clock;
  if (gap && isPaused(clock)) {
    pausedMs += nowMs - gap.startMs;
    gap = { startMs: gap.startMs, endMs: nowMs };
  } else if (objectsSinceMs > clock.objectsSinceMs && !sharesClock(hold[0])) {
    // The objects say that the hold began again, so there was a gap too short for us to see.
    gap = { startMs: nowMs, endMs: nowMs };
  }

  const isOtherHolder =
    !hasProgressed &&
    hold[0].holder.kind === "Pod" &&
    !hold.some(({ pod }) => clock.pods.some(({ uid }) => uid === pod.uid));
  const progressAtMs = hasProgressed || isOtherHolder ? nowMs : clock.progressAtMs;
  const { startMs = Infinity, endMs = nowMs } = gap ?? {};
  const wasProgress =
    progressAtMs !== undefined && progressAtMs >= startMs - WATCH_SKEW_MS && progressAtMs <= endMs + WATCH_SKEW_MS;
  if (wasProgress) return { sinceMs: wholeSeconds(endMs), pausedMs: 0, objectsSinceMs, pods };
  return { sinceMs: clock.sinceMs, pausedMs, gap, progressAtMs, objectsSinceMs, pods };
}

function isPaused({ gap }: HoldClock): boolean {
  return gap !== undefined && gap.endMs === undefined;
}

function hasLapsed(clock: HoldClock, nowMs: number): boolean {
  return isPaused(clock) && nowMs - (clock.gap?.startMs ?? nowMs) > SHORT_GAP_MS;
}

/** The pods whose departure counts as progress: all that a PDB selects, on any node, or else the holders themselves. */
function podsBehind(hold: Blocks): readonly Pod[] {
  const [{ holder, tenant }] = hold;
  return holder.kind === "Pod" ? hold.map(({ pod }) => pod) : tenant.podsSelectedBy(holder);
}

/** Whether any of these pods has since been deleted, begun to terminate or finished. */
function hasLostPod(pods: readonly Pod[], tenant: Tenant): boolean {
  return pods.some((was) => {
    const pod = tenant.podByUid(was.uid);
    return isActive(was) && !(pod && isActive(pod));
  });
}

function clockKeyOf(block: Block): string {
  const { due, holder } = block;
  return isDue(due) ? `${due.node.name} ${due.state} ${sharesClock(block) ? "" : holder.uid}` : holder.uid;
}
