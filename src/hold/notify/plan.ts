/** The pure heart of a reconcile: given one policy's holds in one namespace, decides which Events to write. */
import { earliest, earliestOf, isNonEmpty } from "../../api/collections.ts";
import { eventUidOf } from "../../api/live-object.ts";
import type { Mirror } from "../../api/mirror.ts";
import { reportsUnderutilized, type HoldPolicy } from "../../api/policy.ts";
import type { Origin } from "../../api/reporter.ts";
import { standingEvent, type History } from "../../events/hold-events.ts";
import type { Recipient } from "../../targets/selection.ts";
import { endedMessage, mostUrgent } from "../advice/message.ts";
import type { Block } from "../assess/block.ts";
import { coversAllNodes } from "../assess/due.ts";
import type { Tenant } from "../assess/tenant.ts";
import { advanceClocks, type Clocks, type TimedBlock } from "./clocks.ts";
import { forcedPodOf, lastSeenOf, type LastSeen } from "./last-seen.ts";
import { observer } from "./observe.ts";
import { recipientsOf } from "./recipients.ts";
import { startOfHold } from "./start.ts";
import { isToldOfIdleNodes, transition, type HoldState, type Timers } from "./state.ts";
import { endEvent, restoreState, statementEvent, type EventLog } from "./stored.ts";

export interface HoldFacts {
  policy: HoldPolicy;
  tenant: Tenant;
  blocks: readonly Block[];
  /** What may hold, but for a NodeClaim or a PDB's status that we lack. These are neither told nor ended. */
  possibleBlocks: readonly Block[];
  /** What would hold the nodes that may be Underutilized. These only keep a hold on such nodes from being ended. */
  idleInDoubt?: readonly Block[];
  /** Whether `blocks` includes those on Underutilized nodes, which takes a round of packing. */
  hasPacked?: boolean;
  isAwaitingRead: (block: Block) => boolean;
  /** This policy's stored Events, by `targetKey`. */
  histories: ReadonlyMap<string, History>;
}

/** What one policy carries from one reconcile of a namespace to the next. */
export interface PolicyMemory {
  /** The policy as it was when all holds were last assessed. A hold that appears under the same policy is new. */
  assessedUnder?: HoldPolicy;
  /** Whether that assessment included the Underutilized nodes. */
  hadPacked?: boolean;
  clocks: Clocks;
  /** By `targetKey`, for the targets that are not Quiet. */
  targets: ReadonlyMap<string, TargetMemory>;
}

export interface TargetMemory extends Timers {
  lastSeen?: LastSeen;
  /** When the target was first found without the holds in `lastSeen`. */
  absentSinceMs?: number;
}

export interface Write extends Origin<HoldPolicy> {
  event: Mirror;
  /** The object whose selectors and opt-outs to check first. An end has none, since it is told even after an opt-out. */
  recipient?: Recipient;
  /** For an end: the name of the Event that it ends. */
  ends?: string;
  /** The `lastTimestamp` of the target's latest Event, which tells this write from an equal one for an earlier hold. */
  followsMs?: number;
}

export interface Plan {
  writes: Write[];
  /** All blocks, dated by their clocks, for the gauges. */
  blocks: TimedBlock[];
  memory: PolicyMemory;
  /** When there will be something to write, even if the cluster does not change. */
  wakeAtMs?: number;
}

interface View {
  recipients: ReturnType<typeof recipientsOf>;
  observe: ReturnType<typeof observer>;
}

export const NO_MEMORY: PolicyMemory = { clocks: new Map(), targets: new Map() };

