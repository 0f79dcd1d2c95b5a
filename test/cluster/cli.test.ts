import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { parse } from "yaml";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { addConsolidatableNode, aNodePool, asBatchPod } from "../../scripts/lib/node-pools.ts";
import { DO_NOT_DISRUPT, runPod } from "../../scripts/lib/nodes.ts";
import { freePort } from "../../scripts/lib/processes.ts";
import {
  aNamespace,
  anEvent,
  aPdb,
  aPod,
  aPolicy,
  eventually,
  onNode,
  secondsFromNow,
  unique,
  useCluster,
} from "../support/cluster.ts";
import { defineKind, ownedBy } from "../support/kinds.ts";
import { CASES } from "../support/decide.ts";
import { cli, explained, FOLDER, saved, type Item } from "../unit/cli/support.ts";

const cluster = useCluster();
beforeEach(() => cluster.clearEvents());

const asAdmin = () => ["--kubeconfig", cluster.plane.kubeconfig];
const outcomes = (items: Item[]) => items.map(({ target, outcome }) => `${target?.name ?? "-"} ${outcome}`).sort();

/** Flags for a user who may get and list these resources: in one namespace if given, and else in all. */
async function asReaderOf(resources: string, namespace?: string, port?: number) {
  const [name, home] = [unique("reader"), namespace ?? "default"];
  await cluster.kubectl(`create serviceaccount ${name} -n ${home}`);
  await cluster.kubectl(`create clusterrole ${name} --verb=get,list --resource=${resources}`);
  const binding = namespace ? "rolebinding" : "clusterrolebinding";
  await cluster.kubectl(`create ${binding} ${name} -n ${home} --clusterrole=${name} --serviceaccount=${home}:${name}`);
  await eventually(() =>
    cluster.kubectl(`auth can-i list events -n ${home} --as=system:serviceaccount:${home}:${name}`),
  );
  const token = await cluster.plane.tokenFor(home, name);
  return ["--kubeconfig", cluster.plane.writeKubeconfig({ user: { token }, namespace, port })];
}

test("explain needs only read rights and no CRD, looks targets up, and writes nothing", async (t) => {
  await cluster.withoutCrd(t);
  const pod = await cluster.pod();
  const { namespace = "" } = pod.metadata;
  const shy = await cluster.api.create(aPod(namespace, "shy", { annotations: { "eventmirror.dev/ignore": "true" } }));
  for (const target of [pod, shy, aPod(namespace, "gone")]) await cluster.block(target);
  await cluster.block(pod, { firstTimestamp: secondsFromNow(-7200), lastTimestamp: secondsFromNow(-7200) });

  const { code, items, stderr } = await explained(await asReaderOf("events,pods,namespaces"));
  assert.deepEqual(outcomes(items.filter(({ source }) => source.name.startsWith("source-"))), [
    "- TooOld",
    "gone TargetNotFound",
    "shy OptedOut",
    "web DryRun",
  ]);
  assert.match(stderr, /default policy, spec: \{\}/);
  assert.equal(code, 0);

  const { stdout } = await cli(["explain", ...asAdmin()]);
  assert.match(stdout, /event-mirror is not installed/);
  assert.match(stdout, /OptedOut .* Pod\/shy .* eventmirror.dev\/ignore/);
  assert.match(stdout, /1 +TooOld .*raise source.maxAge/);
  assert.deepEqual(await cluster.api.mirrors(), []);
});

