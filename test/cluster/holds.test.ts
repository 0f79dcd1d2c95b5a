/** A hold's life. There is no kubelet or disruption controller here, so the tests write what those would. */
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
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
import { MAIN } from "../../scripts/lib/operator.ts";
import { toObjectRef } from "../../src/api/source.ts";
import { holdEventName } from "../../src/events/hold-events.ts";
import { anEvent, aPdb, aPod, aPolicy, eventually, secondsFromNow, unique, useCluster } from "../support/cluster.ts";
import { ENDED, holdsOn } from "../support/holds.ts";
import { defineKind, ownedBy } from "../support/kinds.ts";
import { onTerminal, scriptProgram } from "../support/programs.ts";
import { cli } from "../unit/cli/support.ts";

const cluster = useCluster({ speed: 3 });
const IGNORE = { metadata: { annotations: { "eventmirror.dev/ignore": "true" } } };
const { blocked, eventsOn, told, endsOn, ended, holdsOf, caughtUp, settled, withClaims, deployed } = holdsOn(cluster);
beforeEach(() => cluster.clearNodes());

test("a holder is silent before after, is told in place, and hears of the end once", async (t) => {
  const { namespace, node, budget } = await blocked(60);
  const { operator, policy } = await cluster.mirroring(t, { holds: { after: "1h" } });
  await holdsOf(operator, namespace, 1);
  await caughtUp();
  assert.deepEqual(await holdEvents(cluster.api, namespace), []);

  await cluster.api.patch(policy, { spec: { holds: { after: "5s" } } });
  const first = await told(budget);
  assert.deepEqual(
    [first.type, first.message, first.source, first.related, first.involvedObject.uid],
    [
      "Warning",
      `This PDB holds node ${node.metadata.name}, which is cordoned: it needs 1 of its 1 pod, so none can ever be evicted. Set minAvailable: 0 in place of maxUnavailable. With one pod, allowing its eviction means a moment's downtime.`,
      { component: "event-mirror" },
      undefined,
      budget.metadata.uid,
    ],
  );
  assert.equal(
    await operator.metric("hold_since_timestamp_seconds", { namespace, state: "Cordoned" }),
    Date.parse(String(first.firstTimestamp)) / 1000,
  );
  assert.match(await cluster.kubectl(`describe pdb web -n ${namespace}`), /HoldingNode/);
  assert.equal(await operator.metric("active_targets"), 0);
  assert.match(
    (await cli(["report", "-n", namespace, "--kubeconfig", cluster.plane.kubeconfig])).stdout,
    /^No mirrors/,
  );

  // A new state starts a new clock, and is no all-clear.
  await cluster.api.patch(node, {
    spec: {
      taints: [
        { key: "ToBeDeletedByClusterAutoscaler", value: String(Math.floor(Date.now() / 1000)), effect: "NoSchedule" },
      ],
    },
  });
  assert.equal((await told(budget, /from draining/)).metadata.uid, first.metadata.uid);
  assert.deepEqual(await endsOn(budget), []);

  await cluster.api.patch(budget, budgetStatus({ pods: 2, desired: 1 }), "status");
  await ended(budget);
  await caughtUp();
  await ended(budget);
  assert.doesNotMatch(
    await operator.metrics(),
    new RegExp(`^event_mirror_(held_nodes|hold_|holder_).*${namespace}`, "m"),
  );
});

test("a hold is told when after has passed with nothing else happening, and is reminded", async (t) => {
  await cluster.mirroring(t, { holds: { after: "3s", remindEvery: "2s" } });
  const { budget } = await blocked();
  const first = await told(budget);
  assert.ok(Date.parse(first.lastTimestamp ?? "") - Date.parse(String(first.firstTimestamp)) >= 3000);
  await eventually(async () => {
    const { count = 0, message, firstTimestamp, lastTimestamp = "" } = await told(budget);
    assert.ok(count >= 3 && lastTimestamp > (first.lastTimestamp ?? ""));
    assert.deepEqual([message, firstTimestamp], [first.message, first.firstTimestamp]);
  });
});

