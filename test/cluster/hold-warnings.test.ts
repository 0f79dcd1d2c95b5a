/** The holds that are not urgent (warnings and Underutilized nodes), delayed nodes, and the metrics by team. */
import assert from "node:assert/strict";
import { beforeEach, test, type TestContext } from "node:test";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { EAGER_HOLDS } from "../../scripts/lib/hold-traffic.ts";
import {
  aConsolidatableClaim,
  aDriftedClaim,
  aNode,
  aNodePool,
  budgetStatus,
  cordoned,
  DO_NOT_DISRUPT,
  holdEvents,
  judgedBudget,
  runPod,
} from "../../scripts/lib/nodes.ts";
import type { OperatorProcess } from "../../scripts/lib/operator.ts";
import { aPod, eventually, unique, useCluster, warningsOf } from "../support/cluster.ts";
import { fixtureLines } from "../support/decide.ts";
import { holdsOn, KARPENTERS } from "../support/holds.ts";
import { ownedBy } from "../support/kinds.ts";
import { stagePool, stalledRoll } from "../support/pool.ts";

const cluster = useCluster();
const { blocked, eventsOn, told, endsOn, ended, holdsOf, caughtUp, settled, withClaims, deployed } = holdsOn(cluster);
beforeEach(() => cluster.clearNodes());

const ALL_NODES = { holds: { allNodes: true, after: "0s" }, mirror: { minInterval: "0s" }, target: { owner: "Top" } };
const TWO_HOURS = 7200;
const warned = (target: KubeObject, text = /./) => told(target, text, "WouldHoldNode");

/** A node of Karpenter's that is not due. */
async function calmNode() {
  const name = unique("node");
  await cluster.api.create({ ...aDriftedClaim(name), status: { nodeName: name } });
  return aNode(name, {}, KARPENTERS);
}

test("a budget that never allows is warned of with no node due, holds when its node drifts, and ends once", async (t) => {
  await withClaims(t);
  const [old, young] = [await blocked(TWO_HOURS, await calmNode()), await blocked(600, await calmNode())];
  const { namespace, node, budget } = old;
  const { operator } = await cluster.mirroring(t, ALL_NODES);
  const warning = await warned(budget, /^This PDB would stop a node from being replaced: it needs 1 of its 1 pod/);
  assert.deepEqual([warning.type, warning.message?.includes(node.metadata.name)], ["Normal", false]);
  assert.equal(await operator.metric("held_nodes", { namespace, state: "NotDue" }), 1);
  assert.equal(await operator.metric("due_nodes", { state: "NotDue" }), 0);

  const claim = aDriftedClaim(node.metadata.name);
  await cluster.api.patch(claim, { status: claim.status });
  await told(budget, /from being replaced/);
  await caughtUp();
  assert.deepEqual([await endsOn(budget), await holdEvents(cluster.api, young.namespace)], [[], []]);

  await cluster.api.patch(budget, budgetStatus({ pods: 2, desired: 1 }), "status");
  await ended(budget);
  await caughtUp();
  await ended(budget);
});

test("a budget that opts out of WouldHoldNode gets no warning, and still hears of a hold", async (t) => {
  await withClaims(t);
  const { namespace, node, budget } = await blocked(TWO_HOURS, await calmNode());
  await cluster.api.patch(budget, { metadata: { annotations: { "eventmirror.dev/ignore": "WouldHoldNode" } } });
  const { operator } = await cluster.mirroring(t, ALL_NODES);
  await eventually(() =>
    assert.ok(operator.logs.some(({ outcome, target }) => outcome === "OptedOut" && target?.namespace === namespace)),
  );
  assert.deepEqual(await holdEvents(cluster.api, namespace), []);

  const claim = aDriftedClaim(node.metadata.name);
  await cluster.api.patch(claim, { status: claim.status });

  await told(budget, /from being replaced/);
});

