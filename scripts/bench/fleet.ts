/**
 * A Karpenter cluster in which two nodes in five have been drifted for hours. Each workload has 20 running pods and a
 * budget that needs them all. Four workloads in five have pods on drifted nodes; the fifth only would hold a node.
 */
import { randomUUID } from "node:crypto";
import type { Api, KubeObject } from "../lib/api.ts";
import { eventually } from "../lib/eventually.ts";
import { aConsolidatableClaim, aDriftedClaim, aNode, aNodePool, createReadyNode, judgedBudget } from "../lib/nodes.ts";
import { aCustomKind, aNamespace, aPdb, secondsFromNow } from "../lib/objects.ts";
import { aReplica, runningStatus } from "./churn.ts";
import { storeCopies, type Replacements } from "./copies.ts";
import type { Rig } from "./rig.ts";

export const NODES = Number(process.env.BENCH_NODES ?? 5000);
export const REPLICAS = 20;
export const AGE_SECONDS = 3 * 3600;
const POOLS = 5;

/** The names in a model, which its copies replace. */
const MODEL = { namespace: "team-model", app: "app-model", pod: "pod-model", node: "node-model", pool: "pool-model" };

const named = (prefix: string, at: number): string => `${prefix}-${String(at).padStart(5, "0")}`;
const range = (from: number, to: number): number[] => Array.from({ length: to - from }, (_, at) => from + at);

export interface Layout {
  namespaceOf: (workload: number) => string;
  isHolding: (workload: number) => boolean;
  isDrifted: (node: number) => boolean;
}

export const MANY_TEAMS: Layout = {
  namespaceOf: (workload) => named("team", workload >> 2),
  isHolding: (workload) => workload % 5 < 4,
  isDrifted: (node) => node % 5 < 2,
};
/** Every workload is in the same namespace, and holds a node. */
export const ONE_TEAM: Layout = { ...MANY_TEAMS, namespaceOf: () => named("team", 0), isHolding: () => true };
/** No node has to go, and every workload keeps nodes that could. */
export const NONE_DRIFTED: Layout = { ...MANY_TEAMS, isHolding: () => true, isDrifted: () => false };

export class Fleet {
  readonly nodes: number;
  readonly #rig: Rig;
  readonly #layout: Layout;
  #workloads = 0;

  private constructor(rig: Rig, nodes: number, layout: Layout) {
    this.#layout = layout;
    this.#rig = rig;
    this.nodes = nodes;
  }

  static async withNodes(rig: Rig, nodes: number, layout = MANY_TEAMS): Promise<Fleet> {
    const { api, plane } = rig;
    await api.createAll(["NodeClaim", "NodePool"].map((kind) => aCustomKind("karpenter.sh/v1", kind, "Cluster")));
    for (const plural of ["nodeclaims", "nodepools"])
      await eventually(() => api.list(`/apis/karpenter.sh/v1/${plural}`));
    await api.createAll([aNamespace(MODEL.namespace), ...range(0, POOLS).map((at) => aNodePool(named("pool", at)))]);

    const copy = (at: number): Replacements => ({
      [MODEL.node]: named("node", at),
      [MODEL.pool]: named("pool", Math.floor((at * POOLS) / nodes)),
    });
    const [all, node] = [range(0, nodes), aKarpenterNode()];
    await storeCopies(plane.etcd, "minions", await createReadyNode(api, node), all.map(copy));
    for (const drifted of [true, false]) {
      const claim = drifted ? aDriftedClaim(MODEL.node, AGE_SECONDS) : aConsolidatableClaim(MODEL.node);
      const model = await api.create({ ...claim, metadata: { name: MODEL.node, labels: node.metadata.labels } });
      const copies = all.filter((at) => layout.isDrifted(at) === drifted).map(copy);
      await storeCopies(plane.etcd, "karpenter.sh/nodeclaims", model, copies);
    }
    return new Fleet(rig, nodes, layout);
  }

  get pods(): number {
    return this.#workloads * REPLICAS;
  }

