/** The end of a hold is told once and never falsely, and its times are true. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { beforeEach, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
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
import { scratchFolder } from "../../scripts/lib/processes.ts";
import {
  aCustomKind,
  aNamespace,
  aNodeClaim,
  aPdb,
  aPod,
  eventually,
  secondsFromNow,
  unique,
  useCluster,
} from "../support/cluster.ts";
import { ENDED, holdsOn, KARPENTERS, POD_ENDED } from "../support/holds.ts";
import { defineKind, grant, ownedBy } from "../support/kinds.ts";
import { cli } from "../unit/cli/support.ts";

const cluster = useCluster({ speed: 3 });
const { blocked, eventsOn, told, endsOn, ended, holdsOf, caughtUp, settled, withClaims, deployed } = holdsOn(cluster);
beforeEach(() => cluster.clearNodes());

async function driftedNode(secondsAgo: number) {
  const node = unique("node");
  await cluster.api.createAll([aNode(node, {}, KARPENTERS), aDriftedClaim(node, secondsAgo)]);
  return node;
}

/** As the namespace controller would, once a terminating namespace is empty. */
async function finalize(namespace: string) {
  const emptied = { ...(await cluster.api.get(aNamespace(namespace))), spec: {} };
  await cluster.api.request("PUT", `/api/v1/namespaces/${namespace}/finalize`, emptied);
}

test("annotating an old pod starts a new clock, which a restart does not lose", async (t) => {
  await withClaims(t);
  const [namespace, node] = [await cluster.tenant(), await driftedNode(9000)];
  const pod = await runPod(cluster.api, aPod(namespace, "old", { node }), 9000);
  const { operator, policy } = await cluster.mirroring(t, { holds: {} });
  // The node counts as unheld only once the namespace of its pod has been reconciled.
  await eventually(async () => assert.equal(await operator.metric("unheld_nodes", { state: "Drifted" }), 1));
  const annotatedAt = secondsFromNow(0);
  await cluster.api.patch(pod, { metadata: DO_NOT_DISRUPT });
  await holdsOf(operator, namespace, 1);
  await caughtUp();
  assert.deepEqual(await holdEvents(cluster.api, namespace), []);

  await cluster.api.patch(policy, { spec: { holds: { after: "1s" } } });
  const event = await told(pod);
  assert.ok(String(event.firstTimestamp) >= annotatedAt);
  await operator.stop("SIGKILL");
  const restarted = await cluster.launch(t);
  await caughtUp();
  await holdsOf(restarted, namespace, 1);
  assert.equal(
    await restarted.metric("hold_since_timestamp_seconds", { namespace }),
    Date.parse(String(event.firstTimestamp)) / 1000,
  );
  assert.deepEqual(await told(pod), event);
});

test("a relay of short jobs keeps its first time and is told, also across a restart, until there is a break", async (t) => {
  await withClaims(t);
  const [namespace, node] = [await cluster.tenant(), await driftedNode(9000)];
  const job = (name: string, secondsAgo = 0) =>
    runPod(cluster.api, aPod(namespace, name, { node, ...DO_NOT_DISRUPT }), secondsAgo);
  const first = await job("first", 600);
  const { operator } = await cluster.mirroring(t, { holds: {} });
  const { firstTimestamp } = await told(first);
  const second = await job("second");
  await cluster.api.delete(first);
  assert.equal((await told(second)).firstTimestamp, firstTimestamp);
  await ended(first, POD_ENDED);

  await operator.stop("SIGKILL");
  const restarted = await cluster.launch(t);
  await holdsOf(restarted, namespace, 1);
  const third = await job("third");
  assert.equal((await told(third)).firstTimestamp, firstTimestamp);

  for (const pod of [second, third]) await cluster.api.delete(pod);
  await holdsOf(restarted, namespace, 0);
  const fourth = await job("fourth");
  await holdsOf(restarted, namespace, 1);
  await caughtUp();
  assert.deepEqual(await eventsOn(fourth, "HoldingNode"), []);
});

