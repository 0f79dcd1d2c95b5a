/** The part of a PDB's advice that is about its pods: which are not ready or missing, and what to do about them. */
import { distinct } from "../../api/collections.ts";
import type { Coverage } from "../assess/coverage.ts";
import type { Pod } from "../model/pod.ts";
import { NAMES_LISTED, type Advice, type Topic } from "./words.ts";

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

function describeUnready(topic: Topic, { unready, faulty, transitioning }: Coverage): string {
  // We can name only a few pods. Those that are stuck on the node come first, and then those that need repair.
  const held = topic.blocks.map(({ pod }) => pod).filter(({ unreadyReason }) => unreadyReason);
  const first = distinct([held, faulty, transitioning, unready].flatMap((pods) => pods.slice(0, NAMES_LISTED)));
  const named = topic.names(
    first.map(({ name, unreadyReason = "" }) => `${topic.name(name)} (${unreadyReason})`),
    unready.length,
  );
  return unready.length > 1 ? `its pods ${named} are not ready` : `its pod ${named} is not ready`;
}

function cureForUnready(topic: Topic, { unready, faulty, transitioning }: Coverage): string {
  const those = (pods: readonly Pod[]): string => {
    if (pods.length === unready.length) return pods.length > 1 ? "those pods" : "that pod";
    const names = pods.slice(0, NAMES_LISTED).map(({ name }) => name);
    return topic.names(names, pods.length);
  };
  const areTerminating = (pods: readonly Pod[]): boolean => pods.every(({ shutdown }) => shutdown);

  if (faulty.length > 0) {
    return areTerminating(faulty)
      ? `Find what keeps ${those(faulty)} past the grace period: a finalizer, or a node that is down.`
      : `Repair ${those(faulty)}.`;
  }
  if (transitioning.length === 0) return "";
  return areTerminating(transitioning)
    ? `Wait for ${those(transitioning)} to stop.`
    : "Wait for the new pods to become ready, and look again in two minutes.";
}

function cureForMissing({ name }: Topic, { onePerController }: Coverage): string {
  const only = onePerController.length === 1 ? onePerController[0]?.controller : undefined;
  // In a rollout, the ReplicaSet that fails to create pods may be a new one, which has no pod for us to find it by.
  const orNewer = only?.kind === "ReplicaSet" ? " (or a newer one)" : "";
  const controller = only ? `${name(only.kind)} ${name(only.name)}${orNewer}` : "its pods' controllers";
  return `Look at the Events of ${controller} for what stops it creating them, such as a quota. It may take minutes to try again.`;
}
