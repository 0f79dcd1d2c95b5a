/** Where pods are, as far as anti-affinity and topology spread are concerned. */
import { distinct, getOrCompute } from "../../../api/collections.ts";
import type { Node } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import { HOSTNAME_LABEL, isSupported, ZONE_LABEL, type PodTerm } from "../../model/scheduling.ts";
import { matches } from "./constraints.ts";

/** The most terms that are tried on one pod. Without a limit, a tenant could have each of its terms tried on every pod. */
const MAX_TERMS = 100;
/** In a key of the index, this stands for any namespace or any label. */
const ANY = "*";

/** All the equal terms in the cluster. A domain is one value of the topology key, such as a node or a zone. */
interface Group {
  id: number;
  term: PodTerm;
  /** How many of the pods that the term selects are in each domain. */
  selected: Map<string | undefined, number>;
  /** The domains of the pods that have the term. */
  owners: Set<string | undefined>;
}

export interface NodeFilter {
  /** Filters with the same key give the same answers. */
  key: string;
  allows: (node: Node) => boolean;
}

export class Topology {
  readonly #groups = new Map<PodTerm, Group>();
  /** Each group is indexed by namespace, and by the rarest label that it requires. */
  readonly #index = new Map<string, Map<string, Group[]>>();

  /** `pods` must include every pod that the other methods will be given. */
  constructor(pods: readonly Pod[]) {
    const byJson = new Map<string, Group>();
    for (const term of pods.flatMap(termsOf)) {
      const create = (): Group => ({ id: byJson.size, term, selected: new Map(), owners: new Set() });
      getOrCompute(this.#groups, term, () => getOrCompute(byJson, JSON.stringify(term), create));
    }

    const uses = new Map<string, number>();
    for (const { term } of byJson.values()) {
      for (const label of requiredLabels(term).flat()) uses.set(label, (uses.get(label) ?? 0) + 1);
    }
    const usesOf = (labels: string[]): number => labels.reduce((total, label) => total + (uses.get(label) ?? 0), 0);
    for (const group of byJson.values()) {
      const [rarest = [ANY]] = requiredLabels(group.term).sort((a, b) => usesOf(a) - usesOf(b));
      for (const namespace of distinct(group.term.namespaces ?? [ANY])) {
        const byLabel = getOrCompute(this.#index, namespace, () => new Map());
        for (const label of rarest) getOrCompute(byLabel, label, () => []).push(group);
      }
    }
  }

  /** Records that the pod is on the node. Returns false if we cannot tell which terms the pod has, or which select it. */
  add(pod: Pod, node: Node): boolean {
    const selecting = this.#selecting(pod);
    for (const { term, selected } of selecting ?? []) {
      const domain = domainOf(node, term);
      selected.set(domain, (selected.get(domain) ?? 0) + 1);
    }
    for (const { term, owners } of this.#ownedBy(pod)) {
      const domain = domainOf(node, term);
      if (domain !== undefined) owners.add(domain);
    }
    return selecting !== undefined && !pod.template.scheduling.isUnread;
  }

  /** Whether another pod that counts towards one of this pod's spreads is in the same zone as `home`, the pod's node. */
  hasSpreadSibling(pod: Pod, home: Node): boolean {
    return this.#ownedBy(pod).some(
      ({ term, selected }) =>
        term.type === "Spread" && (selected.get(domainOf(home, term)) ?? 0) > (selects(term, pod) ? 1 : 0),
    );
  }

  /**
   * Returns a test for the nodes to which the pod may move from `home`. A spread is tested only if the pod is alone in
   * its zone, since then any zone without a sibling is as good. In any other case the result would depend on the skew.
   */
  filterFor(pod: Pod, home?: Node): NodeFilter {
    const owned = this.#ownedBy(pod);
    const supported = owned.filter(({ term }) => isSupported(term));
    const avoided = supported.filter(({ term }) => term.type !== "Spread");
    const isAlone = home && !this.hasSpreadSibling(pod, home);
    const spreads = isAlone ? supported.filter(({ term }) => term.type === "Spread") : [];
    const homeZone = spreads.length > 0 ? home?.labels[ZONE_LABEL] : undefined;
    // Another pod's anti-affinity keeps this one away only if it is required.
    const repelling = (this.#selecting(pod) ?? []).filter(
      (group) => group.term.type === "AntiAffinity" && (isSupported(group.term) || !owned.includes(group)),
    );
    return {
      key: [homeZone, ...[avoided, spreads, repelling].map((groups) => groups.map(({ id }) => id))].join(" "),
      allows: (node) =>
        !avoided.some(({ selected }) => selected.has(node.name)) &&
        !repelling.some(({ term, owners }) => owners.has(domainOf(node, term))) &&
        spreads.every(({ selected }) => {
          const zone = node.labels[ZONE_LABEL];
          return zone !== undefined && (zone === homeZone || !selected.has(zone));
        }),
    };
  }

  #ownedBy(pod: Pod): Group[] {
    return termsOf(pod).flatMap((term) => this.#groups.get(term) ?? []);
  }

  /** Undefined if we cannot tell. */
  #selecting(pod: Pod): Group[] | undefined {
    const indexes = [pod.namespace, ANY].flatMap((namespace) => this.#index.get(namespace) ?? []);
    if (indexes.length === 0) return [];
    if (pod.hasMoreLabels) return undefined;
    const candidates: Group[] = [];
    for (const label of [ANY, ...Object.entries(pod.labels).map(([key, value]) => `${key}=${value}`)]) {
      for (const byLabel of indexes) {
        for (const group of byLabel.get(label) ?? []) if (candidates.push(group) > MAX_TERMS) return undefined;
      }
    }
    return candidates.filter(({ term }) => selects(term, pod));
  }
}

/** Whether the first pod has an anti-affinity for the second. */
export function avoids(pod: Pod, other: Pod): boolean {
  return termsOf(pod).some((term) => term.type !== "Spread" && selects(term, other));
}

function termsOf({ template }: Pod): PodTerm[] {
  return template.scheduling.terms ?? [];
}

function selects({ namespaces, selector }: PodTerm, { namespace, labels }: Pod): boolean {
  return (namespaces?.includes(namespace) ?? true) && matches(selector, labels);
}

/** For each `In` of the term's selector, the labels of which a pod must have one. */
function requiredLabels({ selector }: PodTerm): string[][] {
  return selector
    .filter(({ operator }) => operator === "In")
    .map(({ key, values }) => distinct(values ?? []).map((value) => `${key}=${value}`));
}

function domainOf(node: Node, { topologyKey }: PodTerm): string | undefined {
  return topologyKey === HOSTNAME_LABEL ? node.name : node.labels[topologyKey];
}