test("the end says that a pod was deleted by force only if it went at its deadline", async (t) => {
  await withClaims(t);
  const [namespace, node] = [await cluster.tenant(), unique("node")];
  const pod = (name: string, terminationGracePeriodSeconds: number) => {
    const made = aPod(namespace, name, { node, ...DO_NOT_DISRUPT });
    return runPod(cluster.api, { ...made, spec: { ...(made.spec as object), terminationGracePeriodSeconds } });
  };
  // The first one's own grace period is the node's, so its deadline is the start of the drain.
  const [forced, early] = [await pod("forced", 3600), await pod("early", 30)];
  const claim = aDriftedClaim(node);
  const annotations = { "karpenter.sh/nodeclaim-termination-timestamp": secondsFromNow(3600) };
  Object.assign(claim.metadata, { annotations, finalizers: ["karpenter.sh/termination"] });
  await cluster.api.createAll([aNode(node), claim]);
  await cluster.api.delete(claim);
  try {
    await cluster.mirroring(t, EAGER_HOLDS);
    for (const it of [forced, early]) await told(it, /will be deleted at/);
    await cluster.api.request("DELETE", `/api/v1/namespaces/${namespace}/pods/forced`);
    await cluster.api.delete(early);
    await ended(forced, `${POD_ENDED} It was deleted by force at its deadline.`);
    await ended(early, POD_ENDED);
  } finally {
    await cluster.api.patch(claim, { metadata: { finalizers: null } });
  }
});

test("while NodeClaims cannot be read, plain nodes' holds are told and ended, and no Karpenter node's ends", async (t) => {
  await withClaims(t);
  const proxy = await cluster.proxy(t);
  const name = unique("node");
  const karpenters = await blocked(0, aNode(name, {}, KARPENTERS));
  await cluster.api.create(aDriftedClaim(name));
  const { operator, policy } = await cluster.mirroring(t, EAGER_HOLDS, { proxy });
  const before = await told(karpenters.budget);
  const plainHoldComesAndGoes = async () => {
    const plain = await blocked();
    await told(plain.budget);
    await cluster.api.delete(plain.node);
    await ended(plain.budget);
    assert.deepEqual(await endsOn(karpenters.budget), []);
  };

  proxy.rule = ({ url }) => (url.includes("/nodeclaims") ? { status: 503 } : undefined);
  proxy.cut();
  await eventually(async () => assert.equal(await operator.metric("watch_up", { resource: "nodeclaims" }), 0));
  await plainHoldComesAndGoes();
  await operator.stop("SIGKILL");
  await cluster.launch(t, { proxy });
  await plainHoldComesAndGoes();
  await cluster.readiness(policy, "NotSynced", /^Waiting to read nodeclaims\./);

  proxy.rule = undefined;
  await cluster.readiness(policy, "Active");
  await caughtUp();
  assert.deepEqual(await told(karpenters.budget), before);
  await cluster.api.delete(aDriftedClaim(name));
  await cluster.api.delete(karpenters.node);
  await ended(karpenters.budget);
});

test("the Events of a deleted policy are left to expire, and another policy tells and ends its own", async (t) => {
  const { operator, policy } = await cluster.mirroring(t, EAGER_HOLDS);
  const [ending, standing] = [await blocked(), await blocked()];
  for (const { budget } of [ending, standing]) await told(budget);
  await cluster.api.delete(policy);
  // Nodes come through another watch than policies, which could overtake it.
  await holdsOf(operator, ending.namespace, 0);
  await cluster.api.delete(ending.node);

  await cluster.policy(t, EAGER_HOLDS);
  await eventually(async () => assert.equal((await eventsOn(standing.budget, "HoldingNode")).length, 2));
  await cluster.api.delete(standing.node);
  await ended(standing.budget);
  assert.deepEqual(await endsOn(ending.budget), []);
});

/** The next Event in a namespace is stored, and its answer is lost. Then every write is refused until `recover`. */
async function losingAnAnswer(t: TestContext) {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, EAGER_HOLDS, { proxy });
  const loseNext = (namespace: string) => {
    let writes = 0;
    proxy.rule = ({ url, isEventWrite }) => {
      if (!url.includes(`/${namespace}/`)) return undefined;
      if (isEventWrite) return writes++ === 0 ? "lose-answer" : { status: 429 };
      return writes > 0 && url.includes("/events/") ? { status: 429 } : undefined;
    };
  };
  const recover = () => (proxy.rule = undefined);
  return { operator, loseNext, recover };
}

