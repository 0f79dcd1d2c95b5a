import assert from "node:assert/strict";
import { test } from "node:test";
import { aPod } from "../../../scripts/lib/objects.ts";
import { BUILT_IN } from "../../../src/api/kinds.ts";
import type { LiveObject } from "../../../src/api/live-object.ts";
import { toPod } from "../../../src/hold/objects.ts";
import { Owners } from "../../../src/hold/owners.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import { FakeClock } from "../../support/clock.ts";

const ref = (kind: string, uid: string) => ({ apiVersion: "apps/v1", kind, name: uid, uid, controller: true });
const live = (uid: string, controller?: LiveObject["controller"]) => ({
  uid,
  createdMs: 0,
  labels: {},
  optedOut: false,
  controller,
});

test("an owner is sought again after ten minutes, and the old one serves while that fails", async () => {
  const [clock, owners] = [new FakeClock(), new Owners()];
  const pod = toPod(aPod("shop", "web", { node: "n", ownerReferences: [ref("ReplicaSet", "set")] }));
  assert.ok(pod);
  let top: string | undefined = "first";
  const get = ({ name }: { name: string }) =>
    top
      ? Promise.resolve(live(name, name === "set" ? ref("Deployment", top) : undefined))
      : Promise.reject(new Error());
  const resolve = (_: string, kind: string) => Promise.resolve(BUILT_IN.find((it) => it.kind === kind));
  const ownerAfter = async (minutes: number) => {
    await clock.advance(minutes * 60_000);
    await owners.find([pod], { clock, objects: { get }, discovery: { resolve } }, () => undefined);
    const owner = owners.of(pod);
    return typeof owner === "object" ? owner.target.name : owner;
  };

  assert.equal(await ownerAfter(0), "first");
  top = "second";
  assert.equal(await ownerAfter(9), "first");
  assert.equal(await ownerAfter(2), "second");
  top = undefined;
  assert.equal(await ownerAfter(11), "second");
});

/** A pod under `mid`, under `top`. The test says whether we may read `mid`. */
function nested(apiVersion: string, kind: string) {
  const [clock, owners, rights] = [new FakeClock(), new Owners(), { mayRead: false }];
  const of = (uid: string) => ({ ...ref(kind, uid), apiVersion, namespace: "shop" });
  const pod = toPod(aPod("shop", "web", { node: "n", ownerReferences: [of("mid")] })) ?? assert.fail();
  const get = ({ name }: { name: string }) =>
    rights.mayRead
      ? Promise.resolve(live(name, name === "mid" ? of("top") : undefined))
      : Promise.reject(new ApiError({ verb: "get", resource }, 403, "forbidden"));
  const resource = { ...(BUILT_IN.find((it) => it.kind === "Job") ?? assert.fail()), apiVersion, kind };
  const seek = async () => {
    await clock.advance(11 * 60_000);
    await owners.find(
      [pod],
      { clock, objects: { get }, discovery: { resolve: () => Promise.resolve(resource) } },
      (error) => assert.ifError(error),
    );
    const owner = owners.of(pod);
    return typeof owner === "object" ? owner.target.name : owner;
  };
  return { owners, rights, seek, of };
}

test("neither gaining nor losing the right to read a middle owner ends a hold", async () => {
  const { owners, rights, seek, of } = nested("ray.io/v1", "RayCluster");
  assert.equal(await seek(), "mid");

  rights.mayRead = true;
  assert.equal(await seek(), "top");
  assert.deepEqual([of("mid"), of("other")].map(owners.doubts()), [true, false]);

  rights.mayRead = false;
  assert.equal(await seek(), "top");
});

test("only Kubernetes' own Job, when we may not read it, is taken to hide an owner", async () => {
  const cronJob = { ...ref("CronJob", "nightly"), namespace: "shop" };
  for (const [apiVersion, expected] of [
    ["batch/v1", true],
    ["batch.volcano.sh/v1alpha1", false],
  ] as const) {
    const { owners, seek } = nested(apiVersion, "Job");
    await seek();
    assert.equal(owners.doubts()(cronJob), expected, apiVersion);
  }
});

test("a 429 while we ask whether a pod that has left was silenced is retried with that pod", async () => {
  const [clock, owners] = [new FakeClock(), new Owners()];
  const annotations = { "karpenter.sh/do-not-disrupt": "true" };
  const ownerReferences = [ref("StatefulSet", "db")];
  const pod = toPod(aPod("shop", "db-0", { node: "n", annotations, ownerReferences })) ?? assert.fail();
  const resource = BUILT_IN.find((it) => it.kind === "StatefulSet") ?? assert.fail();
  let isBusy = false;
  const lastSeen = () => ({ ...live("db"), optedOut: true });
  const get = () =>
    isBusy ? Promise.reject(new ApiError({ verb: "get", resource }, 429, "busy")) : Promise.resolve(lastSeen());
  const readers = { clock, objects: { get, lastSeen }, discovery: { resolve: () => Promise.resolve(resource) } };
  const find = (pods: (typeof pod)[]) => owners.find(pods, readers, (error) => assert.ifError(error));

  await find([pod]);
  isBusy = true;
  await assert.rejects(find([]), { code: 429 });
  isBusy = false;
  await find([]);
  assert.deepEqual(owners.silenced, [pod]);
});
