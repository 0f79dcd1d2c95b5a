/** What we remember of a target's last holds, in order to tell how they ended. A new leader starts without it. */
import { distinct } from "../../api/collections.ts";
import type { Mirror } from "../../api/mirror.ts";
import type { Block } from "../assess/block.ts";
import { isTransitioning, STARTING_MS } from "../assess/coverage.ts";
import { duesOf, type Scope } from "../assess/due.ts";
import type { Tenant } from "../assess/tenant.ts";
import { isCustomResource } from "../../api/marks.ts";
import type { Pod } from "../model/pod.ts";
import { workloadKey, workloadKeyOf } from "../model/workload.ts";

export interface LastSeen {
  atMs: number;
  held: { pod: Pod; deadlineMs?: number }[];
}

/** How much earlier or later than its deadline, by our clock, Karpenter may delete a pod. */
const EARLY_MS = 5000;
const LATE_MS = 60_000;

/** Keeps no `Block`, since that would keep the whole of an old `Tenant` in memory. */
export function lastSeenOf(blocks: readonly Block[], atMs: number): LastSeen {
  return { atMs, held: blocks.map(({ pod, deadlineMs }) => ({ pod, deadlineMs })) };
}

/** Whether the target itself, or else the pod or the node of each of its last holds, no longer exists. */
export function isGone(
  target: Mirror["target"],
  lastSeen: LastSeen | undefined,
  tenant: Tenant,
  scope: Scope,
): boolean {
  const { cluster, nowMs } = tenant;
  const pdb = tenant.pdbs.find(({ uid }) => uid === target.uid);
  if (target.kind === "PodDisruptionBudget" && !pdb) return true;
  if (lastSeen) return lastSeen.held.every(({ pod }) => !tenant.podByUid(pod.uid) || !cluster.nodes.has(pod.nodeName));

  // A new leader does not know which pods were held. They are gone if no pod that could be one is on a due node.
  if (target.kind === "Pod" && !tenant.podByUid(target.uid)) return true;
  return !(pdb ? tenant.podsSelectedBy(pdb) : tenant.pods).some(({ nodeName }) => {
    const node = cluster.nodes.get(nodeName);
    return node && duesOf(node, cluster.claimOf(node), scope, nowMs).length > 0;
  });
}

/** The pod that was deleted at its deadline, if any. `freeSinceMs` is when we first saw the target without a hold. */
export function forcedPodOf({ atMs, held }: LastSeen, freeSinceMs: number, tenant: Tenant): Pod | undefined {
  return held.find(({ pod: { uid }, deadlineMs }) => {
    if (deadlineMs === undefined || freeSinceMs < deadlineMs - EARLY_MS) return false;
    const pod = tenant.podByUid(uid);
    // A pod that is gone counts only if we still saw it at the deadline, or saw it gone soon after.
    if (!pod) return atMs >= deadlineMs - EARLY_MS || freeSinceMs <= deadlineMs + LATE_MS;
    // Karpenter deletes a running pod at the deadline. A pod that was already terminating has its grace period cut to it.
    const { beganMs = 0, endsMs = Infinity } = pod.shutdown ?? {};
    return beganMs >= deadlineMs - EARLY_MS || Math.abs(endsMs - deadlineMs) <= EARLY_MS;
  })?.pod;
}

/** The keys of the workloads behind the last holds. */
export function workloadsIn({ held }: LastSeen): string[] {
  return distinct(held.flatMap(({ pod }) => (pod.controller ? workloadKeyOf(pod) : [])));
}

/** For a new leader: the workloads that a target may have been warned about. */
export function likelyWorkloadsOf(target: Mirror["target"], tenant: Tenant): string[] {
  if (tenant.podsOfWorkload(workloadKey(target)).length > 0 && target.kind !== "Pod") return [workloadKey(target)];
  // A custom resource can own any workload indirectly, so every workload with a PDB is a candidate.
  const pdbs = tenant.pdbs.filter(({ uid }) => uid === target.uid || isCustomResource(target));
  return distinct(pdbs.flatMap((pdb) => tenant.coverageOf(pdb).onePerController.map(workloadKeyOf)));
}

/**
 * Whether pods of these workloads are being replaced. A PDB that normally allows no eviction does allow one while a
 * rollout adds a pod, and its WouldHoldNode Event must neither change nor end for that.
 */
export function isRollingOut(workloads: readonly string[], lastSeenAtMs: number, tenant: Tenant): boolean {
  return workloads.some((workload) => {
    const pods = tenant.podsOfWorkload(workload).filter(({ isFinished }) => !isFinished);
    // Between the deletion of a workload's only pod and the creation of the next, there is no pod to look at.
    if (tenant.podsOfWorkload(workload).length === 0) return tenant.nowMs < lastSeenAtMs + STARTING_MS;
    const hasSeveralRevisions = distinct(pods.map(({ controller }) => controller?.uid)).length > 1;
    return hasSeveralRevisions || pods.some((pod) => isTransitioning(pod, tenant.nowMs));
  });
}