test("a warning ends once when its cause is cured, and is kept alive until then", async (t) => {
  const { budget } = await blocked(TWO_HOURS, aNode(unique("node")));
  await cluster.mirroring(t, { ...ALL_NODES, holds: { allNodes: true, remindEvery: "1s" } });
  const first = await warned(budget);
  await eventually(async () => {
    const { count = 0, firstTimestamp, message } = await warned(budget);
    assert.deepEqual([count > 3, firstTimestamp, message], [true, first.firstTimestamp, first.message]);
  });
  await cluster.api.delete(budget);
  await ended(budget, "Normal HoldEnded x1 This PDB would no longer hold any node.");
});

test("turning allNodes off is no all-clear", async (t) => {
  const { budget } = await blocked(TWO_HOURS, aNode(unique("node")));
  const { policy } = await cluster.mirroring(t, ALL_NODES);
  await warned(budget);
  await cluster.readiness(await cluster.api.patch(policy, { spec: { holds: { allNodes: false } } }), "Active");
  await settled();
  assert.deepEqual(await endsOn(budget), []);
});

test("when its node is no longer due, a holder hears of the end and is warned again", async (t) => {
  const { node, budget } = await blocked(TWO_HOURS);
  await cluster.mirroring(t, ALL_NODES);
  await told(budget);
  await cluster.kubectl(`uncordon ${node.metadata.name}`);
  await warned(budget);
  await ended(budget);
});

test("pods that move between nodes, a rollout and a restart write nothing", async (t) => {
  await withClaims(t);
  const { namespace, node, pod: bare, budget } = await blocked(TWO_HOURS, await calmNode());
  const other = await cluster.api.create(await calmNode());
  const { deployment, replicaSet, revision } = await deployed(namespace);
  const replica = (name: string, of: KubeObject, on: KubeObject, secondsAgo = 0) => {
    const labels = { app: "web", "pod-template-hash": of.metadata.name.slice(-1) };
    return runPod(
      cluster.api,
      aPod(namespace, name, { node: on.metadata.name, labels, ...DO_NOT_DISRUPT, ...ownedBy(of) }),
      secondsAgo,
    );
  };
  await cluster.api.delete(bare);
  const first = await replica("first", replicaSet, node, TWO_HOURS);
  const { operator } = await cluster.mirroring(t, ALL_NODES);
  for (const target of [budget, deployment, first]) await warned(target);
  let before = await holdEvents(cluster.api, namespace);
  const nothingIsWritten = async () => {
    await caughtUp();
    assert.deepEqual(await holdEvents(cluster.api, namespace), before);
  };
  const status = (state: object) => cluster.api.patch(budget, budgetStatus(state), "status");

  await operator.stop("SIGKILL");
  const restarted = await cluster.launch(t);
  await nothingIsWritten();
  await holdsOf(restarted, namespace, 1);

  // The only pod is deleted, and comes back on another node.
  await cluster.api.delete(first);
  await status({ pods: 0, desired: 1 });
  await nothingIsWritten();
  const moved = await replica("moved", replicaSet, other);
  await status({});
  await nothingIsWritten();

  // A rollout adds a pod, so for a while the budget does allow an eviction.
  await replica("next", await revision("2"), node);
  await status({ pods: 2, desired: 1, healthy: 1 });
  await nothingIsWritten();
  await status({ pods: 2, desired: 1 });
  await nothingIsWritten();
  // Nor does a new leader take that for the end.
  await restarted.stop("SIGKILL");
  await holdsOf(await cluster.launch(t), namespace, 2);
  await settled();
  assert.deepEqual(await endsOn(budget), []);
  before = await holdEvents(cluster.api, namespace);
  await cluster.api.delete(moved);
  await status({});
  await nothingIsWritten();
});

test("what passes by itself is no reason for a warning, though the gauges show it", async (t) => {
  await withClaims(t);
  const [namespace, node] = [await cluster.tenant(), (await cluster.api.create(await calmNode())).metadata.name];
  const job = aPod(namespace, "job", { node, ...DO_NOT_DISRUPT });
  await runPod(cluster.api, { ...job, spec: { ...(job.spec as object), restartPolicy: "Never" } }, TWO_HOURS);
  await runPod(
    cluster.api,
    aPod(namespace, "timed", { node, annotations: { "karpenter.sh/do-not-disrupt": "9h" } }),
    TWO_HOURS,
  );
  const { operator } = await cluster.mirroring(t, ALL_NODES);
  await holdsOf(operator, namespace, 1);
  await caughtUp();
  assert.deepEqual(await holdEvents(cluster.api, namespace), []);
});

