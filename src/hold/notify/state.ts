/**
 * A hold over time. For each policy and target, we are in one of three states:
 *
 *     Quiet ──WouldHoldNode──> Warned ──HoldingNode──> Holding
 *     Quiet ──────────────HoldingNode────────────────> Holding
 *     Warned or Holding ──HoldEnded──> Quiet
 *
 * Real pods crash, restart and get repaired, and their PDB's status follows a moment later. `transition` keeps the
 * Events steady through all that: a change is written only once it has lasted for the settling time.
 */
import type { Cause } from "../assess/block.ts";

/** What a HoldingNode or WouldHoldNode Event says. */
export interface Statement {
  text: string;
  type: "Normal" | "Warning";
  /** When the oldest of the holds began. */
  sinceMs: number;
  /** Absent from the Events of releases that did not record it. */
  cause?: Cause;
  deadlineMs?: number;
  /** The text asks nothing of the tenant but to wait. */
  isOnlyWaiting: boolean;
  /** The text is only about Underutilized nodes. */
  isAboutIdleNodes?: boolean;
}

export type HoldState = (Quiet | Told) & Timers;

interface Quiet {
  name: "Quiet";
}

/** A WouldHoldNode Event stands (Warned), or a HoldingNode Event does (Holding). */
interface Told {
  name: "Warned" | "Holding";
  statement: Statement;
  writtenAtMs: number;
}

export interface Timers {
  /** When the last HoldEnded was written. */
  endedAtMs?: number;
  /** Since when the target has had nothing to be told of, while an Event stood. */
  freeSinceMs?: number;
  /** A statement that is waiting to replace the standing one. The standing one has been wrong since `staleSinceMs`. */
  change?: { to: Statement; sinceMs: number; staleSinceMs: number };
}

/** What is true of the target now. */
export interface Observation {
  /** Its holds on due nodes. */
  hold: Finding;
  /** The lasting holds that it would have if its nodes were due. */
  warning: Finding;
  /** The pods or nodes of its last holds no longer exist, so those holds cannot come back. */
  isGone: boolean;
}

/** `Unknown` means that there may be a hold, but that we cannot or may not say so. It is neither told nor ended. */
export type Finding = "None" | "Unknown" | Found;

export interface Found {
  /** When it will have lasted long enough to be told for the first time. */
  tellAtMs: number;
  /** When another of the target's holds will have lasted long enough to take over the statement. */
  changesAtMs?: number;
  /** A function, because most young holds pass before their text is needed. */
  statement: () => Statement;
}

export interface Timing {
  afterMs: number;
  remindEveryMs: number;
}

export interface Transition {
  state: HoldState;
  write?: { reason: "HoldingNode" | "WouldHoldNode"; statement: Statement } | { reason: "HoldEnded" };
  /** When to call again, even if the observation stays the same. */
  wakeAtMs?: number;
}

/** A hold that comes back within this time is still the same hold. */
export const SHORT_GAP_MS = 10 * 60_000;
const MIN_SETTLING_MS = 5000;
const MAX_SETTLING_MS = 60_000;

export function transition(state: HoldState, observed: Observation, timing: Timing, nowMs: number): Transition {
  const { hold, warning } = observed;
  const present = { ...state, freeSinceMs: undefined };

  if (typeof hold === "object") {
    return state.name === "Holding"
      ? update({ ...state, freeSinceMs: undefined }, hold.statement(), timing, nowMs)
      : tellWhenDue(present, "Holding", hold, nowMs);
  }
  if (typeof warning === "object" && state.name !== "Holding") {
    return state.name === "Warned"
      ? update({ ...state, freeSinceMs: undefined }, warning.statement(), timing, nowMs)
      : tellWhenDue(present, "Warned", warning, nowMs);
  }
  if (state.name === "Quiet") return { state };
  const isUnknown = hold === "Unknown" || (state.name === "Warned" && warning === "Unknown");
  return isUnknown ? { state: { ...present, change: undefined } } : endWhenSettled(state, observed, timing, nowMs);
}

function tellWhenDue(state: HoldState, name: Told["name"], found: Found, nowMs: number): Transition {
  if (found.tellAtMs > nowMs) return { state, wakeAtMs: found.tellAtMs };
  return tell({ ...state, change: undefined }, name, found.statement(), nowMs);
}

