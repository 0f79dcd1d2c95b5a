import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { beforeEach, test, type TestContext } from "node:test";
import { parse } from "yaml";
import type { KubeObject } from "../../scripts/lib/api.ts";
import {
  aDriftedClaim,
  aNode,
  budgetStatus,
  cordoned,
  DO_NOT_DISRUPT,
  judgedBudget,
  runPod,
} from "../../scripts/lib/nodes.ts";
import { startAlertmanager } from "../support/alertmanager.ts";
import {
  aCustomKind,
  aNodeClaim,
  anEvent,
  aPdb,
  aPod,
  blockedBy,
  eventually,
  secondsFromNow,
  unique,
  useCluster,
} from "../support/cluster.ts";
import { stagePool, stalledRoll } from "../support/pool.ts";
import { alertmanagerProgram, prometheusProgram } from "../support/programs.ts";
import { Prometheus, type Series } from "../support/prometheus.ts";

const { file, skip } = await prometheusProgram();
const alertmanager = alertmanagerProgram();
const cluster = useCluster();
// The gauges and the alerts go by every mirror in the cluster.
beforeEach(async () => {
  await cluster.clearEvents();
  // A killed leader leaves its Lease to run out.
  await cluster.api.request("DELETE", "/apis/coordination.k8s.io/v1/namespaces/event-mirror/leases");
});

const HOUR = 3600;
const HOLD_PANELS = [
  "Nodes held",
  "Longest holds",
  "Nearest deadlines",
  "Nodes held over time",
  "Due nodes",
  "Due nodes with no holder",
  "Delayed nodes",
  "Top holders",
  "Node-hours lost by team",
  "Idle cores by team",
  "Idle cores by namespace",
  "Idle GPUs by team",
  "Idle GPUs by namespace",
  "Who keeps underused nodes",
  "Idle core-hours by team",
  "Would-be holders by team",
  "Who would hold a node",
];
const OURS = { namespace: "event-mirror" };
const dashboard = JSON.parse(readFileSync("manifests/prometheus/grafana-dashboard.json", "utf8"));
const variable = (name: string) => dashboard.templating.list.find((item: { name: string }) => item.name === name);

/** A panel's queries, as Grafana would fill them in. */
function queriesOf(title: string, namespace: string = variable("namespace").allValue): string[] {
  return dashboard.panels
    .find((panel: { title: string }) => panel.title === title)
    .targets.map(({ expr }: { expr: string }) =>
      expr
        .replaceAll("$namespace", namespace)
        .replaceAll("$tenant_label", variable("tenant_label").current.value)
        .replaceAll("$team_label", variable("team_label").current.value)
        .replaceAll("$__range", "1m")
        .replaceAll("$blocking", variable("blocking").query)
        .replaceAll("$__rate_interval", "1m"),
    );
}

/** Returns a function that waits until a panel shows exactly these series, apart from those that are 0. */
function panelsOf(prometheus: Prometheus) {
  return (title: string, expected: object[], round = (value: number) => value) =>
    eventually(async () => {
      const series = await prometheus.query(queriesOf(title).join());
      const shown = series.flatMap(({ labels, value }) => (value ? { ...labels, value: round(value) } : []));
      assert.deepEqual(new Set(shown), new Set(expected), title);
    });
}

function namespacesOffered(prometheus: Prometheus) {
  const query = variable("namespace").query.replace("$tenant_label", variable("tenant_label").current.value);
  const [, series = "", label] = /^label_values\((.+), (\w+)\)$/.exec(query) ?? [];
  return prometheus.get(`label/${label}/values`, { "match[]": series });
}

/** A mirror is never older than its target, so a block that began hours ago is left as an earlier leader would. */
async function backdate(target: KubeObject, hours: number) {
  await cluster.api.patch(await cluster.mirrorOn(target), { firstTimestamp: secondsFromNow(-hours * HOUR) });
}

