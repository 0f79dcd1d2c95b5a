import assert from "node:assert/strict";
import { test } from "node:test";
import {
  anEvent,
  aPdb,
  aPod,
  blockedBy,
  eventually,
  onNode,
  onNodeClaim,
  outcomeOf,
  secondsFromNow,
  unique,
  useCluster,
  warningsOf,
} from "../support/cluster.ts";

const cluster = useCluster();

test("a mirror has the documented fields, and kubectl describe and events --for show it", async (t) => {
  const { policy } = await cluster.mirroring(t);
  const pod = await cluster.pod();
  const { namespace = "", uid } = pod.metadata;
  const pdb = await cluster.api.create(aPdb(namespace, "db"));

  const source = await cluster.block(pod);
  await cluster.block(pdb);

  const { metadata, ...mirror } = await cluster.mirrorOn(pod);
  assert.match(metadata.name, /^web\.[0-9a-f]{16}$/);
  assert.equal(metadata.ownerReferences, undefined);
  assert.deepEqual(metadata.labels, {
    "app.kubernetes.io/managed-by": "event-mirror",
    "eventmirror.dev/policy": policy.metadata.name,
  });
  assert.deepEqual(mirror, {
    apiVersion: "v1",
    kind: "Event",
    involvedObject: { apiVersion: "v1", kind: "Pod", namespace, name: "web", uid },
    related: onNode("node-1"),
    reason: "DisruptionBlocked",
    type: "Normal",
    message: `${blockedBy(pod)} [Node node-1]`,
    source: { component: "karpenter" },
    reportingComponent: "event-mirror",
    reportingInstance: "",
    eventTime: null,
    count: 1,
    firstTimestamp: source.lastTimestamp,
    lastTimestamp: source.lastTimestamp,
  });

  await cluster.mirrorOn(pdb);
  for (const [command, target] of [
    ["describe pod web", pod],
    ["events --for pod/web", pod],
    ["describe pdb db", pdb],
    ["events --for pdb/db", pdb],
  ] as const) {
    assert.ok(
      (await cluster.kubectl(`${command} -n ${namespace}`)).includes(`${blockedBy(target)} [Node node-1]`),
      command,
    );
  }
  assert.equal((await cluster.api.get(source)).metadata.resourceVersion, source.metadata.resourceVersion);
  assert.equal((await cluster.api.get(pod)).metadata.resourceVersion, pod.metadata.resourceVersion);
});

test("a source written through events.k8s.io is followed by related, and its series is the count", async (t) => {
  await cluster.mirroring(t);
  const pod = await cluster.pod();
  const micro = (seconds: number) => secondsFromNow(seconds).replace("Z", ".000000Z");
  const source = await cluster.api.create({
    apiVersion: "events.k8s.io/v1",
    kind: "Event",
    metadata: { namespace: "default", name: unique("new") },
    regarding: { apiVersion: "kyverno.io/v1", kind: "ClusterPolicy", name: "no-root" },
    related: { apiVersion: "v1", kind: "Pod", namespace: pod.metadata.namespace, name: "web", uid: pod.metadata.uid },
    eventTime: micro(0),
    reportingController: "kyverno-scan",
    reportingInstance: "kyverno-0",
    action: "Resource Passed",
    reason: "PolicyViolation",
    type: "Warning",
    note: "runs as root",
  });
  await cluster.mirrorOn(pod, {
    message: "runs as root [ClusterPolicy no-root]",
    source: { component: "kyverno-scan" },
    count: 1,
  });

  const lastObservedTime = micro(30);
  await cluster.api.patch(source, { series: { count: 7, lastObservedTime } });
  await cluster.mirrorOn(pod, {
    count: 7,
    lastTimestamp: lastObservedTime.replace(".000000", ""),
    eventTime: null,
    series: undefined,
  });
});

for (const order of [
  ["Node", "NodeClaim"],
  ["NodeClaim", "Node"],
]) {
  test(`twins give one mirror, which shows the Node: ${order.join(" then ")}`, async (t) => {
    const { operator } = await cluster.mirroring(t);
    const pod = await cluster.pod();
    const times = { firstTimestamp: secondsFromNow(0), lastTimestamp: secondsFromNow(0) };
    const text = (kind: string) =>
      `Cannot disrupt ${kind}: pod "${pod.metadata.namespace}/web" has "karpenter.sh/do-not-disrupt" annotation`;

    for (const kind of order) {
      const involvedObject = kind === "Node" ? onNode("node-1") : onNodeClaim("claim-1");
      const source = await cluster.api.create(anEvent(text(kind), { involvedObject, ...times }));
      await outcomeOf(operator, source, kind === "NodeClaim" && order[0] === "Node" ? "Unchanged" : "Mirrored");
    }
    await cluster.mirrorOn(pod, { message: `${text("Node")} [Node node-1]`, count: 1 });
  });
}