test("an end whose answer was lost is not told again", async (t) => {
  const { operator, loseNext, recover } = await losingAnAnswer(t);
  const { namespace, node, budget } = await blocked();
  await told(budget);
  await caughtUp();
  loseNext(namespace);
  await cluster.api.delete(node);
  await ended(budget);

  recover();
  await caughtUp();
  await eventually(async () => assert.equal(await operator.metric("queue_depth"), 0));
  await ended(budget);
});

test("a hold whose answer was lost is ended, though it is over before the retry", async (t) => {
  const { operator, loseNext, recover } = await losingAnAnswer(t);
  const { namespace, node, budget } = await blocked(0, aNode(unique("node")));
  loseNext(namespace);
  await cluster.api.patch(node, { spec: { unschedulable: true } });
  await told(budget);
  await holdsOf(operator, namespace, 1);
  await cluster.api.delete(node);
  await holdsOf(operator, namespace, 0);
  recover();
  await ended(budget);
});

test("a suspended policy ends no hold, and tells the end when it resumes", async (t) => {
  const { policy } = await cluster.mirroring(t, EAGER_HOLDS);
  const { node, budget } = await blocked();
  await told(budget);
  await cluster.readiness(await cluster.api.patch(policy, { spec: { suspend: true } }), "Suspended");
  await cluster.api.delete(node);
  await cluster.policy(t, EAGER_HOLDS);
  await caughtUp();
  assert.deepEqual(await endsOn(budget), []);
  await cluster.api.patch(policy, { spec: { suspend: false } });
  await ended(budget);
});

test("a custom resource's hold does not end while the Deployment under it may not be read", async (t) => {
  const group = `${unique("shop")}.example.com`;
  await defineKind(cluster, `${group}/v1`, "Shop");
  await grant(cluster, group, "shops");
  const { namespace, node, pod } = await blocked();
  const shop = await cluster.api.create({
    apiVersion: `${group}/v1`,
    kind: "Shop",
    metadata: { namespace, name: "a" },
  });
  const { deployment, replicaSet } = await deployed(namespace, ownedBy(shop));
  await cluster.api.patch(pod, { metadata: ownedBy(replicaSet) });
  const { operator } = await cluster.mirroring(t, { ...EAGER_HOLDS, target: { owner: "Top" } });
  await told(shop);
  await operator.stop("SIGKILL");

  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url }) => (url.includes("/deployments") ? { status: 403 } : undefined);
  await cluster.launch(t, { proxy });
  await told(deployment);
  await settled();
  assert.deepEqual(await endsOn(shop), []);
  await cluster.api.delete(node);
  await ended(shop, ENDED.replace("PDB", "Shop"));
});

test("a HoldEnded that a tenant has dated in the future silences no hold, and does not break the next end", async (t) => {
  const { operator } = await cluster.mirroring(t, EAGER_HOLDS);
  const { budget } = await blocked();
  const allow = (desired: number) => cluster.api.patch(budget, budgetStatus({ pods: 2, desired }), "status");
  await told(budget);
  await allow(1);
  await ended(budget);
  await operator.stop("SIGKILL");
  const [end = assert.fail()] = await eventsOn(budget, "HoldEnded");
  const future = "9999-12-31T23:59:59Z";
  await cluster.api.patch(
    { ...end, apiVersion: "v1", kind: "Event" },
    { firstTimestamp: future, lastTimestamp: future, count: 2 ** 31 - 1 },
  );

  await allow(2);
  await cluster.launch(t);
  await told(budget, /needs 2 of its 2/);
  await allow(1);
  await ended(budget);
});

