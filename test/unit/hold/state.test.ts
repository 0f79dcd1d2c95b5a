/** The state machine of one target, on its own. */
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { transition, type HoldState, type Observation, type Statement } from "../../../src/hold/notify/state.ts";
import { SEEDED } from "../../support/decide.ts";

const [SECOND, MINUTE] = [1000, 60_000];
const DEFAULTS = { afterMs: 5 * MINUTE, remindEveryMs: 30 * MINUTE };
const FREE: Observation = { hold: "None", warning: "None", isGone: false };

function found(text: string, fields: Partial<Statement> = {}, tellAtMs = 0) {
  return {
    tellAtMs,
    statement: () => ({ text, type: "Warning" as const, sinceMs: 0, isOnlyWaiting: false, ...fields }),
  };
}
const holding = (...args: Parameters<typeof found>): Observation => ({ ...FREE, hold: found(...args) });
const warning = (...args: Parameters<typeof found>): Observation => ({ ...FREE, warning: found(...args) });

/** Keeps each observation for its duration, and calls `transition` only at the start and when it asks to be woken. */
function play(script: [Observation, durationMs: number][], timing = DEFAULTS) {
  const writes: { atMs: number; reason: string; text?: string; observed: Observation; observedSinceMs: number }[] = [];
  let [state, startMs]: [HoldState, number] = [{ name: "Quiet" }, 0];
  for (const [observed, durationMs] of script) {
    for (let atMs: number | undefined = startMs, calls = 0; atMs !== undefined && atMs < startMs + durationMs;) {
      assert.ok(calls++ < 1000, "it never comes to rest");
      const { state: next, write, wakeAtMs } = transition(state, observed, timing, atMs);
      state = next;
      const text = write && "statement" in write ? write.statement.text : undefined;
      if (write) writes.push({ atMs, reason: write.reason, text, observed, observedSinceMs: startMs });
      else atMs = wakeAtMs;
    }
    startMs += durationMs;
  }
  return writes;
}

const log = (...args: Parameters<typeof play>) =>
  play(...args).map(({ atMs, reason, text }) => `${atMs / SECOND}s ${text ?? reason}`);

test("a hold is told when it is due, reminded, and ended after the settling time", () => {
  assert.deepEqual(
    log([
      [holding("held", {}, 5 * MINUTE), 40 * MINUTE],
      [FREE, 60 * MINUTE],
    ]),
    ["300s held", "2100s held", "2460s HoldEnded"],
  );
});

test("the settling time is holds.after, but at least 5 seconds and at most a minute", () => {
  const ends = [0, 20 * SECOND, 60 * MINUTE].map(
    (afterMs) =>
      log(
        [
          [holding("held"), SECOND],
          [FREE, 5 * MINUTE],
        ],
        { ...DEFAULTS, afterMs },
      )[1],
  );
  assert.deepEqual(ends, ["6s HoldEnded", "21s HoldEnded", "61s HoldEnded"]);
});

test("a hold whose pods or nodes are gone ends at once", () => {
  assert.deepEqual(
    log([
      [holding("held"), SECOND],
      [{ ...FREE, isGone: true }, MINUTE],
    ]),
    ["0s held", "1s HoldEnded"],
  );
});

test("a gap shorter than the settling time is no end, and an Unknown one never is", () => {
  const unknown: Observation = { ...FREE, hold: "Unknown", isGone: true };
  const script: Parameters<typeof play>[0] = [
    [holding("held"), MINUTE],
    [FREE, 59 * SECOND],
    [holding("held"), MINUTE],
    [FREE, 59 * SECOND],
    [unknown, 120 * MINUTE],
  ];
  assert.deepEqual(log(script), ["0s held"]);
});

test("after a hold has come back, its next end waits ten minutes", () => {
  const cycle: Parameters<typeof play>[0] = [
    [holding("held"), MINUTE],
    [FREE, 2 * MINUTE],
  ];
  assert.deepEqual(log([...cycle, ...cycle, ...cycle, [FREE, 20 * MINUTE]]), [
    "0s held",
    "120s HoldEnded",
    "180s held",
    "1020s HoldEnded",
  ]);
});

test("new text is written only once it has lasted, but a new or earlier deadline at once", () => {
  const script: Parameters<typeof play>[0] = [
    [holding("first"), MINUTE],
    [holding("passing"), 30 * SECOND],
    [holding("second"), 2 * MINUTE],
    [holding("by noon", { deadlineMs: 9e6 }), SECOND],
    [holding("by eleven", { deadlineMs: 8e6 }), SECOND],
    [holding("by one", { deadlineMs: 10e6 }), 2 * MINUTE],
  ];
  assert.deepEqual(log(script), ["0s first", "150s second", "210s by noon", "211s by eleven", "272s by one"]);
});

