/** What the operator says about Underutilized nodes over hours. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { aConsolidatableClaim, aNodePool, DO_NOT_DISRUPT } from "../../../scripts/lib/nodes.ts";
import { isHoldPolicy } from "../../../src/api/policy.ts";
import { SavedObjects } from "../../../src/cli/holds/saved-objects.ts";
import { PackingRounds } from "../../../src/hold/notify/packing-rounds.ts";
import { FakeClock } from "../../support/clock.ts";
import { at, NOW, policyOf } from "../../support/decide.ts";
import { fakeReporter } from "../../support/reporter.ts";
import { LABELS } from "./pool-support.ts";
import { Timeline } from "./timeline.ts";

const MINUTE = 60;
const SPEC = { holds: { states: ["Drifted", "Underutilized"] } };
const JOB = { apiVersion: "batch/v1", kind: "Job", metadata: { namespace: "shop", name: "train" } };

const node = (name: string) => ({
  kind: "Node",
  metadata: { name, labels: LABELS },
  status: { allocatable: { cpu: "8", pods: "110" }, conditions: [{ type: "Ready", status: "True" }] },
});

function pod(name: string, nodeName: string, started = -600 * MINUTE, owner = "train") {
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: owner, uid: `Job/${owner}`, controller: true }];
  return {
    kind: "Pod",
    metadata: { namespace: "shop", name, ownerReferences, ...DO_NOT_DISRUPT },
    spec: { nodeName, restartPolicy: "Never" },
    status: { phase: "Running", startTime: at(started) },
  };
}

function keepingIdle(target = {}) {
  const timeline = new Timeline(
    { ...SPEC, target },
    JOB,
    node("idle"),
    aConsolidatableClaim("idle"),
    pod("worker", "idle"),
  );
  timeline.underused.set("idle", 7);
  return timeline;
}

test("the top owner alone is told after an hour, and new figures wait for the reminder, also after a restart", async () => {
  const timeline = keepingIdle();
  await timeline.pass(70 * MINUTE);
  timeline.restart().underused.set("idle", 5);
  await timeline.pass(30 * MINUTE);

  assert.deepEqual(timeline.log, ["3600 HoldingNode Job", "5400 HoldingNode Job"]);
  const states = timeline.writes.map(({ event }) => [
    event.type,
    event.state.firstMs,
    /\d of its 8/.exec(event.state.message)?.[0],
  ]);
  assert.deepEqual(states, [
    ["Normal", NOW, "7 of its 8"],
    ["Normal", NOW, "5 of its 8"],
  ]);
});

test("a hold on a node that has to go replaces the text only after holds.after, and leaves the idle nodes out", async () => {
  const timeline = keepingIdle({ owner: "Only" });
  await timeline.pass(61 * MINUTE);
  const conditions = [{ type: "Drifted", status: "True", lastTransitionTime: at(61 * MINUTE) }];
  const drifted = { ...aConsolidatableClaim("old"), status: { nodeName: "old", conditions } };
  await timeline.put(node("old"), drifted, pod("other", "old")).pass(10 * MINUTE);
  timeline.underused.clear();
  await timeline.pass(10 * MINUTE);

  assert.deepEqual(timeline.log, ["3600 HoldingNode Job", "4020 HoldingNode Job"]);
  assert.equal(timeline.writes[1]?.event.type, "Warning");
});

test("the drain of an idle node turns its Event into a Warning only after holds.after", async () => {
  const logAfterDrainOf = async (minutes: number) => {
    const spec = { holds: { states: ["Draining", "Underutilized"] }, target: { owner: "Only" } };
    const timeline = new Timeline(spec, JOB, node("idle"), aConsolidatableClaim("idle"), pod("worker", "idle"));
    timeline.underused.set("idle", 7);
    await timeline.pass(61 * MINUTE);
    const metadata = { name: "idle", deletionTimestamp: at(61 * MINUTE) };
    await timeline.put({ ...aConsolidatableClaim("idle"), metadata }).pass(minutes * MINUTE);
    await timeline.remove("Pod/worker").pass(MINUTE);
    return timeline.writes.map(({ event }) => `${event.type} ${event.reason}`);
  };
  assert.deepEqual(await logAfterDrainOf(4), ["Normal HoldingNode", "Normal HoldEnded"]);
  assert.deepEqual(await logAfterDrainOf(7), ["Normal HoldingNode", "Warning HoldingNode", "Normal HoldEnded"]);
});

test("a job that takes over an idle node is not told until it has run for an hour itself", async () => {
  const timeline = keepingIdle();
  await timeline.pass(50 * MINUTE);
  const next = { ...JOB, metadata: { namespace: "shop", name: "next" } };
  await timeline.put(next, pod("successor", "idle", 50 * MINUTE, "next")).pass(MINUTE);
  await timeline.remove("Pod/worker").pass(60 * MINUTE);

  assert.deepEqual(timeline.log, [`${110 * MINUTE} HoldingNode Job`]);
});

test("a node stays in doubt for as long as it cannot be judged, and for ten minutes after it was last found", async (t) => {
  const saved = new SavedObjects(NOW);
  const nodes = ["idle", "spare"].flatMap((name) => [node(name), aConsolidatableClaim(name)]);
  for (const object of [aNodePool("general"), ...nodes, pod("worker", "idle")]) saved.add(object);
  const { cluster } = saved.toSnapshot();
  const { pools } = cluster.context;
  const [clock, policy, stop] = [new FakeClock(), policyOf(SPEC), new AbortController()];
  assert.ok(isHoldPolicy(policy));
  const changes: string[] = [];
  const rounds = new PackingRounds({
    informers: { isCurrent: true, clusterWithPools: () => cluster },
    clock,
    reporter: fakeReporter().reporter,
    onNodeChange: (name) => changes.push(name),
    onFirstRound: () => changes.push("all"),
  });
  rounds.follow([policy]);
  void rounds.run(stop.signal);
  t.after(() => stop.abort());
  const after = async (minutes: number) => {
    await clock.advance(minutes * 60_000);
    return [...(rounds.latestFor(policy) ?? [])].map(([name, it]) => `${name} ${it.underuse ? "found" : "in doubt"}`);
  };

  assert.deepEqual(await after(3), ["idle found"]);
  cluster.context.pools = undefined;
  assert.deepEqual(await after(15), ["idle in doubt"]);
  cluster.context.pools = pools?.map((pool) => ({ ...pool, isUnready: true }));
  assert.deepEqual(await after(15), ["idle in doubt"]);
  cluster.context.pools = pools;
  assert.deepEqual(await after(1), ["idle found"]);
  cluster.nodes.delete("spare");
  assert.deepEqual(await after(9), ["idle in doubt"]);
  assert.deepEqual(await after(2), []);
  assert.deepEqual(changes, ["all", "idle", "idle", "idle", "idle", "idle"]);
});
