import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { backoffMs, sleep } from "../../../src/runtime/clock.ts";
import { ControllerLoop, type LoopOptions, type Result } from "../../../src/runtime/controller-loop.ts";
import { RateLimiter } from "../../../src/runtime/rate-limiter.ts";
import { FakeClock } from "../../support/clock.ts";

interface Behaviour extends Partial<Pick<LoopOptions, "workers" | "workersPerFlow">> {
  takesMs?: (key: string) => number;
  result?: (key: string) => Result | undefined;
  qps?: number;
}

/** The key `a1` is in the flow `a`. A reconcile takes 10 ms unless told otherwise. */
function start(t: TestContext, { takesMs = () => 10, result = () => undefined, qps, ...options }: Behaviour = {}) {
  const [clock, stop] = [new FakeClock(), new AbortController()];
  const rateLimiter = qps ? new RateLimiter(clock, qps, 1) : undefined;
  const runs: string[] = [];
  const startedAt = new Map<string, number>();
  const reconcile: LoopOptions["reconcile"] = async ({ key }) => {
    runs.push(key);
    startedAt.set(key, clock.now());
    rateLimiter?.reserve();
    await sleep(clock, takesMs(key));
    return result(key);
  };
  const loop = new ControllerLoop({ clock, workers: 1, workersPerFlow: 1, rateLimiter, reconcile, ...options });
  const stopped = loop.run(stop.signal);
  t.after(() => stop.abort());
  const add = (keys: string, backlog = false) => {
    for (const key of keys.split(" ")) loop.queue.add({ key, flow: key.replace(/\d+$/, "") }, backlog);
  };
  return { clock, loop, runs, startedAt, add, stop, stopped };
}

const keys = (flow: string, count: number) => Array.from({ length: count }, (_, n) => `${flow}${n}`).join(" ");
const fail = (fields = {}) => assert.fail(Object.assign(new Error("no"), fields));

test("a key is queued once, is with one worker at a time, and runs again if it is added meanwhile", async (t) => {
  const { clock, runs, add, loop } = start(t, { workers: 16, workersPerFlow: 4 });
  add("a1 a1 a1");
  await clock.advance(5);
  add("a1 a1");
  await clock.advance(1);
  assert.deepEqual(runs, ["a1"]);
  await clock.advance(100);
  assert.deepEqual(runs, ["a1", "a1"]);
  assert.deepEqual(loop.queue.depth, { ready: 0, processing: 0, delayed: 0 });
});

test("flows take turns, and a new flow does not go to the back of a long round", async (t) => {
  const { clock, runs, add } = start(t);
  for (const flow of "abcdefgh") add(keys(flow, 5));
  await clock.advance(165);
  assert.equal(new Set(runs.map((key) => key[0])).size, 8);
  add("z1");
  await clock.advance(20);
  assert.ok(runs.includes("z1"));
});

test("fresh keys pass the backlog, which still moves, and a key that comes fresh leaves it", async (t) => {
  const { clock, runs, add } = start(t);
  add(keys("a", 20), true);
  add(`a19 ${keys("b", 20)}`);
  await clock.advance(155);
  assert.deepEqual(
    runs.filter((key) => key.startsWith("a")),
    ["a19", "a0", "a1"],
  );
});

test("requeueAfterMs delays a key, and news ends the delay", async (t) => {
  const { clock, runs, add } = start(t, { result: () => ({ requeueAfterMs: 1000 }) });
  add("a1");
  await clock.advance(1005);
  assert.equal(runs.length, 1);
  await clock.advance(100);
  assert.equal(runs.length, 2);
  add("a1");
  await clock.advance(1);
  assert.equal(runs.length, 3);
});

test("a key that fails backs off, is not hurried by news, and is never given up", async (t) => {
  let isBroken = true;
  const { clock, runs, add, loop } = start(t, { result: () => (isBroken ? fail() : undefined) });
  for (let n = 0; n < 60; n++) {
    add("a1");
    await clock.advance(1000);
  }
  assert.ok(runs.length > 5 && runs.length < 15, String(runs.length));
  isBroken = false;
  await clock.advance(16_000);
  assert.deepEqual(loop.queue.depth, { ready: 0, processing: 0, delayed: 0 });
});

