import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { aNode, budgetStatus, cordoned, runPod } from "../../scripts/lib/nodes.ts";
import { MAIN, OperatorProcess, withWrongClock } from "../../scripts/lib/operator.ts";
import { run, scratchFolder } from "../../scripts/lib/processes.ts";
import { aPdb, aPod, eventually, secondsFromNow, unique, useCluster, warningsOf } from "../support/cluster.ts";
import { holdsOn } from "../support/holds.ts";

const cluster = useCluster({ speed: 3 });

function scratchFile(content: string, mode?: number) {
  const file = path.join(scratchFolder(), "file");
  writeFileSync(file, content, { mode });
  return file;
}

test("a missing CRD gives one line with the cure, and mirroring starts when it is installed", async (t) => {
  await cluster.withoutCrd(t);
  const operator = await cluster.launch(t, { kubeconfig: cluster.plane.kubeconfig });
  await eventually(async () => assert.ok((await operator.metric("watch_restarts_total")) >= 3));
  assert.deepEqual(warningsOf(operator), [
    "The EventMirrorPolicy CRD is not installed. Install it with: kubectl apply -f crds",
  ]);
  assert.deepEqual([await operator.probe("healthz"), await operator.probe("readyz")], [200, 503]);

  await cluster.kubectl("apply -f crds");
  await operator.ready();
});

test("a missing RBAC rule gives one line with the rule", async (t) => {
  await cluster.kubectl("create serviceaccount nobody");
  const token = await cluster.plane.tokenFor("default", "nobody");
  const operator = await cluster.launch(t, { kubeconfig: cluster.plane.writeKubeconfig({ user: { token } }) });

  await eventually(async () => assert.ok((await operator.metric("watch_restarts_total")) >= 3));

  const lines = warningsOf(operator).filter((line) => line.includes("eventmirrorpolicies"));
  assert.equal(lines.length, 1);
  assert.match(
    lines[0] ?? "",
    /Grant \{apiGroups: \["eventmirror.dev"\], resources: \["eventmirrorpolicies"\], verbs: \["list"\]\}/,
  );
  assert.ok(!JSON.stringify(operator.logs).includes(token));
});

test("a bad kubeconfig or flag gives one line, exit code 2 and no credential", async () => {
  const good = cluster.plane.kubeconfig;
  const withUser = (user: object) => cluster.plane.writeKubeconfig({ user });
  const exec = (script: string) => withUser({ exec: { command: scratchFile(`#!/bin/sh\n${script}`, 0o755) } });
  const cases: [string[], RegExp, Record<string, string>?][] = [
    [["--kubeconfig", "/no/such/file"], /Cannot read the kubeconfig \/no\/such\/file: ENOENT/],
    [["--kubeconfig", scratchFile("users:\n- user: {token: SECRET\n  ]")], /Cannot read the kubeconfig/],
    [["--kubeconfig", scratchFile("")], /no current context/],
    [["--kubeconfig", good, "--context", "prod"], /no context "prod".*it has: local/],
    [["--kubeconfig", withUser({ tokenFile: "/no/token" })], /Cannot get credentials.*no\/token/],
    [["--kubeconfig", exec("echo SECRET")], /printed no ExecCredential/],
    [["--kubeconfig", exec("exit 1")], /failed with exit code 1/],
    [[], /No kubeconfig at \/no\/a/, { KUBECONFIG: "/no/a" }],
    [["--qps", "-1"], /--qps.*Give a number/],
    [["--metrics-bind-address", "8080"], /Give host:port/],
    [[], /EVENT_MIRROR_LEADER_ELECT.*true or false/, { EVENT_MIRROR_LEADER_ELECT: "maybe" }],
  ];
  for (const [flags, message, env] of cases) {
    const { code, stdout, stderr } = await run(process.execPath, [MAIN, "run", ...flags], {
      env: { PATH: process.env.PATH, HOME: scratchFolder(), ...env },
    });
    assert.match(stderr, message);
    assert.deepEqual(
      [code, stdout, stderr.trimEnd().split("\n").length, stderr.includes("SECRET")],
      [2, "", 1, false],
      stderr,
    );
  }
});

test("a port that is taken gives one line and exit code 1", async () => {
  const flags = [
    "--kubeconfig",
    cluster.plane.kubeconfig,
    "--health-probe-bind-address=0",
    `--metrics-bind-address=127.0.0.1:${cluster.plane.port}`,
  ];
  const { code, stderr } = await run(process.execPath, [MAIN, "run", ...flags]);
  assert.equal(code, 1);
  assert.match(stderr, /^error: Cannot serve on .*Change --metrics-bind-address; 0 turns it off.\n$/);
});