test("a hold's failures are logged as its own, it counts in the queue, and it does not wait for the list of mirrors", async (t) => {
  const proxy = await cluster.proxy(t);
  const { namespace, budget } = await blocked();
  let isRefused = true;
  proxy.rule = ({ url, isEventWrite }) => {
    if (url.startsWith("/api/v1/events?") && !url.includes("source=event-mirror")) return "hang";
    return isRefused && isEventWrite && url.includes(namespace) ? { status: 500 } : undefined;
  };
  const { operator } = await cluster.mirroring(t, EAGER_HOLDS, { proxy });
  await eventually(() =>
    assert.ok(
      operator.logs.some((it) => it.part === "holds" && it.namespace === namespace),
      JSON.stringify(operator.logs),
    ),
  );
  assert.ok((await operator.metric("queue_depth")) > 0);
  assert.ok(!operator.logs.some((it) => it.part === "mirror"));
  isRefused = false;
  await told(budget);
});

test("a PDB or a node that cannot be judged ends no hold, and is no all-clear to the command", async (t) => {
  await withClaims(t);
  const [orphaned, rebooted] = [unique("node"), unique("node")];
  const [plain, orphan] = [await blocked(), await blocked(0, aNode(orphaned, {}, KARPENTERS))];
  const [rebooting, oversized] = [await blocked(0, aNode(rebooted, {}, KARPENTERS)), await blocked()];
  const claim = await cluster.api.create(aDriftedClaim(orphaned));
  const conditions = [{ type: "Rebooting", status: "True", reason: "RebootRequested" }];
  await cluster.api.create({ ...aDriftedClaim(rebooted), status: { nodeName: rebooted, conditions } });
  const { policy } = await cluster.mirroring(t, EAGER_HOLDS);
  for (const { budget } of [plain, orphan, oversized]) await told(budget);
  await told(rebooting.budget, /from draining/);

  await cluster.api.delete(claim);
  await cluster.api.patch(plain.budget, { status: { conditions: null } }, "status");
  const values = Array.from({ length: 400 }, (_, at) => String(at).padEnd(60, "x"));
  const matchExpressions = [{ key: "tier", operator: "NotIn", values }];
  await cluster.api.patch(oversized.budget, { spec: { selector: { matchExpressions } } });
  // This end waits for the settling time, as the others would.
  await cluster.api.patch(rebooting.budget, budgetStatus({ desired: 0 }), "status");
  await ended(rebooting.budget);
  await caughtUp();

  await cluster.readiness(policy, "Active");
  assert.deepEqual(await endsOn(oversized.budget), []);
  for (const [{ budget, node }, warning] of [
    [plain, `Not judged: PDB ${plain.namespace}/web.`],
    [orphan, `Not judged: node ${orphaned}.`],
  ] as const) {
    assert.deepEqual(await endsOn(budget), []);
    const flags = ["--exit-code", "--node", node.metadata.name, "--kubeconfig", cluster.plane.kubeconfig];
    const { code, stderr } = await cli(["holds", ...flags]);
    assert.ok(code === 1 && stderr.includes(warning), stderr);
  }
  await cluster.api.patch(plain.budget, budgetStatus({ desired: 0 }), "status");
  await ended(plain.budget);
});

test("with NodeClaims only in an older version, the command fails, and the operator's policy says so", async (t) => {
  const crd = await cluster.api.create(aCustomKind("karpenter.sh/v1beta1", "NodeClaim", "Cluster"));
  const node = await cluster.api.create(aNode(unique("node"), {}, KARPENTERS));
  t.after(() => Promise.all([cluster.api.delete(node), cluster.kubectl(`delete crd ${crd.metadata.name}`)]));
  await eventually(async () => {
    const { code, stdout, stderr } = await cli([
      "holds",
      "--all-nodes",
      "--exit-code",
      "--kubeconfig",
      cluster.plane.kubeconfig,
    ]);
    assert.match(stderr, /serves NodeClaims as karpenter.sh\/v1beta1/);
    assert.deepEqual([code, stdout], [1, ""]);
  });
  const { policy } = await cluster.mirroring(t, EAGER_HOLDS);
  await cluster.readiness(policy, "NotSynced");
});

