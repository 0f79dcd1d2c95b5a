/** What a tenant is told over minutes and hours, as pods crash, roll out and finish. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { at, NOW } from "../../support/decide.ts";
import { Timeline } from "./timeline.ts";

const HOUR = 3600;
const PDB = "PodDisruptionBudget";
const DO_NOT_DISRUPT = { annotations: { "karpenter.sh/do-not-disrupt": "true" } };
const ownedBy = (kind: string, name: string, apiVersion = "apps/v1") => ({
  ownerReferences: [{ apiVersion, kind, name, uid: `${kind}/${name}`, controller: true }],
});

const node = (name: string, spec = {}) => ({ kind: "Node", metadata: { name }, spec });
const cordoned = (since: number) =>
  node("n", { unschedulable: true, taints: [{ key: "node.kubernetes.io/unschedulable", timeAdded: at(since) }] });

function pod(name: string, { started = -2 * HOUR, ready = true, metadata = {}, spec = {} } = {}) {
  const containerStatuses = ready ? [] : [{ state: { waiting: { reason: "CrashLoopBackOff" } } }];
  const conditions = [{ type: "Ready", status: ready ? "True" : "False" }];
  return {
    kind: "Pod",
    metadata: { namespace: "shop", name, labels: { app: "web" }, creationTimestamp: at(started), ...metadata },
    spec: { nodeName: "n", restartPolicy: "Always", ...spec },
    status: { phase: "Running", startTime: at(started), conditions, containerStatuses },
  };
}

function pdb(healthy: number, changed: number, { expected = 3, desired = 2, spec = {}, generation = 1 } = {}) {
  const disruptionsAllowed = Math.max(healthy - desired, 0);
  const conditions = [
    { type: "DisruptionAllowed", status: disruptionsAllowed ? "True" : "False", lastTransitionTime: at(changed) },
  ];
  const counts = { expectedPods: expected, desiredHealthy: desired, currentHealthy: healthy, disruptionsAllowed };
  return {
    kind: PDB,
    metadata: { namespace: "shop", name: "web", generation },
    spec: { selector: { matchLabels: { app: "web" } }, maxUnavailable: expected - desired, ...spec },
    status: { ...counts, observedGeneration: 1, conditions },
  };
}

const elsewhere = (name: string, ready = true) => pod(name, { ready, spec: { nodeName: "other" } });

/** A pod on another node crashes, which uses up the PDB. It is Ready for a moment at each restart. */
function crashLooping() {
  const it = new Timeline({ holds: {} }, cordoned(-HOUR), node("other"), pod("a"), elsewhere("b"));
  const crash = (seconds: number) => it.put(elsewhere("c", false), pdb(2, it.seconds)).pass(seconds);
  const recover = (seconds: number) => it.put(elsewhere("c"), pdb(3, it.seconds)).pass(seconds);
  return { it, crash, recover };
}

test("a crash loop is told once it has really held for five minutes, never ends, and keeps its age across a restart", async () => {
  const { it, crash, recover } = crashLooping();
  await recover(10);
  for (let cycle = 0; cycle < 12; cycle++) {
    await crash(100);
    assert.equal(it.series.held[0]?.sinceMs, NOW + 10_000);
    if (cycle === 6 || cycle === 8) it.restart();
    if (cycle === 8) await crash(1);
    await recover(10);
  }
  assert.deepEqual(it.log, [`340 HoldingNode ${PDB}`]);
});

test("a crash loop keeps its clock when the operator sees none of the gaps", async () => {
  const { it, crash } = crashLooping();
  for (let cycle = 0; cycle < 5; cycle++) await crash(100);
  assert.deepEqual(it.log, [`300 HoldingNode ${PDB}`]);
});

test("two brief blips stay silent, and a gap of over ten minutes starts a new clock", async () => {
  const { it, crash, recover } = crashLooping();
  await recover(1);
  for (const gap of [9 * 60, 11 * 60, 0]) {
    await crash(140);
    await recover(gap);
  }
  assert.deepEqual(it.log, []);
});

test("the end says how long the hold lasted and why, also when no operator saw it end", async () => {
  const endOf = async (restarts: boolean) => {
    const { it, crash, recover } = crashLooping();
    await crash(45 * 60);
    if (restarts) it.restart();
    await recover(HOUR);
    return it.writes.at(-1)?.event.state.message;
  };
  assert.equal(
    await endOf(false),
    "This PDB no longer holds any node. The hold lasted 45m, and its cause was BudgetUsedUp.",
  );
  assert.match((await endOf(true)) ?? "", /The hold lasted at least 35m, and its cause was BudgetUsedUp\.$/);
});