/** Karpenter's nodes, with these NodeClaims. They go when the test ends, and their pods then hold nothing. */
async function karpenterNodes(t: TestContext, ...claims: KubeObject[]) {
  await cluster.kubectl("apply -f -", JSON.stringify(aCustomKind("karpenter.sh/v1", "NodeClaim", "Cluster")));
  t.after(() => cluster.kubectl("delete nodes,nodeclaims --all"));
  const labels = { "karpenter.sh/nodepool": "default" };
  for (const claim of claims) {
    await cluster.api.create(aNode(claim.metadata.name, {}, { labels }));
    await eventually(() => cluster.api.create(claim));
  }
}

/** A budget that needs its only pod, and has for five hours. */
async function stuckBudget(namespace: string, name: string, node: string) {
  await runPod(cluster.api, aPod(namespace, `${name}-0`, { node, labels: { app: name } }), 5 * HOUR);
  return judgedBudget(cluster.api, namespace, name, { secondsAgo: 5 * HOUR });
}

test("every panel shows the right series, and only the long block alerts", { skip }, async (t) => {
  const { operator: earlier, policy } = await cluster.mirroring(t);
  const [long, harmless] = [await cluster.pod(), await cluster.pod()];
  const recent = await cluster.api.create(aPdb(await cluster.tenant(), "db"));
  await cluster.block(long);
  await cluster.block(harmless, { reason: "PolicyViolation" });
  await cluster.block(recent);
  await Promise.all([backdate(long, 5), backdate(harmless, 9), backdate(recent, 1)]);
  await earlier.stop();
  // Merging a source again would move the first sighting up to its target's creation.
  await cluster.clearSources();

  const proxy = await cluster.proxy(t);
  const leader = await (await cluster.launch(t, { proxy, flags: ["--leader-elect"] })).ready();
  const standby = await (await cluster.launch(t, { flags: ["--leader-elect"] })).ready();
  const prometheus = await Prometheus.start(t, file, [leader, standby]);

  const labelsOf = ({ kind, metadata: { namespace = "" } }: KubeObject, reason = "DisruptionBlocked") => ({
    namespace,
    kind,
    reason,
  });
  await prometheus.alerts({ alertname: "EventMirrorLongBlock", ...labelsOf(long) });

  // A rate needs its counter to move between two scrapes.
  const stir = async () => {
    const pod = await cluster.api.create(aPod(harmless.metadata.namespace ?? "", unique("web")));
    await cluster.block(pod);
    await cluster.mirrorOn(pod);
    proxy.expireWatches();
  };

  const is = (value: number) => (series: Series[]) => assert.deepEqual(series, [{ labels: {}, value }]);
  const moves = (labels: object) => (series: Series[]) =>
    assert.ok(
      series.some((one) => JSON.stringify(one.labels) === JSON.stringify(labels) && one.value > 0),
      `no ${JSON.stringify(labels)} in ${JSON.stringify(series)}`,
    );
  const eachReplica = (series: Series[]) => {
    for (const replica of [leader, standby]) moves({ instance: replica.address("metrics") })(series);
  };
  const panels: Record<string, (series: Series[]) => void> = {
    "Reported blocks": (series) =>
      assert.deepEqual(
        series.map(({ labels, value }) => [labels, Math.round(value / HOUR)]),
        [
          [labelsOf(long), 5],
          [labelsOf(recent), 1],
        ],
      ),
    "Objects with a live mirror": (series) =>
      assert.deepEqual(
        new Set(series),
        new Set(
          [labelsOf(long), labelsOf(recent), labelsOf(harmless, "PolicyViolation")].map((labels) => ({
            labels,
            value: 1,
          })),
        ),
      ),
    Leaders: is(1),
    "Watches down": is(0),
    "Policies not ready": is(0),
    Outcomes: moves({ outcome: "Mirrored", policy: policy.metadata.name }),
    Lag: moves({}),
    Queue: (series) =>
      assert.deepEqual(series.map(({ labels }) => labels.state).sort(), ["parked", "ready", "running"]),
    "API requests": moves({ code: "201", verb: "create" }),
    "Watch restarts": moves({ reason: "expired", resource: "events" }),
    Memory: eachReplica,
    CPU: eachReplica,
  };
  assert.deepEqual(
    dashboard.panels.flatMap(({ title, targets }: { title: string; targets?: object }) => (targets ? [title] : [])),
    [...HOLD_PANELS, ...Object.keys(panels)],
  );
  for (const [title, check] of Object.entries(panels)) {
    for (const query of queriesOf(title)) {
      await eventually(
        async () => {
          if (query.includes("rate(")) await stir();
          check(await prometheus.query(query));
        },
        60_000,
        1000,
      );
    }
  }

  assert.deepEqual(
    await namespacesOffered(prometheus),
    [long, harmless, recent].map(({ metadata }) => metadata.namespace).sort(),
  );
  for (const query of ["Reported blocks", "Objects with a live mirror"].flatMap((title) =>
    queriesOf(title, recent.metadata.namespace),
  )) {
    assert.deepEqual(
      (await prometheus.query(query)).map(({ labels }) => labels),
      [labelsOf(recent)],
    );
  }

  // The Datadog agent is not here to ask, so the least that can be shown is that what it is told to collect exists.
  const { annotations } = parse(readFileSync("manifests/datadog/annotations.yaml", "utf8")).spec.template.metadata;
  const [instance] = JSON.parse(annotations["ad.datadoghq.com/event-mirror.checks"]).openmetrics.instances;
  const exposed = await leader.metrics();
  for (const entry of [...instance.metrics, ...Object.keys(instance.share_labels)]) {
    const name = instance.raw_metric_prefix + (typeof entry === "string" ? entry : Object.keys(entry)[0]);
    assert.match(exposed, new RegExp(`^# TYPE ${name}(_total counter| gauge| histogram)$`, "m"));
  }
});