for (const watch of ["up", "hung"]) {
  test(`a namespace that is created again hears nothing of the old one, with the watch of namespaces ${watch}`, async (t) => {
    const proxy = await cluster.proxy(t);
    const { operator, policy } = await cluster.mirroring(t, EAGER_HOLDS, { proxy });
    const { namespace, budget } = await blocked();
    await told(budget);
    const isNamespaceWatch = ({ url }: { url: string }) => url.startsWith("/api/v1/namespaces?");
    await eventually(() => assert.ok(proxy.openWatches.some(isNamespaceWatch)));
    if (watch === "hung") proxy.delayWatches(isNamespaceWatch);

    // As the namespace controller would. It can delete the PDB before the Events, when the end can no longer be written.
    const path = `/api/v1/namespaces/${namespace}`;
    await cluster.api.request("DELETE", path);
    const probe = () => cluster.api.request("POST", `${path}/pods?dryRun=All`, aPod(namespace, "probe"));
    await eventually(() => assert.rejects(probe(), /NamespaceTerminating/));
    await cluster.api.delete(budget);
    await eventually(() =>
      assert.ok(operator.logs.some((it) => it.outcome === "NamespaceGone" && it.target?.namespace === namespace)),
    );
    for (const kind of ["pods", "events"]) await cluster.api.request("DELETE", `${path}/${kind}?gracePeriodSeconds=0`);
    await finalize(namespace);
    await eventually(() => cluster.api.create(aNamespace(namespace)));
    await eventually(probe);

    // An edit of the policy makes the operator try again whatever was refused.
    await cluster.readiness(await cluster.api.patch(policy, { spec: { holds: { remindEvery: "20m" } } }), "Active");
    await caughtUp();
    await caughtUp();
    assert.deepEqual(await holdEvents(cluster.api, namespace), []);
  });
}

test("25 PDBs that miss a pod never get another cure or age, however slow the reads of their controllers", async (t) => {
  const [namespace, node] = [await cluster.tenant(), await cluster.api.create(aNode(unique("node")))];
  t.after(() => cluster.api.delete(node));
  const missingAPod = async (name: string) => {
    const labels = { app: name };
    const template = { metadata: { labels }, spec: aPod("", "").spec };
    const spec = { replicas: 2, selector: { matchLabels: labels }, template };
    const owner = await cluster.api.create({
      apiVersion: "apps/v1",
      kind: "ReplicaSet",
      metadata: { namespace, name },
      spec,
    });
    await runPod(cluster.api, aPod(namespace, name, { node: node.metadata.name, labels, ...ownedBy(owner) }), 600);
    const pdb = await cluster.api.create({
      ...aPdb(namespace, name),
      spec: { minAvailable: 1, selector: spec.selector },
    });
    return cluster.api.patch(pdb, budgetStatus({ secondsAgo: 600 }), "status");
  };
  const pdbs = await Promise.all(Array.from({ length: 25 }, (_, at) => missingAPod(`web-${at}`)));
  const messages: string[] = [];
  t.after(await cluster.api.watch(`/api/v1/namespaces/${namespace}/events`, (it) => messages.push(it.message ?? "")));
  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url }) => (url.includes("/replicasets/") ? sleep(150, undefined) : undefined);

  const { operator } = await cluster.mirroring(t, EAGER_HOLDS, { proxy });
  await caughtUp();
  // The operator sees these holds begin, so only its Events record that they are younger than the objects say.
  await cluster.api.patch(node, { spec: cordoned(600) });
  for (const pdb of pdbs) await told(pdb, /1 of its pods is missing/);
  const since = await operator.metric("hold_since_timestamp_seconds", { namespace });
  await operator.stop("SIGKILL");
  const restarted = await cluster.launch(t, { proxy });
  await eventually(async () => {
    assert.equal(await restarted.metric("holder_nodes", { namespace, cause: "BudgetUsedUp" }), 20);
    assert.equal(await restarted.metric("hold_since_timestamp_seconds", { namespace }), since);
  });
  await caughtUp();
  assert.deepEqual(
    messages.map((message) => /1 of its pods is missing/.exec(message)?.[0] ?? message),
    pdbs.map(() => "1 of its pods is missing"),
  );
});