for (const order of ["the pod first", "the PDB first", "both at once", "no gap seen"]) {
  test(`a drain that makes progress stays silent, with ${order}`, async () => {
    const names = ["a", "b", "c", "d", "e", "f"];
    const counts = { expected: 6, desired: 5 };
    const it = new Timeline({ holds: {} }, cordoned(-HOUR), ...names.map((name) => pod(name)), pdb(6, -HOUR, counts));
    for (const name of names) {
      if (order === "the pod first") await it.remove(`Pod/${name}`).pass(1);
      if (order !== "no gap seen") await it.put(pdb(6, it.seconds, counts)).pass(1);
      if (order === "the PDB first") await it.put(pdb(5, it.seconds, counts)).pass(1);
      if (order !== "the pod first") it.remove(`Pod/${name}`);
      await it.put(pdb(5, it.seconds, counts)).pass(4 * 60);
    }
    assert.deepEqual(it.log, []);
  });
}

test("following the advice leaves the Event as it is until the hold ends, however late the PDB's status is", async () => {
  const { it: repaired, crash } = crashLooping();
  await crash(600);
  await repaired.put(elsewhere("c")).pass(300);
  await repaired.put(pdb(3, repaired.seconds)).pass(300);
  assert.deepEqual(repaired.log, [`300 HoldingNode ${PDB}`, `960 HoldEnded ${PDB}`]);

  const strict = { expected: 2, desired: 2 };
  const pods = ["a", "b"].map((name) => pod(name, { metadata: ownedBy("ReplicaSet", "web") }));
  const edited = new Timeline(
    { holds: {} },
    cordoned(-HOUR),
    ...pods,
    pdb(2, -HOUR, { ...strict, spec: { maxUnavailable: undefined, minAvailable: "100%" } }),
  );
  await edited.pass(60);
  await edited.put(pdb(2, -HOUR, { ...strict, spec: { maxUnavailable: 1 }, generation: 2 })).pass(300);
  assert.deepEqual(edited.log, [`0 HoldingNode ${PDB}`]);
});

/** A node that expires in 20 hours, with a grace period of an hour. */
const EXPIRING = [
  node("n"),
  {
    kind: "NodeClaim",
    metadata: { name: "n", creationTimestamp: at(-100 * HOUR) },
    spec: { expireAfter: "120h", terminationGracePeriod: "1h" },
    status: { nodeName: "n" },
  },
];
const job = (spec = {}, metadata = {}) =>
  pod("job", { started: 0, metadata, spec: { restartPolicy: "Never", ...spec } });

for (const [holder, objects] of Object.entries({
  Pod: [job({}, DO_NOT_DISRUPT)],
  [PDB]: [job(), pdb(1, 0, { expected: 1, desired: 1 })],
})) {
  test(`a job's ${holder} has no Event, clock or deadline until the job has run for longer than its node has left`, async () => {
    const it = new Timeline({ holds: {} }, ...EXPIRING, ...objects);
    await it.pass(10 * HOUR - 1);
    assert.deepEqual(it.log, []);
    const { held, holders } = it.series;
    assert.deepEqual(
      held.map(({ nodes, sinceMs, deadlineMs }) => [nodes, sinceMs, deadlineMs]),
      [[1, undefined, undefined]],
    );
    assert.deepEqual(
      holders.map(({ sinceMs, deadline }) => [sinceMs, deadline]),
      [[undefined, undefined]],
    );

    await it.pass(600);
    assert.deepEqual(it.log, [`${10 * HOUR + 300} HoldingNode ${holder}`]);
    assert.match(it.writes[0]?.event.state.message ?? "", /will be deleted at .* if it is still running\./);
    assert.equal(it.series.held[0]?.deadlineMs, NOW + (21 * HOUR - 30) * 1000);
  });
}

