/** What the check for consolidation says about one node. */
import type { NodeWithClaim } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import type { Scheduling } from "../../model/scheduling.ts";
import type { ExhaustedBudget } from "../pool-budget.ts";

export interface NodeUse {
  autoscaler: "karpenter" | "cluster-autoscaler";
  verdict: Verdict;
  allocatable: Amounts;
  requested: Amounts;
  /** Allocatable less requested, and never negative. */
  idle: Amounts;
}

/** `cpu` in cores, `memory` in bytes, and each kind of GPU that the node has under its resource name. */
export type Amounts = Record<string, number> & { cpu: number; memory: number };

/** A node gets the first of these that fits, in this order, or else it is `Underutilized`. */
export type Verdict =
  /** The node is draining, cordoned or drifted, so the question does not arise. */
  | { reason: "AlreadyDue" }
  | { reason: "Protected"; annotation: string }
  | { reason: "PoolPolicy"; pool: string; policy: "Static" | "Never" | "WhenEmpty" }
  | { reason: "PoolBudget"; pool: string; disruption: Disruption; budget: ExhaustedBudget<NodeWithClaim> }
  | { reason: "ConsolidateAfter"; pool: string; consolidateAfterMs: number }
  /** `pod` is the first that found no room on the other nodes. */
  | { reason: "Needed"; cause: "NoRoom"; pod: Pod }
  /** cluster-autoscaler keeps a node if at least half of this resource is requested. */
  | { reason: "Needed"; cause: "HalfRequested"; resource: string }
  | ({ reason: "Undecided" } & Doubt)
  /**
   * The node would go, but for any holders that it has. cluster-autoscaler's taint says so and since when. `Packing` is
   * our own check, which cannot see the minimum size of a cluster-autoscaler node group.
   */
  | { reason: "Underutilized"; shownBy: "Packing" | "Taint"; sinceMs?: number };

/** Karpenter's reasons for consolidating a node, as a NodePool budget names them. */
export type Disruption = "Empty" | "Underutilized";

export type Doubt =
  /** The node's NodeClaim or NodePool was not read, or Karpenter has already chosen the node. */
  | { cause: "NoNodeClaim" | "NoNodePool" | "Chosen" }
  | { cause: "PoolNotReady"; pool: string }
  /** A policy such as `Balanced`, which weighs prices. */
  | { cause: "UnknownPolicy"; pool: string; policy: string }
  /** One of the node's pods has a constraint that we do not understand. */
  | { cause: "Constraint"; pod: Pod; constraint: Constraint }
  /** The pod fits on `node`, but Karpenter may not use that node, and the pods do not all fit without it. */
  | { cause: "Destination"; pod: Pod; node: string; risk: Exclude<Risk, "Due"> }
  /** A pod from elsewhere, possibly of another namespace, is waiting for a node and would be given this one. */
  | { cause: "Nominated"; pod: Pod }
  /** A pod on a draining node, possibly of another namespace, fits nowhere. That stops all of Karpenter's packing. */
  | { cause: "Stranded"; pod: Pod };

export type Constraint =
  | NonNullable<Scheduling["unsupported"]>
  /** The pod spreads over zones, and another pod of that spread is in its zone. */
  | "SpreadSibling"
  /** The pod has a volume claim, and the volume may be tied to the node. */
  | "LocalVolume"
  /** The pod's spec or labels are invalid or too large, or too many anti-affinity terms could select it. */
  | "Unread";

/** Why a node that has room for a pod cannot be counted on to take it. */
export type Risk =
  /** The node is drifted or about to expire. */
  | "Due"
  /** Pods came or went within its pool's `consolidateAfter`. From 1.14, Karpenter moves no pod to such a node. */
  | "ConsolidateAfter"
  /** The node may be at its CSI driver's limit of attached volumes. */
  | "VolumeLimit";
