import assert from "node:assert/strict";
import { test } from "node:test";
import { aPod } from "../../../scripts/lib/objects.ts";
import { BUILT_IN } from "../../../src/api/kinds.ts";
import type { LiveObject } from "../../../src/api/live-object.ts";
import { toPod } from "../../../src/hold/objects.ts";
import { Owners } from "../../../src/hold/owners.ts";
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
