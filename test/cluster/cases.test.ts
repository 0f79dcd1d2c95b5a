/** The emitters' real Events, through the whole operator: under each case's own policy, and under the shipped ones. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test, type TestContext } from "node:test";
import { parse } from "yaml";
import type { KubeEvent, KubeObject } from "../../scripts/lib/api.ts";
import type { OperatorProcess } from "../../scripts/lib/operator.ts";
import { aNamespace, anEvent, aNodeClaim, aPdb, aPod, eventually, unique, useCluster } from "../support/cluster.ts";
import { CASES, type Case } from "../support/decide.ts";
import { defineKind, grant } from "../support/kinds.ts";

const cluster = useCluster();
const NODE = "ip-10-0-12-34.eu-west-1.compute.internal";
const ON_NODE = ["Pod bystanders/one", "Pod others/two"];
const nameOf = ({ kind, namespace, name }: KubeEvent["involvedObject"]) => `${kind} ${namespace}/${name}`;

function objectFor({ apiVersion, kind, namespace, name }: Case["targets"][number]): KubeObject {
  if (kind === "Pod") return aPod(namespace, name);
  if (kind === "PodDisruptionBudget") return aPdb(namespace, name);
  const labels = { app: name };
  const deployment = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: aPod("", "").spec } };
  return {
    apiVersion,
    kind,
    metadata: { namespace, name },
    spec: kind === "Deployment" ? deployment : { podSelector: {} },
  };
}

let prepared: Promise<void> | undefined;
async function prepare() {
  const { api } = cluster;
  const targets = [...new Map(CASES.flatMap((it) => it.targets).map((target) => [nameOf(target), target])).values()];
  const namespaces = new Set([
    "bystanders",
    "others",
    ...targets.map((it) => it.namespace),
    ...CASES.map((it) => it.event.metadata.namespace),
  ]);
  await api.createAll(
    [...namespaces].filter((name) => !["default", "kube-system"].includes(name)).map((name) => aNamespace(name)),
  );
  await api.createAll([
    ...targets.map(objectFor),
    aPod("bystanders", "one", { node: NODE, annotations: { "karpenter.sh/do-not-disrupt": "true" } }),
    aPod("others", "two", { node: NODE }),
    aPod("others", "backend-sts-0", { node: "aks-pool1-35369385-vmss00000m" }),
  ]);
  await defineKind(cluster, "karpenter.sh/v1", "NodeClaim", "Cluster");
  await api.create(aNodeClaim("general-x7k2p", NODE));
  await grant(cluster, "networking.k8s.io", "networkpolicies");
}

let lastCount = 100;

/** Plays one Event, and returns the mirrors that it wrote. A count that no earlier Event had makes sure that it does. */
async function play(operator: OperatorProcess, event: Case["event"]) {
  const versions = new Set((await cluster.api.mirrors()).map(({ metadata }) => metadata.resourceVersion));
  const metadata = { ...event.metadata, name: unique("case") };
  const source = await cluster.api.create(anEvent("", { source: undefined, ...event, metadata, count: ++lastCount }));
  await eventually(async () => {
    assert.ok(
      operator.logs.some((line) => line.source?.name === metadata.name),
      `no outcome for: ${event.message}`,
    );
    assert.equal(await operator.metric("queue_depth"), 0);
  });
  await cluster.api.delete(source);
  const mirrors = (await cluster.api.mirrors()).filter((mirror) => !versions.has(mirror.metadata.resourceVersion));
  return { mirrors, names: mirrors.map(({ involvedObject }) => nameOf(involvedObject)).sort() };
}

async function operatorUnder(t: TestContext, spec: object) {
  await (prepared ??= prepare());
  const { operator, policy } = await cluster.mirroring(t, {
    ...spec,
    mirror: { ...(spec as { mirror?: object }).mirror, minInterval: "0s" },
  });
  await cluster.readiness(policy, "Active");
  return (event: Case["event"]) => play(operator, event);
}

for (const spec of new Set(CASES.map((it) => JSON.stringify(it.spec)))) {
  test(`the cases under ${spec}`, async (t) => {
    const run = await operatorUnder(t, JSON.parse(spec));
    // An Event about a Pod is no source, so there is no outcome to wait for. test/unit has them.
    const cases = CASES.filter((it) => JSON.stringify(it.spec) === spec && it.event.involvedObject.kind !== "Pod");
    for (const { id, event, targets } of cases) {
      assert.deepEqual((await run(event)).names, targets.map(nameOf).sort(), id);
    }
  });
}

