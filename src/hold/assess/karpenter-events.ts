/** What Karpenter says only in Events: why it will not disrupt a node, and that it wants to repair one. */
import { groupBy } from "../../api/collections.ts";
import type { Node, NodeClaim } from "../model/node.ts";
import { subjectOf, type EventRemark } from "../model/remarks.ts";

/** Karpenter repeats an objection every few minutes for as long as it stands. */
const STANDING_MS = 10 * 60_000;
/** It repeats Unconsolidatable only every 15 minutes. */
const UNCONSOLIDATABLE_MS = 20 * 60_000;

/** Karpenter's wordings for a blocking pod or PDB, in all versions. We work the holders out ourselves. */
const BLAMES_HOLDER =
  /^(?:Cannot disrupt \w+: )?(?:pod\b.* annotation|pdbs?\b.* prevents? pod evictions|.*multiple PDBs)/i;
const NOT_INITIALIZED = /^(?:Cannot disrupt \w+: )?(?:state )?node\w* is(?:n't| not) initialized/i;
/** States that every node passes through. */
const PASSING = /^(?:Cannot disrupt \w+: )?(?:(?:state )?node\w* is )?(?:nominated|deleting|marked for deletion)/i;
const ABOUT_REPAIR = /^repair /i;

/** Karpenter wants to repair a node, and has said that it cannot. */
export interface BlockedRepair {
  event: EventRemark;
  /** The obstacle is a pod or a PDB, which the Event does not name. */
  isBlockedByPods: boolean;
}

export class KarpenterEvents {
  readonly #standing: Map<string, EventRemark[]>;

  constructor(events: readonly EventRemark[] | undefined, nowMs: number) {
    const standing = (events ?? []).filter(
      ({ isInDefault, atMs, reason }) =>
        isInDefault && nowMs - atMs <= (reason === "Unconsolidatable" ? UNCONSOLIDATABLE_MS : STANDING_MS),
    );
    this.#standing = groupBy(standing, ({ subject }) => subject);
  }

  /** Only the latest DisruptionBlocked counts, because Karpenter never withdraws an earlier one. */
  objectionTo(node: Node, claim: NodeClaim | undefined): EventRemark | undefined {
    const latest = this.#about(node, claim).find(({ reason }) => reason === "DisruptionBlocked");
    const isBesideThePoint = [BLAMES_HOLDER, NOT_INITIALIZED, PASSING].some((it) => it.test(latest?.message ?? ""));
    return isBesideThePoint ? undefined : latest;
  }

  refusalToConsolidate(node: Node, claim: NodeClaim | undefined): EventRemark | undefined {
    return this.#about(node, claim).find(({ reason }) => reason === "Unconsolidatable");
  }

  /** No field of the Node shows this, as the conditions that call for a repair are compiled into the cloud provider. */
  blockedRepairOf(node: Node, claim: NodeClaim | undefined): BlockedRepair | undefined {
    const event = this.#about(node, claim).find(
      ({ reason, message }) =>
        reason === "NodeRepairBlocked" || (reason === "DisruptionBlocked" && ABOUT_REPAIR.test(message)),
    );
    return event && { event, isBlockedByPods: event.message.includes("blocking pods") };
  }

  /** The latest first. */
  #about(node: Node, claim: NodeClaim | undefined): EventRemark[] {
    return subjectsOf(node, claim)
      .flatMap((subject) => this.#standing.get(subject) ?? [])
      .sort((a, b) => b.atMs - a.atMs);
  }
}

/** Karpenter reports most things on both the Node and its NodeClaim. */
export function subjectsOf(node: Node, claim: NodeClaim | undefined): string[] {
  return [subjectOf("Node", node.name), ...(claim ? [subjectOf("NodeClaim", claim.name)] : [])];
}

export function saysNotInitialized({ message }: EventRemark): boolean {
  return NOT_INITIALIZED.test(message);
}

/** Whether the Event says that the drain of a drifted node began. It outlives the node. */
export function saysDriftedNodeDrains({ isInDefault, reason, message }: EventRemark): boolean {
  return isInDefault && reason === "DisruptionTerminating" && /\bDrifted\b/i.test(message);
}
