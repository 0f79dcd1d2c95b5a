/** The mirror queue's pacing and retries, by a fake clock. */
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { EVENT, POD } from "../../../src/api/kinds.ts";
import type { LiveObject } from "../../../src/api/live-object.ts";
import type { Notice } from "../../../src/mirror/notice.ts";
import { MirrorQueue } from "../../../src/mirror/queue.ts";
import { EventWriter } from "../../../src/events/writer.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import type { ApiRequest } from "../../../src/kube/request.ts";
import { decide } from "../../../src/mirror/decide.ts";
import { sleep } from "../../../src/runtime/clock.ts";
import { FakeClock } from "../../support/clock.ts";
import { policyOf, sourceOf } from "../../support/decide.ts";
import { fakeReporter } from "../../support/reporter.ts";

const LIVE: LiveObject = { uid: "uid", createdMs: 0, labels: {}, optedOut: false };
const refusal = (code: number, message = "no") => new ApiError({ verb: "create", resource: EVENT }, code, message);

function start(t: TestContext) {
  const [clock, stop, policy] = [new FakeClock(), new AbortController(), policyOf()];
  const { reporter, ...recorded } = fakeReporter();
  const policies = { active: new Set([policy]) };
  const written: { namespace?: string; count: number; message: string; firstTimestamp: string; at: number }[] = [];
  const hooks: {
    write?: (namespace?: string) => unknown;
    read?: (name: string) => unknown;
    live?: (name: string) => LiveObject | undefined;
  } = {};

  const send = async ({ namespace, body }: ApiRequest) => {
    await hooks.write?.(namespace);
    written.push({ ...(body as (typeof written)[number]), namespace, at: clock.now() });
    return { metadata: { resourceVersion: "1" } };
  };
  const queue = new MirrorQueue({
    ...{ clock, reporter, policies, relist: () => undefined },
    events: new EventWriter({ client: { send }, lister: { send }, clock, reporter, resyncIntervalMs: 0 }),
    objects: { get: async ({ name }) => (await hooks.read?.(name), hooks.live?.(name) ?? LIVE) },
    discovery: { resolve: () => Promise.resolve(POD) },
    status: { noteWrite: () => undefined },
  });
  void queue.run(stop.signal);
  t.after(() => stop.abort());

  const submit = (pod: string, fields = {}) => {
    const source = sourceOf(`pod ${pod}`, { metadata: { namespace: "default", name: "source" }, ...fields });
    for (const notice of decide(source, policy)) queue.add(notice as Notice, clock.now(), false);
  };
  return { clock, policies, written, hooks, submit, ...recorded };
}

test("twins that wait together are one write, and a repeat that says nothing new is none", async (t) => {
  const { clock, written, submit, outcomes } = start(t);
  submit("a/web", { involvedObject: { kind: "NodeClaim", name: "claim" }, count: 3 });
  submit("a/web");
  await clock.advance(1);
  submit("a/web");
  await clock.advance(1);
  assert.deepEqual(
    written.map(({ count, message }) => [count, message]),
    [[3, "pod a/web [Node node-1]"]],
  );
  assert.deepEqual(outcomes, ["web Mirrored", "web Mirrored", "web Unchanged"]);
});

test("five writes go at once, then one a minute, and the last state lands", async (t) => {
  const { clock, written, submit } = start(t);
  for (let count = 1; count <= 20; count++) {
    submit("a/web", { count });
    await clock.advance(1000);
  }
  await clock.advance(600_000);
  assert.deepEqual(
    written.map(({ count }) => count),
    [1, 2, 3, 4, 5, 20],
  );
  assert.equal(Math.round((written[5]?.at ?? 0) / 1000), 60);
});

test("a version that comes during a write is written after it", async (t) => {
  const { clock, written, hooks, submit } = start(t);
  hooks.write = () => sleep(clock, 100);
  submit("a/web");
  await clock.advance(50);
  submit("a/web", { count: 2 });
  await clock.advance(1000);
  assert.deepEqual(
    written.map(({ count }) => count),
    [1, 2],
  );
});

test("a failure is retried under the tenant's name for an hour, and a refusal for good is not", async (t) => {
  const { clock, hooks, submit, outcomes, errors } = start(t);
  hooks.write = (namespace) => Promise.reject(refusal(namespace === "a" ? 500 : 422));
  submit("a/failing");
  submit("b/refused");
  await clock.advance(3_590_000);
  assert.deepEqual(outcomes, ["refused Rejected"]);
  assert.deepEqual(new Set(errors), new Set(["a: Cannot create events: 500 no"]));
  await clock.advance(30_000);
  assert.deepEqual(outcomes, ["refused Rejected", "failing Rejected"]);
});

test("what we may not read is Forbidden once, holds up nothing of the tenant's, and lands with the right", async (t) => {
  const { clock, hooks, submit, outcomes } = start(t);
  hooks.read = (name) => name.startsWith("no") && Promise.reject(refusal(403, "User cannot get resource pods"));
  for (const name of ["no1", "no2", "no3", "no4", "yes"]) submit(`a/${name}`);
  await clock.advance(1);
  assert.ok(outcomes.includes("yes Mirrored"));
  await clock.advance(60_000);
  hooks.read = undefined;
  await clock.advance(5000);
  assert.deepEqual(
    outcomes.filter((outcome) => outcome.startsWith("no1")),
    ["no1 Forbidden", "no1 Mirrored"],
  );
});

test("a notice that outlives its policy is Superseded", async (t) => {
  const { clock, policies, written, submit, outcomes } = start(t);
  submit("a/web");
  policies.active.clear();
  await clock.advance(1);
  assert.deepEqual([outcomes, written], [["web Superseded"], []]);
});

test("the hour of retries counts from the first failure, so a long wait does not make one failure final", async (t) => {
  const { clock, hooks, submit, outcomes } = start(t);
  hooks.write = () => sleep(clock, 7_200_000).then(() => Promise.reject(refusal(500)));
  submit("a/web");
  await clock.advance(7_199_000);
  hooks.write = () => Promise.reject(refusal(500));
  await clock.advance(61_000);
  hooks.write = undefined;
  await clock.advance(20_000);
  assert.deepEqual(outcomes, ["web Mirrored"]);
});

test("an owner is read before a write, and not for a source that changes nothing", async (t) => {
  const { clock, hooks, submit, outcomes } = start(t);
  const reads: string[] = [];
  const controller = { apiVersion: "v1", kind: "Pod", name: "boss", uid: "boss" };
  hooks.read = (name) => reads.push(name);
  hooks.live = (name) => ({ web: { ...LIVE, controller }, boss: { ...LIVE, uid: "boss" } })[name];
  for (const readsOwner of [true, false]) {
    reads.length = 0;
    submit("a/web");
    await clock.advance(1);
    assert.equal(reads.includes("boss"), readsOwner);
  }
  assert.deepEqual(outcomes, ["web Mirrored", "web Unchanged"]);
});
