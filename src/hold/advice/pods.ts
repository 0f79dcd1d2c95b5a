/** What to tell the owner of a pod that holds a node. We never advise deleting or hurrying an operator's pod. */
import { distinct } from "../../api/collections.ts";
import type { OwnerRef } from "../../api/live-object.ts";
import { formatTime } from "../../api/source.ts";
import type { Block, PodCause } from "../assess/block.ts";
import { DRAIN_LABEL } from "../assess/drainers/cluster-api.ts";
import { isCustomResource } from "../model/metadata.ts";
import { CORDON_TAINT, DO_NOT_DISRUPT } from "../model/node.ts";
import { SAFE_TO_EVICT, SAFE_VOLUMES, type Pod } from "../model/pod.ts";
import { deploymentOf } from "../model/workload.ts";
import { operatorOf } from "./operators.ts";
import { whereToEdit, type Advice, type Topic } from "./words.ts";

const CANNOT_START = ["ImagePullBackOff", "ErrImagePull", "CrashLoopBackOff", "CreateContainerConfigError"];

const ONE = { they: "it", They: "It", them: "it", their: "its", has: "has", is: "is", was: "was" };
const MANY = { they: "they", They: "They", them: "them", their: "their", has: "have", is: "are", was: "were" };

/** The pronouns and verb forms for a message about one pod, or about several. */
function grammarOf({ blocks }: Topic): typeof ONE & { verb: (stem: string) => string } {
  const isOne = blocks.length === 1;
  return { ...(isOne ? ONE : MANY), verb: (stem) => (isOne ? stem + (stem.endsWith("sh") ? "es" : "s") : stem) };
}

export const POD_ADVICE: Record<PodCause, (topic: Topic) => Advice> = {
  DoNotDisrupt(topic) {
    const lastMs = topic.blocks.reduce((last, { pod }) => Math.max(last, pod.protectedUntilMs ?? 0), 0);
    const { why, cure } = markedToStay(topic, "annotation", DO_NOT_DISRUPT, lastMs === Infinity);
    return { why, cure: [...cure, lastMs < Infinity ? `The annotation runs out at ${formatTime(lastMs)}.` : ""] };
  },

  WaitCompleted(topic) {
    const { pod, due } = topic.lead;
    if (!due.drainer.awaitsCompletion(pod)) return markedToStay(topic, "annotation", `${SAFE_TO_EVICT}: on-completion`);
    const { why, cure } = markedToStay(topic, "label", `${DRAIN_LABEL}: wait-completed`);
    const mayLinger = !pod.template.neverFinishes && !cannotStart(pod);
    return { why, cure: [...cure, mayLinger ? "Cluster API waits until a finished pod has been cleaned up." : ""] };
  },

  NotSafeToEvict: (topic) => markedToStay(topic, "annotation", `${SAFE_TO_EVICT}: "false"`),

  SlowShutdown(topic) {
    const { they, They, their, is, them } = grammarOf(topic);
    const endsAt = formatTime(topic.blocks.reduce((last, { pod }) => Math.max(last, pod.shutdown?.endsMs ?? 0), 0));
    const owner = describeOperator(topic);
    return {
      why: `${they} ${is} still shutting down, and ${their} grace period ends at ${endsAt}`,
      cure: owner
        ? [`That may be by design: wait for ${them} to stop, and make any change in ${owner}.`]
        : [
            `${They} should exit on SIGTERM, or have a shorter terminationGracePeriodSeconds.`,
            // A kubelet that is already stopping a pod ignores a second delete with a shorter grace period.
            `If ${their} work is done, have ${their} processes exit, which ends this wait.`,
            whereToEdit(topic.lead.pod.deployer),
          ],
    };
  },

  Finalizer(topic) {
    const { their, them } = grammarOf(topic);
    const finalizers = distinct(topic.blocks.flatMap(({ pod }) => pod.shutdown?.finalizers ?? [])).sort();
    const [noun, keep] = finalizers.length > 1 ? ["finalizers", "keep"] : ["finalizer", "keeps"];
    const owner = describeOperator(topic);
    return {
      why: `${their} grace period is over, but the ${noun} ${topic.names(finalizers)} ${keep} ${them}`,
      cure: [
        `The controller behind the ${noun} has to act: see that it is running, and read its logs.`,
        owner ? `Start with ${owner}.` : "",
      ],
    };
  },

  ToleratesCordon(topic) {
    const { they, their, was, verb } = grammarOf(topic);
    return {
      why: `${they} ${verb("tolerate")} the cordon, and ${was} put back on the node`,
      cure: [`Narrow the tolerations in ${their} template, so that none covers ${CORDON_TAINT}.`, whereToChange(topic)],
    };
  },

  NotReplicated(topic) {
    const { they, their, has, them } = grammarOf(topic);
    const { controller, template } = topic.lead.pod;
    if (controller) {
      return {
        why: `cluster-autoscaler does not know the kind of ${their} controller, ${topic.name(controller.kind)}`,
        cure: [`If ${they} may be moved, annotate ${them} with ${SAFE_TO_EVICT}: "true".`, whereToChange(topic)],
      };
    }
    const end = template.neverFinishes ? `Delete ${them} when it suits` : `Let ${them} finish or delete ${them}`;
    return {
      why: `${they} ${has} no controller, so nothing would recreate ${them}`,
      cure: [`${end}, or run ${them} under a controller such as a Deployment.`, whereToChange(topic)],
    };
  },

  LocalStorage(topic) {
    const { localStorage } = topic.lead.due.drainer;
    const owner = describeOperator(topic);
    const volumes = distinct(topic.blocks.flatMap(({ pod }) => localStorage?.volumesOf(pod) ?? []));
    const [noun, those] = volumes.length > 1 ? ["volumes", "their names, between commas,"] : ["volume", "its name"];
    return {
      why: `the data in ${grammarOf(topic).their} local ${noun} ${topic.names(volumes)} would be lost`,
      cure:
        localStorage?.allowedBy === "flag"
          ? [
              `If ${owner ? `${owner} can do without that data` : "that data can go"}, drain with --delete-emptydir-data.`,
            ]
          : [`If that data can go, put ${those} in the pod's annotation ${SAFE_VOLUMES}.`, whereToChange(topic)],
    };
  },

  SystemPod(topic) {
    const { they, is, them } = grammarOf(topic);
    return {
      why: `${they} ${is} in kube-system with no PodDisruptionBudget, so cluster-autoscaler will not move ${them}`,
      cure: [`Give ${them} a PodDisruptionBudget that allows an eviction.`, whereToChange(topic)],
    };
  },
};

