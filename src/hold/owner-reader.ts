/**
 * Completes the model of the cluster with the owners of the pods and PDBs that hold nodes. There can be any number of kinds of
 * owner, so we do not watch them. Instead, both the command and the operator find the holds first, and then read only
 * the owners that those holds need.
 */
import pMap from "p-map";
import { earliest, getOrCompute } from "../api/collections.ts";
import type { Ancestry } from "../api/owner.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Block } from "./assess/block.ts";
import { dependsOnReplicas } from "./assess/coverage.ts";
import { ownedPartOf, type Cluster, type ControllerFacts, type Owned } from "./model/cluster.ts";
import type { Pod } from "./model/pod.ts";
import { scalableKindOf } from "./model/workload.ts";

/** Where owners come from: single reads in the operator, and lists or files in the command. */
export interface OwnerSource {
  /** The source has whole lists, so it costs little to follow the owners of all a PDB's pods, as a `fix` needs. */
  hasLists?: boolean;
  ancestryOf: (object: Owned) => Promise<Ancestry>;
  /** `spec.replicas` of the pod's controller. Undefined if the controller is gone, or we may not read it. */
  replicasOf: (pod: Pod) => Promise<number | undefined>;
}

export interface OwnerReaderOptions {
  source: OwnerSource;
  clock: Clock;
  onError: (error: unknown, namespace: string) => void;
  /** `read` starts no more requests after this long, so that one namespace cannot keep a worker from the others. */
  turnMs?: number;
}

interface Controller extends ControllerFacts {
  /** When to read each fact again, by the monotonic clock. Undefined until the first attempt has ended. */
  ancestryExpiresAt?: number;
  replicasExpireAt?: number;
  /** How many pods the controller had at the last successful read of its replicas. */
  podCountAtRead?: number;
}

const CONCURRENT_READS = 4;
const RETRY_MS = 10_000;
/** The operator's source has its own cache of owners, so walking up again usually costs no request. */
const ANCESTRY_MS = 30_000;
/** That cache cannot answer for an owner that is gone, so such a walk is repeated less often. */
const BROKEN_ANCESTRY_MS = 10 * 60_000;
const REPLICAS_MS = 5 * 60_000;
/** While pods are missing, the user may scale down instead of creating them, and no watch of ours would notice. */
const REPLICAS_WHILE_MISSING_MS = 30_000;

export class OwnerReader {
  readonly #cluster: Cluster;
  readonly #options: OwnerReaderOptions;
  readonly #namespaces = new Map<string, Map<string, Controller>>();