test("a restart rewrites nothing, and tells an end that came meanwhile once", async (t) => {
  const { operator } = await cluster.mirroring(t, EAGER_HOLDS);
  const [standing, ending] = [await blocked(), await blocked()];
  const [before] = [await told(standing.budget), await told(ending.budget)];
  await operator.stop("SIGKILL");
  await cluster.api.delete(ending.budget);

  for (let restart = 0; restart < 2; restart++) {
    const restarted = await cluster.launch(t);
    await ended(ending.budget);
    await caughtUp();
    await restarted.stop("SIGKILL");
  }
  await ended(ending.budget);
  assert.deepEqual(await told(standing.budget), before);
});

test("a failover tells the end once, and a second hold is told and ended anew", async (t) => {
  const flags = ["--leader-elect"];
  const { operator } = await cluster.mirroring(t, EAGER_HOLDS, { flags });
  const standby = await (await cluster.launch(t, { flags })).ready();
  const { namespace, node, budget } = await blocked();
  await told(budget);
  await Promise.all([operator.stop(), cluster.kubectl(`uncordon ${node.metadata.name}`)]);
  await ended(budget);

  await cluster.api.patch(node, { spec: { unschedulable: true, taints: null } });
  await holdsOf(standby, namespace, 1);
  await eventually(async () =>
    assert.ok(
      ((await told(budget)).lastTimestamp ?? "") > ((await eventsOn(budget, "HoldEnded"))[0]?.lastTimestamp ?? ""),
    ),
  );
  await cluster.api.delete(node);
  await ended(budget, ENDED.replace("x1", "x2"));
});

test("no hold ends while a watch is down or has not synced", async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, EAGER_HOLDS, { proxy });
  const [standing, ending] = [await blocked(), await blocked()];
  for (const { budget } of [standing, ending]) await told(budget);

  const podRequests = () => proxy.requests.filter(({ url }) => url.startsWith("/api/v1/pods?")).length;
  const threeMoreFailures = async () => {
    const before = podRequests();
    await eventually(() => assert.ok(podRequests() >= before + 3));
    assert.deepEqual([await endsOn(standing.budget), await endsOn(ending.budget)], [[], []]);
  };
  proxy.rule = ({ url }) => (url.startsWith("/api/v1/pods?") ? { status: 503 } : undefined);
  proxy.cut();
  await eventually(async () => assert.equal(await operator.metric("watch_up", { resource: "pods" }), 0));
  await cluster.api.delete(ending.budget);
  await threeMoreFailures();
  await operator.stop("SIGKILL");
  await cluster.launch(t, { proxy });
  await threeMoreFailures();

  proxy.rule = undefined;
  await ended(ending.budget);
  assert.deepEqual(await endsOn(standing.budget), []);
});

test("an opt-out, a dry run and a suspension silence the Events, and the first two leave the gauges", async (t) => {
  const { operator, policy } = await cluster.mirroring(t, EAGER_HOLDS);
  const [shy, shyTenant, suspended] = [await blocked(), await blocked(), await blocked()];
  for (const { budget } of [shy, shyTenant, suspended]) await told(budget);
  await cluster.api.patch(shy.budget, IGNORE);
  await cluster.kubectl(`annotate namespace ${shyTenant.namespace} eventmirror.dev/ignore=true`);
  await settled();
  for (const { namespace } of [shy, shyTenant]) await holdsOf(operator, namespace, 1);

  for (const { budget } of [shy, shyTenant]) assert.deepEqual(await endsOn(budget), []);
  await cluster.api.delete(shy.budget);
  await cluster.api.delete(shyTenant.node);
  for (const { budget } of [shy, shyTenant]) await ended(budget);
  await cluster.readiness(await cluster.api.patch(policy, { spec: { dryRun: true } }), "DryRun");
  const unseen = await blocked();
  await holdsOf(operator, unseen.namespace, 1);
  await eventually(() =>
    assert.ok(operator.logs.some((it) => it.outcome === "DryRun" && it.target?.namespace === unseen.namespace)),
  );
  await cluster.readiness(await cluster.api.patch(policy, { spec: { dryRun: false, suspend: true } }), "Suspended");
  await holdsOf(operator, suspended.namespace, 0);

  assert.deepEqual(await endsOn(suspended.budget), []);
  assert.deepEqual(await holdEvents(cluster.api, unseen.namespace), []);
});

