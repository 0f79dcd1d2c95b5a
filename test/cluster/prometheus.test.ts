import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { beforeEach, test } from "node:test";
import { parse } from "yaml";
import type { KubeObject } from "../../scripts/lib/api.ts";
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
import { prometheusProgram } from "../support/programs.ts";
import { Prometheus, type Series } from "../support/prometheus.ts";

const { file, skip } = await prometheusProgram();
const cluster = useCluster();
// The gauges and the alerts go by every mirror in the cluster.
beforeEach(() => cluster.clearEvents());

const HOUR = 3600;
const HOLD_PANELS = ["Nodes held", "Longest holds", "Nearest deadlines", "Nodes held over time", "Due nodes"];
const dashboard = JSON.parse(readFileSync("manifests/prometheus/grafana-dashboard.json", "utf8"));
const variable = (name: string) => dashboard.templating.list.find((item: { name: string }) => item.name === name);

/** A panel's queries, as Grafana would fill them in. */
function queriesOf(title: string, namespace: string = variable("namespace").allValue): string[] {
  return dashboard.panels
    .find((panel: { title: string }) => panel.title === title)
    .targets.map(({ expr }: { expr: string }) =>
      expr
        .replaceAll("$namespace", namespace)
        .replaceAll("$blocking", variable("blocking").query)
        .replaceAll("$__rate_interval", "1m"),
    );
}

function namespacesOffered(prometheus: Prometheus) {
  const [, series = "", label] = /^label_values\((.+), (\w+)\)$/.exec(variable("namespace").query) ?? [];
  return prometheus.get(`label/${label}/values`, { "match[]": series });
}

/** A mirror is never older than its target, so a block that began hours ago is left as an earlier leader would. */
async function backdate(target: KubeObject, hours: number) {
  await cluster.api.patch(await cluster.mirrorOn(target), { firstTimestamp: secondsFromNow(-hours * HOUR) });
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
  for (const entry of instance.metrics) {
    const name = instance.raw_metric_prefix + (typeof entry === "string" ? entry : Object.keys(entry)[0]);
    assert.match(exposed, new RegExp(`^# TYPE ${name}(_total counter| gauge| histogram)$`, "m"));
  }
});

test("a long hold with a near deadline is on every panel for holds, and raises both alerts", { skip }, async (t) => {
  const namespace = await cluster.tenant();
  const annotations = { "karpenter.sh/do-not-disrupt": "true" };
  const pod = await cluster.api.create(aPod(namespace, "train", { node: "held", annotations }));
  await cluster.api.patch(pod, { status: { phase: "Running", startTime: secondsFromNow(-5 * HOUR) } }, "status");
  const labels = { "karpenter.sh/nodepool": "default" };
  await cluster.api.createAll([
    aCustomKind("karpenter.sh/v1", "NodeClaim", "Cluster"),
    ...["held", "ending"].map((name) => ({ apiVersion: "v1", kind: "Node", metadata: { name, labels } })),
  ]);
  const drifted = { type: "Drifted", status: "True", lastTransitionTime: secondsFromNow(-6 * HOUR) };
  await eventually(() =>
    cluster.api.create({ ...aNodeClaim("held"), status: { nodeName: "held", conditions: [drifted] } }),
  );
  await cluster.api.create(aPod(namespace, "report", { node: "ending", annotations }));
  await cluster.api.create({
    ...aNodeClaim("ending", "ending"),
    spec: { expireAfter: "20m", terminationGracePeriod: "10m" },
  });
  const { operator, policy } = await cluster.mirroring(t, { holds: {} });

  const prometheus = await Prometheus.start(t, file, [operator]);

  await prometheus.alerts(
    { alertname: "EventMirrorLongHold", namespace, state: "Drifted" },
    { alertname: "EventMirrorDeadlineNear", namespace },
  );
  const shown = async (title: string, unit = 1) => {
    const series = await prometheus.query(queriesOf(title).join());
    return new Set(
      series.flatMap(({ labels, value }) => (value ? { ...labels, value: Math.round(value / unit) } : [])),
    );
  };
  const due = ["Drifted", "Expiring"].map((state) => ({ policy: policy.metadata.name, state, value: 1 }));
  const held = new Set(due.map((series) => ({ ...series, namespace })));
  assert.deepEqual(await shown("Due nodes"), new Set(due));
  assert.deepEqual(await shown("Nodes held"), held);
  assert.deepEqual(await shown("Nodes held over time"), held);
  assert.deepEqual(await shown("Longest holds", HOUR), new Set([{ namespace, state: "Drifted", value: 5 }]));
  assert.deepEqual(await shown("Nearest deadlines", HOUR / 2), new Set([{ namespace, state: "Expiring", value: 1 }]));
  assert.ok((await namespacesOffered(prometheus)).includes(namespace));
});

test("a broken policy, a stalled watch and a lost leader each raise their own alert", { skip }, async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, {}, { proxy });
  const prometheus = await Prometheus.start(t, file, [operator]);
  const shows = async (title: string, value: number) =>
    assert.deepEqual(await prometheus.query(queriesOf(title).join()), [{ labels: {}, value }]);
  await prometheus.alerts();

  const broken = await cluster.policy(t, { target: { kinds: ["Service"] } }, "services");
  await prometheus.alerts({ alertname: "EventMirrorPolicyNotReady", policy: "services", reason: "Forbidden" });
  await shows("Policies not ready", 1);
  await cluster.api.delete(broken);

  proxy.rule = ({ url }) => (url.includes("/kube-system/events") ? { status: 503 } : undefined);
  proxy.cut();
  await prometheus.alerts({
    alertname: "EventMirrorWatchStalled",
    resource: "events",
    source_namespace: "kube-system",
  });
  await shows("Watches down", 1);
  assert.equal(await operator.probe("readyz"), 503);

  await operator.stop();
  await prometheus.alerts({ alertname: "EventMirrorNoLeader" });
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
  await prometheus.alerts({ alertname: "EventMirrorBacklogGrowing" });

  proxy.rule = undefined;
  await prometheus.alerts();
});