test("a lookup or a namespace that is forbidden is named, and hides nothing else", async () => {
  const pod = await cluster.pod();
  await cluster.block(await cluster.api.create(aPdb(pod.metadata.namespace ?? "", "db")));
  await cluster.block(pod);

  const lookup = await explained(await asReaderOf("events,pods,namespaces"));
  assert.deepEqual(outcomes(lookup.items.filter(({ target }) => target)), ["db Forbidden", "web DryRun"]);
  assert.match(lookup.items.find(({ outcome }) => outcome === "Forbidden")?.why ?? "", /Grant .*poddisruptionbudgets/);
  assert.equal(lookup.code, 1);

  const list = await explained(await asReaderOf("events", "default"));
  assert.deepEqual(outcomes(list.items.filter(({ target }) => target)), ["db Forbidden", "web Forbidden"]);
  assert.match(list.stderr, /error: Cannot list events in kube-system: 403/);
});

test("explain -n looks up nothing in other namespaces, so it needs no rights there", async () => {
  const [mine, theirs] = [await cluster.pod(), await cluster.pod()];
  const { namespace = "" } = mine.metadata;
  for (const pod of [mine, theirs]) await cluster.block(pod);
  const asTenant = await asReaderOf("events,pods,namespaces", namespace);
  await cluster.kubectl(`create clusterrole ${namespace} --verb=list --resource=events`);
  const group = `system:serviceaccounts:${namespace}`;
  await cluster.kubectl(`create clusterrolebinding ${namespace} --clusterrole=${namespace} --group=${group}`);

  await eventually(async () => {
    const { code, items, stdout, stderr } = await explained([...asTenant, `-n=${namespace}`]);
    assert.deepEqual({ code, outcomes: outcomes(items) }, { code: 0, outcomes: ["web DryRun"] });
    assert.ok(!(stdout + stderr).includes(theirs.metadata.namespace ?? ""));
  });
});

test("explain -n names no other namespace: as a source, in a note, in an error or in a message", async () => {
  const [pod, other, closed] = [await cluster.pod(), await cluster.tenant(), await cluster.tenant()];
  const { namespace = "" } = pod.metadata;
  for (const name of ["web", "gone"]) {
    const metadata = { namespace: other, name: `merger.${name}` };
    const involvedObject = { kind: "Deployment", namespace: other, name: "merger" };
    await cluster.api.create(anEvent(`pod ${namespace}/${name} waits for ${closed}/db`, { metadata, involvedObject }));
  }
  const policy = aPolicy("wide", { source: { namespaces: [other, closed], kinds: ["Deployment"] } });
  const args = ["explain", "-n", namespace, "--policy", saved("wide.json", policy)];
  const asTenant = await asReaderOf("events,pods,namespaces", namespace);
  const group = `system:serviceaccounts:${namespace}`;
  await cluster.kubectl(`create role events -n ${other} --verb=list --resource=events`);
  await cluster.kubectl(`create rolebinding events -n ${other} --role=events --group=${group}`);

  for (const as of [asAdmin(), asTenant]) {
    for (const format of ["table", "wide", "json"]) {
      await eventually(async () => {
        const { stdout, stderr } = await cli([...args, ...as, "-o", format]);
        assert.match(stdout, /web waits for[^]*TargetNotFound|TargetNotFound[^]*web waits for/);
        assert.doesNotMatch(stdout + stderr, new RegExp(`${other}|${closed}|merger`));
      });
    }
  }
});

test("explain -n shows a tenant who may not read the sources what has been mirrored, and says so", async () => {
  const pod = await cluster.pod();
  const { namespace = "" } = pod.metadata;
  await cluster.api.create(aBlockOn(pod));
  const asTenant = [...(await asReaderOf("events", namespace)), "-n", namespace];

  const { code, items, stderr } = await explained(asTenant);
  assert.deepEqual({ code, outcomes: outcomes(items) }, { code: 0, outcomes: ["web Mirrored"] });
  assert.match(stderr, /^note: You may not list the Events that mirrors are made from/);

  const tried = await explained([...asTenant, "--policy", saved("tried.json", aPolicy("tried"))]);
  assert.deepEqual({ code: tried.code, stdout: tried.stdout }, { code: 1, stdout: "" });
  assert.match(tried.stderr, /Cannot list Events outside this namespace: 403/);
});