export function plan(facts: HoldFacts, before: PolicyMemory): Plan {
  const { policy, tenant, possibleBlocks, idleInDoubt = [], isAwaitingRead, histories } = facts;
  const { nowMs } = tenant;

  // A short job on a node that expires tomorrow will be long gone by then, so it gets no clock, deadline or Event.
  const isUnlikely = ({ likelyFromMs = 0 }: Block): boolean => likelyFromMs > nowMs;
  const unlikely = facts.blocks.filter(isUnlikely).map((it) => ({ ...it, sinceMs: undefined, deadlineMs: undefined }));
  const { clocks, blocks } = advanceClocks(
    before.clocks,
    facts.blocks.filter((block) => !isUnlikely(block)),
    tenant,
    (hold) => startOfHold(hold, facts, before),
    policy.holds.allNodes,
  );
  const viewWith = (possible: readonly Block[]): View => {
    const recipients = recipientsOf(policy, blocks, [...unlikely, ...possible]);
    return { recipients, observe: observer({ ...facts, possibleBlocks: possible }, recipients) };
  };
  const view = viewWith(possibleBlocks);
  const viewOfIdle = idleInDoubt.length > 0 ? viewWith([...possibleBlocks, ...idleInDoubt]) : view;

  const writes: Write[] = [];
  const targets = new Map<string, TargetMemory>();
  // We also wake at each deadline, to see whether the pod was still there and so was deleted by force.
  let wakeAtMs = earliest(
    earliestOf(unlikely, ({ likelyFromMs }) => likelyFromMs),
    earliestOf(blocks, ({ deadlineMs = 0 }) => (deadlineMs > nowMs ? deadlineMs : undefined)),
  );

  for (const key of new Set([...view.recipients.keys(), ...histories.keys()])) {
    const [history = [], remembered] = [histories.get(key), before.targets.get(key)];
    const state = restoreState(history, remembered);
    const { recipients, observe } = isToldOfIdleNodes(state) ? viewOfIdle : view;
    const recipient = recipients.get(key);
    const target = recipient
      ? { ...recipient.target, uid: eventUidOf(recipient.live) }
      : standingEvent(history)?.target;
    if (!target) continue;

    const { observation, held, recheckAtMs } = observe(target, state, recipient, remembered);
    const next = transition(state, observation, policy.holds, nowMs);
    wakeAtMs = earliest(wakeAtMs, next.wakeAtMs, recheckAtMs);
    if (state.name === "Quiet" && next.state.name === "Quiet") continue;

    const { freeSinceMs, change } = next.state;
    const memory: TargetMemory = {
      // If the end cannot be written now, it must not pass for an earlier end on the next attempt.
      endedAtMs: state.endedAtMs,
      freeSinceMs,
      change,
      lastSeen: held.length > 0 ? lastSeenOf(held, nowMs) : remembered?.lastSeen,
      absentSinceMs: held.length > 0 ? undefined : (remembered?.absentSinceMs ?? nowMs),
    };
    targets.set(key, memory);

    const log = { policy: policy.name, target, history };
    const common = { policy, target, followsMs: history[0]?.state.lastMs };
    if (next.write?.reason === "HoldEnded") {
      const ends = standingEvent(history)?.name ?? "";
      writes.push({ ...common, source: { namespace: "", name: ends }, event: endOf(log, state, memory, facts), ends });
    } else if (next.write && recipient && isNonEmpty(recipient.blocks)) {
      const source = { namespace: "", name: mostUrgent(recipient.blocks).due.node.name };
      const event = statementEvent(log, next.write.reason, next.write.statement, nowMs);
      writes.push({ ...common, target: recipient.target, source, event, recipient });
    }
  }

  const isComplete = possibleBlocks.length === 0 && !facts.blocks.some(isAwaitingRead);
  const { assessedUnder, hadPacked } = isComplete ? { assessedUnder: policy, hadPacked: facts.hasPacked } : before;
  return { writes, blocks: [...blocks, ...unlikely], memory: { assessedUnder, hadPacked, clocks, targets }, wakeAtMs };
}

function endOf(log: EventLog, state: HoldState, memory: TargetMemory, { policy, tenant }: HoldFacts): Mirror {
  const { lastSeen, absentSinceMs = tenant.nowMs } = memory;
  const told = state.name === "Quiet" ? undefined : state;
  const forced = lastSeen && forcedPodOf(lastSeen, absentSinceMs, tenant);
  // If the hold ended while no operator ran, all we know is that it lasted until its Event was last written.
  const endMs = lastSeen ? absentSinceMs : (told?.writtenAtMs ?? 0);
  const speaksForAllNodes = coversAllNodes(policy.holds) && (reportsUnderutilized(policy) || !isToldOfIdleNodes(state));
  const text = endedMessage(log.target.kind, {
    wasWarning: state.name === "Warned",
    cause: told?.statement.cause,
    lastedMs: endMs - (told?.statement.sinceMs ?? endMs),
    wasUnobserved: !lastSeen,
    forced: forced && { name: forced.name, isTarget: forced.uid === log.target.uid },
    narrowPolicy: speaksForAllNodes ? undefined : policy.name,
  });
  return endEvent(log, text, speaksForAllNodes, tenant.nowMs);
}
