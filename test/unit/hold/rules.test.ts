/** The rules and their sentences, through `holds -f`: on snapshots from a real Karpenter, and on what those lack. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { aNode, cordoned, DO_NOT_DISRUPT, running } from "../../../scripts/lib/nodes.ts";
import { aPdb, secondsFromNow } from "../../../scripts/lib/objects.ts";
import { goDurationMs } from "../../../src/api/duration.ts";
import { cli } from "../cli/support.ts";
import { budget, claim, CORDONED, DRIFTED, holdsIn, itemsOf, owner, pod, type Hold } from "./support.ts";

const SCENES = path.resolve("test/fixtures/scenes");
const gist = ({ node, state, holder, cause, deadline }: Hold) =>
  [node, state, holder.kind, holder.namespace, holder.name, cause, deadline].join(" ");

for (const scene of readdirSync(SCENES)) {
  test(`the holds in ${scene} are those that were seen to keep its nodes`, async () => {
    const { at, holds } = JSON.parse(readFileSync(path.join(SCENES, scene, "expected.json"), "utf8"));
    const { code, stdout, stderr } = await cli([
      "holds",
      "-f",
      path.join(SCENES, scene, "cluster.json"),
      "--at",
      at,
      "-o",
      "json",
      "--exit-code",
    ]);
    assert.deepEqual(JSON.parse(stdout).map(gist).sort(), holds.map(gist).sort(), stderr);
    assert.equal(code, holds.length > 0 ? 3 : 0);
  });
}

const lines = (holds: Hold[]) => holds.map(({ state, holder, cause }) => `${state} ${holder.name} ${cause}`);
const summary = async (...items: object[]) => lines(await holdsIn(...items));

test("a pod can hold by its annotation and through a budget, each in the first state in which it does", async () => {
  const objects = [CORDONED, pod(DO_NOT_DISRUPT), budget()];
  assert.deepEqual(await summary(...objects, claim({}, DRIFTED)), [
    "Drifted web DoNotDisrupt",
    "Drifted web BudgetNeverAllows",
  ]);
  assert.deepEqual(await summary(...objects, claim({ terminationGracePeriod: "1h", expireAfter: "2h" }, DRIFTED)), [
    "Expiring web DoNotDisrupt",
    "Cordoned web BudgetNeverAllows",
  ]);
});

test("Karpenter's choice counts a Pending pod and a DaemonSet's, and leaves out one that tolerates its taint", async () => {
  const drifted = (it: object) => summary(aNode("n"), claim({}, DRIFTED), budget(), it);
  assert.deepEqual(await drifted(pod(owner("DaemonSet"), { status: { phase: "Pending" } })), [
    "Drifted web BudgetNeverAllows",
  ]);
  assert.deepEqual(await drifted(pod(DO_NOT_DISRUPT, running(), { tolerations: [{ operator: "Exists" }] })), [
    "Drifted web DoNotDisrupt",
  ]);
  assert.deepEqual(await drifted(pod({}, running(), { tolerations: [{ operator: "Exists", effect: "NoExecute" }] })), [
    "Drifted web BudgetNeverAllows",
  ]);
});

test("a duration holds an expiring node only if it outlasts the expiry, and has a deadline only if it outlasts that", async () => {
  const expiring = (value: string) =>
    holdsIn(
      aNode("n"),
      claim({ expireAfter: "2h", terminationGracePeriod: "1h" }),
      pod({ annotations: { "karpenter.sh/do-not-disrupt": value } }),
    );
  const deadlines = await Promise.all(
    ["30m", "90m", "9h"].map(async (value) => (await expiring(value)).map(({ deadline }) => Boolean(deadline))),
  );
  assert.deepEqual(deadlines, [[], [false], [true]]);
});

/** It was deleted `agoSeconds` ago, with this grace period. */
const stopping = (name: string, agoSeconds: number, graceSeconds: number, more = {}) => ({
  name,
  deletionTimestamp: secondsFromNow(graceSeconds - agoSeconds),
  deletionGracePeriodSeconds: graceSeconds,
  ...more,
});
const FINALIZED = { finalizers: ["example.com/hook"] };

test("a pod that stays holds only where a drain waits for it, and only while its kubelet is up", async () => {
  const pods = [
    pod(stopping("slow", 600, 7200)),
    pod(stopping("brisk", 60, 7200)),
    pod(stopping("overdue", 600, 30)),
    pod(stopping("finalized", 600, 30, FINALIZED), { status: { phase: "Succeeded" } }),
    pod(stopping("just-finalized", 40, 30, FINALIZED)),
    pod(stopping("done", 600, 7200), { status: { phase: "Succeeded" } }),
    pod(stopping("daemon", 600, 7200, owner("DaemonSet"))),
  ];
  const deleted = { ...claim(), metadata: { name: "c", deletionTimestamp: secondsFromNow(-900) } };
  const down = { ...CORDONED, status: { conditions: [{ type: "Ready", status: "Unknown" }] } };
  assert.deepEqual(await summary(CORDONED, ...pods), ["Cordoned finalized Finalizer", "Cordoned slow SlowShutdown"]);
  assert.deepEqual(await summary(aNode("n"), deleted, ...pods), [
    "Draining daemon SlowShutdown",
    "Draining slow SlowShutdown",
  ]);
  assert.deepEqual(await summary(down, ...pods), []);
  assert.deepEqual(await summary(aNode("n"), claim({}, DRIFTED), ...pods), []);

  const [hold] = await holdsIn(aNode("n", cordoned(3600)), pod(stopping("slow", 600, 7200), running(9000)));
  assert.equal(Math.round((Date.now() - Date.parse(hold?.since ?? "")) / 600_000), 1);
});

