/** The mirror controller between a fake informer and a fake queue, by a fake clock. */
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import type { LiveObject } from "../../../src/api/live-object.ts";
import type { Notice } from "../../../src/mirror/notice.ts";
import type { Policy } from "../../../src/api/policy.ts";
import { MirrorController } from "../../../src/mirror/controller.ts";
import type { PodOnNode } from "../../../src/mirror/node-pods.ts";
import { sleep } from "../../../src/runtime/clock.ts";
import { FakeClock } from "../../support/clock.ts";
import { policyOf, sourceOf } from "../../support/decide.ts";
import { fakeReporter } from "../../support/reporter.ts";

const LIVE: LiveObject = { uid: "uid", createdMs: 0, labels: {}, optedOut: false };
const named = (name: string, spec: Record<string, object> = {}): Policy => ({
  ...policyOf({ ...spec, source: { maxAge: "876000h", ...spec.source } }),
  name,
});
const ON_NODE = named("on-node", {
  source: { reasons: ["DisruptionBlocked"] },
  find: { presets: [], podsOnNode: {} },
  mirror: { message: "going" },
});

function start(t: TestContext, ...policies: Policy[]) {
  const [clock, stop] = [new FakeClock(), new AbortController()];
  const { reporter, ...recorded } = fakeReporter();
  const submitted: string[] = [];
  const queue = {
    isBehind: false,
    add: ({ policy, target }: Notice) => void submitted.push(`${policy.name} ${target.namespace}/${target.name}`),
  };
  const nodePods = {
    find: () => Promise.resolve<PodOnNode[]>([{ namespace: "n", name: "p", annotations: {}, live: LIVE }]),
  };
  const objects = {
    namespaces: new Map<string, LiveObject>(),
    get: ({ name }: { name: string }) => Promise.resolve(name === "secret" ? LIVE : undefined),
  };
  const controller = new MirrorController({
    clock,
    reporter,
    queue,
    nodePods,
    objects,
    policies: { active: new Set(policies) },
    relist: () => undefined,
    queueBytes: 2 << 20,
  });
  void controller.run(stop.signal);
  t.after(() => stop.abort());
  return { clock, controller, queue, nodePods, objects, submitted, ...recorded };
}

const version = (message: string, resourceVersion = "1", name = "source") =>
  sourceOf(message, { metadata: { namespace: "default", name, resourceVersion } });

test("each version of a source counts, and one that both the list and the watch bring counts once", async (t) => {
  const { clock, controller, submitted } = start(t, named("p"));
  controller.enqueue(version("pod a/x"), true);
  controller.enqueue(version("pod a/x"), false);
  controller.enqueue(version("pod b/y", "2"), false);
  await clock.advance(1);
  assert.deepEqual(submitted, ["p a/x", "p b/y"]);
});

test("a policy that throws costs no other its turn", async (t) => {
  const broken = { ...named("broken"), finders: "its own", readGeneric: () => assert.fail("bug") };
  const { clock, controller, submitted, outcomes } = start(t, broken, named("later"));
  controller.enqueue(version("pod a/x"), false);
  await clock.advance(60_000);
  assert.deepEqual([outcomes, submitted], [["Rejected"], ["later a/x"]]);
});

test("per-team policies read a message once, and only the one that selects the namespace is queued", async (t) => {
  const teams = ["a", "b", "c"].map((team) =>
    named(team, { target: { namespaceSelector: { matchLabels: { team } } } }),
  );
  const reads = teams.map((policy) => t.mock.method(policy, "readGeneric"));
  const { clock, controller, objects, submitted, outcomes } = start(t, ...teams);
  objects.namespaces.set("b", { ...LIVE, labels: { team: "b" } });
  controller.enqueue(version("pod b/x"), false);
  await clock.advance(1);
  assert.deepEqual([submitted, outcomes], [["b b/x"], ["x NotSelected", "x NotSelected"]]);
  assert.deepEqual(
    reads.map(({ mock }) => mock.callCount()),
    [1, 0, 0],
  );
});

test("a list of pods that fails is retried for the policy that needs it, and holds up no other", async (t) => {
  const { clock, controller, nodePods, submitted, errors } = start(t, ON_NODE, named("text"));
  const { mock } = t.mock.method(nodePods, "find", () => Promise.reject(new Error("down")));
  controller.enqueue(version("pod a/x"), false);
  await clock.advance(10_000);
  assert.deepEqual([submitted, errors[0]], [["text a/x"], "down"]);
  mock.restore();
  await clock.advance(15_000);
  assert.deepEqual(submitted, ["text a/x", "on-node n/p"]);
});

test("a list waits when it is far ahead, and a watch does not and goes first", async (t) => {
  const { clock, controller, submitted } = start(t, named("p"));
  let listed = 0;
  for (; controller.hasRoom(true); listed++) controller.enqueue(version(`pod a/x${listed}`, "1", `s${listed}`), true);
  assert.ok(controller.hasRoom(false));
  controller.enqueue(version("pod b/fresh"), false);
  await clock.advance(1);
  assert.deepEqual([submitted[0], submitted.length, controller.hasRoom(true)], ["p b/fresh", listed + 1, true]);
});

test("while the mirror queue is behind, listed sources wait and stop the list, and watched ones go on", async (t) => {
  const { clock, controller, queue, submitted, outcomes } = start(t, named("p"));
  queue.isBehind = true;
  let listed = 0;
  for (; controller.hasRoom(true); await clock.advance(1000)) {
    controller.enqueue(sourceOf(`pod a/p${listed++}`, { action: "x".repeat(1 << 17) }), true);
  }
  controller.enqueue(version("pod b/fresh"), false);
  await clock.advance(1);
  assert.deepEqual([listed, submitted], [4, ["p b/fresh"]]);

  queue.isBehind = false;
  await clock.advance(1000);
  assert.deepEqual([submitted.length, controller.hasRoom(true), outcomes], [5, true, []]);
});

