/** Karpenter's pools and nodes, and pods that take up room on them. */
import type { Api, KubeObject } from "./api.ts";
import { aNode } from "./nodes.ts";
import { aNodeClaim } from "./objects.ts";

export function aNodePool(name: string, disruption: object = {}): KubeObject {
  return { apiVersion: "karpenter.sh/v1", kind: "NodePool", metadata: { name }, spec: { disruption } };
}

/** A Ready node with 4 GiB of memory for each core. */
export function aPoolNode(name: string, pool: string, cores = 8, more: object = {}): KubeObject {
  const labels = { "karpenter.sh/nodepool": pool, "karpenter.sh/initialized": "true" };
  const allocatable = { cpu: String(cores), memory: `${cores * 4}Gi`, pods: "110", ...more };
  return { ...aNode(name, {}, { labels }), status: { allocatable, conditions: [{ type: "Ready", status: "True" }] } };
}

/** A NodeClaim for the node of the same name, on which no pod has come or gone for a while. */
export function aConsolidatableClaim(nodeName: string): KubeObject {
  const conditions = [{ type: "Consolidatable", status: "True" }];
  return { ...aNodeClaim(nodeName), status: { nodeName, conditions } };
}

/** The API server taints a new Node as not ready, and there is no node controller here to take that off. */
export async function addConsolidatableNode(api: Api, name: string, pool: string, cores?: number): Promise<void> {
  await api.patch(await api.create(aPoolNode(name, pool, cores)), { spec: { taints: null } });
  await api.create(aConsolidatableClaim(name));
}

/** Makes a pod one that runs to completion, and requests 2 GiB of memory for each core. */
export function asBatchPod(pod: KubeObject, cores: number): KubeObject {
  const resources = { requests: { cpu: String(cores), memory: `${cores * 2}Gi` } };
  const containers = [{ name: "main", image: "example.invalid/main", resources }];
  return { ...pod, spec: { ...(pod.spec as object), containers, restartPolicy: "Never" } };
}
