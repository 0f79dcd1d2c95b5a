/** Converts between a target's `HoldState` and the Events that record it. This is a stored format. */
import type { HOLD_REASONS, Mirror } from "../../api/mirror.ts";
import { GROUP, PROGRAM } from "../../api/names.ts";
import { formatTime, MAX_COUNT, parseTime, toObjectRef, wholeSeconds } from "../../api/source.ts";
import { countFor } from "../../events/fields.ts";
import { holdEventName, standingEvent, type History } from "../../events/hold-events.ts";
import { CAUSES } from "../assess/block.ts";
import type { HoldState, Statement, Timers } from "./state.ts";

/** These annotations keep the facts that a new leader needs, so that it never has to parse a message. */
const CAUSE = `${GROUP}/cause`;
const DEADLINE = `${GROUP}/deadline`;
const ONLY_WAITING = `${GROUP}/only-waiting`;
const UNDERUTILIZED = `${GROUP}/underutilized`;
/** On a HoldEnded: its policy watches every node, so the target holds none at all. */
const ALL_NODES = `${GROUP}/all-nodes`;

/** One policy's Events on one target. */
export interface EventLog {
  policy: string;
  target: Mirror["target"];
  history: History;
}

/**
 * What a target has been told always comes from the stored Events, because a write can be refused, lose its answer or
 * come from an earlier leader. Only the timers come from memory.
 */
export function restoreState(history: History, { freeSinceMs, change, endedAtMs }: Timers = {}): HoldState {
  const timers = { freeSinceMs, change, endedAtMs: history.find(isEnd)?.state.lastMs ?? endedAtMs };
  const event = standingEvent(history);
  if (!event) return { name: "Quiet", ...timers };
  const { reason, type, annotations = {}, state } = event;
  const statement: Statement = {
    text: state.message,
    type: type === "Warning" ? type : "Normal",
    sinceMs: state.firstMs,
    cause: CAUSES.find((cause) => cause === annotations[CAUSE]),
    deadlineMs: parseTime(annotations[DEADLINE]),
    isOnlyWaiting: annotations[ONLY_WAITING] === "true",
    isAboutIdleNodes: isAboutIdleNodes(event),
  };
  return { name: reason === "HoldingNode" ? "Holding" : "Warned", statement, writtenAtMs: state.lastMs, ...timers };
}

export function statementEvent(
  log: EventLog,
  reason: "HoldingNode" | "WouldHoldNode",
  { text, type, sinceMs, cause, deadlineMs, isOnlyWaiting, isAboutIdleNodes }: Statement,
  nowMs: number,
): Mirror {
  const annotations = {
    ...(cause && { [CAUSE]: cause }),
    ...(deadlineMs !== undefined && { [DEADLINE]: formatTime(deadlineMs) }),
    ...(isOnlyWaiting && { [ONLY_WAITING]: "true" }),
    ...(isAboutIdleNodes && { [UNDERUTILIZED]: "true" }),
  };
  const standing = standingEvent(log.history);
  const earlierCount = standing?.reason === reason ? standing.state.count : 0;
  return holdEvent(log, { reason, type, text, annotations, firstMs: sinceMs, earlierCount }, nowMs);
}

/** A target has one HoldEnded for each policy, whose count says how many holds have ended. */
export function endEvent(log: EventLog, text: string, coversAllNodes: boolean, nowMs: number): Mirror {
  const { count: earlierCount = 0, firstMs = Infinity } = log.history.find(isEnd)?.state ?? {};
  const annotations = coversAllNodes ? { [ALL_NODES]: "true" } : undefined;
  return holdEvent(log, { reason: "HoldEnded", type: "Normal", text, annotations, firstMs, earlierCount }, nowMs);
}

/** Whether this is a HoldEnded that also ends the holds that other policies reported. */
export function endsEveryHold(event: Mirror): boolean {
  return isEnd(event) && event.annotations?.[ALL_NODES] === "true";
}

export function isAboutIdleNodes({ annotations }: Mirror): boolean {
  return annotations?.[UNDERUTILIZED] === "true";
}

interface Content {
  reason: (typeof HOLD_REASONS)[number];
  type: string;
  text: string;
  annotations: Mirror["annotations"];
  firstMs: number;
  earlierCount: number;
}

function holdEvent({ policy, target, history }: EventLog, content: Content, nowMs: number): Mirror {
  const { reason, type, text, annotations, earlierCount } = content;
  // The order of a target's Events says whether a hold stands, and their timestamps have only whole seconds.
  const previous = history.find((event) => event.reason !== reason);
  const lastMs = Math.max(wholeSeconds(nowMs), (previous?.state.lastMs ?? 0) + 1000);
  const firstMs = Math.min(content.firstMs, lastMs);
  const count = Math.min(countFor(earlierCount + 1, firstMs, lastMs), MAX_COUNT);
  const state = { count, firstMs, lastMs, subject: toObjectRef({}), message: text };
  const name = holdEventName(target, policy, reason);
  return { name, policy, target, component: PROGRAM, type, reason, annotations, state };
}

function isEnd({ reason }: Mirror): boolean {
  return reason === "HoldEnded";
}
