/** The pods that need a node whatever is consolidated. They get their room before any node is checked. */
import { getOrCompute } from "../../../api/collections.ts";
import type { ClusterView } from "../../model/cluster.ts";
import type { Pdb } from "../../model/pdb.ts";
import type { Pod } from "../../model/pod.ts";
import { PdbIndex } from "../pdb-index.ts";
import { afterTaking, FirstFit, largestFirst } from "./first-fit.ts";
import { needsNode, podsOn, type Host } from "./hosts.ts";
import type { Topology } from "./topology.ts";

export interface WaitingPod {
  pod: Pod;
  /** The node that Karpenter is draining the pod from. Absent for an unschedulable pod. */
  home?: Host;
}

export interface Reservations {
  /** For each host that a waiting pod would go to, one such pod. */
  nominated: Map<Host, Pod>;
  /** A pod of a draining node that fits nowhere. An unschedulable pod that fits nowhere is in nobody's way. */
  stranded?: Pod;
}

export function waitingPodsOf(cluster: ClusterView, hosts: readonly Host[], nowMs: number): WaitingPod[] {
  const pdbIndexes = new Map<string, PdbIndex>();
  // Karpenter keeps no room for a pod that it does not expect to be able to evict.
  const canBeEvicted = (pod: Pod): boolean => {
    const index = getOrCompute(pdbIndexes, pod.namespace, () => new PdbIndex([...cluster.pdbsIn(pod.namespace)]));
    const pdbs = index.selecting(pod);
    return (pod.protectedUntilMs ?? 0) <= nowMs && pdbs.length < 2 && !pdbs.some(forbidsAllEvictions);
  };
  const draining = hosts
    .filter(({ node, claim }) => claim && (claim.isChosen || (node.deletedMs ?? claim.deletedMs) !== undefined))
    .flatMap((home) => home.pods.filter(canBeEvicted).map((pod) => ({ pod, home })));
  const unschedulable = podsOn(cluster, "")
    .filter(isWaitingForRoom)
    .map((pod) => ({ pod }));
  return [...draining, ...unschedulable].filter(({ pod }) => needsNode(pod));
}

/** Takes the pods' room from the hosts that they would go to. */
export function reserveRoom(waiting: WaitingPod[], hosts: readonly Host[], topology: Topology): Reservations {
  const open = hosts.filter(({ isOpen }) => isOpen);
  const firstFit = new FirstFit(open, topology);
  const reservations: Reservations = { nominated: new Map() };

  for (const { pod, home } of waiting.toSorted((a, b) => largestFirst(a.pod, b.pod))) {
    const host = firstFit.hostFor(pod, home);
    if (host) {
      Object.assign(host, afterTaking(host, pod));
      topology.add(pod, host.node);
      reservations.nominated.set(host, pod);
    } else if (home) {
      reservations.stranded ??= pod;
    }
  }
  return reservations;
}

/** If the scheduler refused a pod that has constraints which we cannot check, we assume that it was because of them. */
function isWaitingForRoom({ unready, template }: Pod): boolean {
  const { unsupported, isUnread, terms = [] } = template.scheduling;
  const hasSpread = terms.some(({ type }) => type === "Spread");
  return unready?.reason === "Unschedulable" && !unsupported && !isUnread && !hasSpread && !template.hasClaim;
}

function forbidsAllEvictions({ maxUnavailable, minAvailable }: Pdb): boolean {
  return maxUnavailable === 0 || maxUnavailable === "0%" || minAvailable === "100%";
}