test("a pod whose activeDeadlineSeconds ends before the expiry is no holder, and one that never finishes is told", async () => {
  const bounded = new Timeline({ holds: {} }, ...EXPIRING, job({ activeDeadlineSeconds: 19 * HOUR }, DO_NOT_DISRUPT));
  await bounded.pass(18 * HOUR);
  assert.deepEqual([bounded.log, bounded.series.held], [[], []]);

  const endless = new Timeline({ holds: {} }, ...EXPIRING, job({ restartPolicy: "Always" }, DO_NOT_DISRUPT));
  await endless.pass(600);
  assert.deepEqual(endless.log, ["300 HoldingNode Pod"]);
  assert.doesNotMatch(endless.writes[0]?.event.state.message ?? "", /still running/);
});

test("an operator's pod that runs for ever gets a warning, though its restartPolicy is Never", async () => {
  const labels = { "longhorn.io/component": "instance-manager" };
  const manager = pod("manager", { metadata: { labels }, spec: { restartPolicy: "Never" } });
  const it = new Timeline({ holds: { allNodes: true, drainer: "kubectl-drain" } }, node("n"), manager);
  await it.pass(1);
  assert.deepEqual(it.log, ["0 WouldHoldNode Pod"]);
});

test("a PDB whose pods can all finish gets no warning", async () => {
  const it = new Timeline({ holds: { allNodes: true } }, node("n"), job(), pdb(1, 0, { expected: 1, desired: 1 }));
  await it.pass(3 * HOUR);
  assert.deepEqual([it.log, it.series.held.length], [[], 1]);
});

for (const [reason, wish] of Object.entries({ HoldingNode: cordoned(-2 * HOUR), WouldHoldNode: node("n") })) {
  test(`${reason} keeps both the cure and the template's link whole, however long they are`, async () => {
    for (const length of [20, 150, 300, 600]) {
      const link = `https://wiki.example.com/${"x".repeat(length)}`;
      const pods = ["a", "b", "c", "d"].map((name) => pod(name.repeat(200), { ready: false }));
      const spec = { holds: { allNodes: true }, mirror: { message: `{{message}} See ${link}` } };
      const it = new Timeline(spec, wish, ...pods, pdb(0, -2 * HOUR, { expected: 4, desired: 3 }));
      await it.pass(1);
      const { event } = it.writes[0] ?? assert.fail();
      assert.equal(event.reason, reason);
      assert.match(event.state.message, /^This PDB .* Repair those pods\. .*AlwaysAllow, .* serves nobody\. See https/);
      assert.ok(event.state.message.endsWith(link));
      assert.ok(Buffer.byteLength(event.state.message) <= (length <= 300 ? 700 : 1024));
    }
  });
}

for (const [kind, apiVersion, hashLabel] of [
  ["Deployment", "apps/v1", "pod-template-hash"],
  ["Rollout", "argoproj.io/v1alpha1", "rollouts-pod-template-hash"],
] as const) {
  test(`a ${kind}'s warning does not end in a rollout, however long, also under a new leader, and ends after it`, async () => {
    const revision = (hash: string) => [
      { kind: "ReplicaSet", metadata: { namespace: "shop", name: `web-${hash}`, ...ownedBy(kind, "web", apiVersion) } },
      pod(hash, { metadata: { labels: { app: "web", [hashLabel]: hash }, ...ownedBy("ReplicaSet", `web-${hash}`) } }),
    ];
    const spec = { holds: { allNodes: true }, target: { owner: "Only" } };
    const it = new Timeline(spec, node("n"), ...revision("old"), pdb(1, -2 * HOUR, { expected: 1, desired: 1 }));
    await it.pass(60);
    await it.put(...revision("new"), pdb(2, 60, { expected: 2, desired: 1 })).pass(600);
    await it.restart().pass(600);
    assert.deepEqual(it.log, [`0 WouldHoldNode ${kind}`]);
    await it.remove("Pod/old").pass(600);
    assert.deepEqual(it.log.slice(1), [`1320 HoldEnded ${kind}`]);
  });
}

test("with allNodes, an owner that we may not read hears of the end when its node is no longer due", async () => {
  const held = [pod("a", { metadata: ownedBy("StatefulSet", "cart") }), pdb(1, -2 * HOUR, { expected: 1, desired: 1 })];
  const it = new Timeline({ holds: { allNodes: true }, target: { owner: "Only" } }, cordoned(-HOUR), ...held);
  await it.pass(60);
  await it.put(node("n")).pass(600);
  assert.deepEqual(it.log, ["0 HoldingNode StatefulSet", "120 HoldEnded StatefulSet", "120 WouldHoldNode StatefulSet"]);
});
