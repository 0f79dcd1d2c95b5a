/** What keeps mirrors few: `mirror.repeatEvery`, and one mirror on an owner for all of its pods. */
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { fromEvent, toEvent, type Mirror } from "../../../src/api/mirror.ts";
import { eventSchema } from "../../../src/api/source.ts";
import { wordingForOwner } from "../../../src/mirror/identity.ts";
import { mergedInto } from "../../../src/mirror/merge.ts";
import { isActive } from "../../../src/telemetry/activity.ts";
import { at, NOW, noticesOf, SEEDED } from "../../support/decide.ts";

const MINUTE = 60_000;
const EVERY_30M = { mirror: { repeatEvery: "30m" } };
const live = { uid: "uid", createdMs: 0, labels: {}, optedOut: false };

function seenAt(minute: number, spec: object, message = "pod a/x blocks") {
  const [notice] = noticesOf(message, spec, { count: minute + 1, lastTimestamp: at(0) });
  assert.ok(notice);
  return { ...notice, live, seen: { ...notice.seen, lastMs: NOW + minute * MINUTE } };
}

function onOwner(notice: ReturnType<typeof seenAt>) {
  const target = { apiVersion: "batch/v1", kind: "Job", namespace: "a", name: "etl" };
  return { ...notice, target, wording: wordingForOwner(notice.wording, notice.target) };
}

/** Through the stored form, as after a restart. Undefined if nothing is written. */
function written(stored: Mirror | undefined, notice: ReturnType<typeof seenAt>) {
  const mirror = mergedInto(stored, notice, "m", Infinity);
  return mirror && fromEvent(eventSchema.parse(toEvent(mirror)));
}

test("a repeat is written once the interval has passed, and not before", () => {
  const first = written(undefined, seenAt(0, EVERY_30M));
  assert.deepEqual(first?.annotations, { "eventmirror.dev/repeat-every": "30m" });
  assert.equal(written(first, seenAt(29, EVERY_30M)), undefined);
  assert.equal(written(first, seenAt(30, EVERY_30M))?.state.count, 31);
});

test("a mirror records a new interval with its next repeat, and loses one that was removed", () => {
  const plain = written(undefined, seenAt(0, {}));
  assert.equal(written(plain, seenAt(0, EVERY_30M)), undefined);
  const paced = written(plain, seenAt(2, EVERY_30M));
  assert.ok(paced?.annotations);
  const unpaced = written(paced, seenAt(4, {}));
  assert.deepEqual([unpaced?.state.count, unpaced?.annotations], [5, undefined]);
});

test("at any pace of repeats, the mirror stays active and unexpired, and replaying them writes nothing", () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 1, max: 15 }), { maxLength: 30 }), (gaps) => {
      let [minute, stored] = [0, written(undefined, seenAt(0, EVERY_30M)) ?? assert.fail()];
      const notices = gaps.map((gap) => {
        const notice = seenAt((minute += gap), EVERY_30M);
        assert.ok(isActive(stored, notice.seen.lastMs) && notice.seen.lastMs - stored.state.lastMs < 60 * MINUTE);
        stored = written(stored, notice) ?? stored;
        return notice;
      });
      for (const notice of notices) assert.equal(written(stored, notice), undefined);
      assert.ok(!isActive(stored, stored.state.lastMs + 46 * MINUTE));
    }),
    { ...SEEDED, numRuns: 40 },
  );
});

test("on an owner, the same words about any pod are one mirror, which shows the latest", () => {
  for (const tail of ["", ", because".repeat(100)]) {
    const [early, late] = ["x", `node.${"y".repeat(50)}`].map((pod, minute) =>
      onOwner(seenAt(minute, {}, `pod a/${pod} blocks (name=${pod})${tail}`)),
    );
    assert.ok(early && late);
    assert.equal(early.wording.identity, late.wording.identity);
    const merged = written(written(undefined, early), late);
    assert.match(merged?.state.message ?? "", /^Pod node\.y+: pod a\/node\.y+ blocks/);
    assert.equal(written(merged, early), undefined);
  }
});

test("on an owner, other words or another PDB are another mirror", () => {
  const nameOf = (text: string) => onOwner(seenAt(0, {}, text)).wording.identity;
  assert.notEqual(nameOf("pod a/x needs x-1"), nameOf("pod a/y needs y-1"));
  assert.notEqual(nameOf("pdb a/x is full"), nameOf("pdb a/y is full"));
});
