/** The mirror controller and the queue together, with small bounds and a fake clock. */
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { EVENT, POD } from "../../../src/api/kinds.ts";
import type { LiveObject } from "../../../src/api/live-object.ts";
import type { Policy } from "../../../src/api/policy.ts";
import type { Source } from "../../../src/api/source.ts";
import { EventWriter } from "../../../src/events/writer.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import type { ApiRequest } from "../../../src/kube/request.ts";
import { MirrorController } from "../../../src/mirror/controller.ts";
import { MirrorQueue } from "../../../src/mirror/queue.ts";
import { sleep, type Clock } from "../../../src/runtime/clock.ts";
import { RateLimiter } from "../../../src/runtime/rate-limiter.ts";
import { FakeClock } from "../../support/clock.ts";
import { policyOf, sourceOf } from "../../support/decide.ts";
import { fakeReporter } from "../../support/reporter.ts";

const CAPACITY = 80;
const limits = { waitingMirrors: CAPACITY, waitingMirrorsPerNamespace: CAPACITY / 2 };
/** A notice that is shed during its write keeps its key until the write ends. */
const MOST_KEYS = CAPACITY + 3 * 6 + 2;
const named = (name: string, spec: Record<string, object> = {}): Policy => ({
  ...policyOf({ ...spec, source: { maxAge: "876000h", ...spec.source } }),
  name,
});
const ON_NODE = named("on-node", {
  source: { reasons: ["DisruptionBlocked"] },
  find: { presets: [], podsOnNode: {} },
  mirror: { message: "going" },
});
const live = (uid: string): LiveObject => ({ uid, createdMs: 0, labels: {}, optedOut: false });
const refuse = (message: string, code = 403) =>
  Promise.reject(new ApiError({ verb: "create", resource: EVENT }, code, message));
const hang = (clock: Clock) => sleep(clock, 10_000).then(() => Promise.reject(new Error("timed out")));
const times = <T>(length: number, item: (n: number) => T) => Array.from({ length }, (_, n) => item(n));

const start = (t: TestContext, ...active: Policy[]) => startWithQps(t, 0, ...active);

function startWithQps(t: TestContext, qps: number, ...active: Policy[]) {
  const [clock, stop] = [new FakeClock(), new AbortController()];
  const rateLimiter = new RateLimiter(clock, qps, 4);
  const { reporter, outcomes } = fakeReporter();
  const written = new Set<string>();
  const hooks: { write?: (namespace: string) => unknown; read?: (name: string) => unknown; list?: () => unknown } = {};
  const send = async ({ namespace = "", body }: ApiRequest) => {
    rateLimiter.reserve();
    await hooks.write?.(namespace);
    written.add(`${namespace}/${(body as { involvedObject: { name: string } }).involvedObject.name}`);
    return { metadata: { resourceVersion: "1" } };
  };
  const get = async ({ name }: { name: string }) => (await hooks.read?.(name), live(name));
  const find = async ({ source: { name } }: { source: Source }) => {
    await hooks.list?.();
    return [{ namespace: "on-node", name, annotations: {}, live: live(name) }];
  };

  /** The latest version of each source, as the API server has it. */
  const stored = new Map<string, Source>();
  const seen = { pauses: 0, mostKeys: 0, versions: 0, lists: 0 };
  const read = async (source: Source, backlog: boolean) => {
    for (; !controller.hasRoom(backlog) && !stop.signal.aborted; await sleep(clock, 100)) {
      if (!backlog) seen.pauses++;
    }
    controller.enqueue(source, backlog);
    const keys = [...controller.loops, queue.loop].flatMap((loop) => Object.values(loop.queue.depth));
    seen.mostKeys = Math.max(
      seen.mostKeys,
      keys.reduce((a, b) => a + b),
    );
  };
  const catchUp = async () => {
    isListQueued = false;
    seen.lists++;
    for (const source of stored.values()) await read(source, true);
  };
  let [lists, isListQueued] = [Promise.resolve(), false];
  const relist = () => {
    if (!isListQueued) lists = lists.then(() => sleep(clock, 100)).then(catchUp);
    isListQueued = true;
  };

  const parts = {
    ...{ clock, reporter, policies: { active: new Set(active) }, objects: { namespaces: new Map(), get } },
    relist,
  };
  const queue = new MirrorQueue({
    ...{ ...parts, limits, rateLimiter, status: { noteWrite: () => undefined } },
    events: new EventWriter({ client: { send }, lister: { send }, clock, reporter, resyncIntervalMs: 0 }),
    discovery: { resolve: () => Promise.resolve(POD) },
  });
  const controller = new MirrorController({ ...parts, queue, nodePods: { find }, queueBytes: CAPACITY * 2500 });
  for (const part of [queue, controller]) void part.run(stop.signal);
  t.after(() => stop.abort());

  /** Sends a source about each pod through the watch. With `name`, each overwrites the last. */
  const watch = async (pods: string[], { gapMs = 10, name = "", fields = {} } = {}) => {
    const reader = { isDone: false };
    void (async () => {
      for (const pod of pods) {
        const resourceVersion = String(++seen.versions);
        const metadata = { namespace: "default", name: name || `s${resourceVersion}`, resourceVersion };
        const source = sourceOf(`pod ${pod}`, { metadata, ...fields });
        stored.set(source.name, source);
        await read(source, false);
        await sleep(clock, gapMs);
      }
      reader.isDone = true;
    })();
    for (let waited = 0; !reader.isDone; waited += 100) {
      assert.ok(waited < 200_000, "the watch has stopped");
      await clock.advance(100);
    }
  };
  const count = (outcome: string) => outcomes.filter((it) => it.endsWith(outcome)).length;
  const writtenIn = (prefix: string) => [...written].filter((it) => it.startsWith(prefix)).length;
  return { clock, controller, hooks, seen, stored, relist, watch, count, writtenIn };
}

