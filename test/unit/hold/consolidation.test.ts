import assert from "node:assert/strict";
import { test } from "node:test";
import { LIMITS } from "../../../src/api/limits.ts";
import { toPod } from "../../../src/hold/model/pod.ts";
import { resourceList } from "../../../src/hold/model/resources.ts";
import { consolidationOf } from "./consolidation-support.ts";

const NOW = Date.parse("2026-03-04T12:00:00Z");
const GIB = 2 ** 30;
const HOSTNAME = "kubernetes.io/hostname";
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const isTrue = (type: string) => ({ type, status: "True" });

const node = (name: string, { metadata = {}, spec = {}, allocatable = {} } = {}) => ({
  kind: "Node",
  metadata: { name, ...metadata },
  spec,
  status: { allocatable: { cpu: "4", memory: "8Gi", pods: "200", ...allocatable }, conditions: [isTrue("Ready")] },
});

const pod = (name: string, nodeName: string | undefined, requests: object, spec = {}, metadata = {}) => ({
  kind: "Pod",
  metadata: { namespace: "shop", name, uid: name, labels: { app: name }, ...metadata },
  spec: { nodeName, containers: [{ name: "main", resources: { requests } }], ...spec },
  status: nodeName
    ? { phase: "Running" }
    : { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] },
});

const karpenterNode = (name: string, conditions = [isTrue("Consolidatable")], metadata = {}) => [
  node(name, {
    metadata: { labels: { "karpenter.sh/nodepool": "general", "karpenter.sh/initialized": "true" }, ...metadata },
  }),
  {
    kind: "NodeClaim",
    metadata: { name, creationTimestamp: "2026-03-04T00:00:00Z" },
    status: { nodeName: name, conditions },
  },
];

const POOL = {
  kind: "NodePool",
  metadata: { name: "general" },
  spec: { disruption: { consolidateAfter: "5m", budgets: [{ nodes: "100%" }] } },
};
const WEB = pod("web", "z", { cpu: "1" });

const avoiding = (labelSelector: object) => ({
  affinity: { podAntiAffinity: { [REQUIRED]: [{ topologyKey: HOSTNAME, labelSelector }] } },
});

/** The verdict on the node `z`, as one line. */
function verdictOn(items: { kind: string }[], drainer?: "cluster-autoscaler") {
  const verdict = consolidationOf(items, NOW, drainer).useOf("z")?.verdict;
  const facts = verdict && Object.values(verdict).map((it) => (typeof it === "object" ? it.name : it));
  return facts?.join(" ");
}
const underAutoscaler = (...items: { kind: string }[]) => verdictOn(items, "cluster-autoscaler");
const underKarpenter = (...items: { kind: string }[]) => verdictOn([POOL, ...karpenterNode("z"), ...items]);

test("quantities become whole millicores and bytes, rounded up", () => {
  const cpu = (quantity: string) => resourceList.parse({ cpu: quantity }).cpu;
  const memory = (quantity: string) => resourceList.parse({ memory: quantity }).memory;
  assert.deepEqual(["1.1", "1001m", "100u", "2"].map(cpu), [1100, 1001, 1, 2000]);
  assert.deepEqual(["1.5Gi", "129e6", "1G", "1500m"].map(memory), [1.5 * GIB, 129e6, 1e9, 2]);
  for (const bad of ["lots", "1GB", "-1", "1e999"]) assert.throws(() => memory(bad), /only quantities/);
});

test("requested and idle resources are in cores, bytes and GPUs, and leave out finished pods", () => {
  const items = [
    node("z", { allocatable: { "nvidia.com/gpu": "4", "amd.com/gpu": "0", "ephemeral-storage": "20Gi" } }),
    pod("train", "z", { cpu: "1500m", memory: "9Gi", "nvidia.com/gpu": "1" }),
    { ...WEB, status: { phase: "Succeeded" } },
  ];
  const use = consolidationOf(items, NOW, "cluster-autoscaler").useOf("z");
  assert.deepEqual(use?.requested, { cpu: 1.5, memory: 9 * GIB, "nvidia.com/gpu": 1 });
  assert.deepEqual(use.idle, { cpu: 2.5, memory: 0, "nvidia.com/gpu": 3 });
});

test("cluster-autoscaler's taint shows the state and dates it, with no drainer named", () => {
  const taints = [{ key: "DeletionCandidateOfClusterAutoscaler", value: "1772620000", effect: "PreferNoSchedule" }];
  assert.equal(verdictOn([node("z", { spec: { taints } }), WEB]), "Underutilized Taint 1772620000000");
  assert.equal(verdictOn([node("z", { spec: { taints, unschedulable: true } }), WEB]), "AlreadyDue");
  assert.equal(verdictOn([node("a"), node("z"), WEB]), undefined);
});

test("a named cluster-autoscaler wants a node of which under half is requested, if its pods fit elsewhere", () => {
  const withRequests = (requests: object) => underAutoscaler(node("a"), node("z"), pod("web", "z", requests));
  assert.equal(withRequests({ cpu: "1999m", memory: "4095Mi" }), "Underutilized Packing");
  assert.equal(withRequests({ cpu: "2" }), "Needed HalfRequested cpu");
  assert.equal(withRequests({ memory: "4Gi" }), "Needed HalfRequested memory");
  assert.equal(underAutoscaler(node("a"), pod("db", "a", { cpu: "3001m" }), node("z"), WEB), "Needed NoRoom web");
});

