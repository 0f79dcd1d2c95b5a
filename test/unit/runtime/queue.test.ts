import assert from "node:assert/strict";
import { test } from "node:test";
import { RateLimiter } from "../../../src/runtime/rate-limiter.ts";
import { backoffMs, sleep } from "../../../src/runtime/clock.ts";
import { WorkQueue, type QueueOptions, type Remainder } from "../../../src/runtime/queue.ts";
import { FakeClock } from "../../support/clock.ts";

/** An item `a1.x` is in lane `a` under key `a1`. Each run takes 10 ms. */
function harness(
  options: Partial<QueueOptions<string>> = {},
  result: (items: string[]) => Remainder<string> | undefined = () => undefined,
) {
  const clock = new FakeClock();
  const stop = new AbortController();
  const runs: string[] = [];
  const shed: string[] = [];
  const queue = new WorkQueue<string>({
    clock,
    capacity: 1000,
    workers: 1,
    workersPerLane: 8,
    place: (item) => ({ lane: item.charAt(0), key: item.replace(/\..*/, ""), id: item }),
    onShed: (items) => shed.push(...items),
    ...options,
  });
  const start = () =>
    queue.run(async (items) => {
      runs.push(items.join("+"));
      await sleep(clock, 10, new AbortController().signal);
      return result(items);
    }, stop.signal);
  const add = (items: string, backlog = false) => {
    for (const item of items.split(" ")) queue.add(item, backlog);
  };
  return { clock, queue, runs, shed, add, start, stop };
}

const failingInA = (afterMs?: number) => (items: string[]) =>
  items[0]?.startsWith("a") ? ({ items, failed: true, afterMs } as const) : undefined;

test("a key's items run together, and a key that changes while it runs is run again, never twice at once", async () => {
  const { clock, runs, add, start } = harness({ workers: 4 });
  add("a1.x a1.y a1.x");
  void start();
  await clock.advance(5);
  add("a1.z");
  await clock.advance(4);
  assert.deepEqual(runs, ["a1.x+a1.y"]);
  await clock.advance(2);
  assert.deepEqual(runs, ["a1.x+a1.y", "a1.z"]);
});

test("lanes take turns", async () => {
  const { clock, runs, add, start } = harness();
  add("a1 a2 a3 b1 b2 c1", true);
  void start();
  await clock.advance(100);
  assert.deepEqual(runs, ["a1", "b1", "c1", "a2", "b2", "a3"]);
});

test("a quiet lane does not wait out a long round", async () => {
  const { clock, runs, add, start } = harness();
  for (const lane of "abcdefghij") add(Array.from({ length: 9 }, (_, n) => lane + n).join(" "));
  void start();
  await clock.advance(305);
  const before = runs.length;
  add("z1");
  await clock.advance(20);
  assert.ok(runs.slice(before).includes("z1"));
});

test("fresh work passes the backlog, promotes its key, and does not starve the rest", async () => {
  const { clock, runs, add, start } = harness();
  add("a1 a2 a3.old", true);
  add("a3.new b1 b2 b3 b4 b5 b6 b7 b8");
  void start();
  await clock.advance(200);
  assert.deepEqual(runs, ["a3.old+a3.new", "b1", "b2", "b3", "b4", "b5", "b6", "a1", "b7", "b8", "a2"]);
});

test("a failing key backs off, and news does not hurry it", async () => {
  const { clock, queue, runs, add, start } = harness({}, failingInA());
  add("a1.x");
  void start();
  await clock.advance(20);
  add("a1.y");
  await clock.advance(100);
  assert.equal(runs.length, 1);
  await clock.advance(60_000);
  assert.ok(runs.length > 5 && runs.length < 16, `${runs.length} tries`);
  assert.deepEqual(runs.at(-1)?.split("+").sort(), ["a1.x", "a1.y"]);

  await clock.advance(11);
  const tries = runs.length;
  queue.retryNow();
  await clock.advance(0);
  assert.ok(runs.length > tries || queue.depth.running === 1);
});

test("a failing lane gets one worker, and Retry-After holds that lane alone", async () => {
  const { clock, queue, runs, add, start } = harness({ workers: 8 }, failingInA(5000));
  add("a1");
  void start();
  await clock.advance(20);
  add("a2 a3 b1");
  await clock.advance(4900);
  assert.deepEqual(runs, ["a1", "b1"]);
  await clock.advance(95);
  assert.deepEqual([runs.at(-1), queue.depth.running], ["a2", 1]);
});

