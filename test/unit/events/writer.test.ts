import assert from "node:assert/strict";
import { test } from "node:test";
import { toEvent, type Mirror } from "../../../src/api/mirror.ts";
import { toObjectRef } from "../../../src/api/source.ts";
import { historiesIn, holdEventName, standingEvent } from "../../../src/events/hold-events.ts";
import { EventWriter } from "../../../src/events/writer.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import type { ApiRequest } from "../../../src/kube/request.ts";
import { FakeClock } from "../../support/clock.ts";
import { fakeReporter } from "../../support/reporter.ts";

const HOLD = { component: "event-mirror", reason: "HoldingNode" };
const LARGE = "x".repeat(1 << 20);

function anEvent(namespace: string, name: string, message = "", fields = {}): Mirror {
  const target = { apiVersion: "v1", kind: "Pod", namespace, name, uid: name };
  const state = { count: 1, firstMs: 1000, lastMs: 9000, subject: toObjectRef({}), message };
  return { name, policy: "p", target, component: "karpenter", type: "Normal", reason: "Blocked", state, ...fields };
}

function start(list: (request: ApiRequest) => Promise<unknown> = () => assert.fail()) {
  const [clock, verbs] = [new FakeClock(), [] as string[]];
  const send = ({ verb }: ApiRequest) => Promise.resolve({ metadata: { resourceVersion: String(verbs.push(verb)) } });
  const parts = { clock, reporter: fakeReporter().reporter, resyncIntervalMs: 600_000 };
  return { clock, verbs, writer: new EventWriter({ ...parts, client: { send }, lister: { send: list } }) };
}

test("replace writes the Event as given, so its first time can move forward, and the same again is no write", async () => {
  const { writer, verbs } = start();
  const first = anEvent("a", "web", "held", HOLD);
  const later = { ...first, state: { ...first.state, firstMs: 9000 } };
  for (const event of [first, later, structuredClone(later)]) assert.equal(await writer.replace(event, 0), 0);
  assert.deepEqual([verbs, [...writer.holds.in("a")]], [["create", "update"], [later]]);
});

test("when mirrors fill their store, the fullest namespace gives way, and no hold Event does", async () => {
  const { writer } = start();
  await writer.replace(anEvent("loud", "hold", "", HOLD), 0);
  await writer.replace(anEvent("quiet", "before"), 0);
  for (let n = 0; n < 100; n++) await writer.replace(anEvent("loud", `m${n}`, LARGE), 0);
  await writer.replace(anEvent("quiet", "after"), 0);

  const { mirrors, holds } = writer;
  assert.ok(mirrors.get("quiet", "before") && mirrors.get("quiet", "after") && mirrors.get("loud", "m99"));
  assert.ok([...mirrors.values()].length < 45);
  assert.ok(holds.get("loud", "hold"));
});

test("a namespace's hold Events are bounded, and push out no other namespace's", async () => {
  const { writer } = start();
  await writer.replace(anEvent("quiet", "hold", "", HOLD), 0);
  for (let n = 0; n < 100; n++) await writer.replace(anEvent("loud", `h${n}`, LARGE, HOLD), 0);
  assert.deepEqual([[...writer.holds.in("loud")].length < 16, [...writer.holds.in("quiet")].length], [true, 1]);
});

function holdEvent(name: string, reason: string, lastMs: number) {
  const event = anEvent("a", name, "x".repeat(400), { ...HOLD, reason });
  return { ...event, name: holdEventName(event.target, "p", reason), state: { ...event.state, lastMs } };
}

test("an end that the store has missed is not written again, and a read that finds no change wakes nobody", async () => {
  const [told, ended] = [holdEvent("web", "HoldingNode", 9000), holdEvent("web", "HoldEnded", 10_000)];
  const verbs: string[] = [];
  const send = (request: ApiRequest) => {
    const { verb, name } = request;
    verbs.push(verb);
    if (verb === "get") return Promise.resolve(toEvent(name === told.name ? told : ended, "1"));
    return Promise.reject(new ApiError(request, 409, ""));
  };
  const parts = { clock: new FakeClock(), reporter: fakeReporter().reporter, resyncIntervalMs: 600_000 };
  const writer = new EventWriter({ ...parts, client: { send }, lister: { send } });
  writer.holds.set({ event: told, resourceVersion: "1" });
  let changes = 0;
  writer.holds.on("change", () => changes++);

  assert.equal(await writer.endHold(told.name, holdEvent("web", "HoldEnded", 20_000), 0), "NotStanding");
  assert.deepEqual([verbs, changes], [["get", "create", "get"], 1]);
});

test("of 20,000 hold Events in a namespace, a standing one stays, and no HoldingNode outlives its HoldEnded", async (t) => {
  const ended = Array.from({ length: 10_000 }, (_, at) => [
    holdEvent(`job-${at}`, "HoldingNode", 9000),
    holdEvent(`job-${at}`, "HoldEnded", 10_000),
  ]);
  // A list comes in the order of the names, which for one target's Events is as good as random.
  const items = [holdEvent("a-real-hold", "HoldingNode", 9000), ...ended.flat()]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((it) => toEvent(it));
  const { writer, clock } = start(() => Promise.resolve({ metadata: {}, items }));
  const stop = new AbortController();
  t.after(() => stop.abort());
  void writer.holds.run(stop.signal);

  for (const resyncMs of [1, 601_000]) {
    await clock.advance(resyncMs);
    const kept = [...writer.holds.in("a")];
    assert.ok(writer.holds.hasSynced && kept.length < items.length);
    const standing = [...historiesIn(kept, 10_000).values()].flatMap((it) => standingEvent(it)?.target.name ?? []);
    assert.deepEqual(standing, ["a-real-hold"]);
  }
});

test("hold Events are listed by themselves, and do not wait for the list of mirrors", async (t) => {
  const items = [anEvent("a", "hold", "", HOLD), anEvent("a", "mirror", "", { component: "" })].map((it) =>
    toEvent(it),
  );
  const { writer, clock } = start(({ query }) =>
    query?.fieldSelector === "source=event-mirror" ? Promise.resolve({ metadata: {}, items }) : new Promise(() => 0),
  );
  const [changed, stop] = [[] as string[], new AbortController()];
  t.after(() => stop.abort());
  writer.holds.on("change", (namespace) => changed.push(namespace));

  for (const store of [writer.mirrors, writer.holds]) void store.run(stop.signal);
  await clock.advance(1);

  assert.deepEqual([writer.mirrors.hasSynced, writer.holds.hasSynced, [...new Set(changed)]], [false, true, ["a"]]);
});
