/** A top owner's opt-out while reads fail, through the real reader and by a fake clock. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { BUILT_IN } from "../../../src/api/kinds.ts";
import { ancestryOf, topOwnerOf } from "../../../src/targets/owners.ts";
import { ApiError, ConnectionError, TimeoutError } from "../../../src/kube/errors.ts";
import { ObjectReader } from "../../../src/targets/reader.ts";
import type { ApiRequest } from "../../../src/kube/request.ts";
import { FakeClock } from "../../support/clock.ts";

const ownerRef = (kind: string, name: string) => ({ apiVersion: "apps/v1", kind, name, uid: name, controller: true });
const POD = { uid: "pod", createdMs: 0, labels: {}, optedOut: false, controller: ownerRef("ReplicaSet", "web-1") };

/** The pod's owners were last read so long ago that all of them are read again, unless `agoMs` is given. */
async function seenOnce(optedOut: boolean, agoMs = 3_600_000) {
  const clock = new FakeClock();
  const server = {
    optedOut,
    failed: 0,
    top: "web",
    reads: [] as unknown[],
    fault: undefined as ((request: ApiRequest) => Error | false) | undefined,
  };
  const send = (request: ApiRequest) => {
    const { name } = request;
    server.reads.push(name);
    const error = server.fault?.(request);
    if (error) {
      server.failed++;
      return Promise.reject(error);
    }
    const annotations = { "eventmirror.dev/ignore": String(server.optedOut) };
    const rest = name === "web-1" ? { ownerReferences: [ownerRef("Deployment", server.top)] } : { annotations };
    if (name !== "web-1" && name !== server.top)
      return Promise.reject(new ApiError(request, 404, { message: "", details: { name } }));
    return Promise.resolve({ metadata: { name, uid: name, ...rest } });
  };
  const discovery = { resolve: (_: string, kind: string) => Promise.resolve(BUILT_IN.find((it) => it.kind === kind)) };
  const readers = { clock, discovery, objects: new ObjectReader({ send }, clock) };
  const silencer = async () => {
    const top = await topOwnerOf(POD, "shop", readers, { since: clock.now() });
    return top?.live.optedOut ? top.target.name : undefined;
  };
  assert.equal(await silencer(), optedOut ? "web" : undefined);
  await clock.advance(agoMs);
  server.reads.length = 0;
  return { server, silencer, readers };
}

for (const [what, fault] of Object.entries({
  "a 500": (request: ApiRequest) => new ApiError(request, 500, "broken"),
  "a reset connection": () => new ConnectionError("server", new Error("reset")),
  "a timeout": (request: ApiRequest) => new TimeoutError(request, 10_000),
})) {
  test(`an opt-out outlives ${what}`, async () => {
    const { server, silencer } = await seenOnce(true);
    server.fault = fault;
    assert.deepEqual([await silencer(), await silencer(), server.failed > 0], ["web", "web", true]);
  });
}

test("owners that hang cost one timeout between them", async () => {
  const { server, silencer } = await seenOnce(false);
  server.fault = (request) => new TimeoutError(request, 10_000);
  assert.deepEqual([await silencer(), server.failed], [undefined, 1]);
});

test("a quick failure for the ReplicaSet does not hide a new opt-out above it", async () => {
  const { server, silencer } = await seenOnce(false);
  server.optedOut = true;
  server.fault = ({ name }) => name === "web-1" && new ConnectionError("server", new Error("reset"));
  assert.equal(await silencer(), "web");
});

test("an owner that we may no longer read silences nobody, from the first refusal on", async () => {
  const { server, silencer } = await seenOnce(true);
  server.fault = (request) => request.name === "web" && new ApiError(request, 403, '"us" cannot get resource "x"');
  assert.deepEqual([await silencer(), await silencer()], [undefined, undefined]);
});

test("a 429 is left for the queue to retry, whatever was last seen", async () => {
  for (const optedOut of [true, false]) {
    const { server, silencer } = await seenOnce(optedOut);
    server.fault = (request) => new ApiError(request, 429, "busy");
    await assert.rejects(silencer(), { code: 429 });
  }
});

test("once the way up is known, a walk costs no read, and one for a current opt-out", async () => {
  const { server, silencer, readers } = await seenOnce(false, 5 * 60_000);
  assert.deepEqual(
    [(await ancestryOf(POD, "shop", readers)).between.map(({ live }) => live.uid), server.reads],
    [["web-1"], []],
  );
  server.optedOut = true;
  assert.deepEqual([await silencer(), server.reads], ["web", ["web"]]);
});

test("when the top owner that we remember is gone, the way up is read again", async () => {
  const { server, silencer } = await seenOnce(true, 60_000);
  server.top = "adopter";
  assert.equal(await silencer(), "adopter");
});

test("a walk says when it has ended at an owner that we may not read", async () => {
  const { server, readers } = await seenOnce(false);
  const end = async () => {
    const { top } = await ancestryOf(POD, "shop", readers);
    return [top?.target.name, top?.unreadable];
  };
  server.fault = (request) => new ApiError(request, 403, "no");
  assert.deepEqual(await end(), ["web-1", true]);
  server.fault = undefined;
  assert.deepEqual(await end(), ["web", false]);
});