test("a policy's drainer decides who holds, and a controller that wants more pods makes a budget used up", async (t) => {
  const { namespace, pod, budget } = await blocked();
  const { replicaSet } = await deployed(namespace, {}, 3);
  await cluster.mirroring(t, { ...EAGER_HOLDS, holds: { after: "0s", drainer: "kubectl-drain" } });
  await told(pod, /has no controller/);
  await cluster.api.patch(pod, { metadata: ownedBy(replicaSet) });
  await cluster.api.patch(budget, { spec: { maxUnavailable: null, minAvailable: 1 } });
  await told(budget, /2 of its pods are missing/);
  await eventually(async () => assert.equal((await eventsOn(pod, "HoldEnded")).length, 1));
});

test("the metrics name the team, the workload and the cost, and only for the namespaces that the policy selects", async (t) => {
  await withClaims(t);
  const [chosen, outside, node] = [await blocked(), await blocked(), unique("node")];
  const { namespace } = chosen;
  const pilot = unique("pilot");
  await cluster.kubectl(`label namespace ${namespace} pilot=${pilot} example.com/costCentre=42`);
  await cluster.api.createAll([
    aNode(node, {}, KARPENTERS),
    aDriftedClaim(node),
    aNode(unique("empty"), cordoned(900)),
  ]);
  const { replicaSet } = await deployed(namespace);
  const loners = Array.from({ length: 25 }, (_, at) => aPod(namespace, `loner-${at}`, { node, ...DO_NOT_DISRUPT }));
  await cluster.api.createAll([aPod(namespace, "a", { node, ...DO_NOT_DISRUPT, ...ownedBy(replicaSet) }), ...loners]);
  const spec = { holds: {}, target: { namespaceSelector: { matchLabels: { pilot } } } };
  const { operator, policy } = await cluster.mirroring(t, spec, {
    flags: ["--namespace-labels=example.com/costCentre,team"],
  });

  await holdsOf(operator, namespace, 2);
  const workload = { namespace, kind: "Deployment", name: "web", state: "Drifted", cause: "DoNotDisrupt" };
  await eventually(async () => assert.equal(await operator.metric("holder_nodes", workload), 1));
  assert.equal(await operator.metric("holder_nodes"), 20);
  const text = await operator.metrics();
  assert.ok(
    text.includes(`event_mirror_namespace_labels{namespace="${namespace}",label_example_com_cost_centre="42"} 1`),
    text,
  );
  assert.ok(!text.includes(outside.namespace));
  await eventually(async () => assert.ok((await operator.metric("unheld_nodes", { state: "Cordoned" })) >= 1));
  assert.equal(await operator.metric("unheld_nodes", { state: "Drifted" }), 0);

  await cluster.kubectl(`label namespace ${outside.namespace} pilot=${pilot}`);
  await holdsOf(operator, outside.namespace, 1);
  for (const it of [chosen.node, aNode(node)]) await cluster.api.delete(it);
  await holdsOf(operator, namespace, 0);
  const cost = () => operator.metric("held_node_seconds_total", { namespace });
  const seconds = await cost();
  assert.ok(seconds > 0);
  assert.equal(await cost(), seconds);
  await cluster.api.delete(policy);
  await eventually(async () => assert.ok(!(await operator.metrics()).includes(namespace)));
});

test("mirror.message shapes a warning and a hold, and a long message cuts neither its cure nor the link", async (t) => {
  const link = `https://wiki.example.com/${"runbook/".repeat(50)}holds`;
  const { node, budget } = await blocked(7200, aNode(unique("n".repeat(200))));
  await cluster.mirroring(t, {
    holds: { after: "0s", allNodes: true },
    mirror: { message: `{{message}} See ${link}` },
  });
  const cureAndLink = new RegExp(`^This PDB .* Set .*downtime\\. See ${link}$`);
  await told(budget, cureAndLink, "WouldHoldNode");
  await cluster.api.patch(node, { spec: { unschedulable: true } });
  await told(budget, cureAndLink);
});