test("report takes its flags before the command, and prints wide and as YAML", async () => {
  const pod = await cluster.pod();
  const { metadata } = await cluster.api.create(aBlockOn(pod));
  const printed = async (format: string) =>
    (await cli([...asAdmin(), `-n=${metadata.namespace}`, "report", `-o=${format}`])).stdout;

  assert.match(
    await printed("wide"),
    new RegExp(`\nPod/web .* 1 +Normal +karpenter +karpenter +${metadata.name} +held`),
  );
  assert.deepEqual(parse(await printed("yaml"), { version: "1.1" }), JSON.parse(await printed("json")));
});

test("kubectl cluster-info dump is read as JSON, as YAML and as a folder", async () => {
  await cluster.block(aPod("shop", "web"));
  await cluster.kubectl(`cluster-info dump --output-directory=${FOLDER}/dump`);
  const dumps = [await cluster.kubectl("cluster-info dump"), await cluster.kubectl("cluster-info dump -o yaml")];

  for (const file of ["dump", ...dumps.map((dump, at) => saved(`dump-${at}`, dump))]) {
    const { code, stderr, items } = await explained(["-f", file]);
    assert.equal(code, 0, stderr);
    assert.deepEqual(outcomes(items.filter(({ target }) => target)), ["web DryRun"]);
  }
});

test("explain follows the pods on a node, and their owners", async () => {
  const namespace = await cluster.tenant();
  const owner = await cluster.api.create<KubeObject>({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace, name: "owner" },
  });
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", ...owner.metadata, controller: true }];
  await cluster.api.create(aPod(namespace, "web", { node: "node-9", ownerReferences }));
  await cluster.api.create(anEvent("Rebooted", { reason: "Rebooted", involvedObject: onNode("node-9") }));

  const spec = { source: { reasons: ["Rebooted"] }, find: { podsOnNode: {} }, target: { owner: "Top" } };
  const { items } = await explained([...asAdmin(), "--policy", saved("policy.json", aPolicy("reboots", spec))]);
  assert.deepEqual(
    items.map(({ target, message }) => `${target?.name}: ${message}`),
    ["web: Rebooted [Node node-9]", "owner: Pod web: Rebooted [Node node-9]"],
  );
});

test("many targets in one namespace do not cost a read each", async () => {
  const namespace = await cluster.tenant();
  const pods = await cluster.api.createAll(Array.from({ length: 40 }, (_, at) => aPod(namespace, `web-${at}`)));
  await Promise.all(pods.map((pod) => cluster.block(pod)));
  const podRequests = async () =>
    (await cluster.api.request<string>("GET", "/metrics"))
      .split("\n")
      .filter((line) => /^apiserver_request_total.*resource="pods".*verb="(GET|LIST)"/.test(line))
      .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);

  const before = await podRequests();
  const { items } = await explained(asAdmin());
  assert.equal(items.filter(({ outcome }) => outcome === "DryRun").length, 40);
  assert.ok((await podRequests()) - before < 10);
});

test("explain waits out a busy server, and sends nothing but reads", async (t) => {
  await cluster.block(await cluster.pod());
  const proxy = await cluster.proxy(t);
  const refused = new Set<string>();
  proxy.rule = ({ url }) => (refused.size < refused.add(url).size ? { status: 429, body: "busy" } : undefined);

  const { code, items } = await explained(await asReaderOf("events,pods,namespaces", undefined, proxy.port));
  assert.deepEqual(outcomes(items.filter(({ target }) => target)), ["web DryRun"]);
  assert.deepEqual(new Set(proxy.requests.map(({ method }) => method)), new Set(["GET"]));
  assert.equal(code, 0);
});