test("the cases that concern the pods on a node reach them", async (t) => {
  const cases = CASES.filter((it) => it.concernsPodsOnNode);
  const run = await operatorUnder(t, {
    source: { reasons: cases.map((it) => it.event.reason) },
    find: { podsOnNode: {} },
  });
  for (const { id, event } of cases) assert.deepEqual((await run(event)).names, ON_NODE, id);
});

const byId = (id: string) => CASES.find((it) => it.id === id) ?? assert.fail(id);
const own = (pattern: RegExp) =>
  CASES.filter(
    ({ id, targets, spec }) => pattern.test(id) && targets.length > 0 && !spec.source && !id.includes("combined"),
  ).map((it) => [it.event, it.targets.map(nameOf).sort()] as const);
const toNode = (...ids: string[]) => ids.map((id) => [byId(id).event, ON_NODE] as const);
/**
 * As the guest-kubelet provider reports on its Node, with our own names. The wordings are from
 * github.com/Edwinhr716/llm-d-rl-time-slicing at 8355488, guest-kubelet/cmd/guest-kubelet/main.go.
 */
const fromGuestKubelet = (message: string) => ({
  ...byId("kubelet-rebooted").event,
  involvedObject: { kind: "Node", name: "virtual-kubelet", uid: "virtual-kubelet" },
  source: { component: "virtual-kubelet/pod-controller" },
  reportingComponent: "virtual-kubelet/pod-controller",
  type: "Warning",
  reason: "GroupUnresolved",
  message,
});
const noGroup = (cause: string) => `host node gpu-1 resolves to no group (${cause})`;

const SHIPPED: Record<string, { events: (readonly [Case["event"], string[]])[]; message?: RegExp }> = {
  karpenter: { events: own(/^karpenter/) },
  related: { events: own(/^kyverno-(audit|cleanup)/) },
  drains: { events: own(/^(autoscaler|nth)/) },
  kyverno: { events: own(/^kyverno-(blocked|audit)/) },
  "karpenter-warnings": {
    events: own(/^karpenter/),
    message: /^Karpenter says: /,
  },
  "karpenter-hidden-blockers": {
    events: [[byId("karpenter-v15-pod-node").event, ["Pod bystanders/one"]]],
    message: /^Inferred by event-mirror(?!.*spark)/,
  },
  "node-termination": {
    events: toNode(
      "karpenter-node-spot-interrupted",
      "karpenter-nodeclaim-terminating-on-interruption",
      "karpenter-node-disruption-terminating",
      "karpenter-node-grace-period-expiring",
      "nth-spot-itn",
      "autoscaler-node-marked",
    ),
  },
  "node-pressure": {
    events: toNode("kubelet-system-oom", "kubelet-eviction-threshold", "kubelet-rebooted"),
    message: /^The kubelet reported (?!.*java)/,
  },
  "aks-upgrader": { events: [[byId("aks-eviction-blocked").event, ["Pod others/backend-sts-0"]]] },
  "virtual-kubelet": {
    events: [
      [fromGuestKubelet(`no mirror for guest others/two: ${noGroup("no-group-labels")}`), ["Pod others/two"]],
      [fromGuestKubelet(`no mirror for guest others/two: ${noGroup("two-groups:a.job.gpu,b.job.gpu")}`), []],
      [fromGuestKubelet(`no mirror for guest others/two: for guest bystanders/one: ${noGroup("no-group-labels")}`), []],
      [fromGuestKubelet(`${noGroup("no-group-labels, --group-source=labels")}; no mirror will be created`), []],
    ],
    message: /^no mirror for guest others\/two: .* \[Node virtual-kubelet\]$/,
  },
};

/** One reads no Events, and the other needs pods with GPUs, which reports.test.ts has. */
const TESTED_ELSEWHERE = ["node-holds.yaml", "gpu-faults.yaml"];

for (const file of readdirSync("manifests/policies").filter((name) => !TESTED_ELSEWHERE.includes(name))) {
  test(`the shipped ${file} is Active under the shipped RBAC and reaches its tenants`, async (t) => {
    const { metadata, spec } = parse(readFileSync(`manifests/policies/${file}`, "utf8"));
    assert.equal(`${metadata.name}.yaml`, file);
    const { events, message = /./ } = SHIPPED[metadata.name] ?? assert.fail("no Events to test it with");
    assert.ok(events.length > 0);

    // Some cases have the same words, and each must be written to be seen.
    const run = await operatorUnder(t, { ...spec, mirror: { ...spec.mirror, repeatEvery: undefined } });
    for (const [event, expected] of events) {
      const { mirrors, names } = await run(event);
      assert.deepEqual(names, expected, event.message);
      for (const mirror of mirrors) assert.match(mirror.message ?? "", message);
    }
  });
}