test("a healthy rolling drain writes nothing", async (t) => {
  // The node has been cordoned for long, and each eviction uses the budget up for a moment.
  const { namespace, budget } = await blocked(3600);
  await cluster.api.patch(budget, budgetStatus({ pods: 3, desired: 2, secondsAgo: 3600 }), "status");
  const { operator } = await cluster.mirroring(t, { holds: {} });
  for (let step = 0; step < 3; step++) {
    await cluster.api.patch(budget, budgetStatus({ pods: 3, desired: 2, healthy: 2 }), "status");
    await holdsOf(operator, namespace, 1);
    await cluster.api.patch(budget, budgetStatus({ pods: 3, desired: 2 }), "status");
    await holdsOf(operator, namespace, 0);
  }
  await caughtUp();
  assert.deepEqual(await holdEvents(cluster.api, namespace), []);
});

test("an edit of a healthy budget on a node that has long been due is no accusation", async (t) => {
  const { namespace, budget } = await blocked(3600);
  await cluster.api.patch(budget, budgetStatus({ pods: 3, desired: 2, secondsAgo: 3600 }), "status");
  const { operator } = await cluster.mirroring(t, { holds: {} });
  await cluster.api.patch(budget, { spec: { maxUnavailable: 2 } });
  await holdsOf(operator, namespace, 1);
  await caughtUp();
  assert.deepEqual(await holdEvents(cluster.api, namespace), []);
});

test("while an owner cannot be read, its hold does not end, and with owner: Only its pods hear nothing", async (t) => {
  const { namespace, pod, budget } = await blocked();
  const owner = await cluster.api.create(aPod(namespace, "boss"));
  await cluster.api.patch(pod, { metadata: ownedBy(owner) });
  const { operator } = await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Only" } });
  await told(owner);
  await operator.stop("SIGKILL");

  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url }) => (url.endsWith("/pods/boss") ? { status: 500 } : undefined);
  const restarted = await cluster.launch(t, { proxy });
  await eventually(() => assert.ok(restarted.logs.some((line) => line.part === "owner")));
  await settled();
  assert.deepEqual([await endsOn(owner), await eventsOn(budget, "HoldingNode")], [[], []]);
});

test("NodeClaims may come and go, a deleted pod hears of its end, and a duration runs out by itself", async (t) => {
  const { operator, policy } = await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Top" } });
  await cluster.readiness(policy, "Active");
  await caughtUp();
  const removeClaims = await withClaims(t);
  const [namespace, node] = [await cluster.tenant(), unique("node")];
  await cluster.api.createAll([aNode(node), aDriftedClaim(node), { ...aDriftedClaim("launching"), status: {} }]);
  const run = (name: string, value = "true") =>
    runPod(cluster.api, aPod(namespace, name, { node, annotations: { "karpenter.sh/do-not-disrupt": value } }));
  const [deleted, staying] = [await run("deleted"), await run("staying"), await run("typo", "1d")];
  await cluster.api.create({ ...aPdb(namespace, "no-status"), spec: { minAvailable: 9, selector: {} } });
  await told(
    deleted,
    new RegExp(
      `^This pod keeps node ${node} from being replaced: it has the annotation karpenter.sh/do-not-disrupt. It never finishes: drop the annotation`,
    ),
  );
  assert.equal(await operator.metric("due_nodes", { state: "Drifted" }), 1);

  const brief = await run("brief", "8s");
  await told(brief, /The annotation runs out at 20/);
  await cluster.api.delete(deleted);
  const end = "Normal HoldEnded x1 This pod no longer holds any node.";
  for (const pod of [deleted, brief]) await ended(pod, end);
  await told(staying);
  await removeClaims();
  await ended(staying, end);
  assert.deepEqual(
    new Set((await holdEvents(cluster.api, namespace)).map((it) => it.involvedObject.name)),
    new Set(["deleted", "staying", "brief"]),
  );
});