test("a server that cannot be reached is a failure, and not wrong usage", async () => {
  const kubeconfig = cluster.plane.writeKubeconfig({ user: { token: "x" }, port: await freePort() });
  for (const command of ["explain", "report"]) {
    const { code, stdout, stderr } = await cli([command, "--kubeconfig", kubeconfig]);
    assert.match(stderr, /^error: Cannot reach the API server at .*\n$/);
    assert.deepEqual({ code, stdout }, { code: 1, stdout: "" });
  }
});

test("once installed, explain goes by the cluster's policies, and says which do nothing", async (t) => {
  await cluster.block(await cluster.pod());
  await cluster.policy(t, { source: { components: ["karpenter"] }, target: { kinds: ["Pod", "Widget"] } }, "working");
  await cluster.policy(t, { suspend: true }, "paused");
  await cluster.policy(t, { find: { patterns: [{ regex: "(?P<name>" }] } }, "broken");

  const { items, stderr } = await explained(asAdmin());
  assert.deepEqual(
    items.map(({ policy, outcome }) => `${policy} ${outcome}`),
    ["working DryRun"],
  );
  assert.match(stderr, /Policy paused is suspended/);
  assert.match(stderr, /Policy broken is invalid.*spec.find.patterns\[0\].regex/);
  assert.match(stderr, /Policy working: .*the cluster serves no kind Widget/);

  const fromFile = await explained(["-f", "-", ...asAdmin()], await cluster.kubectl("get events -o json"));
  assert.deepEqual(fromFile.items, items);
});