const IDLE = { states: ["Draining", "Cordoned", "Underutilized"], after: "0s", underutilizedAfter: "0s" };

const roundsOf = ({ logs }: OperatorProcess) => logs.filter(({ part }) => part === "consolidation").length;
const shows = (operator: OperatorProcess, metric: string, labels: Record<string, string>, value: number) =>
  eventually(async () => assert.equal(await operator.metric(metric, labels), value, metric), 60_000);

/** The operator has the permissions of the release that could not read NodePools, until the test ends. */
async function withEarlierRbac(t: TestContext) {
  const role = fixtureLines<KubeObject>("format-3/install").find(
    ({ kind, metadata }) => kind === "ClusterRole" && metadata.name === "event-mirror",
  );
  const restore = () => cluster.kubectl("apply -f manifests/rbac.yaml");
  t.after(restore);
  await cluster.api.patch(role ?? assert.fail(), { rules: role?.rules });
  return restore;
}

/** A Deployment keeps two nodes by do-not-disrupt, and another namespace's PDB keeps one of the two as well. */
async function idleNodes(t: TestContext) {
  const pool = await stagePool(cluster, t);
  const [shared, withGpus] = [await pool.node(), await pool.node({ "nvidia.com/gpu": "2" })];
  const [ml, shop] = [await cluster.tenant(), await cluster.tenant()];
  const { deployment, replicaSet } = await deployed(ml);
  const pinned = { ...DO_NOT_DISRUPT, ...ownedBy(replicaSet) };
  const pods = [await pool.pod(ml, shared, pinned), await pool.pod(ml, withGpus, pinned)];
  await pool.pod(shop, shared, { labels: { app: "db" }, ...ownedBy((await deployed(shop)).replicaSet) });
  const pdb = await judgedBudget(cluster.api, shop, "db", { secondsAgo: 7200 });
  return { pool, shared, withGpus, ml, shop, deployment, pods, pdb };
}

test("each workload that keeps idle nodes is told once, its share is counted, and the end is told", async (t) => {
  const { pool, shared, withGpus, ml, shop, deployment, pods, pdb } = await idleNodes(t);
  const spec = { holds: IDLE, target: { owner: "Top" } };
  const { operator, policy } = await cluster.mirroring(t, spec, { speed: 8 });

  const event = await told(deployment, /keep 2 underused nodes .* 13 of their 16 cores and 2 of their 2 GPUs idle/);
  const onPdb = await told(pdb, new RegExp(`keeps the underused node ${shared} .* 6 of its 8 cores idle`));
  assert.deepEqual([event.type, onPdb.type], ["Normal", "Normal"]);
  await shows(operator, "held_idle_resources", { namespace: ml, resource: "cpu" }, 3 + 7);
  await shows(operator, "held_idle_resources", { namespace: ml, resource: "nvidia.com/gpu" }, 2);
  await shows(operator, "held_idle_resources", { namespace: shop, resource: "memory" }, 16 * 2 ** 30);
  await shows(operator, "held_nodes", { namespace: ml, state: "Underutilized" }, 2);
  const series = (await operator.metrics()).split("\n").filter((line) => line.includes(ml));
  assert.doesNotMatch(series.join("\n"), /_timestamp_seconds|_node_seconds_total/);

  // A neighbour changes the figures, and for a while it makes Karpenter leave the nodes alone.
  const markConsolidatable = async (isIt: boolean) => {
    for (const claim of [shared, withGpus].map(aConsolidatableClaim)) {
      await cluster.api.patch(claim, { status: isIt ? claim.status : { conditions: [] } });
    }
  };
  await pool.pod(await cluster.tenant(), withGpus);
  await markConsolidatable(false);
  await holdsOf(operator, ml, 0);
  await settled();
  await markConsolidatable(true);
  await shows(operator, "held_idle_resources", { namespace: ml, resource: "cpu" }, 3 + 6);

  await operator.stop();
  const next = await cluster.launch(t);
  await shows(next, "held_idle_resources", { namespace: ml, resource: "cpu" }, 3 + 6);
  await settled();
  assert.deepEqual([await holdEvents(cluster.api, ml), await holdEvents(cluster.api, shop)], [[event], [onPdb]]);

  await cluster.api.patch(policy, { spec: { holds: { remindEvery: "5s" } } });
  assert.equal((await told(deployment, /12 of their 16 cores/)).firstTimestamp, event.firstTimestamp);

  for (const pod of pods) await cluster.api.delete(pod);
  await eventually(async () => assert.match((await endsOn(deployment)).join(), /^Normal HoldEnded x1 [^,]+$/));
  await shows(next, "held_idle_resources", { namespace: ml }, 0);
  assert.ok((await next.metric("held_idle_resource_seconds_total", { namespace: ml, resource: "cpu" })) > 0);
});