test("at the bound a producer waits and nothing is shed; a backlog leaves room for fresh work", async () => {
  const { clock, queue, shed, add, start } = harness({ capacity: 4 });
  add("a1 a2");
  assert.deepEqual([queue.hasRoom(true), queue.hasRoom(false)], [false, true]);
  add("a3 a4");
  let admitted = false;
  void queue.room(false).then(() => (admitted = true));
  await clock.advance(100);
  assert.equal(admitted, false);

  void start();
  await clock.advance(11);
  assert.deepEqual([admitted, shed], [true, []]);
});

test("when much of the queue keeps failing, the excess is shed and reported, the backlog first", async () => {
  const { clock, queue, shed, add, start } = harness({ capacity: 8 }, failingInA());
  add("a1 a2");
  add("a3 a4 a5", true);
  void start();
  await clock.advance(1000);
  assert.deepEqual([shed.sort(), queue.hasRoom(true)], [["a3", "a4", "a5"], true]);
});

test("a few failures in a full queue are not shed, and neither is work that waits for room", async () => {
  const waiting = (items: string[]) =>
    failingInA()(items) ?? ({ items, failed: false, afterMs: 1000, waitsForRoom: true } as const);
  const { clock, queue, shed, add, start } = harness({ capacity: 20 }, waiting);
  add("a1 a2");
  add("b1 b2 b3 b4 b5 b6 b7 b8 b9", true);
  void start();
  await clock.advance(10_000);
  assert.deepEqual([shed, queue.hasRoom(true), queue.hasRoomToGrow(true)], [[], false, true]);
});

test("work that makes more work never waits on a failing lane, however much of the queue that holds", async () => {
  for (const failing of [5, 10, 15, 25, 40]) {
    const { clock, queue, add, start } = harness({ capacity: 100 }, (items) => {
      if (items[0]?.startsWith("a")) return { items, failed: true };
      if (!queue.hasRoomToGrow(true)) return { items, failed: false, afterMs: 1000, waitsForRoom: true };
      grown++;
      return undefined;
    });
    let grown = 0;
    for (let n = 0; n < failing; n++) add(`a${n}`, true);
    for (let n = 0; n < 50; n++) add(`b${n}`, true);
    void start();
    await clock.advance(5000);
    assert.equal(grown, 50, `beside ${failing} that fail`);
  }
});

test("a lane that keeps being told that the server is overloaded slows down as a whole", async () => {
  const { clock, runs, add, start } = harness({}, (items) => ({ items, failed: true, overloaded: true }));
  add(Array.from({ length: 200 }, (_, n) => `a${n}`).join(" "));
  void start();
  await clock.advance(20_000);
  assert.ok(runs.length > 10 && runs.length < 30, `${runs.length} tries`);
});

test("stopping waits for the run under way, and starts no other", async () => {
  const { clock, runs, add, start, stop } = harness();
  add("a1 a2");
  let ended = false;
  void start().then(() => (ended = true));
  await clock.advance(5);
  stop.abort();
  await clock.advance(4);
  assert.equal(ended, false);
  await clock.advance(100);
  assert.deepEqual([ended, runs], [true, ["a1"]]);
});

test("a budget allows its burst, then its rate, and saves up no more than the burst", async () => {
  const clock = new FakeClock();
  const budget = new RateLimiter(clock, 10, 3);
  const waits = () => Array.from({ length: 5 }, () => budget.reserve());
  assert.deepEqual(waits(), [0, 0, 0, 100, 200]);
  await clock.advance(60_000);
  assert.deepEqual(waits(), [0, 0, 0, 100, 200]);

  const unlimited = new RateLimiter(clock, 0, 1);
  assert.deepEqual([unlimited.reserve(), unlimited.reserve()], [0, 0]);
});

test("backoff is jittered and capped", () => {
  const waits = Array.from({ length: 50 }, () => backoffMs(2000, 8000));
  assert.ok(waits.every((ms) => ms >= 4000 && ms <= 8000) && new Set(waits).size > 1);
});
