/** Reading the owners of holders, and what follows when only some of them can be read. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { running } from "../../../scripts/lib/nodes.ts";
import type { Ancestry } from "../../../src/api/owner.ts";
import { SavedObjects } from "../../../src/cli/holds/saved-objects.ts";
import { assessNodes } from "../../../src/hold/assess/nodes.ts";
import { mayStillOwn } from "../../../src/hold/notify/recipients.ts";
import { OwnerReader, type OwnerSource } from "../../../src/hold/owner-reader.ts";
import { FakeClock } from "../../support/clock.ts";
import { budget, CORDONED, pod } from "./support.ts";

const ref = (kind: string, name: string, apiVersion = "apps/v1") => ({ apiVersion, kind, name, uid: name });
const owner = (of: ReturnType<typeof ref>, unreadable = false) => ({ target: of, live: of, unreadable }) as never;

/** For each controller, one pod under a PDB that needs it. */
function heldBy(controllers: ReturnType<typeof ref>[], source: Partial<OwnerSource>) {
  const saved = new SavedObjects(Date.now());
  saved.add(CORDONED);
  for (const controller of controllers) {
    const [{ name }, labels] = [controller, { app: controller.name }];
    saved.add(pod({ name, labels, ownerReferences: [{ ...controller, controller: true }] }, running(600)));
    saved.add(budget({}, { minAvailable: 1, selector: { matchLabels: labels } }, { name }));
  }
  const [{ cluster }, clock] = [saved.toSnapshot(), new FakeClock()];
  const blocks = () => assessNodes(cluster, { expiringWithinMs: 0 }, Date.now()).nodes.flatMap((it) => it.blocks);
  const defaults = { ancestryOf: () => Promise.resolve({ between: [] }), replicasOf: () => Promise.resolve(1) };
  const reader = new OwnerReader(cluster, {
    source: { ...defaults, ...source },
    clock,
    turnMs: 1000,
    onError: () => undefined,
  });
  return { clock, blocks, reader, read: () => reader.read("shop", blocks()) };
}

async function mayOwnUnder(controller: ReturnType<typeof ref>, ancestry: Ancestry) {
  const { blocks, read } = heldBy([controller], { ancestryOf: () => Promise.resolve(ancestry) });
  await read();
  return mayStillOwn(blocks());
}

test("however many controllers there are, a block awaits its read until it has the right cause", async () => {
  const controllers = Array.from({ length: 50 }, (_, at) => ref("ReplicaSet", `web-${at}`));
  const { clock, blocks, reader, read } = heldBy(controllers, {
    replicasOf: () => Promise.resolve((clock.skip(100), 2)),
  });
  let turns = 0;
  do {
    turns++;
    await read();
    for (const block of blocks()) assert.equal(reader.isAwaitingRead(block), block.cause !== "BudgetUsedUp");
  } while (blocks().some((block) => reader.isAwaitingRead(block)) && turns < 50);
  assert.ok(turns > 1 && turns < 50);
  assert.equal((await read()).hasRead, false);
});

test("a failed read is retried later; it holds the advice back if it is of replicas, and not if it is of an owner", async () => {
  for (const failing of ["replicasOf", "ancestryOf"]) {
    const { clock, blocks, reader, read } = heldBy([ref("ReplicaSet", "web")], {
      [failing]: () => Promise.reject(new Error("500")),
    });
    assert.deepEqual(await read(), { hasRead: true, againInMs: 10_000 });
    assert.deepEqual(
      blocks().map((block) => reader.isAwaitingRead(block)),
      [failing === "replicasOf"],
    );
    assert.equal((await read()).hasRead, false);
    clock.skip(10_000);
    assert.equal((await read()).hasRead, true);
  }
});

test("gaining the right to read a middle owner does not end its hold", async () => {
  const of = (name: string) => ref("RayCluster", name, "ray.io/v1");
  const mayOwn = await mayOwnUnder(of("mid"), { between: [owner(of("mid"))], top: owner(of("top")) });
  assert.deepEqual([mayOwn(of("mid")), mayOwn(of("other"))], [true, false]);
});

test("Kubernetes' own workloads are not taken to be above a custom resource that we may not read", async () => {
  for (const [apiVersion, expected] of [
    ["batch/v1", true],
    ["batch.volcano.sh/v1alpha1", false],
  ] as const) {
    const job = ref("Job", "mid", apiVersion);
    const mayOwn = await mayOwnUnder(job, { between: [], top: owner(job, true) });
    assert.equal(mayOwn(ref("CronJob", "nightly", "batch/v1")), expected, apiVersion);
  }
});

test("any custom resource may be above an owner that we may not read, unless we remember whose pods it had", async () => {
  const mid = ref("Deployment", "mid");
  const mayOwn = await mayOwnUnder(mid, { between: [], top: owner(mid, true) });
  const custom = ref("Shop", "cart", "example.com/v1");
  assert.deepEqual(
    [mayOwn(custom), mayOwn(custom, ["Deployment/mid"]), mayOwn(custom, ["Deployment/other"])],
    [true, true, false],
  );
  assert.deepEqual([mayOwn(ref("Deployment", "sibling")), mayOwn(ref("Pod", "bare", "v1"))], [false, false]);
});
