/** What to tell the owner of a pod that holds a node. We advise deleting or hurrying a pod only if `isSafeToEnd`. */
import { byName, distinct } from "../../api/collections.ts";
import { formatTime } from "../../api/source.ts";
import type { Block, PodCause } from "../assess/block.ts";
import { DRAIN_LABEL } from "../assess/drainers/cluster-api.ts";
import { canFinish } from "../assess/operators.ts";
import { isOrphan, isSafeToEnd, mayHoldState } from "../assess/ownership.ts";
import { CORDON_TAINT, DO_NOT_DISRUPT } from "../model/node.ts";
import { unreadinessAt } from "../model/pod-health.ts";
import { isActive, SAFE_TO_EVICT, SAFE_VOLUMES, type Pod } from "../model/pod.ts";
import { deploymentOf, workloadKeyOf } from "../model/workload.ts";
import { whereToChange } from "./owners.ts";
import { withReasons } from "./unready-pods.ts";
import type { Advice, Topic } from "./words.ts";

const ONE = { they: "it", They: "It", them: "it", their: "its", has: "has", is: "is", was: "was" };
const MANY = { they: "they", They: "They", them: "them", their: "their", has: "have", is: "are", was: "were" };

/** The pronouns and verb forms for a message about one pod, or about several. */
function grammarOf({ blocks }: Topic): typeof ONE & { verb: (stem: string) => string } {
  const isOne = blocks.length === 1;
  return { ...(isOne ? ONE : MANY), verb: (stem) => (isOne ? stem + (stem.endsWith("sh") ? "es" : "s") : stem) };
}