  get namespaces(): string[] {
    return [...new Set(range(0, this.#workloads).map(this.#layout.namespaceOf))];
  }

  nodeName(at: number): string {
    return named("node", at % this.nodes);
  }

  /** Those that hold a drifted node, or with `allNodes` all of them. */
  budgets(allNodes = false): KubeObject[] {
    const { namespaceOf, isHolding } = this.#layout;
    return range(0, this.#workloads)
      .filter((at) => allNodes || isHolding(at))
      .map((at) => aPdb(namespaceOf(at), named("app", at)));
  }

  async growTo(pods: number): Promise<void> {
    const { api, plane } = this.#rig;
    const { namespaceOf, isHolding, isDrifted } = this.#layout;
    const [workloads, namespaces] = [range(this.#workloads, Math.ceil(pods / REPLICAS)), this.namespaces.length];
    this.#workloads += workloads.length;
    await api.createAll(this.namespaces.slice(namespaces).map((name) => aNamespace(name)));

    const owner = await api.create(aReplicaSet());
    const pod = await aRunningPod(api, owner);
    const budget = await judgedBudget(api, MODEL.namespace, MODEL.app, { pods: REPLICAS, secondsAgo: AGE_SECONDS });
    const copies = workloads.map((at) => ({
      [MODEL.namespace]: namespaceOf(at),
      [MODEL.app]: named("app", at),
      [owner.metadata.uid ?? ""]: randomUUID(),
    }));
    const podCopies = workloads.flatMap((workload, at) =>
      range(0, REPLICAS).map((replica) => {
        const node = (workload * REPLICAS + replica) % this.nodes;
        const nodeName = named("node", isDrifted(node) && !isHolding(workload) ? node + 2 : node);
        return { ...copies[at], [MODEL.pod]: named("pod", replica), [MODEL.node]: nodeName };
      }),
    );
    await storeCopies(plane.etcd, "replicasets", owner, copies);
    await storeCopies(plane.etcd, "poddisruptionbudgets", budget, copies);
    await storeCopies(plane.etcd, "pods", pod, podCopies);

    // The API server's own cache has to catch up, or the operator would share the machine with it.
    const last = podCopies.at(-1) as Replacements;
    const path = `/api/v1/namespaces/${last[MODEL.namespace]}/pods/${last[MODEL.app]}-${last[MODEL.pod]}`;
    await eventually(() => api.request("GET", `${path}?resourceVersion=0`), 600_000, 500);
  }
}

function aKarpenterNode(): KubeObject {
  const labels = {
    "karpenter.sh/nodepool": MODEL.pool,
    "karpenter.sh/capacity-type": "on-demand",
    "karpenter.sh/initialized": "true",
    "karpenter.sh/registered": "true",
    "karpenter.k8s.aws/ec2nodeclass": "default",
    "karpenter.k8s.aws/instance-category": "m",
    "karpenter.k8s.aws/instance-cpu": "8",
    "karpenter.k8s.aws/instance-family": "m7i",
    "karpenter.k8s.aws/instance-memory": "32768",
    "karpenter.k8s.aws/instance-size": "2xlarge",
    "kubernetes.io/arch": "amd64",
    "kubernetes.io/hostname": MODEL.node,
    "kubernetes.io/os": "linux",
    "node.kubernetes.io/instance-type": "m7i.2xlarge",
    "topology.kubernetes.io/region": "eu-west-1",
    "topology.kubernetes.io/zone": "eu-west-1a",
  };
  const conditions = [{ type: "Ready", status: "True", lastTransitionTime: secondsFromNow(-AGE_SECONDS) }];
  // Eight replicas request 1.6 cores, which leaves room for four more, so a node's pods have to go to several others.
  const allocatable = { cpu: "2500m", memory: "30Gi", "ephemeral-storage": "76Gi", pods: "58" };
  return { ...aNode(MODEL.node, {}, { labels }), status: { conditions, allocatable } };
}

function aReplicaSet(): KubeObject {
  const { namespace, app } = MODEL;
  const template = { metadata: { labels: { app } }, spec: aReplica(namespace, "").spec };
  const spec = { replicas: REPLICAS, selector: { matchLabels: { app } }, template };
  return { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { namespace, name: app }, spec };
}

async function aRunningPod(api: Api, { apiVersion, kind, metadata: { name, uid } }: KubeObject): Promise<KubeObject> {
  const replica = aReplica(MODEL.namespace, MODEL.node);
  const metadata = {
    ...replica.metadata,
    name: `${name}-${MODEL.pod}`,
    labels: { ...replica.metadata.labels, app: name },
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  };
  const created = await api.create({ ...replica, metadata });
  return api.patch(created, { status: runningStatus(true, AGE_SECONDS) }, "status");
}