test("one PDB that holds fifty nodes gets one mirror", async (t) => {
  await cluster.mirroring(t, { mirror: { minInterval: "1s" } });
  const pdb = await cluster.api.create(aPdb(await cluster.tenant(), "db"));
  const lastTimestamp = secondsFromNow(0);

  await cluster.api.createAll(
    Array.from({ length: 50 }, (_, n) =>
      anEvent(blockedBy(pdb), { involvedObject: onNode(`node-${99 - n}`), count: 50 - n, lastTimestamp }),
    ),
  );

  await cluster.mirrorOn(pdb, { message: `${blockedBy(pdb)} [Node node-50]`, count: 50 });
});

test("a repeat raises the count at the cost of one request, and a change that says nothing new costs none", async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, { mirror: { minInterval: "0s" } }, { proxy });
  const pod = await cluster.pod();
  const source = await cluster.block(pod);
  await cluster.mirrorOn(pod);
  const costOf = async (change: () => Promise<unknown>) => {
    const before = proxy.requests.length;
    await change();
    return proxy.requests.slice(before).filter(({ url }) => url.includes(pod.metadata.namespace ?? "")).length;
  };

  // Just after a start, a target may still have to be read again.
  let count = 1;
  await eventually(async () => {
    const cost = await costOf(async () => {
      await cluster.api.patch(source, { count: ++count, lastTimestamp: secondsFromNow(1) });
      await cluster.mirrorOn(pod, { count });
    });
    assert.ok(cost <= 1, `a repeat cost ${cost} requests`);
  });
  const cost = await costOf(async () => {
    await cluster.api.patch(source, { metadata: { labels: { touched: "yes" } } });
    await outcomeOf(operator, source, "Unchanged");
  });

  assert.equal(cost, 0);
  assert.ok(
    proxy.requests
      .filter(({ url }) => /pods|poddisruption|\/namespaces(\?|\/[^/]*$)/.test(url))
      .every(({ accept }) => accept.includes("PartialObjectMetadata")),
  );
});

test("a combined Event that changes tenant reaches both, without the other's count", async (t) => {
  await cluster.mirroring(t);
  const [first, second] = [await cluster.pod(), await cluster.pod()];
  const combined = (pod: typeof first) => `(combined from similar events): ${blockedBy(pod)}`;

  const source = await cluster.api.create(
    anEvent(combined(first), { count: 40, firstTimestamp: secondsFromNow(-900) }),
  );
  await cluster.api.patch(source, { message: combined(second), count: 41 });

  for (const pod of [first, second])
    await cluster.mirrorOn(pod, { message: `${blockedBy(pod)} [Node node-1]`, count: 1 });
});

test("a list of two tenants' pods gives each its own entry", async (t) => {
  await cluster.mirroring(t);
  const pods = [await cluster.pod(), await cluster.pod()];
  const entry = (pod: (typeof pods)[number]) => `${pod.metadata.namespace}/web => no instance type fits`;

  await cluster.api.create(anEvent(`Not all pods would schedule, ${pods.map(entry).join(" ")}  and 3 other(s)`));

  for (const pod of pods) {
    const own = `${pod.metadata.namespace}/web (constraints: instance types)`;
    await cluster.mirrorOn(pod, { message: `Not all pods would schedule, ${own} [Node node-1]` });
  }
});

test("overlapping policies write the same words once, under the first one's label", async (t) => {
  const { operator, policy } = await cluster.mirroring(t);
  const pod = await cluster.pod();
  const source = await cluster.block(pod);
  await cluster.mirrorOn(pod);

  await cluster.readiness(await cluster.policy(t, {}, "a-second-policy"), "Active");
  await outcomeOf(operator, source, "Unchanged");
  await cluster.api.patch(source, { count: 2 });

  const mirror = await cluster.mirrorOn(pod, { count: 2 });
  assert.equal(mirror.metadata.labels?.["eventmirror.dev/policy"], policy.metadata.name);
});