test("a second delete does not shorten a shutdown while containers run, but Karpenter stops waiting for it", async () => {
  const again = (state: object) =>
    pod(
      stopping("again", 600, 5),
      { status: { ...running(9000).status, containerStatuses: [{ state }] } },
      { terminationGracePeriodSeconds: 3600 },
    );
  const deleted = { ...claim(), metadata: { name: "c", deletionTimestamp: secondsFromNow(-900) } };
  assert.deepEqual(await summary(CORDONED, again({ running: {} })), ["Cordoned again SlowShutdown"]);
  assert.deepEqual(await summary(CORDONED, again({ terminated: {} })), []);
  assert.deepEqual(await summary(aNode("n"), deleted, again({ running: {} })), []);
});

test("a slow shutdown has a deadline only if the node's grace period ends it", async () => {
  const annotations = { "karpenter.sh/nodeclaim-termination-timestamp": secondsFromNow(600) };
  const deleted = { ...claim(), metadata: { name: "c", deletionTimestamp: secondsFromNow(-600), annotations } };
  const holds = await holdsIn(aNode("n"), deleted, pod(stopping("cut", 600, 1200)), pod(stopping("in-time", 600, 900)));
  assert.deepEqual(
    holds.map(({ deadline }) => deadline),
    [...Object.values(annotations), undefined],
  );
});

test("a pod that came back holds from the cordon on, unless it is older or the drainer lists the pods only once", async () => {
  const tolerant = (name: string, createdAgo: number, kind: string) =>
    pod({ name, creationTimestamp: secondsFromNow(-createdAgo), ...owner(kind) }, running(createdAgo), {
      tolerations: [{ key: "node.kubernetes.io/unschedulable", operator: "Exists" }],
    });
  const objects = [
    CORDONED,
    tolerant("back", 5, "StatefulSet"),
    tolerant("old", 9000, "ReplicaSet"),
    tolerant("job", 5, "Job"),
  ];
  const holds = await holdsIn(...objects);
  assert.deepEqual(lines(holds), ["Cordoned back ToleratesCordon"]);
  assert.equal(holds[0]?.since, (CORDONED.spec as { taints: { timeAdded: string }[] }).taints[0]?.timeAdded);
  assert.deepEqual(await itemsOf("--drainer kubectl-drain", ...objects), []);
});

test("Cluster API's label counts only on its own nodes, and takes the place of the pod's budget", async () => {
  const labelled = (name: string, value: string) =>
    pod({ name, labels: { app: "web", "cluster.x-k8s.io/drain": value } });
  const pods = [labelled("skipped", "Skip"), labelled("awaited", "wait-completed"), budget({ pods: 2 })];
  const machine = aNode("n", cordoned(60), { annotations: { "cluster.x-k8s.io/machine": "m" } });
  assert.deepEqual(await summary(machine, ...pods), ["Cordoned awaited WaitCompleted"]);
  assert.deepEqual(await summary(CORDONED, ...pods), ["Cordoned web BudgetNeverAllows"]);
});