test("holds, a forecast and a node with no holder are on their panels, and raise their alerts", { skip }, async (t) => {
  const namespace = await cluster.tenant({ labels: { team: "research" } });
  await karpenterNodes(t, aDriftedClaim("held", 6 * HOUR), {
    ...aNodeClaim("ending", "ending"),
    spec: { expireAfter: "20m", terminationGracePeriod: "10m" },
  });
  await cluster.api.createAll([aNode("forgotten", cordoned(13 * HOUR)), aNode("calm")]);
  await runPod(cluster.api, aPod(namespace, "train", { node: "held", ...DO_NOT_DISRUPT }), 5 * HOUR);
  await cluster.api.create(aPod(namespace, "report", { node: "ending", ...DO_NOT_DISRUPT }));
  await stuckBudget(namespace, "db", "calm");
  const flags = ["--namespace-labels=team"];
  const { operator, policy } = await cluster.mirroring(t, { holds: { allNodes: true } }, { flags });

  const prometheus = await Prometheus.start(t, file, [operator]);

  const team = { label_team: "research" };
  await prometheus.alerts(
    { alertname: "EventMirrorLongHold", namespace, ...team, state: "Drifted" },
    { alertname: "EventMirrorDeadlineNear", namespace, ...team },
    { alertname: "EventMirrorLongWait", ...OURS, state: "Cordoned" },
  );
  const shows = panelsOf(prometheus);
  const oneNode = (state: string) => ({ policy: policy.metadata.name, state, value: 1 });
  const held = ["Drifted", "Expiring"].map((state) => ({ ...oneNode(state), namespace }));
  await shows("Due nodes", ["Drifted", "Expiring", "Cordoned"].map(oneNode));
  await shows("Due nodes with no holder", [oneNode("Cordoned")]);
  await shows("Nodes held", held);
  await shows("Nodes held over time", held);
  await shows("Longest holds", [{ namespace, state: "Drifted", value: 5 }], (value) => Math.round(value / HOUR));
  await shows("Nearest deadlines", [{ namespace, state: "Expiring", value: 1 }], (value) => Math.round(value / 1800));
  const pod = { namespace, ...team, kind: "Pod", cause: "DoNotDisrupt", value: 1 };
  await shows("Top holders", [
    { ...pod, name: "train", state: "Drifted" },
    { ...pod, name: "report", state: "Expiring" },
  ]);
  await shows("Who would hold a node", [
    { namespace, ...team, kind: "PodDisruptionBudget", name: "db", cause: "BudgetNeverAllows", value: 1 },
  ]);
  await shows("Would-be holders by team", [{ ...team, value: 1 }]);
  await shows("Node-hours lost by team", [{ ...team, value: 1 }], Math.ceil);
  assert.ok((await namespacesOffered(prometheus)).includes(namespace));
});