export const POD_ADVICE: Record<PodCause, (topic: Topic) => Advice> = {
  DoNotDisrupt(topic) {
    const { pod, tenant } = topic.lead;
    const lastMs = topic.blocks.reduce((last, it) => Math.max(last, it.pod.protectedUntilMs ?? 0), 0);
    const { why, cure } = markedToStay(topic, "annotation", DO_NOT_DISRUPT, lastMs === Infinity);
    if (lastMs === Infinity) return { why, cure };
    // A duration is the cure that we would advise for a pod that never finishes, so there is nothing to add to it.
    const needsCure = canFinish(pod, tenant) || cannotStart(pod, tenant.nowMs) !== undefined;
    return { why, cure: [...(needsCure ? cure : []), `The annotation runs out at ${formatTime(lastMs)}.`] };
  },

  WaitCompleted(topic) {
    const { pod, due } = topic.lead;
    if (!due.drainer.awaitsCompletion(pod)) return markedToStay(topic, "annotation", `${SAFE_TO_EVICT}: on-completion`);
    const { why, cure } = markedToStay(topic, "label", `${DRAIN_LABEL}: wait-completed`);
    const lingers = holdsWork(topic.lead) ? "Cluster API waits until a finished pod has been cleaned up." : "";
    return { why, cure: [...cure, lingers] };
  },

  NotSafeToEvict: (topic) => markedToStay(topic, "annotation", `${SAFE_TO_EVICT}: "false"`),

  SlowShutdown(topic) {
    const { they, They, their, is, them } = grammarOf(topic);
    const { pod, tenant } = topic.lead;
    const endsAt = formatTime(topic.blocks.reduce((last, it) => Math.max(last, it.pod.shutdown?.killedAtMs ?? 0), 0));
    const why = `${they} ${is} still shutting down, and ${their} grace period ends at ${endsAt}`;
    const wait = letFinish(topic) || `That may be by design: wait for ${them} to stop.`;
    const where = whereToChange(topic, pod);
    if (!isSafeToEnd(pod, tenant))
      return { why, cure: [...(mayHoldState(pod) ? whatItAwaits(topic) : []), wait, where] };
    return {
      why,
      cure: [
        `${They} should exit on SIGTERM, or have a shorter terminationGracePeriodSeconds${inWorkload(topic)}.`,
        // A kubelet that is already stopping a pod ignores a second delete with a shorter grace period.
        letFinish(topic) || `If ${their} work is done, have ${their} processes exit, which ends this wait.`,
        where,
      ],
    };
  },

  Finalizer(topic) {
    const { their, them } = grammarOf(topic);
    const { pod, tenant } = topic.lead;
    const finalizers = distinct(topic.blocks.flatMap((it) => it.pod.shutdown?.finalizers ?? [])).sort();
    const [noun, keep] = finalizers.length > 1 ? ["finalizers", "keep"] : ["finalizer", "keeps"];
    return {
      why: `${their} grace period is over, but the ${noun} ${topic.names(finalizers)} ${keep} ${them}`,
      cure: [
        `The controller behind the ${noun} has to act: see that it is running, and read its logs.`,
        tenant.ownershipOf(pod).isManaged ? whereToChange(topic, pod) : "",
      ],
    };
  },

  ToleratesCordon(topic) {
    const { they, their, was, verb } = grammarOf(topic);
    return {
      why: `${they} ${verb("tolerate")} the cordon, and ${was} put back on the node`,
      cure: change(
        topic,
        `Narrow the tolerations in ${their} template${inWorkload(topic)}, so that none covers ${CORDON_TAINT}.`,
      ),
    };
  },

  NotReplicated(topic) {
    const { they, their, has, them } = grammarOf(topic);
    const { pod, tenant } = topic.lead;
    if (pod.controller) {
      return {
        why: `cluster-autoscaler does not know the kind of ${their} controller, ${topic.name(pod.controller.kind)}`,
        cure: change(topic, `If ${they} may be moved, annotate ${them} with ${SAFE_TO_EVICT}: "true".`),
      };
    }
    if (!isOrphan(pod, tenant)) return withoutControllerReference(topic);
    const run = `${them} under a controller such as a ${canFinish(pod, tenant) ? "Job" : "Deployment"}`;
    const [end, orEnd] = holdsWork(topic.lead) ? ["Or delete", ""] : ["Delete", " when it suits"];
    return {
      why: `${they} ${has} no controller, so nothing would recreate ${them}`,
      cure: change(
        topic,
        isSafeToEnd(pod, tenant) && hasToGo(topic)
          ? `${end} ${them}${orEnd}, or run ${run}.`
          : `Run ${them} under a controller.`,
      ),
    };
  },

  LocalStorage(topic) {
    const { pod, due, tenant } = topic.lead;
    const { localStorage } = due.drainer;
    const volumes = distinct(topic.blocks.flatMap((it) => localStorage?.volumesOf(it.pod) ?? []));
    const [noun, those] = volumes.length > 1 ? ["volumes", "their names, between commas,"] : ["volume", "its name"];
    const why = `the data in ${grammarOf(topic).their} local ${noun} ${topic.names(volumes)} would be lost`;
    if (localStorage?.allowedBy !== "flag") {
      return { why, cure: change(topic, `If that data can go, put ${those} in the pod's annotation ${SAFE_VOLUMES}.`) };
    }
    const { isManaged, top } = tenant.ownershipOf(pod);
    const condition =
      isManaged && top
        ? `the ${topic.name(top.kind)} ${topic.name(top.name)} can do without that data`
        : "that data can go";
    return { why, cure: [letFinish(topic), `If ${condition}, drain with --delete-emptydir-data.`] };
  },

  SystemPod(topic) {
    const { they, is, them } = grammarOf(topic);
    return {
      why: `${they} ${is} in kube-system with no PodDisruptionBudget, so cluster-autoscaler will not move ${them}`,
      cure: change(topic, `Give ${them} a PodDisruptionBudget that allows an eviction.`),
    };
  },
};

/** Pods with the same cause and the same key get the same advice, so one message can describe them together. */
export function adviceKeyOf({ pod, due, cause, tenant }: Block): string {
  const { isManaged, top, deployer } = tenant.ownershipOf(pod);
  return [
    cannotStart(pod, tenant.nowMs),
    canFinish(pod, tenant),
    holdsWork({ pod, tenant }),
    isSafeToEnd(pod, tenant),
    isManaged ? `${top?.kind ?? ""}/${top?.name ?? ""}` : deployer,
    due.drainer.awaitsCompletion(pod),
    cause === "NotReplicated" && (pod.controller !== undefined || pod.marks?.otherOwner?.uid),
    cause === "DoNotDisrupt" && pod.protectedUntilMs === Infinity,
  ].join();
}

/** Whether evicting the pod would lose work: it runs to completion, and at least one container has been able to start. */
export function holdsWork({ pod, tenant }: Pick<Block, "pod" | "tenant">): boolean {
  return canFinish(pod, tenant) && (!cannotStart(pod, tenant.nowMs) || pod.unready?.isPartlyReady === true);
}

/** Advice for pods that have an owner or an operator, which may well recreate them, but no controller. */
function withoutControllerReference(topic: Topic): Advice {
  const { they, has, them } = grammarOf(topic);
  const { pod } = topic.lead;
  const owner = pod.marks?.otherOwner;
  const belongs = owner ? `, though the ${topic.name(owner.kind)} ${topic.name(owner.name)} owns ${them}` : "";
  return {
    why: `${they} ${has} no controller reference${belongs}, and the drainer refuses such a pod`,
    cure: change(topic, `Ask whoever runs ${them} how to move ${them} off the node.`),
  };
}