  constructor(cluster: Cluster, options: OwnerReaderOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  /**
   * Reads whatever these blocks need that is unknown or has expired. If `hasRead` is true, the blocks may be out of
   * date, and the caller should assess them again. `againInMs` is when another call would have something to read.
   */
  async read(namespace: string, blocks: readonly Block[]): Promise<{ hasRead: boolean; againInMs?: number }> {
    const { source, clock, turnMs = Infinity } = this.#options;
    const startedAt = clock.now();
    const known = getOrCompute(this.#namespaces, namespace, () => new Map());
    this.#cluster.controllers.set(namespace, known);
    const forReplicas = new Map(blocks.map((block) => [block.holder, block]));
    const covered = source.hasLists ? [...forReplicas.values()].flatMap(oneCoveredPodPerController) : [];
    const forAncestry = byController([...blocks.flatMap(ownedIn), ...covered]);
    const needed = new Set<Controller>();
    const controllerOf = (uid: string): Controller => {
      const controller = getOrCompute(known, uid, () => ({}));
      needed.add(controller);
      return controller;
    };

    const reads: (() => Promise<void>)[] = [];
    for (const [uid, owned] of forAncestry) {
      const controller = controllerOf(uid);
      if ((controller.ancestryExpiresAt ?? 0) <= startedAt) reads.push(() => this.#readAncestry(owned, controller));
    }
    const podCounts = new Map<Controller, number>();
    for (const block of forReplicas.values()) {
      for (const [uid, pod] of byController(podsWhoseReplicasMatter(block))) {
        const [controller, podCount] = [controllerOf(uid), block.tenant.podsOfController(uid).length];
        const hasScaled = (controller.podCountAtRead ?? podCount) !== podCount;
        if (!podCounts.has(controller) && (hasScaled || (controller.replicasExpireAt ?? 0) <= startedAt)) {
          if (hasScaled) controller.podCountAtRead = controller.replicasExpireAt = undefined;
          reads.push(() => this.#readReplicas(pod, podCount, controller));
        }
        podCounts.set(controller, podCount);
      }
    }

    const readInTurn = async (read: () => Promise<void>): Promise<boolean> => {
      if (clock.now() - startedAt > turnMs) return false;
      await read();
      return true;
    };
    const done = await pMap(reads, readInTurn, { concurrency: CONCURRENT_READS });

    let againAt = done.includes(false) ? startedAt : undefined;
    for (const [uid, controller] of known) {
      const { ancestry, ancestryExpiresAt, replicas = 0, replicasExpireAt, podCountAtRead = -1 } = controller;
      if (!needed.has(controller)) known.delete(uid);
      if (forAncestry.has(uid) && !ancestry) againAt = earliest(againAt, ancestryExpiresAt);
      if (podCounts.has(controller) && replicas > podCountAtRead) againAt = earliest(againAt, replicasExpireAt);
    }
    if (known.size === 0) this.forget(namespace);
    return { hasRead: reads.length > 0, againInMs: againAt === undefined ? undefined : againAt - clock.now() };
  }

  /**
   * Whether advice for this block would have to guess, because something that it depends on has yet to be read.
   * An owner whose read has failed does not count, so that the holder itself can still be told.
   */
  isAwaitingRead(block: Block): boolean {
    const controllerOf = ({ namespace, controller }: Owned): Controller | undefined =>
      this.#namespaces.get(namespace)?.get(controller?.uid ?? "");
    return (
      ownedIn(block).some((it) => it.controller && controllerOf(it)?.ancestryExpiresAt === undefined) ||
      podsWhoseReplicasMatter(block).some((pod) => controllerOf(pod)?.podCountAtRead === undefined)
    );
  }

  forget(namespace: string): void {
    this.#namespaces.delete(namespace);
    this.#cluster.controllers.delete(namespace);
  }

  async #readAncestry(owned: Owned, controller: Controller): Promise<void> {
    const { source, clock, onError } = this.#options;
    try {
      controller.ancestry = await source.ancestryOf(owned);
      controller.ancestryExpiresAt = clock.now() + (controller.ancestry.missing ? BROKEN_ANCESTRY_MS : ANCESTRY_MS);
    } catch (error) {
      onError(error, owned.namespace);
      controller.ancestryExpiresAt = clock.now() + RETRY_MS;
    }
  }

  async #readReplicas(pod: Pod, podCount: number, controller: Controller): Promise<void> {
    const { source, clock, onError } = this.#options;
    try {
      controller.replicas = await source.replicasOf(pod);
      controller.podCountAtRead = podCount;
      const isMissingPods = (controller.replicas ?? 0) > podCount;
      controller.replicasExpireAt = clock.now() + (isMissingPods ? REPLICAS_WHILE_MISSING_MS : REPLICAS_MS);
    } catch (error) {
      onError(error, pod.namespace);
      controller.replicasExpireAt = clock.now() + RETRY_MS;
    }
  }
}

function ownedIn({ pod, holder }: Block): Owned[] {
  return [pod, ownedPartOf(holder)];
}

function oneCoveredPodPerController({ holder, tenant }: Block): readonly Pod[] {
  return holder.kind === "Pod" ? [] : tenant.coverageOf(holder).onePerController;
}

/** One pod of each controller whose replicas decide the cause of this block. */
function podsWhoseReplicasMatter(block: Block): readonly Pod[] {
  if (block.holder.kind === "Pod" || !dependsOnReplicas(block.holder)) return [];
  return oneCoveredPodPerController(block).filter(scalableKindOf);
}

/** One object for each controller's UID. */
function byController<T extends Owned>(objects: readonly T[]): Map<string, T> {
  const byUid = new Map<string, T>();
  for (const object of objects) if (object.controller) byUid.set(object.controller.uid, object);
  return byUid;
}
