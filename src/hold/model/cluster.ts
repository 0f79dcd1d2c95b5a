/**
 * The one model of the cluster. The operator's informers keep a `Cluster` current, and the `holds` command fills one
 * from lists or from files. Both then run the same rules, which read it through `ClusterView`.
 */
import { getOrCompute } from "../../api/collections.ts";
import type { Ancestry } from "../../api/owner.ts";
import type { Context } from "./context.ts";
import type { Node, NodeClaim } from "./node.ts";
import type { Pdb } from "./pdb.ts";
import type { Pod } from "./pod.ts";

export interface ClusterView {
  readonly nodes: ReadonlyMap<string, Node>;
  readonly context: Context;
  claimOf(node: Node): NodeClaim | undefined;
  podsOn(nodeName: string): Iterable<Pod>;
  podsIn(namespace: string): Iterable<Pod>;
  pdbsIn(namespace: string): Iterable<Pdb>;
  /** The owners above a pod. Undefined if the pod has no controller, or its owners have not been read. */
  ancestryOf(pod: Pod): Ancestry | undefined;
  /** `spec.replicas` of a pod's controller. Undefined if it has not been read, or cannot be. */
  replicasOf(pod: Pod): number | undefined;
}

/** What has been read about one controller of pods. Controllers are not watched; `OwnerReader` reads them on demand. */
export interface ControllerFacts {
  ancestry?: Ancestry;
  replicas?: number;
}

export class Cluster implements ClusterView {
  readonly nodes = new Map<string, Node>();
  readonly context: Context = {};
  readonly claims = new IndexedSet({
    // A NodeClaim learns its node's name only after that node has registered.
    node: (claim: NodeClaim): string => claim.nodeName ?? claim.providerId ?? "",
  });
  readonly pods = new IndexedSet({
    node: (pod: Pod): string => pod.nodeName,
    namespace: (pod: Pod): string => pod.namespace,
  });
  readonly pdbs = new IndexedSet({ namespace: (pdb: Pdb): string => pdb.namespace });
  /** By namespace, and then by the controller's UID. */
  readonly controllers = new Map<string, ReadonlyMap<string, ControllerFacts>>();

  claimOf({ name, providerId }: Node): NodeClaim | undefined {
    const [byName] = this.claims.where("node", name);
    const [byProviderId] = providerId ? this.claims.where("node", providerId) : [];
    return byName ?? byProviderId;
  }

  podsOn(nodeName: string): Iterable<Pod> {
    return this.pods.where("node", nodeName);
  }

  podsIn(namespace: string): Iterable<Pod> {
    return this.pods.where("namespace", namespace);
  }

  pdbsIn(namespace: string): Iterable<Pdb> {
    return this.pdbs.where("namespace", namespace);
  }

  ancestryOf(pod: Pod): Ancestry | undefined {
    return this.#controllerOf(pod)?.ancestry;
  }

  replicasOf(pod: Pod): number | undefined {
    return this.#controllerOf(pod)?.replicas;
  }

  #controllerOf({ namespace, controller }: Pod): ControllerFacts | undefined {
    return controller && this.controllers.get(namespace)?.get(controller.uid);
  }
}

/** A set of objects with named indexes, like client-go's Indexer. */
export class IndexedSet<T, Index extends string> {
  readonly #indexes = new Map<string, { keyOf: (item: T) => string; items: Map<string, Set<T>> }>();

  constructor(keyFunctions: Record<Index, (item: T) => string>) {
    for (const [name, keyOf] of Object.entries<(item: T) => string>(keyFunctions)) {
      this.#indexes.set(name, { keyOf, items: new Map() });
    }
  }

  where(index: Index, key: string): Iterable<T> {
    return this.#indexes.get(index)?.items.get(key) ?? [];
  }

  add(item: T): void {
    for (const { keyOf, items } of this.#indexes.values()) getOrCompute(items, keyOf(item), () => new Set()).add(item);
  }

  delete(item: T): void {
    for (const { keyOf, items } of this.#indexes.values()) {
      const sameKey = items.get(keyOf(item));
      if (sameKey?.delete(item) && sameKey.size === 0) items.delete(keyOf(item));
    }
  }
}
