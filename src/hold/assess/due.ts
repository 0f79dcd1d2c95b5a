/** A node is "due" when someone wants it gone. This file works out whether a node is due, why, and since when. */
import { earliest } from "../../api/collections.ts";
import type { NamedDrainer } from "../../api/names.ts";
import { selects, type Selector } from "../../api/selector.ts";
import type { Node, NodeClaim, NodeWithClaim } from "../model/node.ts";
import type { Underuse } from "./consolidation/underuse.ts";
import { drainerFor, drainerForDrift, withoutHolders } from "./drainers/choose.ts";
import type { Drainer } from "./drainers/drainer.ts";
import { karpenterChoice, karpenterDrain } from "./drainers/karpenter.ts";
import type { BlockedRepair } from "./karpenter-events.ts";

/**
 * A node can be in several states. A holder is reported under the first of them in which it holds. A policy cannot
 * choose `Unhealthy`, because it shows mostly in Events, which only the command reads.
 */
export const STATES = ["Draining", "Drifted", "Cordoned", "Unhealthy", "Expiring", "Underutilized", "NotDue"] as const;
export type State = (typeof STATES)[number];

/** The states that a policy can choose in which a node has to go. An underused node merely could. */
const PRESSING_STATES: readonly State[] = ["Draining", "Drifted", "Cordoned", "Expiring"];

/** One reason for which a node is due. `NotDue` stands for the question "what if this node had to go now?". */
export interface Due extends NodeWithClaim {
  state: State;
  /** Absent for `NotDue`, and for a cordon, a repair or an underuse whose start is not recorded. */
  sinceMs?: number;
  /** The tool that will empty the node, whose rules decide who holds it. */
  drainer: Drainer;
  /** When Karpenter's drain began or will begin, and when Karpenter stops waiting for pods. */
  drain?: { startMs: number; endMs?: number };
  /** The name of the tool that drains the node, if the node shows it or the user gave it. */
  drainedBy?: string;
  /** The drain is for a reboot, after which the node stays. */
  isReboot?: boolean;
  blockedRepair?: BlockedRepair;
  /** Present in the state `Underutilized`, and in `Expiring` if the node is in both. */
  underuse?: Underuse;
  /** The nodes that wait for the NodePool budget that this draining node uses up. */
  delayed?: readonly Node[];
}

/** What a Node and its NodeClaim do not show by themselves, and the caller has worked out from the rest of the cluster. */
export type Findings = Pick<Due, "blockedRepair" | "underuse" | "delayed">;

/** Which nodes and states to look at. It comes from a policy's `spec.holds`, or from the command's flags. */
export interface Scope {
  /** All states if absent. */
  states?: readonly State[];
  nodeSelector?: Selector;
  expiringWithinMs: number;
  /** Adds the state `NotDue` to every node. */
  allNodes?: boolean;
  drainer?: NamedDrainer;
}

/** In the order of `STATES`. Empty if the node is outside the scope, or nobody wants it gone. */
export function duesOf(
  node: Node,
  claim: NodeClaim | undefined,
  scope: Scope,
  nowMs: number,
  { blockedRepair, underuse, delayed }: Findings = {},
): Due[] {
  const { states = STATES, nodeSelector = {}, allNodes, drainer: named } = scope;
  if (!selects(nodeSelector, node.labels)) return [];
  const draining = drainingOf(node, claim);
  const all = draining
    ? [{ ...draining, delayed }]
    : [
        ...duesBeforeDrain(node, claim, scope, nowMs, states.includes("Underutilized") ? underuse : undefined),
        ...repairOf(node, claim, blockedRepair),
      ];
  const dues = all
    .filter(({ state }) => states.includes(state))
    .sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
  if (!allNodes) return dues;
  const drainer = claim && !named ? karpenterChoice : drainerFor(node, named);
  return [...dues, { node, claim, state: "NotDue", drainer }];
}

/** The states in which a Karpenter node may be while its NodeClaim cannot be read. */
export function possibleDuesOf(node: Node, { nodeSelector = {} }: Scope): Due[] {
  if (!selects(nodeSelector, node.labels)) return [];
  return [
    { node, state: "Draining", drainer: karpenterDrain },
    { node, state: "Drifted", drainer: karpenterChoice },
  ];
}

/** Whether the scope covers every node, in every state in which a node has to go. */
export function coversAllNodes({ states = STATES, nodeSelector = {} }: Scope): boolean {
  return PRESSING_STATES.every((state) => states.includes(state)) && Object.keys(nodeSelector).length === 0;
}

