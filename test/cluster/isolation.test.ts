/** No tenant can harm another. How long the others wait, and the memory that it takes, are in the benchmark. */
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { ControlPlane } from "../../scripts/lib/control-plane.ts";
import { observeLease } from "../../scripts/lib/lease.ts";
import {
  aQuadraticSource,
  aSourceNaming,
  createBystander,
  createHangingTenants,
  createLabelledPods,
  createLookalikes,
  createSharedNode,
  createTeams,
  createTenant,
  namespacesOf,
  ON_NODE_POLICY,
  QUADRATIC_POLICY,
  sourcesFor,
} from "../../scripts/lib/neighbours.ts";
import { Cluster, eventually, outcomeOf } from "../support/cluster.ts";

const ELECTED = { flags: ["--leader-elect"] };

/** What these tests leave behind would burden the next, and takes longer to delete than a control plane to start. */
async function ownCluster(t: TestContext) {
  const cluster = new Cluster();
  cluster.plane = await ControlPlane.start();
  t.after(() => cluster.plane.stop());
  await cluster.plane.install();
  return cluster;
}

async function aBystanderHears(cluster: Cluster) {
  const pod = await createBystander(cluster.api);
  await cluster.block(pod);
  await cluster.mirrorOn(pod, {}, 60_000);
}

/** Waits until there is one mirror on each of these pods, and no other. */
function exactlyMirrored(cluster: Cluster, pods: readonly { metadata: { uid?: string } }[]) {
  return eventually(
    async () => {
      const targets = (await cluster.api.mirrors()).map(({ involvedObject }) => involvedObject.uid);
      assert.equal(targets.length, pods.length);
      assert.deepEqual(new Set(targets), new Set(pods.map(({ metadata }) => metadata.uid)));
    },
    90_000,
    500,
  );
}

test("tenants whose writes hang are named in a warning, hold up nobody, and hear in the end", async (t) => {
  const cluster = await ownCluster(t);
  const { pods, webhook } = await createHangingTenants(cluster.plane);
  t.after(() => webhook.close());
  const hanging = namespacesOf(pods);
  const { operator } = await cluster.mirroring(t);

  await cluster.api.createAll(sourcesFor(pods));

  await eventually(() => {
    const warnings = operator.logs.filter(({ level }) => level === "warn");
    assert.ok(
      warnings.some(({ namespace, target }) =>
        hanging.some((name) => name === namespace || name === target?.namespace),
      ),
      `no warning names a hanging namespace: ${JSON.stringify(warnings)}`,
    );
  });
  // A write may time out just then by chance, so there are more tries.
  await eventually(async () => {
    const ended = webhook.ended.length;
    await aBystanderHears(cluster);
    assert.equal(webhook.ended.length, ended, "the healthy tenant heard only once a hanging write had ended");
  });
  const heard = async () =>
    (await cluster.api.mirrors()).filter(({ metadata }) => hanging.includes(metadata.namespace ?? "")).length;
  assert.ok((await heard()) < pods.length, "the webhook no longer holds anyone");

  webhook.release();
  await eventually(async () => assert.equal(await heard(), pods.length), 120_000, 500);
});

test("pods with 25,000 labels are selected by one of them and mirrored, also after a restart", async (t) => {
  const cluster = await ownCluster(t);
  const pods = await createLabelledPods(cluster.api, 4);
  const [unlabelled, named] = [await createBystander(cluster.api), pods.slice(0, 3)];
  const { operator } = await cluster.mirroring(t, { target: { selector: { matchLabels: { "label-24999": "x" } } } });

  await outcomeOf(operator, await cluster.block(unlabelled), "NotSelected");
  await cluster.api.createAll(sourcesFor(named));
  await exactlyMirrored(cluster, named);

  await operator.stop("SIGKILL");
  await cluster.api.createAll(sourcesFor(pods.slice(3)));
  await cluster.launch(t);
  await exactlyMirrored(cluster, pods);
});

test("one tenant's large annotations keep nobody on the node from hearing", async (t) => {
  const cluster = await ownCluster(t);
  const { annotated, other, interruption } = await createSharedNode(cluster.api);
  await cluster.mirroring(t, ON_NODE_POLICY);

  await cluster.api.create(interruption());

  await cluster.mirrorOn(other);
  await exactlyMirrored(cluster, [...annotated, other]);
});

for (const [size, count, messageBytes] of [
  ["7 KB", 6000, 6000],
  ["a real mirror's size", 17_000, 1024],
] as const) {
  test(`Events of ${size} that look like mirrors push no other tenant out of the gauges`, async (t) => {
    const cluster = await ownCluster(t);
    // A list gives one before the lookalikes and one after, so with both in the gauges it has been read to its end.
    const pods = [...(await createTenant(cluster.api, "a", 1)), ...(await createTenant(cluster.api, "z", 1))];
    const { operator } = await cluster.mirroring(t);
    await cluster.api.createAll(sourcesFor(pods));
    await exactlyMirrored(cluster, pods);
    await operator.stop("SIGKILL");
    // So that only the stored mirrors tell of them.
    await cluster.clearSources();

    await createLookalikes(cluster.api, count, messageBytes);
    const restarted = await cluster.launch(t);

    await eventually(
      async () => {
        const series = (await restarted.metrics()).match(/^event_mirror_active_targets\{.*/gm) ?? [];
        const missing = namespacesOf(pods).filter((name) => !series.some((line) => line.includes(`"${name}"`)));
        assert.deepEqual(missing, []);
      },
      45_000,
      500,
    );
  });
}

test("a pattern that is quadratic on a message ends in PatternTooSlow, others hear, and the Lease is kept", async (t) => {
  const cluster = await ownCluster(t);
  const { operator } = await cluster.mirroring(t, QUADRATIC_POLICY, ELECTED);
  const leaseWasKept = await observeLease(cluster.api, operator);

  const source = await cluster.api.create(aQuadraticSource());

  await outcomeOf(operator, source, "PatternTooSlow");
  await aBystanderHears(cluster);
  assert.ok(await leaseWasKept(), "the Lease was lost");
});

/** At the debug level, each policy could log each target that it does not select. */
async function underTeamPolicies(t: TestContext, cluster: Cluster, teams: number) {
  const pods = await createTeams(cluster.api, teams);
  const operator = await cluster.launch(t, { flags: [...ELECTED.flags, "--qps=0", "--log-level=info"] });
  await eventually(async () => assert.equal(await operator.metric("policy_ready"), teams), 60_000, 200);
  return { pods, leaseWasKept: await observeLease(cluster.api, operator) };
}

test("a source that names 1,000 pods under 200 policies reaches them all, and the Lease is kept", async (t) => {
  const cluster = await ownCluster(t);
  const { pods, leaseWasKept } = await underTeamPolicies(t, cluster, 200);

  await cluster.api.create(aSourceNaming(pods));

  await exactlyMirrored(cluster, pods);
  assert.ok(await leaseWasKept(), "the Lease was lost");
});

test("with a policy for each team, each source is mirrored once, by its own team's policy", async (t) => {
  const cluster = await ownCluster(t);
  const { pods } = await underTeamPolicies(t, cluster, 20);

  await cluster.api.createAll(sourcesFor(pods));

  await exactlyMirrored(cluster, pods);
  for (const { metadata } of await cluster.api.mirrors()) {
    assert.equal(metadata.labels?.["eventmirror.dev/policy"], metadata.namespace);
  }
});
