/** Pods, reduced to the fields that the rules read. */
import * as z from "zod";
import { goDurationMs } from "../../api/duration.ts";
import { POD } from "../../api/kinds.ts";
import { toLiveObject } from "../../api/live-object.ts";
import { parseTime } from "../../api/source.ts";
import { conditionOf, metadata, text, type TenantObject } from "./metadata.ts";
import { CORDON_TAINT, DO_NOT_DISRUPT } from "./node.ts";
import { hasRunningContainer, podStatus, unreadinessIn, type Unready } from "./pod-health.ts";
import { toScheduling, UNREAD_SCHEDULING, type Scheduling } from "./scheduling.ts";

export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
export const SAFE_VOLUMES = `${SAFE_TO_EVICT}-local-volumes`;

/** The most volumes or finalizers that we keep of one pod, so that a tenant cannot decide how much memory we use. */
const NAMES_KEPT = 32;

export interface Pod extends TenantObject {
  kind: "Pod";
  /** Empty until the pod is scheduled. */
  nodeName: string;
  template: Template;
  /** `status.startTime`, or the creation time until the kubelet has set that. */
  startedMs: number;
  /** When the kubelet will end the pod, if it has `activeDeadlineSeconds` and has started. */
  activeUntilMs?: number;
  isPending: boolean;
  /** The phase is Succeeded or Failed. */
  isFinished: boolean;
  /** The Ready condition. Undefined if that is absent or Unknown. */
  ready?: boolean;
  /** Why a PDB does not count the pod as healthy. Read its details through `unreadinessAt`. */
  unready?: Unready;
  /** When the do-not-disrupt annotation runs out. Infinity if it never does, and undefined if the pod has none. */
  protectedUntilMs?: number;
  /** Present while the pod is terminating. */
  shutdown?: Shutdown;
  /** The operator kept only some of the pod's labels, so a label that seems absent may exist. */
  hasMoreLabels?: boolean;
}

export interface Shutdown {
  beganMs: number;
  /** The `deletionTimestamp`, which is the end of the grace period that the last delete asked for. */
  endsMs: number;
  /** When the kubelet will kill the containers. That is after `endsMs` if a second delete shortened the grace period. */
  killedAtMs: number;
  finalizers: string[];
}

const TERMINATING: Unready = { reason: "Terminating" };

/** The facts that come from a pod's template. The informer shares one copy among all the pods of a workload. */
export interface Template {
  graceMs: number;
  /** `restartPolicy` is `Always`. */
  neverFinishes: boolean;
  priority: number;
  isStatic: boolean;
  /** The pod tolerates the taint that Karpenter puts on a node that it is disrupting. */
  toleratesDisruption: boolean;
  toleratesCordon: boolean;
  /** The pod has a PersistentVolumeClaim, or an ephemeral volume that creates one. */
  hasClaim: boolean;
  /** The name of the first container that has a `preStop` hook. */
  preStopContainer?: string;
  emptyDirs: string[];
  /** The hostPath and emptyDir volumes that stop cluster-autoscaler from evicting the pod. */
  localVolumes: string[];
  safeToEvict?: "true" | "false" | "on-completion";
  /** An annotation makes cluster-autoscaler treat the pod as a DaemonSet's. */
  actsAsDaemon: boolean;
  scheduling: Scheduling;
}

const containers = z
  .array(z.object({ name: z.string().default(""), lifecycle: z.object({ preStop: z.object({}).nullish() }).nullish() }))
  .nullish();

const podSchema = z.object({
  metadata,
  spec: z.object({
    nodeName: text,
    restartPolicy: text,
    priority: z.number().nullish(),
    containers,
    initContainers: containers,
    activeDeadlineSeconds: z.number().nullish(),
    terminationGracePeriodSeconds: z.number().default(30),
    tolerations: z.array(z.object({ key: text, operator: text, value: text, effect: text })).nullish(),
    volumes: z
      .array(
        z.object({
          name: z.string(),
          emptyDir: z.object({ medium: text }).nullish(),
          hostPath: z.object({}).nullish(),
          persistentVolumeClaim: z.object({}).nullish(),
          ephemeral: z.object({}).nullish(),
        }),
      )
      .nullish(),
  }),
  status: podStatus.prefault({}),
});
type Parsed = z.output<typeof podSchema>;

export function toPod(object: unknown): Pod {
  return podFrom(object, toScheduling);
}

/** Takes half the time of `toPod`. The check for consolidation would leave any node with such a pod undecided. */
export function toPodWithoutScheduling(object: unknown): Pod {
  return podFrom(object, () => UNREAD_SCHEDULING);
}