test("a watch waits once the sources that are not parsed yet reach the memory limit", async (t) => {
  const { clock, controller, submitted } = start(t, named("p"));
  for (let n = 0; controller.hasRoom(false); n++) {
    controller.enqueue(sourceOf(`pod a/p${n}`, { action: "x".repeat(1 << 17) }), false);
  }
  await clock.advance(1);
  assert.deepEqual([submitted.length, controller.hasRoom(false)], [16, true]);
});

test("a policy that keeps failing on a node delays no other policy there, and its retries back off together", async (t) => {
  const { clock, controller, nodePods, submitted } = start(t, ON_NODE, named("text"));
  const { mock } = t.mock.method(nodePods, "find", () => Promise.reject(new Error("down")));
  for (let n = 0; n < 100; n++) controller.enqueue(version(`pod a/p${n}`, "1", `s${n}`), false);
  await clock.advance(1);
  assert.equal(submitted.length, 100);

  await clock.advance(60_000);
  mock.resetCalls();
  await clock.advance(60_000);
  assert.ok(mock.callCount() >= 29 && mock.callCount() <= 61, `${mock.callCount()} tries`);

  mock.restore();
  await clock.advance(20_000);
  assert.equal(submitted.length, 200);
});

test("lists of pods that hang delay no source that does not need one", async (t) => {
  const { clock, controller, nodePods, submitted } = start(t, ON_NODE, named("text"));
  nodePods.find = () => sleep(clock, 10_000).then(() => Promise.reject(new Error("timed out")));
  const about = (name: string, message: string, reason: string) =>
    sourceOf(message, { reason, metadata: { namespace: "default", name }, involvedObject: { kind: "Node", name } });
  for (let n = 0; n < 60; n++) controller.enqueue(about(`hung${n}`, "", "DisruptionBlocked"), false);
  for (let n = 1; n <= 60; n++) {
    await clock.advance(1000);
    controller.enqueue(about(`healthy${n}`, `pod a/p${n}`, "Other"), false);
    await clock.advance(1);
    assert.ok(submitted.includes(`text a/p${n}`), `at ${n} s`);
  }
});

test("when the server asks for a wait, a node's other sources wait too", async (t) => {
  const { clock, controller, nodePods } = start(t, ON_NODE);
  const busy = Object.assign(new Error("busy"), { retryAfterMs: 10_000 });
  const { mock } = t.mock.method(nodePods, "find", () => Promise.reject(busy));
  for (let n = 0; n < 20; n++) controller.enqueue(version("", "1", `s${n}`), false);
  await clock.advance(9000);
  assert.equal(mock.callCount(), 1);
});

test("a text with a bare pair waits until the cluster says whether it is a namespace, and holds up no other", async (t) => {
  const { clock, controller, objects, queue, submitted } = start(t, named("p"));
  const { mock } = t.mock.method(objects, "get", () => Promise.reject(new Error("down")));
  const add = t.mock.method(queue, "add");
  controller.enqueue(version("pod a/x on linux/amd64 needs secret/plans", "1", "one"), false);
  controller.enqueue(version("pod b/y", "1", "two"), false);
  await clock.advance(10_000);
  assert.deepEqual(submitted, ["p b/y"]);

  mock.restore();
  await clock.advance(15_000);
  assert.equal(add.mock.calls[1]?.arguments[0].wording.text, "pod a/x on linux/amd64 needs [...]");
});

test("a hundred policies ask about a word once", async (t) => {
  const { clock, controller, objects, submitted } = start(t, ...Array.from({ length: 100 }, (_, n) => named(`p${n}`)));
  const { mock } = t.mock.method(objects, "get");
  controller.enqueue(version("pod a/x needs secret/plans"), false);
  await clock.advance(1);
  assert.deepEqual([mock.callCount(), submitted.length], [1, 100]);
});

test("when is not run on the watch, and a slow one is followed by a rest that every node's source keeps", async (t) => {
  const startedAt: number[] = [];
  let busyMs = 0;
  const when = () => {
    startedAt.push(clock.now());
    busyMs += 200;
    return false;
  };
  const { clock, controller } = start(t, { ...named("slow", { source: { when: "false" } }), when });
  const now = clock.now.bind(clock);
  t.mock.method(clock, "now", () => now() + busyMs);
  for (const name of ["n1", "n2", "n3"]) {
    controller.enqueue(sourceOf("pod a/x", { involvedObject: { kind: "Node", name } }), false);
  }
  assert.deepEqual(startedAt, []);

  for (let n = 0; n < 50; n++) await clock.advance(100);
  const [first = 0, second = 0, third = 0] = startedAt;
  // The limiter lets 20 ms of rest go unpaid, once.
  assert.ok(second - first >= 380 && third - second >= 400, startedAt.join());
});

test("any number of long messages take one turn in a round", async (t) => {
  const { clock, controller, submitted } = start(t, named("p"));
  const about = (name: string, message: string) => sourceOf(message, { involvedObject: { kind: "Node", name } });
  for (let n = 0; n < 50; n++) controller.enqueue(about(`n${n}`, `pod long/p${n} ${"x".repeat(5000)}`), false);
  controller.enqueue(about("last", "pod a/short"), false);
  await clock.advance(1);
  assert.deepEqual([submitted.length, submitted.indexOf("p a/short")], [51, 1]);
});
