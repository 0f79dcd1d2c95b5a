/** Whether a node's pods fit on the other nodes. This is no scheduler: it gives up on whatever it does not understand. */
import type { ClusterView } from "../../model/cluster.ts";
import { isInitialized, type Node } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import { HOSTNAME_LABEL, ZONE_LABEL } from "../../model/scheduling.ts";
import { afterTaking, FirstFit, largestFirst, type Trial } from "./first-fit.ts";
import { needsNode, type Host } from "./hosts.ts";
import { Topology } from "./topology.ts";
import type { Constraint, Risk, Verdict } from "./verdict.ts";
import { reserveRoom, waitingPodsOf, type Reservations } from "./waiting-pods.ts";

interface Outcome {
  /** The first pod that found no room. */
  unplaced?: Pod;
  /** The first move to a node that cannot be counted on. */
  risky?: { pod: Pod; node: string; risk: Risk };
}

export class Packing {
  readonly #topology: Topology;
  readonly #onAnyNode: FirstFit;
  readonly #withoutRisk: FirstFit;
  readonly #reservations: Reservations;
  readonly #unreadPods = new Set<Pod>();
  /** For each instance type, the most pods with volume claims that one node is seen to run. */
  readonly #provenVolumes = new Map<string | undefined, number>();
  readonly #expiringBeforeMs: number;

  constructor(cluster: ClusterView, hosts: readonly Host[], nowMs: number, expiringWithinMs: number) {
    const waiting = waitingPodsOf(cluster, hosts, nowMs);
    this.#expiringBeforeMs = nowMs + expiringWithinMs;
    this.#topology = new Topology([...hosts.flatMap(({ pods }) => pods), ...waiting.map(({ pod }) => pod)]);
    for (const { node, pods, volumes } of hosts) {
      for (const pod of pods) if (!this.#topology.add(pod, node)) this.#unreadPods.add(pod);
      const type = instanceTypeOf(node);
      this.#provenVolumes.set(type, Math.max(volumes, this.#provenVolumes.get(type) ?? 1));
    }
    this.#reservations = reserveRoom(waiting, hosts, this.#topology);

    const isDestination = ({ node, pods, isOpen }: Host): boolean =>
      isOpen && (!node.isKarpenterNode || isInitialized(node)) && !pods.some((pod) => this.#unreadPods.has(pod));
    const destinations = hosts.filter(isDestination);
    this.#onAnyNode = new FirstFit(destinations, this.#topology);
    this.#withoutRisk = new FirstFit(destinations, this.#topology, (host, pod) => !this.#riskOf(host, pod));
  }

  /** Why the node's pods keep it, or may. Undefined if they all fit elsewhere. */
  obstacleFor(home: Host): Verdict | undefined {
    const pods = home.pods.filter(needsNode).sort(largestFirst);

    // First-fit can fail with more nodes to choose from, as well as with fewer. So if we cannot tell whether a node
    // will be used, the pods have to fit both with it and without it.
    const { unplaced, risky } = this.#pack(pods, home, this.#onAnyNode);
    if (unplaced) return { reason: "Needed", cause: "NoRoom", pod: unplaced };
    if (risky && this.#pack(pods, home, this.#withoutRisk).unplaced) {
      const { pod, node, risk } = risky;
      return risk === "Due"
        ? { reason: "Needed", cause: "NoRoom", pod }
        : { reason: "Undecided", cause: "Destination", pod, node, risk };
    }

    for (const pod of pods) {
      const constraint = this.#unknownConstraintOf(pod, home.node);
      if (constraint) return { reason: "Undecided", cause: "Constraint", pod, constraint };
    }
    const { nominated, stranded } = this.#reservations;
    const nominee = nominated.get(home);
    if (nominee) return { reason: "Undecided", cause: "Nominated", pod: nominee };
    if (stranded && home.claim && pods.length > 0) return { reason: "Undecided", cause: "Stranded", pod: stranded };
    return undefined;
  }

  #pack(pods: readonly Pod[], home: Host, firstFit: FirstFit): Outcome {
    const trial: Trial = new Map();
    let risky: Outcome["risky"];
    for (const pod of pods) {
      const host = firstFit.hostFor(pod, home, trial);
      if (!host) return { unplaced: pod };
      const before = trial.get(host) ?? { ...host, arrivals: [] };
      const risk = this.#riskOf(before, pod);
      if (risk) risky ??= { pod, node: host.node.name, risk };
      trial.set(host, { ...before, ...afterTaking(before, pod), arrivals: [...before.arrivals, pod] });
    }
    return { risky };
  }

  #riskOf({ node, claim, pool, volumes }: Host, pod: Pod): Risk | undefined {
    if (claim?.driftedMs !== undefined || (claim?.expiresMs ?? Infinity) < this.#expiringBeforeMs) return "Due";
    if (claim && pool?.consolidateAfterMs && !claim.isConsolidatable) return "ConsolidateAfter";
    // The limit is in the CSINode, which we do not read. So we trust only a number that such a node already runs.
    const needsAttachment = pod.template.hasClaim && node.hasCsiDriver;
    return needsAttachment && volumes >= (this.#provenVolumes.get(instanceTypeOf(node)) ?? 1)
      ? "VolumeLimit"
      : undefined;
  }

  #unknownConstraintOf(pod: Pod, home: Node): Constraint | undefined {
    const { scheduling, hasClaim } = pod.template;
    if (this.#unreadPods.has(pod)) return "Unread";
    if (scheduling.unsupported) return scheduling.unsupported;
    if (this.#topology.hasSpreadSibling(pod, home)) return "SpreadSibling";
    return hasClaim && mayHaveLocalVolumes(home) ? "LocalVolume" : undefined;
  }
}

/** A CSI driver for local disks, such as TopoLVM, labels each node with the node's name under a key of its own. */
function mayHaveLocalVolumes({ name, labels }: Node): boolean {
  const names = [name, labels[HOSTNAME_LABEL]];
  const hasOwnTopology = Object.entries(labels).some(([key, value]) => key !== HOSTNAME_LABEL && names.includes(value));
  return hasOwnTopology || !(ZONE_LABEL in labels);
}

function instanceTypeOf({ labels }: Node): string | undefined {
  return labels["node.kubernetes.io/instance-type"];
}