/** Decides between the standing statement and the one that is true now. */
function update(state: Told & Timers, current: Statement, timing: Timing, nowMs: number): Transition {
  const { name, statement: standing } = state;
  const steady = { ...state, change: undefined };
  if (isSame(name, standing, current)) return remind(steady, { ...current, sinceMs: standing.sinceMs }, timing, nowMs);

  const hasEarlierDeadline = (current.deadlineMs ?? Infinity) < (standing.deadlineMs ?? Infinity);
  if (hasEarlierDeadline) return tell(steady, name, current, nowMs);
  // "Wait" is what we see for a moment after the tenant has followed our advice, and between two crashes of a pod.
  if (current.isOnlyWaiting && !standing.isOnlyWaiting) return remind(steady, standing, timing, nowMs);

  const change =
    state.change && isSame(name, state.change.to, current)
      ? state.change
      : { to: current, sinceMs: nowMs, staleSinceMs: state.change?.staleSinceMs ?? nowMs };
  // In a fast roll the text may never stay the same for long enough, and must not therefore stay wrong for ever.
  const writeAtMs = Math.min(change.sinceMs + settlingMs(timing), change.staleSinceMs + SHORT_GAP_MS);
  if (writeAtMs <= nowMs) return tell({ ...state, change }, name, current, nowMs);
  const reminder = remind({ ...state, change }, standing, timing, nowMs);
  return { ...reminder, wakeAtMs: Math.min(writeAtMs, reminder.wakeAtMs ?? Infinity) };
}

/** Events expire after an hour, so a standing one is written again at intervals. */
function remind(state: Told & Timers, statement: Statement, { remindEveryMs }: Timing, nowMs: number): Transition {
  const remindAtMs = state.writtenAtMs + remindEveryMs;
  return remindAtMs <= nowMs ? tell(state, state.name, statement, nowMs) : { state, wakeAtMs: remindAtMs };
}

function tell({ endedAtMs, change }: Timers, name: Told["name"], statement: Statement, nowMs: number): Transition {
  return {
    state: { name, statement, writtenAtMs: nowMs, endedAtMs, change },
    write: { reason: name === "Holding" ? "HoldingNode" : "WouldHoldNode", statement },
  };
}

function endWhenSettled(state: Told & Timers, { isGone }: Observation, timing: Timing, nowMs: number): Transition {
  const { name, statement, endedAtMs = -Infinity, freeSinceMs = nowMs } = state;
  // Our last end turned out to be only a gap, so this time we wait until a gap is ruled out.
  const hasComeBack = name === "Holding" && statement.sinceMs < endedAtMs + SHORT_GAP_MS;
  const endAtMs = isGone ? nowMs : freeSinceMs + (hasComeBack ? SHORT_GAP_MS : settlingMs(timing));
  if (endAtMs > nowMs) return { state: { ...state, freeSinceMs, change: undefined }, wakeAtMs: endAtMs };
  return { state: { name: "Quiet", freeSinceMs, endedAtMs: nowMs }, write: { reason: "HoldEnded" } };
}

/** Whether the target has been told that it keeps Underutilized nodes, and of nothing more pressing. */
export function isToldOfIdleNodes(state: HoldState): boolean {
  return state.name === "Holding" && state.statement.isAboutIdleNodes === true;
}

/**
 * A warning is rewritten only for a new cause. Its other details, such as the number of pods, wait for the reminder. So
 * does a text about Underutilized nodes, because which nodes those are and how idle they are changes with every neighbour.
 */
function isSame(name: Told["name"], a: Statement, b: Statement): boolean {
  if (a.isAboutIdleNodes && b.isAboutIdleNodes) return a.isOnlyWaiting === b.isOnlyWaiting;
  if (name === "Holding") return a.text === b.text && a.type === b.type && a.sinceMs === b.sinceMs;
  return a.text === b.text || (a.cause === b.cause && a.isOnlyWaiting === b.isOnlyWaiting);
}

function settlingMs({ afterMs }: Timing): number {
  return Math.min(Math.max(afterMs, MIN_SETTLING_MS), MAX_SETTLING_MS);
}