test("idle and delayed nodes are on their panels, and raise no alert", { skip }, async (t) => {
  const pool = await stagePool(cluster, t);
  const team = { label_team: "research" };
  const [namespace, other] = [
    await cluster.tenant({ labels: { team: "research" } }),
    await cluster.tenant({ labels: { team: "research" } }),
  ];
  const pod = await pool.pod(namespace, await pool.node({ "nvidia.com/gpu": "4" }), DO_NOT_DISRUPT);
  const otherPod = await pool.pod(other, await pool.node(), DO_NOT_DISRUPT);
  const roll = await stalledRoll(cluster, t, other);
  const holds = { states: ["Draining", "Drifted", "Underutilized"] };
  const { operator, policy } = await cluster.mirroring(t, { holds }, { flags: ["--namespace-labels=team"] });

  const prometheus = await Prometheus.start(t, file, [operator]);

  const shows = panelsOf(prometheus);
  const resource = "nvidia.com/gpu";
  await shows("Idle cores by team", [{ ...team, value: 14 }]);
  await shows("Idle cores by namespace", [
    { namespace, value: 7 },
    { namespace: other, value: 7 },
  ]);
  await shows("Idle GPUs by team", [{ ...team, resource, value: 4 }]);
  await shows("Idle GPUs by namespace", [{ namespace, resource, value: 4 }]);
  const holder = ({ metadata: { namespace, name } }: KubeObject, state: string) => ({
    ...team,
    namespace,
    name,
    state,
    kind: "Pod",
    cause: "DoNotDisrupt",
    value: 1,
  });
  await shows(
    "Who keeps underused nodes",
    [pod, otherPod].map((it) => holder(it, "Underutilized")),
  );
  await shows("Top holders", [holder(roll.pod, "Draining")]);
  await shows("Delayed nodes", [{ namespace: other, policy: policy.metadata.name, value: 3 }]);
  await shows("Idle core-hours by team", [{ ...team, value: 1 }], Math.ceil);
  const [lost] = queriesOf("Node-hours lost by team");
  await eventually(async () => {
    const [ratio] = await prometheus.query(
      `3600 * sum(${lost}) / sum(increase(event_mirror_held_node_seconds_total[1m]))`,
    );
    assert.equal(Math.round(ratio?.value ?? 0), 1 + 3);
  });
  await prometheus.alerts();
});