test("a node that starts to expire is a forecast, told at once when its deadline is near", async (t) => {
  await withClaims(t);
  const { operator } = await cluster.mirroring(t, {
    holds: { after: "2h", expiringWithin: "1h" },
    mirror: { message: "{{message}} See go/{{target.name}}" },
  });
  const [namespace, node] = [await cluster.tenant(), unique("node")];
  const pod = await runPod(cluster.api, aPod(namespace, "job", { node, ...DO_NOT_DISRUPT }));
  const spec = { expireAfter: "1h4s", terminationGracePeriod: "10m" };
  const [, claim] = await cluster.api.createAll([
    aNode(node),
    { ...aDriftedClaim(node), spec, status: { nodeName: node } },
  ]);

  const deadline = Date.parse(claim?.metadata.creationTimestamp ?? "") / 1000 + 3604 + 600 - 30;
  const { type } = await told(
    pod,
    new RegExp(
      `will keep .* It will be deleted at ${new Date(deadline * 1000).toISOString().slice(0, 19)}Z.* See go/job$`,
    ),
  );
  assert.deepEqual(
    [type, await operator.metric("hold_deadline_timestamp_seconds", { namespace })],
    ["Normal", deadline],
  );

  // It has cost nothing, and its alert must still see that it has been judged.
  await cluster.api.delete(pod);
  await holdsOf(operator, namespace, 0);
  const metrics = ["held_node_seconds_total", "namespace_labels"].map((name) => operator.metric(name, { namespace }));
  assert.deepEqual(await Promise.all(metrics), [0, 1]);
});

test("with owner: Only, 200 pods on 37 nodes are one Event", async (t) => {
  await withClaims(t);
  const namespace = await cluster.tenant();
  const [prefix, apiVersion] = [unique("node"), `${unique("spark")}.example.com/v1`];
  await defineKind(cluster, apiVersion, "SparkApplication");
  const job = await cluster.api.create({
    apiVersion,
    kind: "SparkApplication",
    metadata: { namespace, name: "nightly" },
  });
  const nodes = Array.from({ length: 37 }, (_, at) => `${prefix}-${at}`);
  await cluster.api.createAll(nodes.flatMap((node) => [aNode(node), aDriftedClaim(node)]));
  const driver = await cluster.api.create(
    aPod(namespace, "driver", { node: nodes[0], ...DO_NOT_DISRUPT, ...ownedBy(job) }),
  );
  await cluster.api.createAll(
    Array.from({ length: 199 }, (_, at) =>
      aPod(namespace, `exec-${at}`, { node: nodes[at % 37], ...DO_NOT_DISRUPT, ...ownedBy(driver) }),
    ),
  );
  await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Only" } });

  await told(
    job,
    /^200 pods of this SparkApplication keep 37 nodes \(node-\S+ the longest\) from being replaced: they have the annotation .* They never finish/,
  );
  await caughtUp();
  assert.equal((await holdEvents(cluster.api, namespace)).length, 1);
  await cluster.api.request("DELETE", `/api/v1/namespaces/${namespace}/pods?gracePeriodSeconds=0`);
  await ended(job, "Normal HoldEnded x1 This SparkApplication no longer holds any node.");
});

test("with owner: Only, a budget hears only for pods with no owner, and a driver is not its own child", async (t) => {
  await withClaims(t);
  const [bare, owned, node] = [await blocked(), await blocked(), unique("node")];
  const boss = await cluster.api.create(aPod(owned.namespace, "boss"));
  await cluster.api.patch(owned.pod, { metadata: ownedBy(boss) });
  await cluster.api.createAll([aNode(node), aDriftedClaim(node)]);
  const driver = await cluster.api.create(aPod(bare.namespace, "driver", { node, ...DO_NOT_DISRUPT }));
  await cluster.api.create(aPod(bare.namespace, "executor", { node, ...DO_NOT_DISRUPT, ...ownedBy(driver) }));

  await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Only" } });

  await told(driver, /^This pod and 1 that it owns keep node/);
  for (const target of [bare.budget, boss]) await told(target);
  await caughtUp();
  assert.deepEqual(await eventsOn(owned.budget, "HoldingNode"), []);
});

test("a Deployment's hold does not end while its ReplicaSet may not be read, and ends under a policy with no owners", async (t) => {
  const { namespace, pod } = await blocked();
  const { deployment, replicaSet } = await deployed(namespace);
  await cluster.api.patch(pod, { metadata: ownedBy(replicaSet) });
  const { operator, policy } = await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Top" } });
  await told(deployment);
  await operator.stop("SIGKILL");

  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url }) => (url.includes("/replicasets/") ? { status: 403 } : undefined);
  await cluster.launch(t, { proxy });
  await told(replicaSet);
  await settled();
  assert.deepEqual(await endsOn(deployment), []);

  await cluster.readiness(await cluster.api.patch(policy, { spec: { target: { owner: "None" } } }), "Active");
  await cluster.api.delete(pod);
  await ended(deployment, "Normal HoldEnded x1 This Deployment no longer holds any node.");
});