test("explain on saved Events, from either API, names the targets and text that the operator then writes", async (t) => {
  const cases = CASES.filter(({ spec }) => Object.keys(spec).length === 0);
  const targets = new Map(cases.flatMap((it) => it.targets).map((it) => [`${it.kind} ${it.namespace}/${it.name}`, it]));
  for (const namespace of new Set([...targets.values()].map((target) => target.namespace))) {
    if (!["default", "kube-system"].includes(namespace)) await cluster.api.create(aNamespace(namespace));
  }
  await cluster.api.createAll(
    [...targets.values()].map((it) => (it.kind === "Pod" ? aPod : aPdb)(it.namespace, it.name)),
  );
  await cluster.api.createAll(
    cases.map(({ id, event }) => anEvent("", { ...event, metadata: { ...event.metadata, name: id } })),
  );

  const forms = ["events -o json", "events -o yaml", "events.events.k8s.io -o json", "events.events.k8s.io -o yaml"];
  const files = [];
  for (const form of forms) files.push(await cluster.kubectl(`get -A ${form}`));
  const [{ items } = { items: [] }, ...others] = await Promise.all(files.map((file) => explained("-f -", file)));
  for (const other of others) assert.deepEqual(other.items, items);
  const promised = items.filter(({ outcome }) => outcome === "DryRun");
  const table = (await cli("explain -f -", files[0])).stdout;
  assert.ok(promised.length > 30);

  await cluster.policy(t);
  await cluster.launch(t);
  const lineOf = (on: Partial<Item["target"]>, message = "") => `${on?.kind} ${on?.namespace}/${on?.name}: ${message}`;
  // Twins are an item each, and one mirror in the words of either.
  const gist = (line: string) => line.replace(/ \[[^[]*$/, "").replace(/\b(nodeclaim|machine|node)\b/gi, "node");
  const expected = promised.map(({ target, message }) => lineOf(target, message));
  await eventually(async () => {
    const mirrors = (await cluster.api.mirrors()).filter(({ involvedObject }) => involvedObject.namespace);
    const written = mirrors.map(({ involvedObject, message }) => lineOf(involvedObject, message));
    assert.deepEqual(new Set(written.map(gist)), new Set(expected.map(gist)));
    for (const line of written) assert.ok(expected.includes(line), line);
    for (const { message } of mirrors) assert.ok(table.includes(`${message}\n`), message);
    assert.match(table, new RegExp(`would give ${mirrors.length} mirrors`));
  });
});

test("report shows a tenant their own mirrors, with their own rights, and nobody else's", async (t) => {
  const { policy } = await cluster.mirroring(t);
  const [mine, theirs] = [await cluster.pod(), await cluster.pod()];
  const { namespace = "", uid } = mine.metadata;
  const asTenant = await asReaderOf("events", namespace);
  assert.match((await cli(["report", ...asTenant])).stdout, /^No mirrors in namespace team-/);

  for (const pod of [mine, theirs]) await cluster.block(pod);
  const [mirror] = [await cluster.mirrorOn(mine), await cluster.mirrorOn(theirs)];

  assert.deepEqual(JSON.parse((await cli(["report", "-o", "json", ...asTenant])).stdout), [
    {
      mirror: { namespace, name: mirror.metadata.name },
      target: { apiVersion: "v1", kind: "Pod", namespace, name: "web", uid },
      policy: policy.metadata.name,
      component: "karpenter",
      type: "Normal",
      reason: "DisruptionBlocked",
      message: mirror.message,
      count: 1,
      firstSeen: mirror.firstTimestamp,
      lastSeen: mirror.lastTimestamp,
      active: true,
    },
  ]);
  assert.match(
    (await cli(["report", ...asTenant])).stdout,
    /^OBJECT +REASON +FIRST SEEN +LAST SEEN +MESSAGE\nPod\/web +DisruptionBlocked +\w+ +\w+ +Pod has .*\n$/,
  );
  for (const elsewhere of [["-A"], ["-n", theirs.metadata.namespace ?? ""]]) {
    const { code, stderr } = await cli(["report", ...elsewhere, ...asTenant]);
    assert.match(stderr, /^error: Cannot list events.*: 403/);
    assert.equal(code, 1);
  }
});

test("report -A ranks namespaces by their oldest reported block, and prints their text as text", async () => {
  // A target's first time is never before its creation, so only mirrors written by hand can be this old.
  const labels = { "app.kubernetes.io/managed-by": "event-mirror", "eventmirror.dev/policy": "old" };
  for (const [namespace, firstHours, lastHours] of [
    ["rank-over", 9, 0.5],
    ["rank-recent", 2, 0],
    ["rank-spot", 50, 0],
    ["rank-worst", 26, 0],
  ] as const) {
    await cluster.api.create(aNamespace(namespace));
    await cluster.api.create(
      anEvent("\x1b[2Jheld [Node a]", {
        metadata: { namespace, name: "web.1", labels },
        reason: namespace === "rank-spot" ? "SpotInterrupted" : "DisruptionBlocked",
        involvedObject: { kind: "Pod", namespace, name: "web" },
        firstTimestamp: secondsFromNow(-3600 * firstHours),
        lastTimestamp: secondsFromNow(-3600 * lastHours),
      }),
    );
  }

  const { stdout } = await cli(["report", "-A", ...asAdmin()]);
  const ranking = stdout.slice(0, stdout.indexOf("\n\n")).split("\n");
  assert.match(ranking[1] ?? "", /^rank-worst +1d2h +1 +DisruptionBlocked$/);
  assert.match(ranking[2] ?? "", /^rank-recent +2h/);
  assert.match(ranking[3] ?? "", /^rank-spot +- +1 +SpotInterrupted$/);
  assert.match(ranking[4] ?? "", /^rank-over +- +0/);
  assert.match(stdout, /may have come and gone.* event-mirror holds -A\n$/);
  assert.ok(stdout.includes("held [Node a]") && !stdout.includes("\x1b"));
});

test("report leaves out the Events of holds, and points to the command for them", async () => {
  const namespace = await cluster.tenant();
  const labels = { "app.kubernetes.io/managed-by": "event-mirror", "eventmirror.dev/policy": "node-holds" };
  await cluster.api.create(
    anEvent("This pod keeps node a from draining.", {
      metadata: { namespace, name: "web.1", labels },
      involvedObject: { kind: "Pod", namespace, name: "web" },
      reason: "HoldingNode",
      source: { component: "event-mirror" },
    }),
  );

  const { stdout } = await cli(["report", "-n", namespace, ...asAdmin()]);

  assert.match(stdout, new RegExp(`^No mirrors .* event-mirror holds -n ${namespace}\n$`));
});

/** A mirror of a block, as the operator would have left it. */
function aBlockOn({ kind, metadata: { namespace, name, uid } }: KubeObject, message = "held") {
  const labels = { "app.kubernetes.io/managed-by": "event-mirror", "eventmirror.dev/policy": "karpenter" };
  return anEvent(message, {
    metadata: { namespace, name: unique(name), labels },
    involvedObject: { kind, namespace, name, uid },
  });
}

test("report does not rank a pod that has finished or been deleted, if it may list pods", async () => {
  const namespace = await cluster.tenant();
  const create = (name: string, metadata = {}) => cluster.api.create(aPod(namespace, name, metadata));
  const [done, failed, deleted, replaced] = [
    await create("done"),
    await create("failed"),
    await create("deleted"),
    await create("replaced"),
  ];
  const leaving = await create("leaving", { finalizers: ["example.invalid/wait"] });
  const owner = (name: string) => ({ apiVersion: "batch/v1", kind: "Job", metadata: { namespace, name, uid: name } });
  const ended = [done, failed, deleted, replaced, leaving].map((pod) => aBlockOn(pod));
  await cluster.api.createAll([...ended, aBlockOn(owner("over"), "Pod done: held")]);
  await cluster.api.patch(done, { status: { phase: "Succeeded" } }, "status");
  await cluster.api.patch(failed, { status: { phase: "Failed" } }, "status");
  for (const pod of [deleted, replaced, leaving]) await cluster.api.delete(pod);
  await create("replaced");
  const rankOf = async (as: string[]) =>
    new RegExp(`^${namespace} +(\\S+) +(\\d+) `, "m")
      .exec((await cli(["report", "-A", ...as])).stdout)
      ?.slice(1)
      .join(" ");

  assert.equal(await rankOf(asAdmin()), "- 0");
  const withoutPods = await asReaderOf("events");
  assert.match((await rankOf(withoutPods)) ?? "", /^\d\w+ 6$/);
  assert.match((await cli(["report", "-A", ...withoutPods])).stderr, /may not list pods/);

  await create("static", { node: "node-1", annotations: { "kubernetes.io/config.mirror": "hash" } });
  await cluster.api.createAll([
    aBlockOn(await create("running", ownedBy(owner("busy")))),
    aBlockOn(aPod(namespace, "static", { uid: "hash" })),
    // The mirror names a pod that has ended, and stands for the Job's other pod too.
    aBlockOn(owner("busy"), "Pod done: held"),
    aBlockOn(await cluster.api.create(aPdb(namespace, "db"))),
  ]);

  const { stdout } = await cli(["report", ...(await asReaderOf("events,pods", namespace))]);
  const rows = stdout.trimEnd().split("\n").slice(1);
  assert.deepEqual(
    rows.map((row) => row.includes("(pod ended)")),
    [false, false, false, false, true, true, true, true, true, true],
  );
  assert.deepEqual(
    rows
      .slice(0, 4)
      .map((row) => row.split(" ")[0])
      .sort(),
    ["Job/busy", "Pod/running", "Pod/static", "PodDisruptionBudget/db"],
  );
});

test("report still ranks a terminating pod that a drain waits for", async () => {
  const namespace = await cluster.tenant();
  const pod = await cluster.api.create(aPod(namespace, "leaving", { finalizers: ["example.invalid/wait"] }));
  await cluster.api.createAll([aBlockOn(pod), { ...aBlockOn(pod), reason: "CordonAndDrainError" }]);
  await cluster.api.delete(pod);

  const { stdout } = await cli(["report", "-n", namespace, ...asAdmin()]);

  assert.match(stdout, /CordonAndDrainError +\d[^]*DisruptionBlocked \(pod ended\)/);
});

test("report reads the pods of many namespaces with one request", async (t) => {
  const pods = await Promise.all(Array.from({ length: 12 }, () => cluster.pod()));
  await cluster.api.createAll(pods.map((pod) => aBlockOn(pod)));
  for (const pod of pods.slice(1)) await cluster.api.delete(pod);
  const proxy = await cluster.proxy(t);

  const { stdout } = await cli(["report", "-A", ...(await asReaderOf("events,pods", undefined, proxy.port))]);

  const isRanked = ({ metadata }: KubeObject) => new RegExp(`^${metadata.namespace} +\\d`, "m").test(stdout);
  assert.deepEqual(pods.filter(isRanked), pods.slice(0, 1));
  assert.equal(proxy.requests.filter(({ url }) => url.includes("/pods")).length, 1);
});

test("a tenant's view does not quote a broken policy, which may name another tenant", async (t) => {
  await cluster.policy(t, { find: { patterns: [{ regex: "(?P<namespace>rival/(?P<name>\\S+)" }] } });

  const [whole, view] = [await cli(["explain", ...asAdmin()]), await cli(["explain", "-n", "shop", ...asAdmin()])];

  assert.match(whole.stdout, /is invalid.*rival/);
  assert.match(view.stdout, /is invalid/);
  assert.doesNotMatch(view.stdout + view.stderr, /rival/);
});

test("completion offers the namespaces of the cluster that the flags name, to those who may list them", async () => {
  const { namespace = "" } = (await cluster.pod()).metadata;
  const offered = (flags: string[], typed: string) => cli(["__complete", ...flags, "holds", "-n", typed]);
  assert.ok((await offered(asAdmin(), "")).stdout.split("\n").includes(namespace));
  assert.equal((await offered(asAdmin(), "kube-s")).stdout, "kube-system\n:4\n");

  const { code, stdout, stderr } = await offered(await asReaderOf("events", namespace), "");
  assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: ":4\n", stderr: "" });
});

