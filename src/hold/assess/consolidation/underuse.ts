/** What makes a node `Underutilized`, and how much of it each namespace keeps idle. */
import { distinct, groupBy } from "../../../api/collections.ts";
import { sum, type Resources } from "../../model/resources.ts";
import type { Block } from "../block.ts";
import type { Amounts, NodeUse } from "./verdict.ts";

/** The finding that an autoscaler would remove a node, but for any holders that it has. */
export interface Underuse {
  autoscaler: NodeUse["autoscaler"];
  /** `Packing` is our own check, and `Taint` is cluster-autoscaler's word. */
  shownBy: "Packing" | "Taint";
  sinceMs?: number;
  idle: Amounts;
  allocatable: Amounts;
}

/** Undefined unless the node could go. `firstFoundMs` dates the finding, unless cluster-autoscaler's taint does. */
export function underuseOf(use: NodeUse | undefined, firstFoundMs?: number): Underuse | undefined {
  if (use?.verdict.reason !== "Underutilized") return undefined;
  const { autoscaler, verdict, idle, allocatable } = use;
  return { autoscaler, shownBy: verdict.shownBy, sinceMs: verdict.sinceMs ?? firstFoundMs, idle, allocatable };
}

/** Whether the block keeps an underused node. If that node is also expiring, the block may be in that state. */
export function keepsIdle(block: Block): boolean {
  return block.due.underuse !== undefined && !isPassing(block);
}

/** Whether the holder is a PDB that a rollout has used up for a moment, and that will allow evictions again by itself. */
export function isPassing({ holder, cause, tenant }: Block): boolean {
  if (holder.kind === "Pod" || cause !== "BudgetUsedUp") return false;
  const { unready, transitioning, missingCount, potentialHealthy } = tenant.coverageOf(holder);
  // A pod can stay unready without being faulty, as a job's does once one of its containers has finished.
  const hasLastinglyUnreadyPod = unready.filter(({ isFinished }) => !isFinished).length > transitioning.length;
  const isMoving = transitioning.length > 0 || missingCount === 0;
  return isMoving && !hasLastinglyUnreadyPod && potentialHealthy > holder.desiredHealthy;
}

/**
 * By the name of each held node, the part of its idle resources that counts against each namespace that holds it.
 * They share it equally, so `blocks` must be those of all namespaces.
 */
export function idleSharesIn(blocks: readonly Block[]): Map<string, Resources> {
  const shares = new Map<string, Resources>();
  for (const [name, onNode] of groupBy(blocks.filter(keepsIdle), ({ due }) => due.node.name)) {
    const namespaces = distinct(onNode.map(({ holder }) => holder.namespace));
    shares.set(name, shareOf(onNode[0].due.underuse?.idle ?? {}, namespaces.length));
  }
  return shares;
}

/** The idle resources that these blocks keep: one of the `shares` for each pair of a node and a namespace. */
export function idleKeptBy(blocks: readonly Block[], shares: ReadonlyMap<string, Resources>): Resources {
  const pairs = groupBy(blocks.filter(keepsIdle), ({ due, holder }) => `${due.node.name} ${holder.namespace}`);
  return sum(Array.from(pairs.values(), ([{ due }]) => shares.get(due.node.name)));
}

/** One namespace's part of a node's idle resources, if this many namespaces hold the node. */
export function shareOf(idle: Resources, namespaceCount: number): Resources {
  return Object.fromEntries(Object.entries(idle).map(([name, amount]) => [name, amount / namespaceCount]));
}

/** Adds up GPUs of all kinds. They are the only resources that we count besides CPU and memory. */
export function gpusIn(amounts: Resources): number {
  return Object.entries(amounts).reduce((total, [name, it]) => (/^(cpu|memory)$/.test(name) ? total : total + it), 0);
}