test(
  "each team is paged once with its own holder, a failover sends nothing, and the cure resolves it",
  { skip: skip || alertmanager.skip },
  async (t) => {
    const shop = await cluster.tenant({ labels: { team: "checkout" } });
    const ml = await cluster.tenant({ labels: { team: "research" } });
    await karpenterNodes(t, aDriftedClaim("shared", 6 * HOUR));
    const budget = await stuckBudget(shop, "cart", "shared");
    const owner = await cluster.api.create({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { namespace: ml, name: "train" },
      spec: {
        template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example.invalid/main" }] } },
      },
    });
    const ownerReferences = [
      { apiVersion: "batch/v1", kind: "Job", name: "train", uid: owner.metadata.uid ?? "", controller: true },
    ];
    const pod = await runPod(
      cluster.api,
      aPod(ml, "train-x7", { node: "shared", ownerReferences, ...DO_NOT_DISRUPT }),
      5 * HOUR,
    );

    const flags = ["--leader-elect", "--namespace-labels=team"];
    const { operator: leader } = await cluster.mirroring(t, { holds: {}, target: { owner: "Top" } }, { flags });
    const standby = await (await cluster.launch(t, { flags })).ready();
    const { address, notifications } = await startAlertmanager(t, alertmanager.file);
    const prometheus = await Prometheus.start(t, file, [leader, standby], address);
    const received = (expected: string[]) =>
      eventually(() => {
        const sent = notifications.map(({ receiver, status }) => `${receiver} ${status}`);
        assert.deepEqual(sent.sort(), expected.sort());
      });
    const paged = ["checkout firing", "research firing"];

    await received(paged);
    for (const [team, namespace, holder, anchor] of [
      ["checkout", shop, "PodDisruptionBudget cart (BudgetNeverAllows)", "budgetneverallows"],
      ["research", ml, "Job train (DoNotDisrupt)", "donotdisrupt"],
    ]) {
      const { alerts } = notifications.find(({ receiver }) => receiver === team) ?? assert.fail(team);
      assert.deepEqual(
        alerts.map(({ labels, annotations: { description = "", runbook_url } }) => ({
          labels,
          description: description.replace(/5h \d+m \d+s/, "5h"),
          runbook_url,
        })),
        [
          {
            labels: {
              alertname: "EventMirrorLongHold",
              severity: "warning",
              namespace,
              state: "Drifted",
              label_team: team,
            },
            description:
              `The namespace ${namespace} has held a Drifted node for 5h. Holder: ${holder}. ` +
              `For the fix, see the HoldingNode Events there, or run kubectl event-mirror holds -n ${namespace}`,
            runbook_url: `docs/holds.md#${anchor}`,
          },
        ],
      );
    }

    await leader.stop("SIGKILL");
    const holders = async (count: number) =>
      assert.equal((await prometheus.query("event_mirror_holder_nodes")).length, count);
    await eventually(() => holders(0));
    await eventually(() => holders(2), 60_000);
    await received(paged);

    await cluster.api.patch(budget, budgetStatus({ desired: 0 }), "status");
    await received([...paged, "checkout resolved"]);
    await cluster.api.patch(pod, { metadata: { annotations: null } });
    await received([...paged, "checkout resolved", "research resolved"]);
    // An alert that had lapsed between two notifications would have started anew.
    assert.equal(
      new Set(notifications.flatMap(({ receiver, alerts }) => alerts.map(({ startsAt }) => receiver + startsAt))).size,
      2,
    );
  },
);

test("a broken policy, a stalled watch and a lost leader each raise their own alert", { skip }, async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, {}, { proxy });
  const prometheus = await Prometheus.start(t, file, [operator]);
  const shows = (title: string, value: number) =>
    eventually(async () => assert.deepEqual(await prometheus.query(queriesOf(title).join()), [{ labels: {}, value }]));
  await prometheus.alerts();

  const broken = await cluster.policy(t, { target: { kinds: ["Service"] } }, "services");
  await prometheus.alerts({ alertname: "EventMirrorPolicyNotReady", ...OURS, policy: "services", reason: "Forbidden" });
  await shows("Policies not ready", 1);
  await cluster.api.delete(broken);

  proxy.rule = ({ url }) => (url.includes("/kube-system/events") ? { status: 503 } : undefined);
  proxy.cut();
  await prometheus.alerts({
    alertname: "EventMirrorWatchStalled",
    ...OURS,
    resource: "events",
    source_namespace: "kube-system",
  });
  await shows("Watches down", 1);
  assert.equal(await operator.probe("readyz"), 503);

  await operator.stop();
  await prometheus.alerts({ alertname: "EventMirrorNoLeader", ...OURS });
  await shows("Leaders", 0);
});

test("writes that fail raise the backlog alert, and it ends when they succeed", { skip }, async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, {}, { proxy, flags: ["--qps=0"] });
  const prometheus = await Prometheus.start(t, file, [operator]);
  const namespace = await cluster.tenant();
  const pods = await cluster.api.createAll(Array.from({ length: 520 }, (_, n) => aPod(namespace, `web-${n}`)));

  proxy.rule = ({ isEventWrite }) => (isEventWrite ? { status: 429, retryAfter: 1 } : undefined);
  await cluster.api.createAll(pods.map((pod) => anEvent(blockedBy(pod))));
  await prometheus.alerts({ alertname: "EventMirrorBacklogGrowing", ...OURS });

  proxy.rule = undefined;
  await prometheus.alerts();
});
