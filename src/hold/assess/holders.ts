/** The rules that say who holds a due node, why, since when and until when. */
import { earliest, getOrCompute, groupBy } from "../../api/collections.ts";
import type { Node } from "../model/node.ts";
import { countsExistingPods, type Pdb } from "../model/pdb.ts";
import { isActive, type Pod } from "../model/pod.ts";
import { CAUSES, type Block, type PdbCause, type PodCause } from "./block.ts";
import { isPassing } from "./consolidation/underuse.ts";
import { STARTING_MS } from "./coverage.ts";
import { SYSTEM_POD_MS } from "./drainers/cluster-autoscaler.ts";
import { isDue, type Due } from "./due.ts";
import { canFinish, willStepAside } from "./operators.ts";
import { OVERDUE_MS, SLOW_SHUTDOWN_MS, wayOfStaying } from "./staying.ts";
import type { Tenant } from "./tenant.ts";

/** All the blocks in one namespace. Both the command and the operator find holds by calling this. */
export function blocksIn(tenant: Tenant, duesOf: (node: Node) => readonly Due[]): Block[] {
  const blocks: Block[] = [];
  for (const [nodeName, pods] of groupBy(tenant.pods, (pod) => pod.nodeName)) {
    const node = tenant.cluster.nodes.get(nodeName);
    // A holder is reported only under the first of the node's states in which it holds.
    const firstDue = new Map<Pod | Pdb, Due>();
    for (const due of node ? duesOf(node) : []) {
      for (const block of pods.flatMap((pod) => blocksOf(pod, due, tenant))) {
        if (!willStepAside(block) && getOrCompute(firstDue, block.holder, () => due) === due) blocks.push(block);
      }
    }
  }
  return blocks;
}

/** Everything that keeps one pod on its node, including PDBs that will step aside. */
export function blocksOf(pod: Pod, due: Due, tenant: Tenant): Block[] {
  const expiresMs = expiryOf(due);
  if (expiresMs !== undefined && (pod.activeUntilMs ?? Infinity) < expiresMs) return [];

  const ownCause = podCauseOf(pod, due, tenant);
  const blocks = ownCause ? [podBlock(pod, due, ownCause, tenant)] : [];
  if (!isActive(pod) || due.drainer.ignores(pod)) return blocks;

  const pdbs = tenant.pdbsOf(pod);
  const overlapSinceMs = pdbs.length > 1 ? Math.max(...pdbs.map(({ createdMs }) => createdMs)) : undefined;
  for (const holder of due.drainer.refusingPdbs(pod, pdbs)) {
    const mayFinishFirst = expiresMs !== undefined && tenant.coverageOf(holder).canAllFinish;
    blocks.push({
      due,
      holder,
      pod,
      cause: overlapSinceMs === undefined ? pdbCauseOf(holder, tenant) : "BudgetsOverlap",
      tenant,
      sinceMs: latestStart(due, pod.startedMs, overlapSinceMs ?? holder.changedMs),
      deadlineMs: forcedDeletionOf(pod, due),
      likelyFromMs: mayFinishFirst ? halfway(pod.startedMs, expiresMs) : undefined,
    });
  }
  return due.state === "Underutilized" ? blocks.filter((block) => !isPassing(block)) : blocks;
}

/** The next time at which the rules or the advice can change for this pod, even if the pod itself does not. */
export function nextChangeOf(pod: Pod, nowMs: number): number | undefined {
  const { shutdown, protectedUntilMs, unready, namespace } = pod;
  const times = [
    protectedUntilMs,
    unready ? pod.startedMs + STARTING_MS : undefined,
    unready?.crashLoopEndsMs,
    namespace === "kube-system" ? pod.createdMs + SYSTEM_POD_MS : undefined,
    ...(shutdown ? [shutdown.beganMs + SLOW_SHUTDOWN_MS + 1, shutdown.endsMs + OVERDUE_MS] : []),
    ...(shutdown ? [shutdown.killedAtMs, shutdown.killedAtMs + OVERDUE_MS] : []),
  ];
  return earliest(...times.filter((ms = 0) => ms > nowMs && ms < Infinity));
}

function podCauseOf(pod: Pod, due: Due, tenant: Tenant): PodCause | undefined {
  const objection = isActive(pod) ? due.drainer.objection(pod, due, tenant) : undefined;
  const staying = due.drainer.ignores(pod) ? undefined : wayOfStaying(pod, due, tenant.nowMs);
  if (objection && staying) return CAUSES.indexOf(objection) < CAUSES.indexOf(staying) ? objection : staying;
  return objection ?? staying;
}

function pdbCauseOf(pdb: Pdb, tenant: Tenant): PdbCause {
  const { syncFailed, expectedPods, desiredHealthy } = pdb;
  if (syncFailed || expectedPods === 0) return "BudgetBroken";
  if (desiredHealthy < expectedPods) return "BudgetUsedUp";
  // The status says that every pod is needed, but that may be only because some pods could not be created.
  const { missingCount, potentialHealthy } = tenant.coverageOf(pdb);
  const isShortOfPods = countsExistingPods(pdb) && missingCount > 0 && potentialHealthy > desiredHealthy;
  return isShortOfPods ? "BudgetUsedUp" : "BudgetNeverAllows";
}

function podBlock(pod: Pod, due: Due, cause: PodCause, tenant: Tenant): Block {
  const { shutdown, startedMs, protectedUntilMs = Infinity } = pod;
  const expiresMs = expiryOf(due);
  // A terminating pod has been deleted already. Only the end of the node's grace period can cut its shutdown short.
  const forcedMs = shutdown ? due.drain?.endMs : forcedDeletionOf(pod, due);
  const endsByItselfMs = shutdown ? shutdown.endsMs + OVERDUE_MS : protectedUntilMs;
  return {
    due,
    holder: pod,
    pod,
    cause,
    tenant,
    sinceMs: cause === "ToleratesCordon" ? due.sinceMs : latestStart(due, startedMs, shutdown?.beganMs),
    deadlineMs: forcedMs !== undefined && forcedMs <= endsByItselfMs ? forcedMs : undefined,
    likelyFromMs: expiresMs !== undefined && canFinish(pod, tenant) ? halfway(startedMs, expiresMs) : undefined,
  };
}

/** Karpenter deletes a pod early enough for the pod's own grace period to end together with the node's. */
function forcedDeletionOf({ template }: Pod, { drain }: Due): number | undefined {
  return drain?.endMs === undefined ? undefined : Math.max(drain.startMs, drain.endMs - template.graceMs);
}

function expiryOf({ state, drain }: Due): number | undefined {
  return state === "Expiring" ? drain?.startMs : undefined;
}

function halfway(fromMs: number, toMs: number): number {
  return (fromMs + toMs) / 2;
}

/** A block begins when the last of its conditions came true. That is unknown if the node's due time is. */
function latestStart(due: Due, ...times: (number | undefined)[]): number | undefined {
  if (isDue(due) && due.sinceMs === undefined) return undefined;
  return Math.max(due.sinceMs ?? 0, ...times.map((ms) => ms ?? 0)) || undefined;
}