test("cluster-autoscaler's first objection to a pod is the cause, and nobody holds a node that it may not remove", async () => {
  const safe = (value: string, more = {}) => ({
    annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": value, ...more },
  });
  const listing = { "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "other,data" };
  const volume = (source: object) => ({ volumes: [{ name: "data", ...source }] });
  const replica = (name: string, metadata = {}, spec = {}) =>
    pod(
      { name, labels: {}, creationTimestamp: secondsFromNow(-60), ...owner("ReplicaSet"), ...metadata },
      running(),
      spec,
    );
  const pods = [
    replica("a-safe", { ...safe("true"), labels: { app: "web" }, ownerReferences: [] }),
    replica("b-batch", { ...safe("on-completion"), ownerReferences: [] }),
    replica("c-custom", { ...safe("false"), ...owner("Workflow", "argoproj.io/v1") }),
    replica("d-system", { ...safe("false"), namespace: "kube-system" }),
    replica("e-expendable", safe("false"), { priority: -11 }),
    replica("e-old-system", { ...safe("false"), namespace: "kube-system", creationTimestamp: secondsFromNow(-4000) }),
    replica("f-unsafe", safe("false"), volume({ hostPath: { path: "/" } })),
    replica("g-host", {}, volume({ hostPath: { path: "/" } })),
    replica("h-memory", {}, volume({ emptyDir: { medium: "Memory" } })),
    replica("i-listed", safe("", listing), volume({ emptyDir: {} })),
    budget(),
  ];
  const flags = "--all-nodes --drainer cluster-autoscaler";
  assert.deepEqual(lines(await itemsOf(flags, aNode("n"), ...pods)).sort(), [
    "NotDue b-batch WaitCompleted",
    "NotDue c-custom NotReplicated",
    "NotDue d-system SystemPod",
    "NotDue f-unsafe NotSafeToEvict",
    "NotDue g-host LocalStorage",
    "NotDue web BudgetNeverAllows",
  ]);
  const annotations = { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" };
  assert.deepEqual(await itemsOf(flags, aNode("n", {}, { annotations }), ...pods), []);
});

test("cluster-autoscaler evicts, so PDBs that overlap hold even a pod that is safe to evict", async () => {
  const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
  const allowing = ["a", "b"].map((name) => budget({ pods: 2, desired: 1 }, {}, { name }));
  for (const metadata of [owner("ReplicaSet"), { annotations }]) {
    assert.deepEqual(lines(await itemsOf("--drainer cluster-autoscaler", CORDONED, pod(metadata), ...allowing)), [
      "Cordoned a BudgetsOverlap",
      "Cordoned b BudgetsOverlap",
    ]);
  }
});

test("a drain leaves only the pods of Kubernetes' own DaemonSets in place", async () => {
  assert.deepEqual(await summary(CORDONED, pod(owner("DaemonSet")), budget()), []);
  assert.deepEqual(await summary(CORDONED, pod(owner("DaemonSet", "apps.kruise.io/v1alpha1")), budget()), [
    "Cordoned web BudgetNeverAllows",
  ]);
});

test("a whole number that needs every pod that exists is used up, if their controller wants more", async () => {
  const set = (replicas: number) => ({
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    metadata: { namespace: "shop", name: "o" },
    spec: { replicas },
  });
  const objects = [CORDONED, pod(owner("ReplicaSet")), budget({}, { minAvailable: 1 })];
  const unselected = pod({ name: "other", labels: {}, ...owner("ReplicaSet") });
  assert.match((await holdsIn(...objects, set(3)))[0]?.message ?? "", /2 of its pods are missing/);
  assert.deepEqual(await summary(...objects, set(1)), ["Cordoned web BudgetNeverAllows"]);
  assert.deepEqual(await summary(...objects, set(3), unselected), ["Cordoned web BudgetNeverAllows"]);
});

test("since is the latest of the node's, the pod's and the budget's times, and unknown for a cordon with no taint", async () => {
  for (const [node, started, changed] of [
    [10, 20, 30],
    [20, 10, 30],
    [30, 20, 10],
  ] as const) {
    const [hold] = await holdsIn(
      aNode("n", cordoned(node * 60)),
      pod({}, running(started * 60)),
      budget({ secondsAgo: changed * 60 }),
    );
    assert.equal(Math.floor((Date.now() - Date.parse(hold?.since ?? "")) / 600_000), 1);
  }
  assert.deepEqual(
    (await holdsIn(aNode("n", { unschedulable: true }), pod(), budget())).map(({ since }) => since),
    [undefined],
  );
});

test("what does not parse, a budget with no status or no selector, and a budget saved twice blame nobody", async () => {
  const tainted = aNode("n", { taints: [{ key: "ToBeDeletedByClusterAutoscaler", value: "soon" }] });
  assert.deepEqual(await summary(tainted, claim({ expireAfter: "Never" }), pod(DO_NOT_DISRUPT), budget()), []);
  assert.deepEqual(
    await summary(CORDONED, pod(), aPdb("shop", "web"), budget({}, { selector: null }, { name: "other" })),
    [],
  );
  assert.deepEqual(
    await summary(CORDONED, pod(), budget({ pods: 2, desired: 1 }), budget({ pods: 2, desired: 1 })),
    [],
  );
});

test("a termination time that does not parse is no deadline", async () => {
  const deadlinesWith = async (time: string) => {
    const annotations = { "karpenter.sh/nodeclaim-termination-timestamp": time };
    const deleted = { ...claim(), metadata: { name: "c", deletionTimestamp: secondsFromNow(-60), annotations } };
    return (await holdsIn(aNode("n"), deleted, pod(DO_NOT_DISRUPT))).map(({ deadline }) => deadline);
  };
  assert.deepEqual(await deadlinesWith("2999-01-01T00:00:30Z"), ["2999-01-01T00:00:00Z"]);
  assert.deepEqual(await deadlinesWith("soon"), [undefined]);
});

test("a duration is read as Go reads it", () => {
  assert.deepEqual(
    ["1h30m", "+1.5h", ".5s", "1.m", "2000us", "0"].map(goDurationMs),
    [5_400_000, 5_400_000, 500, 60_000, 2, 0],
  );
  for (const text of ["", "1", "1d", "-5m", "1h ", "h", "1H", "Never", "9999999h"])
    assert.equal(goDurationMs(text), undefined, text);
});

test("however many budgets overlap on a pod, sixteen count", async () => {
  const budgets = Array.from({ length: 100 }, (_, at) => budget({}, { selector: {} }, { name: `b${at}` }));
  assert.equal((await holdsIn(CORDONED, pod(), ...budgets)).length, 16);
});