test("only the nodes and the states that a policy selects are told of", async (t) => {
  const [chosen, other] = [await blocked(), await blocked()];
  const pool = { pool: unique("pool") };
  await cluster.api.patch(chosen.node, { metadata: { labels: pool } });
  const { policy } = await cluster.mirroring(t, { holds: { after: "0s", nodeSelector: { matchLabels: pool } } });
  await told(chosen.budget);

  await cluster.api.patch(policy, { spec: { holds: { states: ["Drifted"] } } });

  const end = `This PDB no longer holds any node that the policy ${policy.metadata.name} watches.`;
  await ended(chosen.budget, `Normal HoldEnded x1 ${end}`);
  assert.deepEqual(await holdEvents(cluster.api, other.namespace), []);
});

test("with owner: Top, the owner of a budget's pods hears too, until it opts out", async (t) => {
  const { namespace, pod, budget } = await blocked();
  const owner = await cluster.api.create(aPod(namespace, "boss"));
  await cluster.api.patch(pod, { metadata: ownedBy(owner) });
  await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Top" } });
  await told(budget);
  const before = await told(owner, /^The PodDisruptionBudget web, which covers pods that this pod owns, holds node/);

  await cluster.api.patch(owner, IGNORE);
  await cluster.api.patch(budget, budgetStatus({ pods: 3, desired: 2, healthy: 2 }), "status");
  await told(budget, /2 of its pods are missing, which uses up what it allows/);
  await caughtUp();
  assert.deepEqual(await told(owner), before);

  await cluster.api.patch(owner, { metadata: { annotations: null } });
  await cluster.api.delete(budget);
  await ended(owner, "Normal HoldEnded x1 This pod no longer holds any node.");
});

test("a new hold costs one read of its owner, which also shows any opt-out", async (t) => {
  const { namespace, node, pod } = await blocked(0, aNode(unique("node")));
  const { replicaSet, deployment } = await deployed(namespace);
  await cluster.api.patch(pod, { metadata: ownedBy(replicaSet) });
  const proxy = await cluster.proxy(t);
  await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Top" } }, { proxy });
  await caughtUp();

  await cluster.api.patch(node, { spec: cordoned() });

  await told(deployment);
  assert.equal(proxy.requests.filter(({ url }) => url.includes(`/${namespace}/deployments/`)).length, 1);
});

test("owner: Only sends a mirror to the owner alone, and to a pod that has none", async (t) => {
  await cluster.mirroring(t, { target: { owner: "Only" } });
  const owner = await cluster.pod();
  const [owned, orphan] = [
    await cluster.api.create(aPod(owner.metadata.namespace ?? "", "owned", ownedBy(owner))),
    await cluster.pod(),
  ];
  for (const pod of [owned, orphan]) await cluster.block(pod);
  for (const target of [owner, orphan]) await cluster.mirrorOn(target);
  assert.deepEqual(await cluster.mirrorsOn(owned), []);
});

test("a missing right is Forbidden with the rule, mirroring goes on, and holds begin with the right", async (t) => {
  const role = await cluster.api.request("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/event-mirror");
  const rules = role.rules as { resources: string[] }[];
  t.after(() => cluster.api.patch(role, { rules }));
  const without = rules.map((rule) => ({
    ...rule,
    resources: rule.resources.map((it) => (it === "nodes" ? "none" : it)),
  }));
  await cluster.api.patch(role, { rules: without });
  const { operator } = await cluster.mirroring(t);
  const policy = await cluster.policy(t, EAGER_HOLDS);
  await cluster.readiness(
    policy,
    "Forbidden",
    /^spec.holds needs the RBAC rule \{apiGroups: \[""\], resources: \["nodes"\], verbs: \["list", "watch"\]\}/,
  );

  const { pod, budget } = await blocked();
  await cluster.block(pod, { lastTimestamp: secondsFromNow(0) });
  await cluster.mirrorOn(pod);
  assert.equal(await operator.probe("readyz"), 200);
  await cluster.api.patch(role, { rules });
  await told(budget);
  await cluster.readiness(policy, "Active");
});

