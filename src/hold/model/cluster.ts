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

/** An object, as far as a walk up its owners needs it. */
export type Owned = Pick<Pod, "namespace" | "uid" | "controller">;

/** Operators often own a PDB without being its controller, so the walk starts from any owner that a PDB has. */
export function ownedPartOf(object: Pod | Pdb): Owned {
  return object.kind === "Pod" ? object : { namespace: object.namespace, uid: object.uid, controller: object.owner };
}

export interface ClusterView {
  readonly nodes: ReadonlyMap<string, Node>;
  readonly context: Context;
  /** The command was not allowed to list PDBs, so any pod may have one. */
  readonly arePdbsUnread: boolean;
  claimOf(node: Node): NodeClaim | undefined;
  podsOn(nodeName: string): Iterable<Pod>;
  podsIn(namespace: string): Iterable<Pod>;
  /** Only the PDBs that have a status, since the others blame nobody. */
  pdbsIn(namespace: string): Iterable<Pdb>;
  pdbsWithoutStatusIn(namespace: string): Pdb[];
  /** The NodeClaims for which the cloud provider has not started a machine. */
  unlaunchedClaims(): NodeClaim[];
  /** The owners above an object. Undefined if it has no controller, or its owners have not been read. */
  ancestryOf(object: Owned): Ancestry | undefined;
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
  arePdbsUnread = false;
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
    return [...this.pdbs.where("namespace", namespace)].filter(({ hasStatus }) => hasStatus);
  }

  pdbsWithoutStatusIn(namespace: string): Pdb[] {
    return [...this.pdbs.where("namespace", namespace)].filter(({ hasStatus }) => !hasStatus);
  }

  unlaunchedClaims(): NodeClaim[] {
    return [...this.claims.where("node", "")];
  }

  ancestryOf(object: Owned): Ancestry | undefined {
    return this.#controllerOf(object)?.ancestry;
  }

  replicasOf(pod: Pod): number | undefined {
    return this.#controllerOf(pod)?.replicas;
  }

  #controllerOf({ namespace, controller }: Owned): ControllerFacts | undefined {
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

  get isEmpty(): boolean {
    return [...this.#indexes.values()].every(({ items }) => items.size === 0);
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
