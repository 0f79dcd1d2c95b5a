/** From a recipient's blocks to what the state machine needs: when to tell them first, and in which words. */
import { earliestOf, isNonEmpty } from "../../api/collections.ts";
import type { HoldPolicy } from "../../api/policy.ts";
import { wholeSeconds } from "../../api/source.ts";
import { expand } from "../../events/fields.ts";
import { cutToBytes, MESSAGE_BYTES, TEXT_BYTES } from "../../message/text.ts";
import type { Recipient } from "../../targets/selection.ts";
import { holdingMessage, mostUrgent, warningMessage, type Message, type MessageOptions } from "../advice/message.ts";
import { sinceOf, type Block, type Blocks } from "../assess/block.ts";
import { canFinish } from "../assess/operators.ts";
import { isPressing } from "../assess/due.ts";
import type { TimedBlock } from "./clocks.ts";
import { isFirstToHear, type HoldRecipient } from "./recipients.ts";
import { isToldOfIdleNodes, type Found, type HoldState } from "./state.ts";

/** A hold on a node that is not due is worth a warning once it has lasted this long. */
const WARN_AFTER_MS = 3_600_000;

/** A statement is about the nodes that have to go or about the Underutilized ones, so that neither disturbs the other. */
export function foundHold(
  policy: HoldPolicy,
  recipient: HoldRecipient,
  blocks: Blocks<TimedBlock>,
  state: HoldState,
): Found {
  const pressingBlocks = blocks.filter(({ due }) => isPressing(due));
  const idleBlocks = blocks.filter(({ due }) => !isPressing(due));
  if (!isNonEmpty(pressingBlocks)) return foundIdle(policy, recipient, blocks);
  const pressing = foundPressing(policy, recipient, pressingBlocks);
  const isTold = state.name === "Holding" && !isToldOfIdleNodes(state);
  if (isTold || pressing.tellAtMs <= blocks[0].tenant.nowMs) return pressing;

  // `holds.after` keeps a healthy drain silent, also for a target that has been told of idle nodes, and also if it is
  // the last of those nodes that is being drained.
  const changesAtMs = pressing.tellAtMs;
  if (isNonEmpty(idleBlocks)) return { ...foundIdle(policy, recipient, idleBlocks), changesAtMs };
  return state.name === "Holding" ? { ...pressing, statement: () => state.statement, changesAtMs } : pressing;
}

function foundIdle(policy: HoldPolicy, recipient: HoldRecipient, blocks: Blocks<TimedBlock>): Found {
  const afterMs = policy.holds.underutilizedAfterMs;
  // A namespace's clock on a node runs on from job to job, but a short job is not worth an Event of its own.
  const tellAtMs = earliestOf(
    blocks.filter((block) => isFirstToHear(policy, recipient, block)),
    (block) => Math.max(afterHolding(block, afterMs), block.holder.kind === "Pod" ? block.pod.startedMs + afterMs : 0),
  );
  return {
    tellAtMs: tellAtMs ?? Infinity,
    statement: () => ({
      ...inTemplate(policy, recipient, "HoldingNode", (options) => holdingMessage(blocks, options)),
      type: "Normal",
      sinceMs: firstTimestampOf(blocks),
      isAboutIdleNodes: true,
    }),
  };
}

function foundPressing(policy: HoldPolicy, recipient: Recipient, blocks: Blocks<TimedBlock>): Found {
  const { afterMs } = policy.holds;
  const tellAtMs = earliestOf(blocks, (block) =>
    Math.min(afterHolding(block, afterMs), (block.deadlineMs ?? Infinity) - afterMs),
  );
  return {
    tellAtMs: afterMs === 0 ? 0 : (tellAtMs ?? Infinity),
    statement: () => ({
      ...inTemplate(policy, recipient, "HoldingNode", (options) => holdingMessage(blocks, options)),
      type: blocks.every(({ due }) => due.state === "Expiring") ? "Normal" : "Warning",
      sinceMs: firstTimestampOf(blocks),
      deadlineMs: mostUrgent(blocks).deadlineMs,
    }),
  };
}

export function foundWarning(policy: HoldPolicy, recipient: Recipient, blocks: Blocks<TimedBlock>): Found {
  return {
    tellAtMs: earliestOf(blocks, (block) => afterHolding(block, WARN_AFTER_MS)) ?? 0,
    statement: () => ({
      ...inTemplate(policy, recipient, "WouldHoldNode", (options) => warningMessage(blocks, options)),
      type: "Normal",
      sinceMs: firstTimestampOf(blocks),
    }),
  };
}

/** Whether a block will still be there when its node becomes due. Only such a block is worth a warning. */
export function isLasting({ holder, cause, tenant }: Block): boolean {
  if (holder.kind !== "Pod") return !tenant.coverageOf(holder).canAllFinish;
  return !canFinish(holder, tenant) && (cause !== "DoNotDisrupt" || holder.protectedUntilMs === Infinity);
}

/** The time at which the block will have really held for `durationMs`, if it goes on. */
function afterHolding({ sinceMs = Infinity, pausedMs = 0 }: TimedBlock, durationMs: number): number {
  return sinceMs + pausedMs + durationMs;
}

function firstTimestampOf(blocks: Blocks): number {
  const { nowMs } = blocks[0].tenant;
  return wholeSeconds(Math.min(sinceOf(blocks) ?? nowMs, nowMs));
}

/**
 * Puts our message into the policy's `mirror.message`. Our message gives way, so that the template's own text, such as a
 * link to a runbook, stays whole. If even our shortest form is too long, the Event grows to the most that we ever write.
 */
function inTemplate(
  policy: HoldPolicy,
  { target, live, isOwner }: Recipient,
  reason: string,
  compose: (options: MessageOptions) => Message,
): Message {
  const fill = (text: string): string => expand(policy.spec.mirror.message, target, reason, text);
  // A template can use {{message}} any number of times, so we measure the cost of one byte of it.
  const [withOneByte, withTwoBytes] = [Buffer.byteLength(fill("x")), Buffer.byteLength(fill("xx"))];
  const uses = Math.max(withTwoBytes - withOneByte, 1);
  const roomIn = (totalBytes: number): number => Math.max(Math.floor((totalBytes - withOneByte) / uses) + 1, 0);

  const owner = isOwner ? { kind: target.kind, uid: live.uid } : undefined;
  const message = compose({ owner, maxBytes: roomIn(TEXT_BYTES) });
  return { ...message, text: cutToBytes(fill(cutToBytes(message.text, roomIn(MESSAGE_BYTES))), MESSAGE_BYTES) };
}
