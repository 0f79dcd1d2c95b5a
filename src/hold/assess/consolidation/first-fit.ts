/** Finds the first node, by name, that can take a pod. Karpenter looks for no better packing, and neither do we. */
import { LRUCache } from "lru-cache";
import type { Pod } from "../../model/pod.ts";
import { fitsIn, subtract, type Resources } from "../../model/resources.ts";
import { allows } from "./constraints.ts";
import { requestsOf, type Host } from "./hosts.ts";
import { avoids, type Topology } from "./topology.ts";

/** Hosts as they would be with the pods that one trial has moved to them. The hosts themselves are not changed. */
export type Trial = Map<Host, Host & { arrivals: Pod[] }>;

/** The hosts that had room for one kind of pod and allowed it, among the first `searched` hosts. */
interface Shortlist {
  hosts: Host[];
  searched: number;
}

export class FirstFit {
  readonly #hosts: readonly Host[];
  readonly #topology: Topology;
  readonly #accepts: (host: Host, pod: Pod) => boolean;
  /** The CPU and memory that each host had free at first. Most hosts are ruled out by these two numbers alone. */
  readonly #cpu: Float64Array;
  readonly #memory: Float64Array;
  /** A host only ever gains pods, so one that has refused a pod need not be asked about an equal pod. */
  readonly #shortlists = new LRUCache<string, Shortlist>({
    maxSize: 2 << 20,
    sizeCalculation: (_, key): number => key.length,
  });

  /** `accepts` is a further condition. Of the pod, it may depend only on whether that has a volume claim. */
  constructor(hosts: readonly Host[], topology: Topology, accepts: (host: Host, pod: Pod) => boolean = () => true) {
    this.#hosts = hosts;
    this.#topology = topology;
    this.#accepts = accepts;
    this.#cpu = Float64Array.from(hosts, ({ free }) => free.cpu ?? 0);
    this.#memory = Float64Array.from(hosts, ({ free }) => free.memory ?? 0);
  }

  /** `home` is the host that the pod leaves, if it has one. */
  hostFor(pod: Pod, home: Host | undefined, trial?: Trial): Host | undefined {
    const { scheduling, hasClaim } = pod.template;
    const { requests, hostPorts, tolerations, nodeRequirements } = scheduling;
    const topology = this.#topology.filterFor(pod, home?.node);
    const canTake = (host: Host): boolean =>
      // We do not read PersistentVolumes, and most are tied to a zone.
      (!hasClaim || host.zone === home?.zone) &&
      allows(host.node, scheduling) &&
      fitsIn(requests, host.free) &&
      !hostPorts?.some((port) => host.hostPorts.includes(port)) &&
      topology.allows(host.node) &&
      this.#accepts(host, pod);

    const key = JSON.stringify([
      requests,
      hostPorts,
      tolerations,
      nodeRequirements,
      hasClaim && home?.zone,
      topology.key,
    ]);
    const shortlist = this.#shortlists.get(key) ?? { hosts: [], searched: 0 };
    this.#shortlists.set(key, shortlist);

    for (let index = 0; ; index++) {
      const host = shortlist.hosts[index] ?? this.#extend(shortlist, requests, canTake);
      if (!host) return undefined;
      const changed = trial?.get(host);
      const hasRival = changed?.arrivals.some((other) => avoids(pod, other) || avoids(other, pod));
      if (host !== home && !hasRival && canTake(changed ?? host)) return host;
    }
  }

  /** Adds the next host that can take the pod to the shortlist, and returns it. */
  #extend(
    shortlist: Shortlist,
    { cpu = 0, memory = 0 }: Resources,
    canTake: (host: Host) => boolean,
  ): Host | undefined {
    const [hosts, freeCpu, freeMemory] = [this.#hosts, this.#cpu, this.#memory];
    for (let index = shortlist.searched; index < hosts.length; index++) {
      if ((freeCpu[index] ?? 0) < cpu || (freeMemory[index] ?? 0) < memory) continue;
      const host = hosts[index];
      if (host && canTake(host)) {
        shortlist.searched = index + 1;
        shortlist.hosts.push(host);
        return host;
      }
    }
    shortlist.searched = hosts.length;
    return undefined;
  }
}

/** The fields of a host that change when it takes a pod. */
export function afterTaking(host: Host, pod: Pod): Pick<Host, "free" | "hostPorts" | "volumes"> {
  return {
    free: subtract(host.free, requestsOf(pod)),
    hostPorts: host.hostPorts.concat(pod.template.scheduling.hostPorts ?? []),
    volumes: host.volumes + (pod.template.hasClaim ? 1 : 0),
  };
}

/** Karpenter's order: by CPU, then by memory, and then the oldest first. */
export function largestFirst(a: Pod, b: Pod): number {
  const larger = (name: string): number => (requestsOf(b)[name] ?? 0) - (requestsOf(a)[name] ?? 0);
  return larger("cpu") || larger("memory") || a.createdMs - b.createdMs || (a.uid < b.uid ? -1 : 1);
}