test("an exec plugin's token is used and not asked for again with each request", async (t) => {
  const calls = scratchFile("");
  const credential = JSON.stringify({
    kind: "ExecCredential",
    status: { token: await cluster.plane.tokenFor("event-mirror", "event-mirror") },
  });
  const command = scratchFile(`#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> ${calls}\necho '${credential}'`, 0o755);
  const kubeconfig = cluster.plane.writeKubeconfig({
    user: { exec: { apiVersion: "client.authentication.k8s.io/v1", command } },
  });
  await cluster.mirroring(t, {}, { kubeconfig });

  for (let n = 0; n < 5; n++) {
    const pod = await cluster.pod();
    await cluster.block(pod);
    await cluster.mirrorOn(pod);
  }

  assert.match(readFileSync(calls, "utf8"), /^\{"apiVersion":"client.authentication.k8s.io\/v1".*\n$/);
});

test("KUBECONFIG's files merge as in kubectl, flags come from the environment, and SIGTERM exits 0", async (t) => {
  const loser = cluster.plane.writeKubeconfig({ user: { token: "wrong" }, port: 1 });
  const environment = process.env;
  t.after(() => (process.env = environment));
  process.env = {
    ...environment,
    KUBECONFIG: ["/no/such/file", await cluster.plane.operatorKubeconfig(), loser].join(path.delimiter),
    EVENT_MIRROR_LEADER_ELECT: "true",
  };

  const operator = new OperatorProcess("");
  t.after(() => operator.stop("SIGKILL"));
  await operator.ready();

  await eventually(() => cluster.kubectl("get lease event-mirror -n event-mirror"));
  assert.equal(await operator.stop(), 0);
  assert.deepEqual(warningsOf(operator), []);
});

test("the shipped pod is admitted under restricted, where a careless one is not", async () => {
  const { spec } = JSON.parse(await cluster.kubectl("get deployment event-mirror -n event-mirror -o json"));
  const pod = (podSpec: object): KubeObject => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "event-mirror", name: "probe" },
    spec: podSpec,
  });

  await assert.rejects(
    cluster.api.create(pod({ ...spec.template.spec, securityContext: {} })),
    /violates PodSecurity \\"restricted/,
  );
  await cluster.api.create(pod(spec.template.spec));
  assert.deepEqual([spec.replicas, spec.template.spec.containers[0].securityContext.readOnlyRootFilesystem], [2, true]);
});

test("the shipped ServiceAccount can read no Secret, change no target and delete nothing", async () => {
  const can = (action: string) =>
    cluster.kubectl(`auth can-i ${action} -A --as system:serviceaccount:event-mirror:event-mirror`).then(
      () => true,
      () => false,
    );
  assert.ok(await can("create events"));
  for (const action of [
    "get secrets",
    "get configmaps",
    "patch pods",
    "update pdb",
    "delete events",
    "update eventmirrorpolicies",
    "update leases",
  ]) {
    assert.equal(await can(action), false, action);
  }
});

test("policies stop when their CRD is deleted while their watch is down, and new ones start when it is back", async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, {}, { proxy });
  const sourceWatches = () => proxy.openWatches.filter(({ url }) => url.includes("/default/events"));
  proxy.rule = ({ url }) => (url.includes("/eventmirrorpolicies") ? { status: 503 } : undefined);
  proxy.cut();
  // An outage alone stops nothing.
  const [before, after] = [await cluster.pod(), await cluster.pod()];
  await cluster.block(before);
  await cluster.mirrorOn(before);

  await cluster.withoutCrd(t);
  proxy.rule = undefined;

  await eventually(async () => assert.deepEqual([sourceWatches(), await operator.metric("policy_ready")], [[], 0]));
  await cluster.block(after);
  await cluster.plane.install();
  await cluster.policy(t, { mirror: { reason: "Again" } });
  await cluster.mirrorOn(after, { reason: "Again" });
});

for (const [name, minutes] of Object.entries({ ahead: 10, behind: -10 })) {
  const command = withWrongClock(minutes);

  test(`with a clock ten minutes ${name}, a fresh Event is mirrored and does not lower the mirror's count`, async (t) => {
    const { operator } = await cluster.mirroring(t, { source: { maxAge: "5m" } });
    const pod = await cluster.pod();
    await cluster.block(pod, { count: 50 });
    await cluster.mirrorOn(pod, { count: 50 });
    await operator.stop();
    await cluster.clearSources();

    const lastTimestamp = secondsFromNow(2);
    await cluster.block(pod, { count: 1, lastTimestamp });
    await cluster.launch(t, { command });

    await cluster.mirrorOn(pod, { count: 50, lastTimestamp });
  });

  test(`with a clock ten minutes ${name}, a healthy drain is not accused, and a stuck one is reported`, async (t) => {
    const { blocked, told, eventsOn, holdsOf, caughtUp } = holdsOn(cluster);
    const stuck = await blocked(400);
    // The drain has just evicted one of two pods, and the PDB makes it wait for the replacement.
    const [namespace, node] = [await cluster.tenant(), unique("node")];
    await cluster.api.create(aNode(node, cordoned()));
    await runPod(cluster.api, aPod(namespace, "web-0", { node, labels: { app: "web" } }), 3600);
    await cluster.api.create(aPod(namespace, "web-2", { labels: { app: "web" } }));
    const spec = { maxUnavailable: 1, selector: { matchLabels: { app: "web" } } };
    const pdb = await cluster.api.create({ ...aPdb(namespace, "web"), spec });
    await cluster.api.patch(pdb, budgetStatus({ pods: 2, desired: 1, healthy: 1 }), "status");

    const { operator } = await cluster.mirroring(t, { holds: {} }, { command });

    const { lastTimestamp = "" } = await told(stuck.budget);
    assert.ok(Math.abs(Date.parse(lastTimestamp) - Date.now()) < 120_000, lastTimestamp);
    await holdsOf(operator, namespace, 1);
    await caughtUp();
    assert.deepEqual(await eventsOn(pdb, "HoldingNode"), []);
  });
}