/** The pod's controller, if that is a custom resource, which means that an operator manages the pod. */
export function customControllerOf({ controller }: Pod): OwnerRef | undefined {
  return controller && isCustomResource(controller) ? controller : undefined;
}

/** Pods with the same cause and the same key get the same advice, so one message can describe them together. */
export function adviceKeyOf({ pod, due, cause }: Block): string {
  const hasController = cause === "NotReplicated" && pod.controller !== undefined;
  return [cannotStart(pod), pod.template.neverFinishes, due.drainer.awaitsCompletion(pod), hasController].join();
}

/** Advice for pods with an annotation or a label (the `mark`) that asks the drainer to leave them running. */
function markedToStay(topic: Topic, mark: string, key: string, takesDuration = false): Advice {
  const { they, They, their, has, is, them, verb } = grammarOf(topic);
  const { pod, deadlineMs } = topic.lead;
  const [why, reason, owner] = [`${they} ${has} the ${mark} ${key}`, cannotStart(pod), describeOperator(topic)];
  const where = whereToEdit(owner ? undefined : pod.deployer);
  // Deleting a static pod or a DaemonSet's pod does not help, because it comes back on the same node.
  const isBound = pod.template.isStatic || pod.controller?.kind === "DaemonSet";

  if (reason) {
    return {
      why: `${why}, but ${is} in ${reason} and so ${verb("protect")} no work`,
      cure: [
        owner
          ? `Repair ${them}, or drop the ${mark}, in ${owner}.`
          : isBound
            ? `Repair ${them}, or drop the ${mark}.`
            : `Repair or delete ${them}.`,
        where,
      ],
    };
  }
  if (!pod.template.neverFinishes) {
    const inTime = deadlineMs === undefined ? "" : " before then";
    return { why, cure: [`Let ${them} finish${inTime}, or remove the ${mark}${owner ? ` in ${owner}` : ""}.`, where] };
  }
  const source = pod.template.isStatic ? "manifest on the node" : pod.controller && `template${inWorkload(topic)}`;
  const drop = `drop the ${mark}${owner ? ` in ${owner}` : source ? ` from ${their} ${source}` : ""}`;
  const orDuration = takesDuration ? ", or give it a duration such as 4h" : "";
  const orDelete = owner || isBound ? "" : `Or delete the pod${topic.blocks.length > 1 ? "s" : ""} when it suits.`;
  return { why, cure: [`${They} never ${verb("finish")}: ${drop}${orDuration}.`, orDelete, where] };
}

/** Names the workload whose template these pods share. A ReplicaSet is not named, since something else may generate it. */
function inWorkload({ blocks, name }: Topic): string {
  const places = blocks.map(({ pod }) => {
    const [deployment, { kind = "ReplicaSet", name: own = "" } = {}] = [deploymentOf(pod), pod.controller];
    return deployment ? ` in Deployment ${name(deployment)}` : kind === "ReplicaSet" ? "" : ` in ${kind} ${name(own)}`;
  });
  return places.every((it) => it === places[0]) ? (places[0] ?? "") : "";
}

function cannotStart({ unreadyReason }: Pod): string | undefined {
  return CANNOT_START.find((reason) => reason === unreadyReason);
}

/** Where a change to an operator's pods has to be made. Undefined if no operator manages them. */
function describeOperator({ lead, blocks, name }: Topic): string | undefined {
  // If an operator manages any of these pods, the advice has to be safe for that pod.
  const owner = customControllerOf(lead.pod) ?? blocks.map(({ pod }) => customControllerOf(pod)).find(Boolean);
  if (owner) return `the ${name(owner.kind)} ${name(owner.name)}`;
  // Zalando, ECK and Rook run their pods under StatefulSets and Deployments, so only the PDB reveals the operator.
  const guard = lead.tenant.pdbsOf(lead.pod).map(operatorOf).find(Boolean);
  return guard && `the resource that ${name(guard.name)} made the pod from`;
}

function whereToChange(topic: Topic): string {
  const owner = describeOperator(topic);
  return owner ? `Make that change in ${owner}.` : whereToEdit(topic.lead.pod.deployer);
}
