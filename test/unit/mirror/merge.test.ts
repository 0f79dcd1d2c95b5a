import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import type { MirrorState } from "../../../src/api/mirror.ts";
import { fromEvent, toEvent } from "../../../src/api/mirror.ts";
import { eventSchema } from "../../../src/api/source.ts";
import { merge, stateOf } from "../../../src/mirror/merge.ts";
import { eventName } from "../../../src/events/name.ts";
import { wordingForOwner } from "../../../src/mirror/identity.ts";
import { at, NOW, SEEDED, noticesOf, sourceOf } from "../../support/decide.ts";

function notice(message: string, fields: object = {}) {
  const [first] = noticesOf(message, {}, fields);
  assert.ok(first);
  return first;
}

const mirrorName = (name: string, uid: string, { identity }: { identity: string }) =>
  eventName({ name, uid }, identity);
const nameOf = (message: string, fields?: object) => mirrorName("web", "uid-1", notice(message, fields).wording);

function state(kind: string, name: string, first: number, last: number, count: number, namespace = "") {
  const fields = {
    involvedObject: { kind, name, namespace },
    firstTimestamp: at(first),
    lastTimestamp: at(last),
    count,
  };
  return stateOf(notice(`Cannot disrupt ${kind}: pod a/x`, fields));
}

/** Through the stored form each time, as after a restart. */
function mergeAll(states: MirrorState[], createdMs = 0) {
  const target = { apiVersion: "v1", kind: "Pod", namespace: "a", name: "x", uid: "u" };
  let stored: MirrorState | undefined;
  for (const next of states) {
    const event = toEvent({
      name: "m",
      policy: "p",
      target,
      component: "",
      type: "",
      reason: "",
      state: merge(stored, next, createdMs),
    });
    stored = fromEvent(eventSchema.parse(JSON.parse(JSON.stringify(event))))?.state;
  }
  assert.ok(stored);
  return stored;
}

test("the name is a stored format", () => {
  // printf 'uid-1\nkarpenter\nNormal\nDisruptionBlocked\nCannot disrupt NodeClaim: pod a/x' | sha256sum
  assert.equal(nameOf("Cannot disrupt Node: pod a/x"), "web.0f5390e5482b851e");
  // The same with "Pod *: " before the text, and a/* for a/x.
  const { wording, target } = notice("Cannot disrupt Node: pod a/x");
  assert.equal(mirrorName("web", "uid-1", wordingForOwner(wording, target)), "web.aa0a58f0ec8448f1");
});

test("identity ignores the subject and the word for a node, also where the text is cut", () => {
  for (const tail of ["", "x".repeat(672), "x".repeat(900)]) {
    const names = ["Node", "NodeClaim", "machine"].map((word) =>
      nameOf(`Cannot disrupt ${word}: pod a/x ${tail}`, { involvedObject: { kind: word, name: word } }),
    );
    assert.equal(new Set(names).size, 1);
  }
});

test("identity tells apart the uid, component, type, reason, text, and names that hold the word node", () => {
  const names = [
    nameOf("pod a/x"),
    mirrorName("web", "uid-2", notice("pod a/x").wording),
    nameOf("pod a/x", { source: { component: "other" } }),
    nameOf("pod a/x", { type: "Warning" }),
    nameOf("pod a/x", { reason: "Other" }),
    nameOf("pod a/x on node-1"),
    nameOf("pod a/x on machine-1"),
  ];
  assert.equal(new Set(names).size, names.length);
});

test("any object's name gives a valid Event name", () => {
  const { wording } = notice("pod a/x");
  const stem = (name: string) => mirrorName(name, "u", wording).slice(0, -16);
  assert.equal(stem("system:Leader_lock"), "system-leader-lock.");
  assert.equal(stem("::"), "");
  assert.equal(stem(`${"a".repeat(235)}.bbbb`), `${"a".repeat(235)}.`);
});

test("merging gives the same in any order and on any repeat", () => {
  const time = fc.constantFrom(-300, -100, -61, -60, -3, 0);
  const anyState = fc
    .tuple(
      fc.constantFrom("Node", "NodeClaim", "Machine"),
      fc.constantFrom("a", "b"),
      time,
      time,
      fc.integer({ min: 0, max: 3 }),
      fc.constantFrom("", "a", "other"),
    )
    .map((args) => state(...args));
  const orders = fc
    .array(anyState, { minLength: 1, maxLength: 5 })
    .chain((states) =>
      fc.tuple(fc.constant(states), fc.shuffledSubarray([...states, ...states], { minLength: states.length * 2 })),
    );
  fc.assert(
    fc.property(orders, time, ([states, shuffled], created) => {
      const merged = mergeAll(states, NOW + created * 1000);
      assert.deepEqual(mergeAll(shuffled, NOW + created * 1000), merged);
      assert.ok(merged.firstMs <= merged.lastMs && merged.firstMs >= Math.min(merged.lastMs, NOW + created * 1000));
    }),
    SEEDED,
  );
});

test("a mirror has the earliest and latest times, the highest count and the latest subject", () => {
  const { count, firstMs, lastMs, message } = mergeAll([
    state("Node", "a", -50, -10, 7),
    state("NodeClaim", "z", -20, 0, 3),
  ]);
  assert.deepEqual(
    [count, firstMs, lastMs, message],
    [7, NOW - 50_000, NOW, "Cannot disrupt NodeClaim: pod a/x [NodeClaim z]"],
  );
});

test("the count is at least 2 once the times are over a minute apart", () => {
  const countFor = (first: number) =>
    mergeAll([state("Node", "a", first, first, 1), state("Node", "b", 0, 0, 1)]).count;
  assert.deepEqual([countFor(-60), countFor(-61)], [1, 2]);
});

test("times come from series, the legacy fields, eventTime or creation, and not from the future", () => {
  const seen = (fields: object) => {
    const bare = {
      metadata: { creationTimestamp: at(-40) },
      firstTimestamp: null,
      lastTimestamp: null,
      count: undefined,
    };
    const { count, firstMs, lastMs } = sourceOf("", { ...bare, ...fields }).seen;
    return [count, (firstMs - NOW) / 1000, (lastMs - NOW) / 1000];
  };
  assert.deepEqual(seen({}), [1, -40, -40]);
  assert.deepEqual(seen({ eventTime: at(-30.5) }), [1, -31, -31]);
  assert.deepEqual(seen({ eventTime: at(-30), series: { count: 4, lastObservedTime: at(-5) } }), [4, -30, -5]);
  assert.deepEqual(seen({ firstTimestamp: at(-90), lastTimestamp: at(300), count: -2 }), [1, -90, 300]);
  assert.deepEqual(seen({ firstTimestamp: at(301), lastTimestamp: at(301) }), [1, -40, -40]);
  assert.deepEqual(seen({ firstTimestamp: "0001-01-01T00:00:00Z", lastTimestamp: at(-50) }), [1, -50, -50]);
});