test("Retry-After pauses the whole flow, and no other", async (t) => {
  const { clock, startedAt, add } = start(t, {
    result: (key) => (key === "a1" ? fail({ retryAfterMs: 3000 }) : undefined),
  });
  add("a1 a2 b1 b2");
  await clock.advance(3100);
  assert.deepEqual([startedAt.get("b2"), startedAt.get("a2")], [20, 3010]);
});

test("a flow that keeps failing spends few requests, however many keys it has", async (t) => {
  const { clock, runs, add } = start(t, { workers: 8, workersPerFlow: 4, result: () => fail() });
  add(keys("a", 1000));
  await clock.advance(20_000);
  assert.ok(runs.length < 30, String(runs.length));
});

test("flows that hang cannot take the workers that are reserved for other flows", async (t) => {
  const { clock, startedAt, add } = start(t, {
    workers: 16,
    workersPerFlow: 3,
    takesMs: (key) => (key.startsWith("ok") ? 10 : 10_000),
    result: (key) => (key.startsWith("ok") ? undefined : fail()),
  });
  for (const flow of "abcdefghij") {
    add(keys(flow, 3));
    await clock.advance(1);
  }
  for (let n = 0; n < 40; n++) {
    add(`ok${n}`);
    const addedAt = clock.now();
    await clock.advance(1000);
    assert.equal(startedAt.get(`ok${n}`), addedAt);
  }
});

test("once their first attempts have timed out, any number of hanging flows leave workers for others", async (t) => {
  const { clock, startedAt, add } = start(t, {
    workers: 8,
    takesMs: (key) => (key.startsWith("ok") ? 10 : 10_000),
    result: (key) => (key.startsWith("ok") ? undefined : fail()),
  });
  for (const flow of "abcdefghijklmnop") add(keys(flow, 3));
  await clock.advance(30_500);
  for (let n = 0; n < 20; n++) {
    add(`ok${n}`);
    const addedAt = clock.now();
    await clock.advance(1000);
    assert.equal(startedAt.get(`ok${n}`), addedAt);
  }
});

test("when everything hangs, no more reconciles run than there are workers", async (t) => {
  const { clock, loop, add } = start(t, { workers: 8, takesMs: () => 60_000 });
  for (const flow of "abcdefghijklmnop") add(`${flow}1`);
  await clock.advance(30_000);
  assert.deepEqual([loop.queue.depth.processing, loop.longestRunMs], [8, 30_000]);
});

test("a key that is removed is not reconciled, whether it was ready or backing off", async (t) => {
  const { clock, loop, runs, add } = start(t, { result: () => fail() });
  add("a1");
  await clock.advance(20);
  add("a2");
  for (const key of ["a1", "a2"]) loop.queue.remove(key);
  await clock.advance(60_000);
  assert.deepEqual([runs, loop.queue.depth], [["a1"], { ready: 0, processing: 0, delayed: 0 }]);
});

test("under a rate limit the next key is chosen late, so that a fresh one overtakes", async (t) => {
  const { clock, runs, add } = start(t, { workers: 8, workersPerFlow: 8, qps: 10 });
  add(keys("a", 8), true);
  await clock.advance(150);
  add("b1");
  await clock.advance(100);
  assert.deepEqual(runs, ["a0", "a1", "b1"]);
});

test("stopping starts nothing more, and waits for what is in flight", async (t) => {
  const { clock, runs, add, stop, stopped } = start(t);
  let hasStopped = false;
  void stopped.then(() => (hasStopped = true));
  add("a1 a2");
  await clock.advance(5);
  stop.abort();
  await clock.advance(1);
  assert.equal(hasStopped, false);
  await clock.advance(100);
  assert.deepEqual([hasStopped, runs], [true, ["a1"]]);
});

test("a rate limiter allows its burst and then its rate, and 0 sets no limit", async () => {
  const clock = new FakeClock();
  const limiter = new RateLimiter(clock, 10, 3);
  const waits = () => Array.from({ length: 5 }, () => limiter.reserve());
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
