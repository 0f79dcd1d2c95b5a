/** A PDB's "coverage" is the set of pods that it selects, and what their state says about why it refuses evictions. */
import { byName, groupBy } from "../../api/collections.ts";
import { countsExistingPods, type Pdb } from "../model/pdb.ts";
import { isFailing } from "../model/pod-health.ts";
import type { Pod } from "../model/pod.ts";
import { scalableKindOf } from "../model/workload.ts";
import { canFinish } from "./operators.ts";
import { isMember, mayBeManaged } from "./ownership.ts";
import { OVERDUE_MS } from "./staying.ts";
import type { Tenant } from "./tenant.ts";

export interface Coverage {
  pods: readonly Pod[];
  /** One unfinished pod from each controller. */
  onePerController: readonly Pod[];
  /** The pods that count against the PDB, ordered by name. */
  unready: readonly Pod[];
  /** The unready pods that someone has to repair. */
  faulty: readonly Pod[];
  /** The unready pods that only need time, because they are starting or stopping. */
  transitioning: readonly Pod[];
  /** A pod whose controller has no `spec.replicas`, if the PDB also selects pods whose controller has. */
  podWithoutScale?: Pod;
  /** How many pods the controllers want that do not exist. */
  missingCount: number;
  /** How many pods would be healthy if every fault were repaired. */
  potentialHealthy: number;
  /** The PDB selects only some of a controller's pods, so that controller's replicas say nothing about its numbers. */
  isPartial: boolean;
  /** Kubernetes can compute `maxUnavailable` for these pods. */
  supportsMaxUnavailable: boolean;
  /** Every pod runs to completion, as a Job's pods do. */
  canAllFinish: boolean;
  canAnyFinish: boolean;
  /** Whether an unfinished pod may be an operator's. This looks at every pod's owners, so it waits for its first call. */
  mayHaveManagedPods: () => boolean;
  /** Some pod has a StatefulSet or a volume claim. */
  hasMembers: boolean;
  /** When the youngest pod was created. */
  newestPodMs: number;
}

/** A pod that is not ready within this time of its start is not yet considered faulty. */
export const STARTING_MS = 2 * 60_000;

/** Whether an unready pod is starting or stopping, shows no fault, and has not yet taken too long. */
export function isTransitioning(pod: Pod, nowMs: number): boolean {
  if (pod.shutdown) return nowMs < pod.shutdown.killedAtMs + OVERDUE_MS;
  return nowMs < pod.startedMs + STARTING_MS && !(pod.unready && isFailing(pod.unready));
}

/** Use `tenant.coverageOf`, which remembers the result. */
export function coverageOf(pdb: Pdb, tenant: Tenant): Coverage {
  const pods = tenant.podsSelectedBy(pdb);
  const unfinished = pods.filter(isUnfinished);
  const controllers = [...groupBy(unfinished, ({ controller }) => controller?.uid)].flatMap(([uid, selected]) => {
    if (uid === undefined) return [];
    const total = tenant.podsOfController(uid).filter(isUnfinished).length;
    return { selected, total, replicas: tenant.cluster.replicasOf(selected[0]) ?? 0 };
  });
  const isPartial = controllers.some(({ selected, total }) => selected.length !== total);

  let wantedCount = pdb.expectedPods;
  let missingCount = Math.max(pdb.expectedPods - unfinished.length, 0);
  if (isPartial) {
    wantedCount = missingCount = 0;
  } else if (countsExistingPods(pdb)) {
    wantedCount = sum(controllers.map(({ replicas }) => replicas));
    missingCount = sum(controllers.map(({ replicas, total }) => Math.max(replicas - total, 0)));
  }

  // A ReplicaSet creates a replacement as soon as a pod terminates, so counting both would count one replica twice.
  const replaced = unfinished.filter(({ shutdown, controller }) => shutdown && controller?.kind === "ReplicaSet");
  // When Kubernetes goes by the controllers' replicas, a finished pod that has been replaced does not count at all.
  const countsFinished = countsExistingPods(pdb) || pdb.expectedPods === 0 || missingCount > 0;
  // A PDB whose pods all run to completion is there to let them, so those that have done so are not to blame.
  const canAllFinish = pods.every((pod) => canFinish(pod, tenant));
  const counted = countsFinished && !canAllFinish ? pods : unfinished;
  const unready = counted.filter((pod) => pod.unready).sort(byName);
  // A pod that runs to completion is not ready once one of its containers has finished, as each step of a CI job does.
  const mayBeWorking = (pod: Pod): boolean => canAllFinish && pod.unready?.reason === "NotReady";
  const ailing = unready.filter((pod) => isUnfinished(pod) && !mayBeWorking(pod));
  const withoutScale = pods.some(scalableKindOf) ? pods.filter((pod) => !scalableKindOf(pod)) : [];
  let hasManagedPods: boolean | undefined;
  return {
    pods,
    onePerController: controllers.map(({ selected }) => selected[0]),
    unready,
    faulty: ailing.filter((pod) => !isTransitioning(pod, tenant.nowMs)),
    transitioning: ailing.filter((pod) => isTransitioning(pod, tenant.nowMs)),
    podWithoutScale: withoutScale.find(({ controller }) => controller) ?? withoutScale[0],
    missingCount: canAllFinish ? 0 : missingCount,
    potentialHealthy: Math.max(wantedCount, unfinished.length + missingCount - replaced.length),
    isPartial,
    supportsMaxUnavailable: !isPartial && pods.every(scalableKindOf),
    canAllFinish,
    canAnyFinish: pods.some((pod) => canFinish(pod, tenant)),
    mayHaveManagedPods: () => (hasManagedPods ??= unfinished.some((pod) => mayBeManaged(pod, tenant))),
    hasMembers: pods.some(isMember),
    newestPodMs: pods.reduce((newest, { createdMs }) => Math.max(newest, createdMs), 0),
  };
}

/** Whether the PDB's cause depends on how many replicas its pods' controllers want, which then have to be read. */
export function dependsOnReplicas(pdb: Pdb): boolean {
  return countsExistingPods(pdb) && pdb.desiredHealthy >= pdb.expectedPods;
}

function isUnfinished({ isFinished }: Pod): boolean {
  return !isFinished;
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, it) => total + it, 0);
}