test("without the right to read NodePools, the other states go on and no Underutilized hold ends", async (t) => {
  const { ml, shop, deployment, pdb } = await idleNodes(t);
  const { operator: earlier, policy } = await cluster.mirroring(t, { holds: IDLE });
  const events = [[await told(deployment)], [await told(pdb)]];
  await earlier.stop();

  const restore = await withEarlierRbac(t);
  const operator = await cluster.launch(t, { speed: 8 });
  await cluster.readiness(policy, "Forbidden", /^Underutilized in .*nodepools/);
  const { budget, node } = await blocked();
  await told(budget, /cordoned/);
  await cluster.api.patch(node, { spec: { unschedulable: false } });
  await eventually(async () => assert.equal((await endsOn(budget)).length, 1));
  await caughtUp();
  assert.deepEqual([await holdEvents(cluster.api, ml), await holdEvents(cluster.api, shop)], events);
  await holdsOf(operator, ml, 0);

  await restore();
  await cluster.readiness(policy, "Active");
  await holdsOf(operator, ml, 2);
});

async function watchingStalledRoll(t: TestContext) {
  const namespace = await cluster.tenant();
  const { pod, pool } = await stalledRoll(cluster, t, namespace);
  const holds = { after: "0s", nodeSelector: { matchLabels: { "karpenter.sh/nodepool": pool } } };
  return { ...(await cluster.mirroring(t, { holds }, { speed: 3 })), namespace, pod, pool };
}

test("the nodes that wait for a pool's budget count against whoever uses it up", async (t) => {
  const { operator, namespace, pod, pool } = await watchingStalledRoll(t);
  await told(pod, /from draining.* More nodes wait behind that one/);
  await shows(operator, "delayed_nodes", { namespace }, 3);
  await shows(operator, "due_nodes", { state: "Drifted" }, 3);
  assert.equal(await operator.metric("unheld_nodes"), 0);

  await cluster.api.patch(aNodePool(pool), { spec: aNodePool(pool, "2").spec });
  await shows(operator, "delayed_nodes", { namespace }, 0);
  await shows(operator, "unheld_nodes", { state: "Drifted" }, 3);
  const seconds = await operator.metric("delayed_node_seconds_total", { namespace });
  assert.ok(seconds > 0);
  assert.equal(await operator.metric("delayed_node_seconds_total", { namespace }), seconds);
  assert.equal(roundsOf(operator), 0);
});

test("a policy that does not list the state needs no NodePools, stays Ready and logs no warning", async (t) => {
  await withEarlierRbac(t);
  const { operator, policy, pod } = await watchingStalledRoll(t);
  assert.doesNotMatch((await told(pod, /from draining/)).message ?? "", /More nodes wait/);
  await shows(operator, "unheld_nodes", { state: "Drifted" }, 3);
  await eventually(async () => assert.ok((await operator.metric("api_requests_total", { code: "403" })) >= 4));

  await cluster.readiness(policy, "Active");
  assert.equal(await operator.probe("readyz"), 200);
  assert.doesNotMatch(await operator.metrics(), /nodepools/);
  assert.deepEqual([warningsOf(operator), operator.logs.filter(({ level }) => level === "error")], [[], []]);
  assert.equal(roundsOf(operator), 0);
});
