/** Works out the state machine's input for each target. The hard part is to be sure that a hold is really absent. */
import { earliest, getOrCompute, isNonEmpty } from "../../api/collections.ts";
import type { Mirror } from "../../api/mirror.ts";
import type { Block } from "../assess/block.ts";
import { isDue } from "../assess/due.ts";
import { isGone, isRollingOut, likelyWorkloadsOf, workloadsIn } from "./last-seen.ts";
import type { HoldFacts, TargetMemory } from "./plan.ts";
import { mayStillOwn, recipientKey, type HoldRecipient } from "./recipients.ts";
import { isToldOfIdleNodes, type Finding, type HoldState, type Observation } from "./state.ts";
import { foundHold, foundWarning, isLasting } from "./statement.ts";

export interface Observed {
  observation: Observation;
  /** The blocks that keep the target from being free, whether or not it hears of them. */
  held: readonly Block[];
  /** Set if the observation can change with time alone. */
  recheckAtMs?: number;
}

type Observe = (
  target: Mirror["target"],
  state: HoldState,
  recipient: HoldRecipient | undefined,
  memory: TargetMemory | undefined,
) => Observed;

type Concerns = (block: Block) => boolean;

const ROLLOUT_RECHECK_MS = 30_000;

const isOnDueNode: Concerns = ({ due }) => isDue(due);
const isWorthWarning: Concerns = (block) => !isOnDueNode(block) && isLasting(block);
const isWorthTelling: Concerns = (block) => isOnDueNode(block) || isLasting(block);

export function observer(facts: HoldFacts, recipients: ReadonlyMap<string, HoldRecipient>): Observe {
  const { policy, tenant, isAwaitingRead } = facts;
  const allBlocks = [...facts.blocks, ...facts.possibleBlocks];
  const ownerTests = new Map<Concerns, ReturnType<typeof mayStillOwn>>();

  /** Whether a target that has no blocks of its own may be the owner of a pod that has some. */
  const mayHoldAsOwner = (
    target: Mirror["target"],
    state: HoldState,
    concerns: Concerns,
    { lastSeen }: TargetMemory = {},
  ): boolean => {
    if (target.kind === "PodDisruptionBudget") return false;
    // The target was told as an owner before the policy stopped looking at owners.
    if (policy.spec.target.owner === "None" && !isToldOfIdleNodes(state)) {
      return target.kind !== "Pod" && allBlocks.some(concerns);
    }
    const mayOwn = getOrCompute(ownerTests, concerns, () => mayStillOwn(allBlocks.filter(concerns)));
    return mayOwn(target, lastSeen && workloadsIn(lastSeen));
  };

  /** Whether a warned pod is gone, and another pod of its workload would hold a node in its place. */
  const hasSuccessor = (target: Mirror["target"], workloads: readonly string[]): boolean =>
    target.kind === "Pod" &&
    !tenant.podByUid(target.uid) &&
    workloads.some((it) => tenant.podsOfWorkload(it).some((pod) => recipients.has(recipientKey(pod.name, pod))));

  return (target, state, recipient, memory) => {
    const { blocks = [], suppressed = [] } = recipient ?? {};
    const find = (concerns: Concerns, found: typeof foundHold): Finding => {
      const told = blocks.filter(concerns);
      if (told.some(isAwaitingRead)) return "Unknown";
      if (recipient && isNonEmpty(told)) return found(policy, recipient, told, state);
      return suppressed.some(concerns) ? "Unknown" : "None";
    };
    const observation = {
      hold: find(isOnDueNode, foundHold),
      warning: find(isWorthWarning, foundWarning),
      isGone: false,
    };
    const keepsTold = state.name === "Holding" ? isOnDueNode : isWorthTelling;
    const held = [...blocks, ...suppressed].filter(keepsTold);
    const changesAtMs = typeof observation.hold === "object" ? observation.hold.changesAtMs : undefined;
    if (state.name === "Quiet") return { observation, held, recheckAtMs: changesAtMs };

    if (held.length === 0) {
      // A Node does not show that it is Underutilized, so for such a hold too, any node may be the one.
      const scope = { ...policy.holds, allNodes: state.name === "Warned" || isToldOfIdleNodes(state) };
      observation.isGone = isGone(target, memory?.lastSeen, tenant, scope);
      if (mayHoldAsOwner(target, state, keepsTold, memory)) observation.hold = "Unknown";
    }
    if (state.name === "Holding") return { observation, held, recheckAtMs: changesAtMs };

    // A warning must not end because we stopped looking, or end or change because its pods are being replaced.
    const workloads = memory?.lastSeen ? workloadsIn(memory.lastSeen) : likelyWorkloadsOf(target, tenant);
    const isInRollout = isRollingOut(workloads, memory?.absentSinceMs ?? tenant.nowMs, tenant);
    const { warning } = observation;
    if (typeof warning === "object") {
      if (isInRollout) observation.warning = { ...warning, statement: () => state.statement };
    } else if (isInRollout || !policy.holds.allNodes || hasSuccessor(target, workloads)) {
      observation.warning = "Unknown";
    }
    return {
      observation,
      held,
      recheckAtMs: isInRollout ? earliest(tenant.nowMs + ROLLOUT_RECHECK_MS, changesAtMs) : changesAtMs,
    };
  };
}
