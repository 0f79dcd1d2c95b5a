/** Each node with the pods on it and the room that it has left, worked out once for all the nodes that are checked. */
import { byName, groupBy } from "../../../api/collections.ts";
import type { ClusterView } from "../../model/cluster.ts";
import type { NodePool } from "../../model/node-pool.ts";
import { NODE_POOL_LABEL, type NodeWithClaim } from "../../model/node.ts";
import { isDaemonSetPod, type Pod } from "../../model/pod.ts";
import { largest, subtract, sum, type Resources } from "../../model/resources.ts";
import { NODE_NAME, ZONE_LABEL } from "../../model/scheduling.ts";
import { isSchedulable } from "../due.ts";

export interface Host extends NodeWithClaim {
  pool?: NodePool;
  zone?: string;
  /** The pods that take up room, which are all but the finished ones. */
  pods: Pod[];
  /** What is left after the node's pods, and after the room that Karpenter keeps for DaemonSets. */
  free: Resources;
  hostPorts: string[];
  /** How many of the pods have a volume claim. */
  volumes: number;
  /** The node is in a state to take more pods. */
  isOpen: boolean;
}

/** Ordered by name, which is the order in which Karpenter tries nodes. */
export function hostsOf(cluster: ClusterView): Host[] {
  const pools = new Map(cluster.context.pools?.map((pool) => [pool.name, pool]));
  const nodes = [...cluster.nodes.values()].sort(byName).map((node) => ({ node, pods: podsOn(cluster, node.name) }));

  // Karpenter keeps room for a DaemonSet's pod that is still waiting for its node, or that a rollout will make larger.
  const waitingDaemons = podsOn(cluster, "").filter(isDaemonSetPod);
  const waitingDaemonsByNode = groupBy(waitingDaemons, intendedNodeOf);
  const daemonSizes = new Map<string | undefined, Resources>();
  for (const pod of [...waitingDaemons, ...nodes.flatMap(({ pods }) => pods.filter(isDaemonSetPod))]) {
    daemonSizes.set(pod.controller?.uid, largest(daemonSizes.get(pod.controller?.uid), requestsOf(pod)));
  }
  const roomFor = (pod: Pod): Resources => daemonSizes.get(pod.controller?.uid) ?? requestsOf(pod);

  return nodes.map(({ node, pods }) => {
    const claim = cluster.claimOf(node);
    const free = subtract(
      node.allocatable,
      sum([...pods, ...(waitingDaemonsByNode.get(node.name) ?? [])].map(roomFor)),
    );
    // Karpenter puts no pod on a node that is overcommitted in any resource, as when one of its GPUs has failed.
    const isOvercommitted = Object.values(free).some((amount) => amount < 0);
    return {
      node,
      claim,
      pool: pools.get(node.labels[NODE_POOL_LABEL] ?? ""),
      zone: node.labels[ZONE_LABEL],
      pods,
      free,
      hostPorts: pods.flatMap(({ template }) => template.scheduling.hostPorts ?? []),
      volumes: pods.filter(({ template }) => template.hasClaim).length,
      isOpen: node.isReady && isSchedulable(node, claim) && !claim?.isChosen && !isOvercommitted,
    };
  });
}

/** With an empty name, the pods that have no node yet. */
export function podsOn(cluster: ClusterView, nodeName: string): Pod[] {
  return [...cluster.podsOn(nodeName)].filter(({ isFinished }) => !isFinished);
}

export function requestsOf({ template }: Pod): Resources {
  return template.scheduling.requests;
}

/** Whether the pod needs another node if its own goes. Of terminating pods, only a StatefulSet's has no successor yet. */
export function needsNode(pod: Pod): boolean {
  return !isDaemonSetPod(pod) && !pod.template.isStatic && (!pod.shutdown || pod.controller?.kind === "StatefulSet");
}

function intendedNodeOf({ template }: Pod): string | undefined {
  return template.scheduling.nodeRequirements?.find(({ key }) => key === NODE_NAME)?.values?.[0];
}