test("kill -9 and a restart lose nothing and write nothing again", async (t) => {
  const { operator } = await cluster.mirroring(t);
  const [before, during] = [await cluster.pod(), await cluster.pod()];
  const source = await cluster.block(before, { count: 3 });
  const mirror = await cluster.mirrorOn(before);

  await operator.stop("SIGKILL");
  await cluster.block(during);
  const proxy = await cluster.proxy(t);
  const restarted = await cluster.launch(t, { proxy });

  await cluster.mirrorOn(during);
  await outcomeOf(restarted, source, "Unchanged");
  assert.deepEqual(await cluster.mirrorOn(before), mirror);
  assert.deepEqual(
    proxy.requests.filter(({ url, isEventWrite }) => isEventWrite && !url.includes(during.metadata.namespace ?? "")),
    [],
  );
});

test("a target in default starts no loop", async (t) => {
  const { operator } = await cluster.mirroring(t, { source: { kinds: ["Node", "Pod", "PodDisruptionBudget"] } });
  const pdbs = await cluster.api.createAll([aPdb("default", "one"), aPdb("default", "two")]);
  const source = await cluster.api.create(
    anEvent("Eviction does not support multiple PDBs (PodDisruptionBudget(s)=[default/one default/two])"),
  );
  for (const pdb of pdbs) await cluster.mirrorOn(pdb);

  // The watch is in order, so it has passed the mirrors by the time that it reaches this.
  const marker = await cluster.api.create(anEvent("the end"));
  await outcomeOf(operator, marker, "NoTargetNamed");

  const judged = new Set(
    operator.logs.flatMap((line) => (line.source?.name.startsWith("source") === false ? [line.source.name] : [])),
  );
  assert.deepEqual(
    [...judged].filter((name) => /^(one|two|policy)/.test(name)),
    [],
  );
  await outcomeOf(operator, source, "Mirrored");
  assert.equal((await cluster.api.mirrors("default")).length, 2);
});

test("a recreated pod does not get its predecessor's Event, and gets its own when the source repeats", async (t) => {
  const { operator } = await cluster.mirroring(t);
  const predecessor = await cluster.pod();
  const { namespace = "" } = predecessor.metadata;
  const source = await cluster.block(predecessor);
  await cluster.mirrorOn(predecessor);

  await cluster.api.delete(predecessor);
  const pod = await cluster.api.create(aPod(namespace, "web"));
  const old = await cluster.block(pod, {
    reason: "Old",
    firstTimestamp: secondsFromNow(-60),
    lastTimestamp: secondsFromNow(-60),
  });
  const byUid = await cluster.api.create(
    anEvent("gone", { related: { kind: "Pod", namespace, name: "web", uid: predecessor.metadata.uid } }),
  );
  await outcomeOf(operator, old, "TargetReplaced");
  await outcomeOf(operator, byUid, "TargetReplaced");

  await cluster.api.patch(source, { count: 2, firstTimestamp: secondsFromNow(-30), lastTimestamp: secondsFromNow(10) });
  await eventually(async () => {
    const own = (await cluster.mirrorsOn(pod)).filter(({ involvedObject }) => involvedObject.uid === pod.metadata.uid);
    assert.deepEqual(
      own.map(({ reason, firstTimestamp }) => [reason, firstTimestamp]),
      [["DisruptionBlocked", pod.metadata.creationTimestamp]],
    );
  });
});

test("a static pod's mirror carries the uid that kubectl looks for", async (t) => {
  await cluster.mirroring(t);
  const pod = await cluster.pod({ node: "node-1", annotations: { "kubernetes.io/config.mirror": "abc123" } });

  await cluster.block(pod);

  assert.equal((await cluster.mirrorOn(pod)).involvedObject.uid, "abc123");
  assert.match(await cluster.kubectl(`describe pod web -n ${pod.metadata.namespace}`), /DisruptionBlocked/);
});