/** Advice for pods with an annotation or a label (the `mark`) that asks the drainer to leave them running. */
function markedToStay(topic: Topic, mark: string, key: string, takesDuration = false): Advice {
  const { they, They, their, has, is, them, verb } = grammarOf(topic);
  const { pod, deadlineMs, tenant } = topic.lead;
  const why = `${they} ${has} the ${mark} ${key}`;
  const where = whereToChange(topic, pod);
  // Deleting a static pod or a DaemonSet's pod does not help, because it comes back on the same node.
  const mayDelete = isSafeToEnd(pod, tenant) && !pod.template.isStatic && pod.controller?.kind !== "DaemonSet";

  const reason = cannotStart(pod, tenant.nowMs);
  if (reason && holdsWork(topic.lead)) {
    return {
      why: `${why}, and ${has} a container in ${reason}`,
      cure: [`Repair that container. Another still runs, so removing the ${mark} may lose ${their} work.`, where],
    };
  }
  if (reason) {
    return {
      why: `${why}, but ${is} in ${reason} and so ${verb("protect")} no work`,
      cure: [mayDelete ? `Repair or delete ${them}.` : `Repair ${them}, or drop the ${mark}.`, where],
    };
  }
  if (canFinish(pod, tenant)) {
    const inTime = deadlineMs === undefined ? "" : " before then";
    return { why, cure: [`Let ${them} finish${inTime}, or remove the ${mark}.`, where] };
  }
  const source = pod.template.isStatic ? "manifest on the node" : pod.controller && `template${inWorkload(topic)}`;
  const drop = `drop the ${mark}${source ? ` from ${their} ${source}` : ""}`;
  const orDuration = takesDuration ? ", or give it a duration such as 4h" : "";
  const orDelete =
    mayDelete && hasToGo(topic) ? `Or delete the pod${topic.blocks.length > 1 ? "s" : ""} when it suits.` : "";
  return { why, cure: [`${They} never ${verb("finish")}: ${drop}${orDuration}.`, orDelete, where] };
}

/** A node that is only underused is no reason to end anything that is running. */
export function hasToGo({ lead }: Topic): boolean {
  return lead.due.state !== "Underutilized";
}

/** A cure that lets the pods be evicted, with what that would cost and where to make the change. */
function change(topic: Topic, sentence: string): string[] {
  return [letFinish(topic), sentence, whereToChange(topic, topic.lead.pod)];
}

function letFinish(topic: Topic): string {
  const { them, their } = grammarOf(topic);
  return holdsWork(topic.lead) ? `Let ${them} finish, since ending ${them} early loses ${their} work.` : "";
}

/** What the shutdown of a pod that may hold state could be waiting for. */
function whatItAwaits(topic: Topic): string[] {
  const { They, their } = grammarOf(topic);
  const { pod, tenant } = topic.lead;
  const peers = tenant
    .podsOfWorkload(workloadKeyOf(pod))
    .filter((it) => isActive(it) && it.unready)
    .sort(byName);
  const unready = `, of which ${withReasons(topic, peers, peers.length)} ${peers.length > 1 ? "are" : "is"} not ready`;
  const hook = pod.template.preStopContainer;
  return [
    `${They} may be waiting for ${their} peers${peers.length > 0 ? unready : ""}.`,
    hook === undefined ? "" : `The container ${topic.name(hook)} gets SIGTERM only after its preStop hook has ended.`,
  ];
}

/** Names the top owner of unmanaged pods, if they share one. `whereToChange` names that of managed pods. */
function inWorkload({ blocks, name }: Topic): string {
  const places = blocks.map(({ pod, tenant }) => {
    const { top, isManaged } = tenant.ownershipOf(pod);
    if (!top || isManaged) return "";
    if (top.kind !== "ReplicaSet" || top.isRead) return ` in ${name(top.kind)} ${name(top.name)}`;
    // Something probably generates a ReplicaSet that we could not read. If that is a Deployment, the pod's labels show it.
    const deployment = deploymentOf(pod);
    return deployment ? ` in Deployment ${name(deployment)}` : "";
  });
  return places.every((it) => it === places[0]) ? (places[0] ?? "") : "";
}

export function cannotStart({ unready }: Pod, nowMs: number): string | undefined {
  const { startFailure, reason } = unreadinessAt(unready, nowMs) ?? {};
  return startFailure && reason === "OOMKilled" ? `${startFailure} (${reason})` : startFailure;
}
