/** Random clusters, as the API server would give their objects. Names run to the longest that it takes. */
import fc from "fast-check";
import type { KubeObject } from "../../../scripts/lib/api.ts";
import { NAMED_DRAINERS } from "../../../src/api/names.ts";
import type { PodReader, Question, Snapshot } from "../../../src/cli/holds/question.ts";
import { SAVED_KINDS, SavedObjects } from "../../../src/cli/holds/saved-objects.ts";
import { anEvent, onNode } from "../../../scripts/lib/objects.ts";
import { at, NOW } from "../../support/decide.ts";

/** Every name in a namespace begins and ends with its mark, so that a shortened name still has it. */
export const NAMESPACES = { shop: "qqa", spark: "qqb", "kube-system": "qqc" };

const oneOf = fc.constantFrom;
const seldom = <T>(...values: T[]) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: oneOf(...values) });
const ownedBy = (apiVersion: string, kind: string, name: string) => ({
  ownerReferences: [{ apiVersion, kind, name, uid: `${kind} ${name}`, controller: true }],
});
const condition = (type: string, status: string, reason?: string) => ({
  type,
  status,
  reason,
  lastTransitionTime: at(-900),
});

const LONGEST_KIND = "K".repeat(63);

/** How each operator's budget is known, written down apart from the table that the code keeps. */
const OPERATORS = {
  CloudNativePG: { owner: ["postgresql.cnpg.io/v1", "Cluster"], selects: { "cnpg.io/instanceRole": "primary" } },
  "CloudNativePG's replicas": { owner: ["postgresql.cnpg.io/v1", "Cluster"], selects: { role: "replica" } },
  Zalando: { selects: { "cluster-name": "db", "spilo-role": "master" } },
  Strimzi: { labels: { "app.kubernetes.io/managed-by": "strimzi-cluster-operator" } },
  ECK: { owner: ["elasticsearch.k8s.elastic.co/v1", "Elasticsearch"] },
  Rook: { owner: ["ceph.rook.io/v1", "CephCluster"] },
  Longhorn: { selects: { "longhorn.io/component": "instance-manager" } },
  KubeVirt: { owner: ["kubevirt.io/v1", "VirtualMachineInstance"] },
  Unknown: { owner: ["example.com/v1", LONGEST_KIND] },
  "Owned by a workload": { owner: ["apps/v1", "StatefulSet"] },
  Labelled: { labels: { "app.kubernetes.io/managed-by": "some-controller" } },
  "Add-on": { labels: { "addonmanager.kubernetes.io/mode": "Reconcile" } },
} satisfies Record<string, Marks>;
export const OPERATOR_NAMES = Object.keys(OPERATORS) as (keyof typeof OPERATORS)[];
/** The label by which a test knows an operator's budget. */
export const OPERATOR_LABEL = "test/operator";

/** The label by which a test knows a pod that is managed or may hold state. The generator sets it, and no rule reads it. */
export const FRAGILE_LABEL = "test/fragile";
/** The same, for a pod with a StatefulSet or a volume claim. */
export const MEMBER_LABEL = "test/member";

/** The ways in which a top owner, or a pod without one, can show an operator. Those that start with "not" show none. */
const SIGNS = {
  "custom controller": (name: string) => ownedBy("example.com/v1", "Cache", name),
  "custom owner": (name: string) => ({
    ownerReferences: [{ apiVersion: "example.com/v1", kind: "Cache", name, uid: name }],
  }),
  label: () => ({ labels: { "app.kubernetes.io/managed-by": "cache-operator" } }),
  "add-on": () => ({ labels: { "addonmanager.kubernetes.io/mode": "Reconcile" } }),
  "not an operator": () => ({ labels: { "app.kubernetes.io/managed-by": "kustomize" } }),
  "not reconciled": () => ({ labels: { "addonmanager.kubernetes.io/mode": "EnsureExists" } }),
} satisfies Record<string, (name: string) => object>;
export const SIGN_NAMES = Object.keys(SIGNS) as (keyof typeof SIGNS)[];
const PARENTS: Record<string, [string, string]> = {
  ReplicaSet: ["apps/v1", "Deployment"],
  Job: ["batch/v1", "CronJob"],
};

interface Marks {
  owner?: [apiVersion: string, kind: string];
  selects?: object;
  labels?: object;
}