test("minInterval lets five writes through at once, holds the rest, and the last state lands", async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator, policy } = await cluster.mirroring(t, { mirror: { minInterval: "1h" } }, { proxy });
  const pod = await cluster.pod();
  const source = await cluster.block(pod);
  for (let count = 1; count <= 5; count++) {
    await cluster.api.patch(source, { count });
    await cluster.mirrorOn(pod, { count });
  }

  for (let count = 6; count <= 9; count++) await cluster.api.patch(source, { count });
  await eventually(async () => assert.equal(await operator.metric("queue_depth", { state: "parked" }), 1));
  await cluster.mirrorOn(pod, { count: 5 });

  await cluster.api.patch(policy, { spec: { mirror: { minInterval: "2s" } } });
  await cluster.mirrorOn(pod, { count: 9 });
  for (let count = 10; count <= 30; count++) await cluster.api.patch(source, { count });
  await cluster.mirrorOn(pod, { count: 30 });
  assert.ok(proxy.requests.filter(({ method }) => method === "PUT").length < 20);
});

test("selectors and opt-outs keep a mirror back, and an opt-out holds from the next repeat", async (t) => {
  const target = {
    namespaceSelector: { matchLabels: { tenant: "yes" } },
    selector: { matchExpressions: [{ key: "tier", operator: "NotIn", values: ["batch"] }] },
  };
  const { operator } = await cluster.mirroring(t, { target });
  const ignore = { annotations: { "eventmirror.dev/ignore": "true" } };
  const tenant = { labels: { tenant: "yes" } };

  for (const [namespace, metadata, outcome] of [
    [{}, {}, "NotSelected"],
    [tenant, { labels: { tier: "batch" } }, "NotSelected"],
    [{ ...tenant, ...ignore }, {}, "OptedOut"],
    [tenant, ignore, "OptedOut"],
  ] as const) {
    const pod = await cluster.api.create(aPod(await cluster.tenant(namespace), "web", metadata));
    await outcomeOf(operator, await cluster.block(pod), outcome);
    assert.deepEqual(await cluster.mirrorsOn(pod), []);
  }

  const pod = await cluster.api.create(aPod(await cluster.tenant(tenant), "web"));
  const source = await cluster.block(pod);
  await cluster.mirrorOn(pod);
  await cluster.kubectl(`annotate namespace ${pod.metadata.namespace} eventmirror.dev/ignore=true`);
  // Sources come through another watch than namespaces, which could overtake it.
  const neighbour = await cluster.api.create(aPod(pod.metadata.namespace ?? "", "neighbour"));
  await eventually(async () => {
    await cluster.block(neighbour);
    assert.ok(operator.logs.some(({ outcome, target }) => outcome === "OptedOut" && target?.name === "neighbour"));
  });
  await cluster.api.patch(source, { count: 2 });
  await outcomeOf(operator, source, "OptedOut");
  await cluster.mirrorOn(pod, { count: 1 });
});

test("someone else's Event under a mirror's name is left alone", async (t) => {
  const { operator } = await cluster.mirroring(t);
  const pod = await cluster.pod();
  const source = await cluster.block(pod);
  const mirror = await cluster.mirrorOn(pod);
  const theirs = await cluster.api.patch(mirror, { metadata: { labels: null }, message: "ours now" });

  await cluster.api.patch(source, { count: 2 });

  assert.match((await outcomeOf(operator, source, "Rejected")).msg, /is not ours/);
  assert.deepEqual(await cluster.api.get(theirs), theirs);
});

test("odd Events end in named outcomes, and the watch goes on", async (t) => {
  const { operator } = await cluster.mirroring(t);
  const pod = await cluster.pod();
  const { namespace = "" } = pod.metadata;
  const terminating = await cluster.pod();
  await cluster.kubectl(`delete namespace ${terminating.metadata.namespace} --wait=false`);

  const cases = [
    [anEvent("", { involvedObject: {}, reason: undefined, source: undefined }), "NoTargetNamed"],
    [anEvent(blockedBy(pod) + "x".repeat(1 << 20)), "TooLarge"],
    [anEvent(Array.from({ length: 1001 }, (_, n) => `pod a/p${n}`).join(" ")), "TooManyTargets"],
    [anEvent("", { related: { kind: "Pod", namespace, name: "../secrets/token" } }), "InvalidTarget"],
    [anEvent("", { related: { kind: "Pod", namespace: "..", name: "web" } }), "InvalidTarget"],
    [anEvent("", { related: { kind: "Secret", namespace, name: "token" } }), "KindNotSelected"],
    [anEvent(blockedBy(pod), { lastTimestamp: secondsFromNow(-7200) }), "TooOld"],
    [anEvent(`pod ${namespace}/absent`), "TargetNotFound"],
    [anEvent("pod no-such-namespace/web"), "TargetNotFound"],
    [anEvent(blockedBy(terminating)), "NamespaceGone"],
  ] as const;
  for (const [event, outcome] of cases) await outcomeOf(operator, await cluster.api.create(event), outcome);

  const timeless = { firstTimestamp: undefined, lastTimestamp: undefined, count: undefined };
  const source = await cluster.api.create(
    anEvent(`\u001b[2J{{reason}}\u0000pod ${namespace}/web\r\n\u202eend`, timeless),
  );
  await cluster.mirrorOn(pod, {
    message: `[2J{{reason}} pod ${namespace}/web end [Node node-1]`,
    count: 1,
    lastTimestamp: source.metadata.creationTimestamp,
  });
  assert.equal(await operator.metric("watch_restarts_total", { reason: "error" }), 0);
});