const TENANT_FAULTS = {
  "is over its quota": () => refuse("exceeded quota: events"),
  hangs: hang,
  "is slow": (clock: Clock) => sleep(clock, 5000),
  "is throttled": () => refuse("Too many requests", 429),
};
for (const [fault, write] of Object.entries(TENANT_FAULTS)) {
  for (const tenants of [1, 3]) {
    test(`a tenant that ${fault} stops no watch or list, sheds its excess, and catches up: ${tenants}`, async (t) => {
      const { clock, controller, hooks, seen, watch, count, writtenIn } = start(t, named("p"));
      hooks.write = (namespace) => namespace.startsWith("bad") && write(clock);
      await watch(times(400, (n) => `${n % 10 ? `bad${n % tenants}` : "good"}/p${n}`));
      assert.deepEqual([seen.pauses, controller.hasRoom(true), writtenIn("good/")], [0, true, 40]);
      assert.ok(count("Shed") > 200 && seen.mostKeys <= MOST_KEYS, `${count("Shed")} shed, ${seen.mostKeys} kept`);

      hooks.write = () => sleep(clock, 10);
      await clock.advance(60_000);
      assert.equal(writtenIn("bad"), 360);
    });
  }

  test(`below the caps, tenants lose no overwritten version when each ${fault}`, async (t) => {
    const { clock, hooks, watch, count, writtenIn } = start(t, named("p"));
    hooks.write = () => write(clock);
    await watch(
      times(CAPACITY, (n) => `t${n % 2}/p${n}`),
      { name: "overwritten" },
    );
    hooks.write = undefined;
    await clock.advance(60_000);
    assert.deepEqual([count("Shed"), writtenIn("t")], [0, CAPACITY]);
  });
}

test("a flood that outruns the rate limit does not keep a list from reaching a quiet tenant", async (t) => {
  const { stored, relist, watch, writtenIn } = startWithQps(t, 10, named("p"));
  const flood = (from: number, length: number) => watch(times(length, (n) => `loud/p${from + n}`));
  stored.set("missed", sourceOf("pod quiet/p"));
  await flood(0, 60);
  relist();
  await flood(60, 200);
  assert.equal(writtenIn("quiet/"), 1);
});