const DEPLOYED = seldom<{ labels?: object; annotations?: object }>(
  { labels: { "argocd.argoproj.io/instance": "app" } },
  { labels: { "kustomize.toolkit.fluxcd.io/name": "app" } },
  { annotations: { "meta.helm.sh/release-name": "app" } },
);

const anyNode = fc.record({
  wish: oneOf("none", "cordoned", "cordoned", "cordoned", "untainted", "scaled down", "deleted"),
  ready: seldom("False", "Unknown"),
  annotation: seldom(
    "karpenter.sh/do-not-disrupt",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "cluster.x-k8s.io/machine",
  ),
  hasVolume: fc.boolean(),
  hasEvent: seldom(true),
  claim: fc.option(
    fc.record({
      isDrifted: fc.boolean(),
      expireAfter: oneOf("Never", "50h", "720h"),
      terminationGracePeriod: oneOf(undefined, "1h"),
      condition: seldom("DisruptionReason", "VolumesDetached", "InstanceTerminating"),
    }),
    { freq: 2, nil: undefined },
  ),
});

const anyPod = fc.record({
  node: fc.nat(5),
  fault: fc.oneof(
    fc.constant(undefined),
    fc.constant(undefined),
    oneOf("CrashLoopBackOff", "CreateContainerConfigError", "Starting", "Pending", "Succeeded", "Failed"),
    oneOf("Slow", "Finalizer", "Stray"),
  ),
});

const anyBudget = fc.record({
  size: fc.tuple(oneOf("minAvailable", "maxUnavailable"), oneOf<number | string>(0, 1, 2, 5, "50%", "100%")),
  operator: fc.oneof(fc.constant(undefined), oneOf(...OPERATOR_NAMES)),
  deployed: DEPLOYED,
  policy: seldom("AlwaysAllow"),
  isBehind: seldom(true),
  selectsAll: seldom(true),
});

const anyWorkload = fc.record({
  namespace: oneOf(...(Object.keys(NAMESPACES) as (keyof typeof NAMESPACES)[])),
  nameLength: oneOf(8, 63, 253),
  controller: oneOf<[string, string] | undefined>(
    ["apps/v1", "ReplicaSet"],
    ["apps/v1", "ReplicaSet"],
    ["apps/v1", "StatefulSet"],
    ["apps/v1", "DaemonSet"],
    ["batch/v1", "Job"],
    ["example.com/v1", LONGEST_KIND],
    undefined,
  ),
  sign: fc.oneof(fc.constant(undefined), fc.constant(undefined), oneOf(...SIGN_NAMES)),
  hasParent: fc.boolean(),
  hasHook: seldom(true),
  missing: oneOf(0, 0, 0, 1, 2),
  annotations: fc.oneof(
    fc.constant({}),
    fc.constant({}),
    oneOf("true", "4h", "1m").map((value) => ({ "karpenter.sh/do-not-disrupt": value })),
    oneOf("true", "false", "on-completion").map((it) => ({ "cluster-autoscaler.kubernetes.io/safe-to-evict": it })),
  ),
  drainLabel: seldom("skip", "wait-completed"),
  deployed: DEPLOYED,
  toleratesAll: seldom(true),
  volume: seldom<object>({ emptyDir: {} }, { hostPath: {} }, { persistentVolumeClaim: {} }),
  pods: fc.array(anyPod, { minLength: 1, maxLength: 5 }),
  budgets: oneOf(0, 1, 1, 1, 2, 3).chain((length) => fc.array(anyBudget, { minLength: length, maxLength: length })),
});

export const anyCluster = fc.noBias(
  fc.record({
    nodeNameLength: oneOf(8, 253),
    nodes: fc.array(anyNode, { minLength: 1, maxLength: 6 }),
    workloads: fc.array(anyWorkload, { maxLength: 5 }),
    poolBudget: oneOf(undefined, "0", "10%", "100%"),
    allNodes: fc.boolean(),
    drainer: oneOf(undefined, ...NAMED_DRAINERS),
  }),
);

type Of<T> = T extends fc.Arbitrary<infer Value> ? Value : never;
export type Cluster = Of<typeof anyCluster>;
type Workload = Of<typeof anyWorkload>;

export function questionOf({ allNodes, drainer }: Cluster): Question {
  return { by: "node", allNodes, drainer, nowMs: NOW, labelColumns: [] };
}

