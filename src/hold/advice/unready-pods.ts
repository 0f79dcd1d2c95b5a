/** The part of a PDB's advice that is about its pods: which are not ready or missing, and what to do about them. */
import { distinct } from "../../api/collections.ts";
import type { Coverage } from "../assess/coverage.ts";
import { unreadinessAt } from "../model/pod-health.ts";
import type { Pod } from "../model/pod.ts";
import { NAMES_LISTED, paragraphOf, type Advice, type Topic } from "./words.ts";

/** Undefined if all of the PDB's pods exist and are ready. */
export function adviceOnPods(topic: Topic, coverage: Coverage): Advice | undefined {
  const { unready, faulty, missingCount } = coverage;
  if (unready.length + missingCount === 0) return undefined;
  const clauses = [
    unready.length > 0 ? describeUnready(topic, coverage) : "",
    missingCount > 0 ? `${missingCount} of its pods ${missingCount > 1 ? "are" : "is"} missing` : "",
  ];
  return {
    why: clauses.filter(Boolean).join(", and "),
    cure: [cureForUnready(topic, coverage), missingCount > 0 ? cureForMissing(topic, coverage) : ""],
    isOnlyWaiting: faulty.length + missingCount === 0,
  };
}

export function unreadyReasonOf({ unready }: Pod, nowMs: number): string {
  return unreadinessAt(unready, nowMs)?.reason ?? "Ready";
}

/** Such as `web-0 (OOMKilled) and 2 more`, where `first` are the first of `total` pods. */
export function withReasons({ lead, name, names }: Topic, first: readonly Pod[], total: number): string {
  return names(
    first.slice(0, NAMES_LISTED).map((pod) => `${name(pod.name)} (${unreadyReasonOf(pod, lead.tenant.nowMs)})`),
    total,
  );
}

function describeUnready(topic: Topic, { unready, faulty, transitioning }: Coverage): string {
  // We can name only a few pods. Those that are stuck on the node come first, and then those that need repair.
  const held = topic.blocks.map(({ pod }) => pod).filter((pod) => pod.unready);
  const first = distinct([held, faulty, transitioning, unready].flatMap((pods) => pods.slice(0, NAMES_LISTED)));
  const named = withReasons(topic, first, unready.length);
  return unready.length > 1 ? `its pods ${named} are not ready` : `its pod ${named} is not ready`;
}

function cureForUnready(topic: Topic, { unready, faulty, transitioning }: Coverage): string {
  const those = (pods: readonly Pod[]): string => {
    if (pods.length === unready.length) return pods.length > 1 ? "those pods" : "that pod";
    const names = pods.slice(0, NAMES_LISTED).map(({ name }) => name);
    return topic.names(names, pods.length);
  };
  const isUnschedulable = (pod: Pod): boolean => pod.unready?.reason === "Unschedulable";
  // Kubernetes marks every pod of a node that is down as not ready, whatever state the pod is in.
  const isStranded = ({ unready, nodeName }: Pod): boolean =>
    unready?.reason === "NotReady" && topic.lead.tenant.cluster.nodes.get(nodeName)?.down !== undefined;
  const checks = "the node selector, the affinity and the cluster's capacity";

  if (faulty.length > 0) {
    const [unplaced, overdue] = [faulty.filter(isUnschedulable), faulty.filter(({ shutdown }) => shutdown)];
    const stranded = faulty.filter(isStranded);
    const broken = faulty.filter((pod) => !isUnschedulable(pod) && !pod.shutdown && !isStranded(pod));
    const repair = broken.length > 0 ? `Repair ${those(broken)}.` : "";
    const release = `Find what keeps ${those(overdue)} past the grace period: a finalizer, or a node that is down.`;
    return paragraphOf([
      repair || (overdue.length > 0 ? release : ""),
      stranded.length > 0 ? `The node of ${those(stranded)} is not Ready: tell the cluster's administrators.` : "",
      unplaced.length > 0 ? `No node fits ${those(unplaced)}: check ${checks}.` : "",
    ]);
  }
  if (transitioning.length === 0) return "";
  if (transitioning.every(({ shutdown }) => shutdown)) return `Wait for ${those(transitioning)} to stop.`;
  return paragraphOf([
    "Wait for the new pods to become ready, and look again in two minutes.",
    transitioning.some(isUnschedulable) ? `If no node fits by then, check ${checks}.` : "",
  ]);
}

function cureForMissing({ name }: Topic, { onePerController }: Coverage): string {
  const only = onePerController.length === 1 ? onePerController[0]?.controller : undefined;
  // In a rollout, the ReplicaSet that fails to create pods may be a new one, which has no pod for us to find it by.
  const orNewer = only?.kind === "ReplicaSet" ? " (or a newer one)" : "";
  const controller = only ? `${name(only.kind)} ${name(only.name)}${orNewer}` : "its pods' controllers";
  return `Look at the Events of ${controller} for what stops it creating them, such as a quota. It may take minutes to try again.`;
}
