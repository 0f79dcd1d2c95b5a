/** Decides which of the mirrors in a `report` still show a block, by their reason, their age and their pod. */
import { distinct, getOrCompute } from "../api/collections.ts";
import { BUILT_IN, PDB, POD } from "../api/kinds.ts";
import { eventUidOf, metadataOf, toLiveObject, type Metadata } from "../api/live-object.ts";
import type { Mirror } from "../api/mirror.ts";
import type { Sender } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { pages } from "../kube/list-watch.ts";
import { systemClock } from "../runtime/clock.ts";
import { isActive } from "../telemetry/activity.ts";
import type { Progress } from "./output/progress.ts";
import { number } from "./output/terminal.ts";

export interface Row extends Mirror {
  /** True if the mirror reports a block by a pod that has since finished or been deleted. */
  isOver?: boolean;
}

/** With more namespaces than this, pods are listed once for the whole cluster instead of once for each namespace. */
const MAX_POD_LISTS = 10;

/**
 * The Event reasons that report a blocked node, as in the EventMirrorLongBlock alert. A spot interruption is not one.
 */
export const BLOCKING_REASON =
  /Block|Drain|^(ScaleDownFailed|Failed(Consistency|Inflight)Check|AwaitingPodCompletion|WaitingBeforeForceDelete)$/;

/** Karpenter's reasons, for which a block is over once the pod is terminating. Other drainers wait until it is gone. */
const KARPENTER_REASON =
  /^((Disruption|Deprovisioning)Blocked|Failed(Draining|(Consistency|Inflight)Check)|LikelyBlockingDisruption)$/;

export function isCurrent(row: Row, nowMs: number): boolean {
  return isActive(row, nowMs) && !row.isOver;
}

export function isBlocking(row: Row, nowMs: number): boolean {
  return isCurrent(row, nowMs) && BLOCKING_REASON.test(row.reason);
}

/**
 * Identifies the pod that a mirror is about: by uid, or for a mirror on the pod's owner, by the name in its message.
 */
function podKeyOf({ target, state }: Mirror): string | undefined {
  const id = target.kind === POD.kind ? target.uid : /^Pod (\S+): /.exec(state.message)?.[1];
  return id && target.kind !== PDB.kind ? `${target.namespace}/${id}` : undefined;
}

function keysOf(pod: Metadata): string[] {
  const uid = eventUidOf(toLiveObject(POD.kind, pod, []));
  return [pod.name, uid].map((id) => `${pod.namespace ?? ""}/${id}`);
}

/**
 * A mirror on an owner stands for all of its pods, and names only one. `controllers` are the names of the controllers of
 * the namespace's unfinished pods. Kubernetes' own workloads name their children after themselves; others may not.
 */
function mayOwnAnotherPod({ target }: Mirror, controllers: ReadonlySet<string> = new Set()): boolean {
  if (target.kind === POD.kind) return false;
  if (!BUILT_IN.some(({ kind }) => kind === target.kind)) return controllers.size > 0;
  return [...controllers].some((name) => name.startsWith(target.name));
}

/** Sets `isOver` on the rows whose pod has ended. Returns false if listing pods was forbidden in some namespace. */
export async function markEndedPods(client: Sender, rows: readonly Row[], progress: Progress): Promise<boolean> {
  const suspects = rows.filter((row) => isBlocking(row, systemClock.wallTime()) && podKeyOf(row));
  const namespaces = distinct(suspects.map(({ target }) => target.namespace));
  const ended = new Set(suspects.map(podKeyOf));
  const terminating = new Set<string | undefined>();
  const controllers = new Map<string | undefined, Set<string>>();
  const query = { fieldSelector: "status.phase!=Succeeded,status.phase!=Failed" };
  let count = 0;
  let hasReadAll = true;

  for (const namespace of namespaces.length > MAX_POD_LISTS ? [undefined] : namespaces) {
    try {
      for await (const { items } of pages(client, { resource: POD, namespace, query, metadataOnly: true })) {
        for (const pod of Array.from(items, metadataOf)) {
          for (const key of keysOf(pod)) if (ended.delete(key) && pod.deletionTimestamp) terminating.add(key);
          const controller = pod.ownerReferences?.find((owner) => owner.controller);
          if (controller) getOrCompute(controllers, pod.namespace, () => new Set()).add(controller.name);
          count++;
        }
        progress(() => `Reading pods: ${number(count)}`);
      }
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      hasReadAll = false;
      continue;
    }
    for (const row of suspects) {
      if (namespace && row.target.namespace !== namespace) continue;
      if (mayOwnAnotherPod(row, controllers.get(row.target.namespace))) continue;
      const key = podKeyOf(row);
      row.isOver = ended.has(key) || (terminating.has(key) && KARPENTER_REASON.test(row.reason));
    }
  }
  return hasReadAll;
}