function podFrom(object: unknown, schedulingOf: typeof toScheduling): Pod {
  const parsed = podSchema.parse(object);
  const { metadata, spec, status } = parsed;
  const { uid, staticUid, createdMs, optedOut, controller, marks } = toLiveObject(POD.kind, metadata, []);
  const staysOnNode = Boolean(spec.nodeName) && isDaemonSetPod({ controller });
  const scheduling = schedulingOf(object, metadata, staysOnNode);
  const startedMs = parseTime(status.startTime);
  const ready = conditionOf(status.conditions, "Ready")?.status;
  const template = templateOf(parsed, staticUid !== undefined, controller?.kind, scheduling);
  return {
    kind: "Pod",
    namespace: metadata.namespace,
    name: metadata.name,
    uid,
    staticUid,
    createdMs,
    optedOut,
    controller,
    labels: metadata.labels ?? {},
    marks,
    nodeName: spec.nodeName ?? "",
    template,
    startedMs: startedMs ?? createdMs,
    activeUntilMs: startedMs && spec.activeDeadlineSeconds ? startedMs + spec.activeDeadlineSeconds * 1000 : undefined,
    isPending: status.phase === "Pending",
    isFinished: status.phase === "Succeeded" || status.phase === "Failed",
    ready: ready === "True" || ready === "False" ? ready === "True" : undefined,
    unready: metadata.deletionTimestamp ? TERMINATING : unreadinessIn(status, template.neverFinishes),
    protectedUntilMs: protectedUntil(metadata.annotations?.[DO_NOT_DISRUPT], startedMs),
    shutdown: shutdownOf(parsed),
  };
}

/** Whether the pod is neither finished nor terminating, so that a drain would have to evict it. */
export function isActive(pod: Pod): boolean {
  return !pod.isFinished && !pod.shutdown;
}

/** Other projects, such as OpenKruise, have a kind of the same name, whose pods are evicted like any other. */
export function isDaemonSetPod({ controller }: Pick<Pod, "controller">): boolean {
  return controller?.kind === "DaemonSet" && controller.apiVersion === "apps/v1";
}

function templateOf(
  { metadata, spec }: Parsed,
  isMirrorPod: boolean,
  controllerKind: string | undefined,
  scheduling: Scheduling,
): Template {
  const { annotations = {} } = metadata;
  const volumes = spec.volumes ?? [];
  const tolerates = (taint: string): boolean =>
    (spec.tolerations ?? []).some(
      ({ key, operator, value, effect }) =>
        (!effect || effect === "NoSchedule") && (!key || key === taint) && (operator === "Exists" || !value),
    );
  const namesOf = (some: { name: string }[]): string[] => some.slice(0, NAMES_KEPT).map(({ name }) => name);
  // cluster-autoscaler does not trim spaces around the names in this annotation, so neither do we.
  const safeVolumes = annotations[SAFE_VOLUMES]?.split(",");
  return {
    graceMs: spec.terminationGracePeriodSeconds * 1000,
    neverFinishes: spec.restartPolicy ? spec.restartPolicy === "Always" : controllerKind !== "Job",
    priority: spec.priority ?? 0,
    isStatic: isMirrorPod || controllerKind === "Node",
    toleratesDisruption: tolerates("karpenter.sh/disrupted"),
    toleratesCordon: tolerates(CORDON_TAINT),
    hasClaim: volumes.some((it) => it.persistentVolumeClaim ?? it.ephemeral),
    preStopContainer: [...(spec.containers ?? []), ...(spec.initContainers ?? [])].find((it) => it.lifecycle?.preStop)
      ?.name,
    emptyDirs: namesOf(volumes.filter((it) => it.emptyDir)),
    localVolumes: namesOf(
      volumes.filter(
        ({ name, hostPath, emptyDir }) =>
          (hostPath ?? (emptyDir && emptyDir.medium !== "Memory")) && !safeVolumes?.includes(name),
      ),
    ),
    safeToEvict: (["true", "false", "on-completion"] as const).find((it) => it === annotations[SAFE_TO_EVICT]),
    actsAsDaemon: annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] === "true",
    scheduling,
  };
}

function shutdownOf({ metadata, spec, status }: Parsed): Shutdown | undefined {
  const endsMs = parseTime(metadata.deletionTimestamp);
  if (endsMs === undefined) return undefined;
  // A pod's deletionTimestamp is the end of its grace period, not the time of the delete request.
  const beganMs = endsMs - (metadata.deletionGracePeriodSeconds ?? spec.terminationGracePeriodSeconds) * 1000;
  // A kubelet that is already stopping the containers goes on with the grace period that it started with.
  const ownEndMs = hasRunningContainer(status) ? beganMs + spec.terminationGracePeriodSeconds * 1000 : endsMs;
  return {
    beganMs,
    endsMs,
    killedAtMs: Math.max(endsMs, ownEndMs),
    finalizers: metadata.finalizers?.slice(0, NAMES_KEPT) ?? [],
  };
}

function protectedUntil(annotation: string | undefined, startedMs: number | undefined): number | undefined {
  if (annotation === "true") return Infinity;
  const ms = goDurationMs(annotation) ?? 0;
  return ms > 0 ? (startedMs ?? Infinity) + ms : undefined;
}