test("holds --consolidation -n counts every namespace's pods, and gives no all-clear without the NodePools", async (t) => {
  for (const kind of ["NodeClaim", "NodePool"]) {
    const { metadata } = await defineKind(cluster, "karpenter.sh/v1", kind, "Cluster");
    t.after(() => cluster.kubectl(`delete crd ${metadata.name}`));
  }
  t.after(() => cluster.kubectl("delete nodes -l karpenter.sh/nodepool"));
  const [mine, theirs] = [unique("team"), unique("team")];
  await cluster.api.createAll([aNamespace(mine), aNamespace(theirs), aNodePool("general")]);
  for (const name of ["idle", "busy"]) await addConsolidatableNode(cluster.api, name, "general");
  await runPod(cluster.api, asBatchPod(aPod(mine, "job", { node: "idle", ...DO_NOT_DISRUPT }), 2));
  await runPod(cluster.api, asBatchPod(aPod(theirs, "first", { node: "busy" }), 5));
  const holds = (user: string[]) => cli(["holds", "--consolidation", "-n", mine, "--exit-code", ...user]);

  const held = await holds(asAdmin());
  assert.match(held.stdout, /keeps 6 cores idle on 1 underused node/, held.stderr);
  assert.ok(held.code === 3 && !held.stdout.includes(theirs), held.stdout);

  const blind = await holds(await asReaderOf("events,nodes,pods,pdb,nodeclaims.karpenter.sh"));
  assert.match(blind.stderr, /You cannot list NodePools[^]*Not judged: node busy and idle/);
  assert.equal(blind.code, 1);

  await runPod(cluster.api, asBatchPod(aPod(theirs, "second", { node: "busy" }), 2));
  assert.equal((await holds(asAdmin())).code, 0);
});