test("at the total cap, the namespace with the most waiting gives way", async (t) => {
  const { hooks, watch, count } = start(t, named("p"));
  hooks.write = () => refuse("exceeded quota: events");
  const pods = (name: string, length: number) => times(length, (n) => `${name}/${name}-${n}`);
  await watch([...pods("large", 38), ...pods("medium", 25), ...pods("small", 20)]);
  assert.deepEqual([count("Shed"), ...[0, 1, 2].map((n) => count(`large-${n} Shed`))], [3, 1, 1, 1]);
});

test("a tenant catches up while another is still throttled", async (t) => {
  const { clock, hooks, watch, writtenIn } = start(t, named("p"));
  hooks.write = () => refuse("exceeded quota: events");
  await watch([...times(100, (n) => `a/p${n}`), ...times(30, (n) => `b/p${n}`)]);
  hooks.write = (namespace) => namespace === "b" && refuse("limit reached on type Namespace", 429);
  await clock.advance(60_000);
  assert.equal(writtenIn("a/"), 100);
});

for (const [fault, list] of Object.entries({
  "is forbidden": () => refuse('User "us" cannot list resource "pods"'),
  hangs: hang,
})) {
  test(`a policy whose list of pods ${fault} holds up no other, sheds its excess, and catches up`, async (t) => {
    const { clock, controller, hooks, seen, watch, count, writtenIn } = start(t, ON_NODE, named("text"));
    hooks.list = () => list(clock);
    await watch(times(300, (n) => `good/p${n}`));
    assert.deepEqual([seen.pauses, writtenIn("good/")], [0, 300]);
    assert.ok(count("Shed") > 200 && seen.mostKeys <= MOST_KEYS, `${count("Shed")} shed, ${seen.mostKeys} kept`);
    await clock.advance(10_000);
    assert.ok(controller.hasRoom(true));

    hooks.list = () => sleep(clock, 10);
    await clock.advance(60_000);
    assert.equal(writtenIn("on-node/"), 300);
  });
}

test("a policy that may not read its targets does not keep another policy out of a full queue", async (t) => {
  const policies = ["Blind", "Other"].map((it) => named(it.toLowerCase(), { source: { reasons: [it] } }));
  const { clock, hooks, watch, writtenIn } = start(t, ...policies);
  hooks.read = (name) => name.startsWith("hidden") && refuse('User "us" cannot get resource "pods"');
  await watch(
    times(300, (n) => `t${n % 3}/hidden${n}`),
    { fields: { reason: "Blind" } },
  );
  await watch(
    times(30, (n) => `t${n % 3}/p${n}`),
    { fields: { reason: "Other" } },
  );
  assert.equal(writtenIn("t"), 30);

  hooks.read = undefined;
  await clock.advance(60_000);
  assert.equal(writtenIn("t"), 330);
});

test("a namespace at its cap still takes a repeat of a waiting notice", async (t) => {
  const { hooks, watch, count } = start(t, named("p"));
  hooks.write = () => refuse("exceeded quota: events");
  const pods = times(CAPACITY / 2, (n) => `a/p${n}`);
  await watch([...pods, ...pods], { name: "overwritten" });
  assert.equal(count("Shed"), 0);
});

test("sources that each name many pods stay within the caps, and every pod is written once", async (t) => {
  const { clock, hooks, seen, watch, count, writtenIn } = start(t, named("p"));
  hooks.write = () => sleep(clock, 100);
  await watch(times(30, (source) => times(20, (n) => `a/p${source}-${n}`).join(" pod ")));
  await clock.advance(120_000);
  assert.deepEqual([count("Mirrored"), writtenIn("a/")], [600, 600]);
  const { lists } = seen;
  await clock.advance(120_000);
  assert.equal(seen.lists, lists, "sources that are already mirrored are shed and listed again without end");
  assert.ok(seen.mostKeys <= MOST_KEYS, `${seen.mostKeys} kept`);
});
