/** Why a pod is not ready, from the container statuses that its kubelet reports. */
import * as z from "zod";
import { parseTime } from "../../api/source.ts";
import { conditionOf, conditions, count, text } from "./metadata.ts";

const CRASH_LOOP = "CrashLoopBackOff";
const CANNOT_START = ["ImagePullBackOff", CRASH_LOOP, "CreateContainerConfigError"];
/** The waiting reasons of a pod that is starting normally. */
const STARTING = ["PodInitializing", "ContainerCreating"];
/** The kubelet resets a container's back-off once it has run for this long. */
const CRASH_LOOP_MS = 10 * 60_000;

export interface Unready {
  /** Such as `OOMKilled` or `Unschedulable`. */
  reason: string;
  /** Why a container cannot start, if that is so. */
  startFailure?: string;
  /** Another container is ready, so the pod may be doing its work although one container cannot start. */
  isPartlyReady?: boolean;
  /** Present if a container is running again after its crashes. If it still is at this time, the crash loop is over. */
  crashLoopEndsMs?: number;
}

const state = z
  .object({
    waiting: z.object({ reason: text }).nullish(),
    running: z.object({}).nullish(),
    terminated: z.object({ reason: text, exitCode: count, finishedAt: text }).nullish(),
  })
  .nullish();
const containerStatus = z.object({ ready: z.boolean().optional(), restartCount: count, state, lastState: state });
type ContainerStatus = z.output<typeof containerStatus>;

export const podStatus = z.object({
  phase: z.string().default("Pending"),
  startTime: text,
  conditions,
  initContainerStatuses: z.array(containerStatus).nullish(),
  containerStatuses: z.array(containerStatus).nullish(),
});
type PodStatus = z.output<typeof podStatus>;

/** Undefined for a ready pod. `neverFinishes` means that a container is restarted even if it succeeds. */
export function unreadinessIn(status: PodStatus, neverFinishes: boolean): Unready | undefined {
  if (conditionOf(status.conditions, "Ready")?.status === "True") return undefined;
  if (status.phase === "Succeeded") return { reason: "Completed" };

  const hasNotSucceeded = (it: ContainerStatus): boolean => it.state?.terminated?.exitCode !== 0 || wasOomKilled(it);
  // Init containers come first: while one of them is stuck, the other containers only report PodInitializing.
  const containers = [
    ...(status.initContainerStatuses ?? []).filter(hasNotSucceeded),
    ...(status.containerStatuses ?? []).filter((it) => neverFinishes || hasNotSucceeded(it)),
  ].filter(({ ready }) => !ready);
  const oomKilled = containers.some(wasOomKilled) ? "OOMKilled" : undefined;
  if (status.phase === "Failed") return { reason: oomKilled ?? "Failed" };

  const waiting = containers.flatMap((it) => waitingReasonOf(it) ?? []);
  const fault = waiting.find((reason) => !STARTING.includes(reason));
  const isPartlyReady = status.containerStatuses?.some(({ ready }) => ready);
  if (fault) {
    return { reason: oomKilled ?? fault, startFailure: waiting.find((it) => CANNOT_START.includes(it)), isPartlyReady };
  }

  const restarted = containers.find((it) => it.state?.running && it.restartCount > 1 && it.lastState?.terminated);
  if (restarted) {
    const crashLoopEndsMs = (parseTime(restarted.lastState?.terminated?.finishedAt) ?? Infinity) + CRASH_LOOP_MS;
    return { reason: oomKilled ?? CRASH_LOOP, startFailure: CRASH_LOOP, isPartlyReady, crashLoopEndsMs };
  }
  const isUnschedulable = conditionOf(status.conditions, "PodScheduled")?.reason === "Unschedulable";
  return { reason: oomKilled ?? waiting[0] ?? (isUnschedulable ? "Unschedulable" : "NotReady") };
}

/** What is left of a pod's unreadiness at this time, if its status does not change before then. */
export function unreadinessAt(unready: Unready | undefined, nowMs: number): Unready | undefined {
  if (!unready || nowMs < (unready.crashLoopEndsMs ?? Infinity)) return unready;
  return { reason: unready.reason === CRASH_LOOP ? "NotReady" : unready.reason };
}

/** Whether the pod shows a fault, as opposed to not being ready yet. A new node may be on its way to an unschedulable one. */
export function isFailing({ reason }: Unready): boolean {
  return ![...STARTING, "NotReady", "Unschedulable"].includes(reason);
}

export function hasRunningContainer({ initContainerStatuses, containerStatuses }: PodStatus): boolean {
  return [...(initContainerStatuses ?? []), ...(containerStatuses ?? [])].some(({ state }) => state?.running);
}

/** The kubelet alternates between two reports of the same fault. We give it one name, so that the advice stays steady. */
function waitingReasonOf({ state, restartCount }: ContainerStatus): string | undefined {
  if (state?.terminated && restartCount > 0) return CRASH_LOOP;
  const reason = state?.waiting?.reason ?? "";
  if (reason === "ErrImagePull") return "ImagePullBackOff";
  return /^\w{1,64}$/.test(reason) ? reason : undefined;
}

function wasOomKilled({ state, lastState }: ContainerStatus): boolean {
  return (state?.terminated ?? lastState?.terminated)?.reason === "OOMKilled";
}