test("without a holds policy, no node is read", async (t) => {
  const proxy = await cluster.proxy(t);
  await cluster.mirroring(t, {}, { proxy });
  const { pod } = await blocked();
  await cluster.block(pod);
  await cluster.mirrorOn(pod);
  assert.deepEqual(
    proxy.requests.filter(({ url }) => /\/node(claim)?s/.test(url)),
    [],
  );
});

test("the CRD refuses a policy with holds that also reads Events, or sets the reason or the type", async () => {
  for (const [rest, message] of [
    [{ source: { reasons: ["X"] } }, /leave source out/],
    [{ find: { presets: [] } }, /leave find out/],
    [{ mirror: { type: "Warning" } }, /leave mirror.reason and mirror.type out/],
    [{ holds: { states: [] } }, /at least 1/],
    [{ holds: { remindEvery: "0s" } }, /longer than zero/],
  ] as const) {
    const policy = JSON.stringify(aPolicy("wrong", { holds: {}, ...rest }));
    await assert.rejects(cluster.kubectl("apply -f -", policy), message);
    assert.equal((await cli("validate -", policy)).code, 2);
  }
});

test("holds needs only the right to list, and shows a tenant who may not read Nodes what they were told", async (t) => {
  const { namespace, node, budget } = await blocked(600);
  await cluster.kubectl(`label namespace ${namespace} example.com/team=payments`);
  const asReaderOf = async (resources: string, binding: string) => {
    const name = unique("reader");
    await cluster.kubectl(`create serviceaccount ${name} -n ${namespace}`);
    await cluster.kubectl(`create clusterrole ${name} --verb=list --resource=${resources}`);
    await cluster.kubectl(
      `create ${binding} ${name} -n ${namespace} --clusterrole=${name} --serviceaccount=${namespace}:${name}`,
    );
    return [
      "--kubeconfig",
      cluster.plane.writeKubeconfig({ user: { token: await cluster.plane.tokenFor(namespace, name) }, namespace }),
    ];
  };

  const reader = await asReaderOf("nodes,pods,pdb,namespaces", "clusterrolebinding");
  await eventually(async () => {
    const { code, stdout, stderr } = await cli(["holds", "-A", "-L", "example.com/team", "--exit-code", ...reader]);
    assert.match(
      stdout,
      new RegExp(`^NAMESPACE +TEAM +NODES[^]*\n${namespace} +payments +1 +10m\\w* +- +BudgetNeverAllows\n`),
      stderr,
    );
    assert.equal(code, 3);
  });
  const own = JSON.parse((await cli(["holds", "-o", "json", ...reader])).stdout);
  assert.deepEqual(
    own.map((it: KubeObject) => [it.node, it.pods]),
    [[node.metadata.name, ["web-0"]]],
  );

  const admin = ["--kubeconfig", cluster.plane.kubeconfig];
  for (const user of [reader, admin]) {
    const { code, stderr } = await cli(["holds", "-n", "misspelt", ...user]);
    assert.deepEqual([code, stderr], [2, "error: There is no namespace misspelt\n"]);
  }
  const drained = await cli(["holds", "--drainer", "kubectl-drain", "--exit-code", ...admin]);
  assert.ok(drained.code === 3 && drained.stdout.includes(namespace), drained.stdout);
  const withoutPdbs = await asReaderOf("nodes,pods", "clusterrolebinding");
  await eventually(async () => {
    const { code, stdout, stderr } = await cli(["holds", "--exit-code", ...withoutPdbs]);
    assert.match(stderr, /^warning: Not judged: all PDBs/m);
    assert.ok(code === 1 && stdout.includes("could not be judged"), stdout);
  });

  await cluster.mirroring(t, EAGER_HOLDS);
  const { message = "" } = await told(budget);
  const tenant = await asReaderOf("events", "rolebinding");
  await eventually(async () => {
    const { stdout, stderr } = await cli(["holds", ...tenant]);
    assert.ok(stdout.includes(message), stderr);
    assert.match(stderr, /^note: You may not list Nodes/);
  });
  assert.match((await cli(["holds", "-A", ...tenant])).stderr, /^error: Cannot list nodes: 403/);
  await cluster.api.delete(node);
  await ended(budget);
  assert.match((await cli(["holds", ...tenant])).stdout, /^Nothing in team-\w+ is being told/);
  assert.equal((await cli(["holds", "--exit-code", ...tenant])).code, 1);

  const { metadata, involvedObject } = await told(budget);
  const name = holdEventName({ ...toObjectRef(involvedObject), namespace }, "idle", "HoldingNode");
  const idle = { namespace, name, annotations: { "eventmirror.dev/underutilized": "true" } };
  await cluster.api.create(
    anEvent("This PDB keeps 2 underused nodes from being removed.", {
      metadata: { ...idle, labels: { ...metadata.labels, "eventmirror.dev/policy": "idle" } },
      involvedObject,
      reason: "HoldingNode",
      source: { component: "event-mirror" },
      lastTimestamp: secondsFromNow(5),
    }),
  );
  const asked = (...flags: string[]) => cli(["holds", "--exit-code", "-n", namespace, ...flags, ...tenant]);
  const [plain, withIdle] = [await asked(), await asked("--consolidation")];
  assert.deepEqual([plain.code, withIdle.code], [1, 3], withIdle.stderr);
  assert.match(plain.stderr, /add --consolidation/);
  assert.match(withIdle.stdout, /2 underused nodes/);
});