test("on a node that expires tomorrow, only a job that has run for longer than that is told, or exports a deadline", async (t) => {
  await withClaims(t);
  const node = unique("node");
  const claim = { ...aNodeClaim(node, node), spec: { expireAfter: "20h", terminationGracePeriod: "1h" } };
  await cluster.api.createAll([aNode(node, {}, KARPENTERS), claim]);
  const job = async (ranSeconds: number, more = {}) => {
    const pod = aPod(await cluster.tenant(), "job", { node, ...DO_NOT_DISRUPT });
    return runPod(
      cluster.api,
      { ...pod, spec: { ...(pod.spec as object), restartPolicy: "Never", ...more } },
      ranSeconds,
    );
  };
  const [short, bounded, long] = [
    await job(600),
    await job(86_400, { activeDeadlineSeconds: 90_000 }),
    await job(86_400),
  ];
  const { operator } = await cluster.mirroring(t, EAGER_HOLDS);
  await told(long, /will be deleted at \S+ if it is still running\./);
  await caughtUp();

  const facts = async ({ metadata: { namespace = "" } }: typeof short) => ({
    events: (await holdEvents(cluster.api, namespace)).length,
    nodes: await operator.metric("held_nodes", { namespace }),
    hasDeadline: (await operator.metric("hold_deadline_timestamp_seconds", { namespace })) > 0,
  });
  assert.deepEqual(await Promise.all([short, bounded, long].map(facts)), [
    { events: 0, nodes: 1, hasDeadline: false },
    { events: 0, nodes: 0, hasDeadline: false },
    { events: 1, nodes: 1, hasDeadline: true },
  ]);
});

test("a hold that begins by time alone, while another holder's owner is being read, is told", async (t) => {
  const { namespace, node, pod } = await blocked(0, aNode(unique("node")));
  const { replicaSet, revision } = await deployed(namespace);
  await cluster.api.patch(pod, { metadata: ownedBy(replicaSet) });
  const made = aPod(namespace, "slow", { node: node.metadata.name, ...ownedBy(await revision("2")) });
  const slow = await runPod(cluster.api, {
    ...made,
    spec: { ...(made.spec as object), terminationGracePeriodSeconds: 3600 },
  });
  await cluster.api.request("DELETE", `/api/v1/namespaces/${namespace}/pods/slow`);
  const file = `${scratchFolder()}/offset`;
  writeFileSync(file, "0");
  const command = [process.execPath, `--import=./scripts/lib/stepped-clock.js?file=${file}`, MAIN];
  const proxy = await cluster.proxy(t);
  // The PDB's hold is too young to be told, so neither its Event nor its timer brings another reconcile.
  await cluster.mirroring(t, { holds: { after: "10m" } }, { proxy, command });
  await caughtUp();

  proxy.rule = ({ url }) => {
    if (url.endsWith(`/${namespace}/replicasets/web-1`)) writeFileSync(file, String(15 * 60_000));
    return undefined;
  };
  await cluster.api.patch(node, { spec: cordoned() });

  await told(slow, /shutting down/);
});

for (const watches of ["keep up", "lag"]) {
  test(`a deleted namespace's cost is dropped, when the watches of its pods and PDBs ${watches}`, async (t) => {
    const { namespace, pod, budget } = await blocked();
    await cluster.api.patch(aNamespace(namespace), { metadata: { labels: { team: "shop" } } });
    const proxy = await cluster.proxy(t);
    const { operator } = await cluster.mirroring(t, { holds: {} }, { proxy, flags: ["--namespace-labels=team"] });
    const isNamed = async () => (await operator.metric("namespace_labels", { namespace, label_team: "shop" })) === 1;
    const costs = async () => (await operator.metric("held_node_seconds_total", { namespace })) > 0;
    await eventually(async () => assert.ok((await costs()) && (await isNamed())));

    const release = proxy.delayWatches(({ url }) => watches === "lag" && /\/pod\w+\?/.test(url));
    for (const object of [pod, budget]) await cluster.api.delete(object);
    if (watches === "keep up") await holdsOf(operator, namespace, 0);
    assert.ok(await costs());
    await cluster.api.delete(aNamespace(namespace));
    await finalize(namespace);
    await eventually(async () => assert.ok(!(await isNamed())));
    if (watches === "lag") await holdsOf(operator, namespace, 1);
    release();

    await eventually(async () => assert.doesNotMatch(await operator.metrics(), new RegExp(namespace)));
  });
}
