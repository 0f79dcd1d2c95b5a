/** A drain also waits for the pods that it has evicted to disappear. These are the three ways in which a pod stays. */
import type { Pod } from "../model/pod.ts";
import type { PodCause } from "./block.ts";
import { isDrainUnderWay, type Due } from "./due.ts";

/** A shutdown holds the node once it has taken this long. */
export const SLOW_SHUTDOWN_MS = 2 * 60_000;
/** A pod that still exists this long after its grace period is overdue. Karpenter stops waiting at the same point. */
export const OVERDUE_MS = 60_000;

export function wayOfStaying(pod: Pod, due: Due, nowMs: number): PodCause | undefined {
  // On a node that is down, no kubelet can stop the pod, and that is not the tenant's fault.
  if (!isDrainUnderWay(due) || due.node.down) return undefined;
  const { shutdown, isFinished } = pod;
  const isAwaited = due.drainer.waitsPastGracePeriod || !isOverdue(pod, nowMs);
  if (shutdown && isAwaited) {
    if (!isFinished && nowMs > shutdown.beganMs + SLOW_SHUTDOWN_MS && nowMs < shutdown.killedAtMs)
      return "SlowShutdown";
    if (shutdown.finalizers.length > 0 && isOverdue(pod, nowMs)) return "Finalizer";
  }
  return !isFinished && due.drainer.listsPodsAgain && cameBackAfterCordon(pod, due) ? "ToleratesCordon" : undefined;
}

export function isOverdue({ shutdown }: Pod, nowMs: number): boolean {
  return shutdown !== undefined && nowMs >= shutdown.endsMs + OVERDUE_MS;
}

function cameBackAfterCordon({ template, controller, createdMs }: Pod, { state, sinceMs = Infinity }: Due): boolean {
  const isRecreated = controller?.kind === "ReplicaSet" || controller?.kind === "StatefulSet";
  return state === "Cordoned" && isRecreated && template.toleratesCordon && createdMs > sinceMs;
}