export function snapshotOf({ nodes, nodeNameLength, workloads, poolBudget }: Cluster, readPod?: PodReader): Snapshot {
  const nodeName = (index: number) => `node-${index % nodes.length}`.padEnd(nodeNameLength, "n");
  const objects = [
    ...nodes.flatMap((node, index) => nodeObjects(nodeName(index), node)),
    ...workloads.flatMap((workload, index) => workloadObjects(`w${index}`, workload, nodeName)),
  ];
  const pool = {
    kind: "NodePool",
    metadata: { name: "general" },
    spec: { disruption: { budgets: [{ nodes: poolBudget }] }, limits: { nodes: 4 } },
    status: { resources: { nodes: nodes.length } },
  };
  const saved = new SavedObjects(NOW, readPod);
  for (const object of [...objects, ...(poolBudget ? [pool] : [])]) if (object.kind in SAVED_KINDS) saved.add(object);
  return saved.toSnapshot();
}

function nodeObjects(name: string, { wish, ready = "True", annotation, claim, ...node }: Of<typeof anyNode>) {
  const deletionTimestamp = wish === "deleted" ? at(-1800) : undefined;
  const taints = {
    cordoned: [{ key: "node.kubernetes.io/unschedulable", timeAdded: at(-3000) }],
    "scaled down": [{ key: "ToBeDeletedByClusterAutoscaler", value: String(NOW / 1000 - 600) }],
  }[wish as string];
  const labels = claim && { "karpenter.sh/nodepool": "general", "karpenter.sh/initialized": "true" };
  const objects: Pick<KubeObject, "kind">[] = [];
  const add = (object: { kind: string; [field: string]: unknown }) => objects.push(object);

  add({
    kind: "Node",
    metadata: { name, deletionTimestamp, labels, annotations: annotation && { [annotation]: "true" } },
    spec: { unschedulable: wish === "cordoned" || wish === "untainted", taints },
    status: { conditions: [condition("Ready", ready)], volumesAttached: node.hasVolume ? [{ name: "disk" }] : [] },
  });
  if (node.hasEvent) add(anEvent("Nothing fits", { involvedObject: onNode(name), lastTimestamp: at(-60) }));
  if (!claim) return objects;
  const { expireAfter, terminationGracePeriod } = claim;
  const ends = deletionTimestamp && terminationGracePeriod && at(1800);
  add({
    kind: "NodeClaim",
    metadata: {
      name,
      creationTimestamp: at(-48 * 3600),
      annotations: ends && { "karpenter.sh/nodeclaim-termination-timestamp": ends },
    },
    spec: { expireAfter, terminationGracePeriod },
    status: {
      nodeName: name,
      conditions: [
        { ...condition("Drifted", claim.isDrifted ? "True" : "False"), lastTransitionTime: at(-7200) },
        condition(claim.condition ?? "Ready", claim.condition === "VolumesDetached" ? "Unknown" : "True"),
      ],
    },
  });
  return objects;
}