test("cluster-autoscaler leaves alone a protected node, a control plane node and Karpenter's nodes", () => {
  const annotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
  const labels = { "node-role.kubernetes.io/control-plane": "" };
  const disabled = node("z", { metadata: { annotations: { [annotation]: "true" } } });
  assert.equal(underAutoscaler(disabled), `Protected ${annotation}`);
  assert.equal(underAutoscaler(node("z", { metadata: { labels } })), undefined);
  assert.equal(underAutoscaler(POOL, ...karpenterNode("z", [])), "ConsolidateAfter general 300000");
});

test("a Karpenter node is not judged if it is protected or drifted, or if its pool is unknown or static", () => {
  const annotations = { "karpenter.sh/do-not-disrupt": "true" };
  assert.equal(verdictOn([POOL, ...karpenterNode("z", [], { annotations })]), "Protected karpenter.sh/do-not-disrupt");
  assert.equal(verdictOn([POOL, ...karpenterNode("z", [isTrue("Drifted")])]), "AlreadyDue");
  assert.equal(verdictOn(karpenterNode("z")), "Undecided NoNodePool");
  const staticPool = { ...POOL, spec: { replicas: 2 } };
  assert.equal(verdictOn([staticPool, ...karpenterNode("z")]), "PoolPolicy general Static");
});

test("a busy neighbour matters only if the pods fit nowhere else", () => {
  const busy = karpenterNode("a", []);
  assert.equal(underKarpenter(WEB, ...busy), "Undecided Destination web a ConsolidateAfter");
  assert.equal(underKarpenter(WEB, ...busy, ...karpenterNode("b")), "Underutilized Packing");
});

test("an unschedulable pod matters only if it would take the room", () => {
  const beside = (requests: object, spec = {}) =>
    underKarpenter(WEB, node("a"), pod("waiting", undefined, requests, spec));
  assert.equal(beside({ cpu: "64" }), "Underutilized Packing");
  assert.equal(beside({ cpu: "3" }), "Underutilized Packing");
  assert.equal(beside({ cpu: "3001m" }), "Needed NoRoom web");
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "unbound" } }];
  assert.equal(beside({ cpu: "3001m" }, { volumes }), "Underutilized Packing");
});

test("a constraint that we do not understand names its pod", () => {
  const term = { topologyKey: "rack", labelSelector: {} };
  for (const [constraint, spec] of Object.entries({
    PodAffinity: { affinity: { podAffinity: { [REQUIRED]: [term] } } },
    TopologyKey: { affinity: { podAntiAffinity: { [REQUIRED]: [term] } } },
    ResourceClaim: { resourceClaims: [{ name: "gpu" }] },
    LocalVolume: { volumes: [{ name: "data", persistentVolumeClaim: {} }] },
    Unread: { overhead: { cpu: "lots" } },
  })) {
    assert.equal(underKarpenter(node("a"), pod("web", "z", {}, spec)), `Undecided Constraint web ${constraint}`);
  }
});

test("pods that avoid each other are not moved to the same node", () => {
  const pods = [WEB, pod("cart", "z", {}, avoiding({ matchExpressions: [{ key: "app", operator: "Exists" }] }))];
  assert.equal(underKarpenter(...pods, node("a")), "Needed NoRoom cart");
  assert.equal(underKarpenter(...pods, node("a"), node("b")), "Underutilized Packing");
});

test("what is kept of an oversized pod is small, and its node is neither emptied nor filled", () => {
  const many = Array.from({ length: 5000 }, (_, index) => `example.com/thing-${index}`);
  for (const huge of [
    (on: string) => pod("huge", on, {}, avoiding({ matchExpressions: [{ key: "app", operator: "In", values: many }] })),
    (on: string) => pod("huge", on, Object.fromEntries(many.map((name) => [name, "0"]))),
  ]) {
    assert.ok(JSON.stringify(toPod(huge("z")).template.scheduling).length < LIMITS.schedulingBytes);
    assert.equal(underKarpenter(node("a"), huge("z")), "Undecided Constraint huge Unread");
    assert.equal(underKarpenter(node("a"), huge("a"), WEB), "Needed NoRoom web");
  }
});

test("a pod that too many terms could select is undecided", () => {
  const others = Array.from({ length: 101 }, (_, index) =>
    pod(`other-${index}`, "b", {}, avoiding({ matchExpressions: [{ key: `key-${index}`, operator: "Exists" }] })),
  );
  assert.equal(underKarpenter(node("a"), node("b"), WEB, ...others), "Undecided Constraint web Unread");
  assert.equal(underKarpenter(node("a"), node("b"), WEB, ...others.slice(1)), "Underutilized Packing");
});

test("the pods of a DaemonSet have equal templates, though each has an affinity for its own node", () => {
  const templateOn = (name: string) => {
    const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] }];
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "DaemonSet", name: "agent", uid: "1", controller: true }];
    const affinity = { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms } } };
    return toPod(pod(`agent-${name}`, name, { cpu: "100m" }, { affinity }, { ownerReferences })).template;
  };
  assert.deepEqual(templateOn("a"), templateOn("b"));
  assert.deepEqual(templateOn("a").scheduling.requests, { cpu: 100, pods: 1 });
});