test("holds --node lists that node's pods from the watch cache, and then only the namespaces that hold it", async (t) => {
  const [{ namespace, node }, elsewhere, bystander] = [await blocked(600), await blocked(600), await cluster.tenant()];
  const { name } = node.metadata;
  await runPod(cluster.api, aPod(bystander, "free", { node: name }));
  const onOtherNode = { node: elsewhere.node.metadata.name, labels: { app: "web" } };
  await cluster.api.create(aPod(namespace, "web-1", onOtherNode));
  const proxy = await cluster.proxy(t);
  const kubeconfig = await cluster.plane.operatorKubeconfig(proxy.port);
  const podLists = async () => {
    proxy.requests.length = 0;
    const { stdout, stderr } = await cli(["holds", "--node", name, "-o", "json", "--kubeconfig", kubeconfig]);
    const holds = JSON.parse(stdout) as { pods: string[]; unready: { name: string }[] }[];
    assert.deepEqual(
      holds.map((it) => [it.pods, it.unready.map((pod) => pod.name)]),
      [[["web-0"], ["web-1"]]],
      stderr,
    );
    const urls = proxy.requests.map(({ url }) => decodeURIComponent(url).replace(/[?&]limit=\d+/, ""));
    return urls.filter((url) => /\/pods\b/.test(url) && !url.includes("continue="));
  };
  const byNode = `/api/v1/pods?fieldSelector=spec.nodeName=${name}&resourceVersion=0`;
  const byNamespace = `/api/v1/namespaces/${namespace}/pods?resourceVersion=0`;
  await eventually(async () => assert.deepEqual(await podLists(), [byNode, byNamespace]));

  // The cache does not page, and a list by node that etcd answers costs as much as a list of every pod.
  t.after(() => cluster.api.request("DELETE", `/api/v1/namespaces/${bystander}/pods?gracePeriodSeconds=0`));
  const spec = { nodeName: name, containers: [{ name: "main", image: "none", args: ["x".repeat(1_100_000)] }] };
  for (let at = 0; at < 6; at++) await cluster.api.create({ ...aPod(bystander, `large-${at}`), spec });
  await eventually(async () => assert.deepEqual([...new Set(await podLists())], [byNode, "/api/v1/pods"]));
});

test("holds shows its progress on a terminal and wipes it, and shows none in a pipe", scriptProgram(), async (t) => {
  const { namespace } = await blocked();
  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url }) => (url.includes("/pods?") ? sleep(600, undefined) : undefined);
  const args = ["holds", "-n", namespace, "--kubeconfig", await cluster.plane.operatorKubeconfig(proxy.port)];

  const { stdout } = await onTerminal([process.execPath, MAIN, ...args], { env: { TERM: "xterm", NO_COLOR: "1" } });

  const [progress, answer] = stdout.split("\r\x1b[K").slice(-2);
  assert.equal(progress, "Reading pods: 1");
  assert.match(answer ?? "", /pdb\/web/);
  assert.equal((await cli(args)).stderr, "");
});