function workloadObjects(app: string, workload: Workload, nodeName: (index: number) => string) {
  const { namespace, controller, deployed, volume } = workload;
  const mark = NAMESPACES[namespace];
  const name = (stem: string, most = 253) =>
    `${mark}-${app}-${stem}-`.padEnd(Math.min(workload.nameLength, most) - mark.length, "x") + mark;
  const selected = workload.budgets.map(({ operator }) => marksOf(operator).selects);

  const sign: { labels?: object; ownerReferences?: object[] } = workload.sign ? SIGNS[workload.sign](name("cr")) : {};
  const podSign = controller ? {} : sign;
  const isManaged = controller?.[1] === LONGEST_KIND || !(workload.sign?.startsWith("not") ?? true);
  const hasClaim = volume !== undefined && "persistentVolumeClaim" in volume;

  const pods = workload.pods.map(({ node, fault }, index) => {
    const isLeaving = fault === "Slow" || fault === "Finalizer";
    const isReady = !fault || isLeaving || fault === "Stray";
    const startTime = at(fault === "Starting" ? -30 : -1200);
    // A stray pod belongs to a Job of its own.
    const isMember = hasClaim || (fault !== "Stray" && controller?.[1] === "StatefulSet");
    const isFragile = isMember || workload.hasHook === true || (fault !== "Stray" && isManaged);
    return {
      kind: "Pod",
      metadata: {
        namespace,
        name: name(`p${index}`),
        uid: `${app} ${index}`,
        creationTimestamp: startTime,
        labels: Object.assign(
          { app, ...deployed?.labels },
          workload.drainLabel && { "cluster.x-k8s.io/drain": workload.drainLabel },
          ...selected,
          podSign.labels,
          isMember && { [MEMBER_LABEL]: "true" },
          isFragile && { [FRAGILE_LABEL]: "true" },
        ),
        annotations: { ...workload.annotations, ...deployed?.annotations },
        ownerReferences: podSign.ownerReferences,
        ...(fault === "Stray"
          ? ownedBy("batch/v1", "Job", name("job"))
          : controller && ownedBy(...controller, name("c"))),
        ...(isLeaving && { deletionTimestamp: at(fault === "Slow" ? 3000 : -300), deletionGracePeriodSeconds: 3600 }),
        finalizers: fault === "Finalizer" ? ["a", "b", "c", "d"].map((it) => `${name(it)}/${name(it, 63)}`) : [],
      },
      spec: {
        nodeName: nodeName(node),
        restartPolicy: controller?.[1] === "Job" ? "Never" : "Always",
        containers: [{ name: name("main", 63), lifecycle: workload.hasHook && { preStop: { sleep: { seconds: 5 } } } }],
        tolerations: workload.toleratesAll && [{ operator: "Exists" }],
        volumes: volume && ["a", "b", "c", "d"].map((it) => ({ name: name(it, 63), ...volume })),
      },
      status: {
        phase: ["Pending", "Succeeded", "Failed"].find((it) => it === fault) ?? "Running",
        startTime,
        conditions: [condition("Ready", isReady ? "True" : "False")],
        containerStatuses: fault?.startsWith("Cr") ? [{ state: { waiting: { reason: fault } } }] : [],
      },
    };
  });

  const replicas = pods.length + workload.missing;
  const budgets = workload.budgets.map((budget, index) => {
    const { owner, selects, labels } = marksOf(budget.operator);
    return {
      kind: "PodDisruptionBudget",
      metadata: {
        namespace,
        // Kubernetes takes almost any name for a budget.
        name: name(`b${index}`).replaceAll("x", index === 0 ? "x" : "語"),
        uid: `${app} budget ${index}`,
        generation: budget.isBehind ? 2 : 1,
        labels: {
          ...labels,
          ...budget.deployed?.labels,
          ...(budget.operator && { [OPERATOR_LABEL]: budget.operator }),
        },
        annotations: budget.deployed?.annotations,
        ...(owner && ownedBy(...owner, name("owner"))),
      },
      spec: {
        selector: { matchLabels: { ...(!budget.selectsAll && { app }), ...selects } },
        [budget.size[0]]: budget.size[1],
        unhealthyPodEvictionPolicy: budget.policy,
      },
      status: statusOf(budget, workload, replicas),
    };
  });
  const parent = workload.hasParent ? PARENTS[controller?.[1] ?? ""] : undefined;
  const owners = [
    {
      kind: controller?.[1] ?? "",
      metadata: { namespace, name: name("c"), ...(parent ? ownedBy(...parent, name("top")) : sign) },
      spec: { replicas },
    },
    { kind: parent?.[1] ?? "", metadata: { namespace, name: name("top"), ...sign } },
  ];
  return [...pods, ...budgets, ...owners];
}

function marksOf(operator: keyof typeof OPERATORS | undefined): Marks {
  return operator ? OPERATORS[operator] : {};
}

/** The disruption controller's sums, for one workload. For a budget that selects more, that is a status gone stale. */
function statusOf({ size: [field, size] }: Of<typeof anyBudget>, { pods, controller }: Workload, replicas: number) {
  const countsPods = field === "minAvailable" && typeof size === "number";
  const hasScale = /^(Replica|Stateful)Set$/.test(controller?.[1] ?? "") && pods.every((it) => it.fault !== "Stray");
  if (!countsPods && !hasScale)
    return { observedGeneration: 1, conditions: [condition("DisruptionAllowed", "False", "SyncFailed")] };

  const expectedPods = countsPods ? pods.length : replicas;
  const amount = typeof size === "number" ? size : Math.ceil((parseInt(size) * expectedPods) / 100);
  const desiredHealthy = field === "minAvailable" ? amount : Math.max(expectedPods - amount, 0);
  const currentHealthy = pods.filter(({ fault }) => !fault || fault === "Stray").length;
  const disruptionsAllowed = Math.max(currentHealthy - desiredHealthy, 0);
  const conditions = [condition("DisruptionAllowed", disruptionsAllowed > 0 ? "True" : "False")];
  return { observedGeneration: 1, expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed, conditions };
}
