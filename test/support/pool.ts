/** A NodePool with its nodes on a real control plane, as Karpenter would leave them. */
import type { TestContext } from "node:test";
import type { KubeObject } from "../../scripts/lib/api.ts";
import {
  aConsolidatableClaim,
  aDriftedClaim,
  aNode,
  aNodePool,
  createReadyNode,
  DO_NOT_DISRUPT,
  runPod,
} from "../../scripts/lib/nodes.ts";
import { aCustomKind, aPod, eventually, unique, type Cluster } from "./cluster.ts";

export async function stagePool(cluster: Cluster, t: TestContext, budget = "10%") {
  const { api } = cluster;
  const pool = unique("pool");
  const nodes: KubeObject[] = [];
  for (const kind of ["NodeClaim", "NodePool"]) {
    await cluster.kubectl("apply -f -", JSON.stringify(aCustomKind("karpenter.sh/v1", kind, "Cluster")));
  }
  t.after(async () => {
    for (const node of nodes) {
      await api.patch(node, { metadata: { finalizers: null } });
      await api.delete(node).catch(() => undefined);
    }
    await cluster.kubectl("delete --ignore-not-found crd nodeclaims.karpenter.sh nodepools.karpenter.sh");
  });
  await eventually(() => api.create(aNodePool(pool, budget)));

  return {
    name: pool,

    /** A Ready node of 8 cores unless `resources` say otherwise. Returns its name, which is its NodeClaim's too. */
    async node(resources = {}, claimFor: (name: string) => KubeObject = aConsolidatableClaim) {
      const name = unique("node");
      const labels = { "karpenter.sh/nodepool": pool, "karpenter.sh/initialized": "true" };
      const allocatable = { cpu: "8", memory: "32Gi", pods: "110", ...resources };
      await eventually(() => api.create(claimFor(name)));
      const status = { allocatable, conditions: [{ type: "Ready", status: "True" }] };
      const metadata = { labels, finalizers: ["karpenter.sh/termination"] };
      nodes.push(await createReadyNode(api, { ...aNode(name, {}, metadata), status }));
      return name;
    },

    /** A running pod that requests one core. */
    pod(namespace: string, node: string, metadata = {}) {
      const pod = aPod(namespace, unique("pod"), metadata);
      const containers = [{ name: "main", image: "example.invalid/main", resources: { requests: { cpu: "1" } } }];
      return runPod(api, { ...pod, spec: { nodeName: node, containers } }, 7200);
    },
  };
}

/** A pod holds the one draining node that its pool's budget allows, and three nodes that drifted a day ago wait. */
export async function stalledRoll(cluster: Cluster, t: TestContext, namespace: string) {
  const pool = await stagePool(cluster, t, "1");
  const drifted = () => pool.node({}, (name) => aDriftedClaim(name, 24 * 3600));
  const draining = await drifted();
  for (let count = 0; count < 3; count++) await drifted();
  const pod = await pool.pod(namespace, draining, DO_NOT_DISRUPT);
  await cluster.api.delete(aNode(draining));
  return { pod, pool: pool.name };
}