export function isDue({ state }: Due): boolean {
  return state !== "NotDue";
}

/** Whether the node has to go. An underused node merely could. */
export function isPressing(due: Due): boolean {
  return isDue(due) && due.state !== "Underutilized";
}

/** Whether a drain has begun, or may have. Only then does a drainer wait for terminating pods. */
export function isDrainUnderWay({ state }: Due): boolean {
  return state === "Draining" || state === "Cordoned";
}

/** Whether the node accepts new pods and is not being removed. */
export function isSchedulable(node: Node, claim: NodeClaim | undefined): boolean {
  return !node.cordon && !isDraining(node, claim);
}

export function isDraining(node: Node, claim: NodeClaim | undefined): boolean {
  return drainingOf(node, claim) !== undefined;
}

function drainingOf(node: Node, claim: NodeClaim | undefined): Due | undefined {
  const deletedMs = earliest(node.deletedMs, claim?.deletedMs);
  if (deletedMs !== undefined && (claim || node.isKarpenterNode)) {
    const drain = { startMs: deletedMs, endMs: claim?.terminatesMs };
    return {
      node,
      claim,
      state: "Draining",
      sinceMs: deletedMs,
      drainer: karpenterDrain,
      drain,
      drainedBy: "Karpenter",
    };
  }
  if (claim?.reboot) {
    const { sinceMs, drainEndsMs, isDrained } = claim.reboot;
    // The pods that are left when the machine restarts stay on it, and hold nothing.
    const drainer = isDrained ? { ...withoutHolders(karpenterDrain), evicts: (): boolean => false } : karpenterDrain;
    const drain = { startMs: sinceMs, endMs: drainEndsMs };
    return { node, claim, state: "Draining", sinceMs, drainer, drain, drainedBy: "Karpenter", isReboot: true };
  }
  const sinceMs = earliest(deletedMs, node.scaledDownMs);
  if (sinceMs === undefined) return undefined;
  const drainedBy = node.scaledDownMs === undefined ? undefined : "cluster-autoscaler";
  return { node, claim, state: "Draining", sinceMs, drainer: drainerFor(node), drainedBy };
}

function repairOf(node: Node, claim: NodeClaim | undefined, blockedRepair: BlockedRepair | undefined): Due[] {
  if (!claim || !(blockedRepair || claim.isChosenForRepair)) return [];
  // Whether pods can block a repair depends on the cloud provider, so we blame them only if Karpenter does.
  const drainer = blockedRepair?.isBlockedByPods && !claim.isChosen ? karpenterChoice : withoutHolders(karpenterChoice);
  return [{ node, claim, state: "Unhealthy", sinceMs: claim.chosenMs, drainer, blockedRepair }];
}

function duesBeforeDrain(
  node: Node,
  claim: NodeClaim | undefined,
  scope: Scope,
  nowMs: number,
  found: Underuse | undefined,
): Due[] {
  const dues: Due[] = [];
  if (claim?.driftedMs !== undefined) {
    dues.push({ node, claim, state: "Drifted", sinceMs: claim.driftedMs, drainer: drainerForDrift(node, claim) });
  }
  if (node.cordon) {
    const drainer = drainerFor(node, scope.drainer);
    dues.push({ node, claim, state: "Cordoned", sinceMs: node.cordon.sinceMs, drainer, drainedBy: scope.drainer });
  }
  // The finding may be a minute old, and since then the node may have drifted, or been cordoned or protected.
  const isProtected = found?.autoscaler === "karpenter" ? node.doNotDisrupt : node.scaleDownDisabled;
  const underuse = dues.length === 0 && !isProtected ? found : undefined;
  if (underuse) {
    const drainer = underuse.autoscaler === "karpenter" ? karpenterChoice : drainerFor(node, underuse.autoscaler);
    dues.push({ node, claim, state: "Underutilized", sinceMs: underuse.sinceMs, drainer, underuse });
  }
  if (claim?.expiresMs !== undefined && claim.expiresMs - scope.expiringWithinMs < nowMs) {
    const { createdMs, expiresMs, graceMs } = claim;
    const drain = { startMs: expiresMs, endMs: graceMs === undefined ? undefined : expiresMs + graceMs };
    const sinceMs = Math.max(createdMs, expiresMs - scope.expiringWithinMs);
    dues.push({ node, claim, state: "Expiring", sinceMs, drainer: karpenterDrain, drain, underuse });
  }
  return dues;
}
