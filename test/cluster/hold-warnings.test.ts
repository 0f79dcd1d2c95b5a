/** Warnings before a node is due, and the metrics by team. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { EAGER_HOLDS } from "../../scripts/lib/hold-traffic.ts";
import {
  aDriftedClaim,
  aNode,
  budgetStatus,
  cordoned,
  DO_NOT_DISRUPT,
  holdEvents,
  runPod,
} from "../../scripts/lib/nodes.ts";
import { aPod, eventually, unique, useCluster } from "../support/cluster.ts";
import { holdsOn, KARPENTERS } from "../support/holds.ts";
import { ownedBy } from "../support/kinds.ts";

const cluster = useCluster();
const { blocked, eventsOn, told, endsOn, ended, holdsOf, caughtUp, withClaims, deployed } = holdsOn(cluster);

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
  await caughtUp();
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
  await caughtUp();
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