test("text that never stays the same for long is still brought up to date", () => {
  const script = Array.from({ length: 25 }, (_, at): [Observation, number] => [holding(`${at} nodes`), 30 * SECOND]);
  assert.deepEqual(log(script), ["0s 0 nodes", "630s 21 nodes"]);
});

test("advice is never replaced by a text that only says to wait, not even in a reminder", () => {
  const wait = holding("wait", { isOnlyWaiting: true });
  assert.deepEqual(
    log([
      [wait, MINUTE],
      [holding("repair"), 2 * MINUTE],
      [wait, 40 * MINUTE],
    ]),
    ["0s wait", "120s repair", "1920s repair"],
  );
});

test("a warning changes with its cause, and gives way to a hold without an end", () => {
  const script: Parameters<typeof play>[0] = [
    [warning("2 of 2", { cause: "BudgetNeverAllows" }), MINUTE],
    [warning("3 of 3", { cause: "BudgetNeverAllows" }), 30 * MINUTE],
    [warning("overlap", { cause: "BudgetsOverlap" }), 2 * MINUTE],
    [holding("held", {}, 38 * MINUTE), 10 * MINUTE],
    [warning("overlap", { cause: "BudgetsOverlap" }), 5 * MINUTE],
  ];
  assert.deepEqual(log(script), [
    "0s 2 of 2",
    "1800s 3 of 3",
    "1920s overlap",
    "2280s held",
    "2640s HoldEnded",
    "2640s overlap",
  ]);
});

const anyFinding = fc.oneof(
  fc.constantFrom("None" as const, "None" as const, "Unknown" as const),
  fc
    .record({
      text: fc.constantFrom("a", "b", "wait"),
      deadlineMs: fc.constantFrom(undefined, 8e9, 9e9),
      tellAtMs: fc.constantFrom(0, 0, 20 * MINUTE, 300 * MINUTE),
    })
    .map(({ text, deadlineMs, tellAtMs }) =>
      found(`${text} ${deadlineMs}`, { deadlineMs, isOnlyWaiting: text === "wait" }, tellAtMs),
    ),
);
const anyScript = fc.array(
  fc.tuple(
    fc.record({ hold: anyFinding, warning: anyFinding, isGone: fc.boolean() }),
    fc.constantFrom(SECOND, 7 * SECOND, 90 * SECOND, 11 * MINUTE, 70 * MINUTE),
  ),
  { maxLength: 40, size: "max" },
);
const anyTiming = fc.record({
  afterMs: fc.constantFrom(0, 30 * SECOND, 5 * MINUTE),
  remindEveryMs: fc.constant(30 * MINUTE),
});

test("whatever happens, there is no end without a telling, no two ends in a row, and no end of what still holds", () => {
  let ends = 0;
  const property = fc.property(anyScript, anyTiming, (script, timing) => {
    const writes = play(script, timing);
    for (const [at, { reason, observed }] of writes.entries()) {
      if (reason !== "HoldEnded") continue;
      ends++;
      const previous = writes[at - 1]?.reason;
      assert.ok(previous === "HoldingNode" || previous === "WouldHoldNode", `an end after ${previous}`);
      assert.equal(observed.hold, "None");
      if (previous === "WouldHoldNode") assert.equal(observed.warning, "None");
    }
  });
  fc.assert(property, SEEDED);
  assert.ok(ends > SEEDED.numRuns);
});

test("whatever has happened, nothing but reminders is written while nothing changes, and every hold is told and ended", () => {
  const STEADY_FROM_MS = 301 * MINUTE;
  const property = fc.property(anyScript, anyTiming, (script, timing) => {
    const [last = FREE] = script.at(-1) ?? [];
    const steady = { ...last };
    const writes = play([...script, [last, STEADY_FROM_MS], [steady, 300 * MINUTE], [FREE, 11 * MINUTE]], timing);
    const whileSteady = writes.filter(({ observed }) => observed === steady);
    for (const write of whileSteady) {
      const previous = writes[writes.indexOf(write) - 1];
      assert.deepEqual([write.reason, write.text], [previous?.reason, previous?.text]);
      assert.equal(write.atMs - (previous?.atMs ?? 0), timing.remindEveryMs);
    }
    if (typeof steady.hold === "object") assert.equal(whileSteady[0]?.reason, "HoldingNode");
    if (writes.length > 0) assert.equal(writes.at(-1)?.reason, "HoldEnded");
  });
  fc.assert(property, SEEDED);
});