test("a backlog of megabyte Events hides no source behind it", async (t) => {
  await cluster.clearSources();
  const pod = await cluster.pod();
  for (let n = 0; n < 20; n++) await cluster.api.create(anEvent("x".repeat(1 << 20)));
  await cluster.block(pod, { metadata: { namespace: "default", name: "zzz-last" } });
  await cluster.policy(t);

  const operator = await cluster.launch(t);

  await cluster.mirrorOn(pod);
  await eventually(async () => assert.equal(await operator.metric("outcomes_total", { outcome: "TooLarge" }), 20));
});

test("a backlog at full speed takes about one request for each mirror, and nothing fails", async (t) => {
  await cluster.clearSources();
  const namespaces = await Promise.all(Array.from({ length: 20 }, () => cluster.tenant()));
  const pods = await cluster.api.createAll(
    Array.from({ length: 1000 }, (_, n) => aPod(namespaces[n % 20] ?? "", `pod-${n}`)),
  );
  await cluster.api.createAll(pods.map((pod) => anEvent(blockedBy(pod))));
  await cluster.policy(t);

  const operator = await cluster.launch(t, { flags: ["--qps=0"] });

  await eventually(async () => assert.equal(await operator.metric("outcomes_total", { outcome: "Mirrored" }), 1000));
  assert.deepEqual(warningsOf(operator), []);
  assert.ok((await operator.metric("api_requests_total")) < 1100);
});

test("a namespaceSelector holds while namespaces are read one by one", async (t) => {
  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url }) => (url.startsWith("/api/v1/namespaces?") ? { status: 403 } : undefined);
  const namespaceSelector = { matchExpressions: [{ key: "team", operator: "NotIn", values: ["x"] }] };
  const { operator } = await cluster.mirroring(t, { target: { namespaceSelector } }, { proxy });
  const [excluded, other] = [
    await cluster.api.create(aPod(await cluster.tenant({ labels: { team: "x" } }), "web")),
    await cluster.pod(),
  ];

  await outcomeOf(operator, await cluster.block(excluded), "NotSelected");
  await cluster.block(other);
  await cluster.mirrorOn(other);
});

test("under repeatEvery, new words are written at once, and an early repeat is not, even after a failover", async (t) => {
  const flags = ["--leader-elect"];
  const { operator } = await cluster.mirroring(t, { mirror: { repeatEvery: "2m" } }, { flags });
  const pod = await cluster.pod();
  const source = await cluster.block(pod);
  const first = await cluster.mirrorOn(pod);
  const repeatAfter = (seconds: number) => {
    const lastTimestamp = new Date(Date.parse(first.lastTimestamp ?? "") + seconds * 1000).toISOString();
    return cluster.api.patch(source, { count: seconds, lastTimestamp });
  };

  await repeatAfter(119);
  await outcomeOf(operator, source, "Unchanged");
  const successor = await cluster.launch(t, { flags });
  await operator.stop();
  await outcomeOf(successor, source, "Unchanged");
  await successor.stop();
  const restarted = await cluster.launch(t);
  await outcomeOf(restarted, source, "Unchanged");
  assert.deepEqual(await cluster.mirrorsOn(pod), [first]);

  await repeatAfter(120);
  await cluster.mirrorOn(pod, { count: 120 });
  await outcomeOf(restarted, await cluster.block(pod, { reason: "FailedDraining" }), "Mirrored");
});
