/** When a hold began, for a hold that has no clock yet. */
import { earliestOf } from "../../api/collections.ts";
import { wholeSeconds } from "../../api/source.ts";
import type { Block, Blocks } from "../assess/block.ts";
import { isDue } from "../assess/due.ts";
import { sharesClock } from "./clocks.ts";
import type { HoldFacts, PolicyMemory } from "./plan.ts";
import { recipientKey } from "./recipients.ts";
import { isToldOfIdleNodes } from "./state.ts";
import { restoreState } from "./stored.ts";

/** Undefined if that cannot be decided until the hold's owners have been read. */
export function startOfHold(hold: Blocks, facts: HoldFacts, before: PolicyMemory): number | undefined {
  const nowMs = wholeSeconds(facts.tenant.nowMs);
  const couldSeeIt = hold[0].due.state !== "Underutilized" || before.hadPacked === true;
  const sawItBegin = before.assessedUnder === facts.policy && couldSeeIt;
  if (!sawItBegin && hold.some(facts.isAwaitingRead)) return undefined;
  // Once a target's holds have all been dated, its Event is about those, and says nothing of a new one.
  const isDated = (key: string): boolean => sawItBegin && before.targets.get(key)?.lastSeen !== undefined;
  const toldMs = earliestOf(hold, (block) => startInEvents(block, facts, isDated));
  return toldMs ?? (sawItBegin ? nowMs : (earliestOf(hold, startInObjects) ?? nowMs));
}

function startInObjects({ holder, sinceMs, likelyFromMs = 0 }: Block): number | undefined {
  // Any edit makes a healthy PDB refuse evictions for a moment. Nothing on the PDB records when that began.
  const isOnlyEdited = holder.kind !== "Pod" && holder.isStatusBehind && holder.disruptionsAllowed > 0;
  return isOnlyEdited || sinceMs === undefined ? undefined : wholeSeconds(Math.max(sinceMs, likelyFromMs));
}

/** After a restart, an earlier leader's clock survives as the `firstTimestamp` of its HoldingNode Event. */
function startInEvents(
  block: Block,
  { policy, histories }: HoldFacts,
  isDated: (key: string) => boolean,
): number | undefined {
  const { due, holder, pod, cause, tenant } = block;
  const toldMs = (key: string, isOwner: boolean): number | undefined => {
    const state = restoreState(histories.get(key) ?? []);
    if (state.name !== "Holding" || isToldOfIdleNodes(state) || isDated(key)) return undefined;
    // An owner's Event can be about another of its holders.
    return isOwner && (state.statement.cause ?? cause) !== cause ? undefined : state.statement.sinceMs;
  };
  if (!isDue(due)) return undefined;
  const owner =
    sharesClock(block) || policy.spec.target.owner === "Only" ? tenant.cluster.ancestryOf(pod)?.top : undefined;
  const startMs =
    toldMs(recipientKey(holder.name, holder), false) ??
    (owner && toldMs(recipientKey(owner.target.name, owner.live), true));
  // The Event dates from the target's oldest hold, and this one may be younger.
  return startMs && Math.max(startMs, due.sinceMs ?? 0, notBefore(block));
}

/** The earliest time at which this block's clock can have started, given the pods that exist now. */
function notBefore(block: Block): number {
  const { holder, pod, tenant } = block;
  if (sharesClock(block)) return 0;
  if (holder.kind === "Pod") return pod.startedMs;
  // A new pod followed by a change of the PDB's condition is a drain that made progress, which restarts the clock.
  return Math.max(pod.startedMs, Math.min(tenant.coverageOf(holder).newestPodMs, holder.changedMs ?? 0));
}
