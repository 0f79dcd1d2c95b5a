/**
 * Who holds a due node. These follow the API server's eviction (pkg/registry/core/pod/storage/eviction.go) and
 * Karpenter's pkg/utils/pdb, pkg/utils/pod and terminator. They do no I/O, and time is an argument.
 */
import type { BudgetIndex } from "./budget-index.ts";
import type { Due } from "./due.ts";
import type { Budget, Pod } from "./objects.ts";

export const CAUSES = ["DoNotDisrupt", "BudgetsOverlap", "BudgetBroken", "BudgetNeverAllows", "BudgetUsedUp"] as const;
export type Cause = (typeof CAUSES)[number];

/** One holder keeping one pod on a due node. A hold is all the blocks of one holder on one node. */
export interface Block {
  due: Due;
  holder: Pod | Budget;
  pod: Pod;
  cause: Cause;
  /** With `BudgetsOverlap`, all the budgets that select the pod. */
  overlapping: readonly Budget[];
  sinceMs?: number;
  /** When Karpenter will delete the pod by force. */
  deadlineMs?: number;
}

/** The blocks among these pods of one node. A holder counts in the first of the node's states in which it holds. */
export function blocksOn(dues: readonly Due[], pods: readonly Pod[], budgets: BudgetIndex, nowMs: number): Block[] {
  const firstDue = new Map<Pod | Budget, Due>();
  return dues
    .flatMap((due) => pods.flatMap((pod) => blocksOf(due, pod, budgets, nowMs)))
    .filter(({ holder, due }) => (firstDue.get(holder) ?? firstDue.set(holder, due).get(holder)) === due);
}

function blocksOf(due: Due, pod: Pod, index: BudgetIndex, nowMs: number): Block[] {
  const blocks: Block[] = [];
  const deadlineMs = deadlineOf(due, pod);
  const since = (changedMs = 0): number | undefined =>
    due.sinceMs === undefined ? undefined : Math.max(due.sinceMs, pod.startedMs, changedMs);

  if (holdsByAnnotation(due, pod, nowMs)) {
    const runsOutFirst = (pod.protectedUntilMs ?? Infinity) < (deadlineMs ?? Infinity);
    const block = { due, pod, holder: pod, overlapping: [], sinceMs: since() };
    blocks.push({ ...block, cause: "DoNotDisrupt", deadlineMs: runsOutFirst ? undefined : deadlineMs });
  }

  const budgets = budgetsThatHold(due, pod, index);
  for (const holder of budgets) {
    blocks.push(
      budgets.length > 1
        ? { due, pod, holder, deadlineMs, cause: "BudgetsOverlap", overlapping: budgets, sinceMs: since() }
        : { due, pod, holder, deadlineMs, cause: causeOf(holder), overlapping: [], sinceMs: since(holder.changedMs) },
    );
  }
  return blocks;
}

function holdsByAnnotation({ rules, drain }: Due, pod: Pod, nowMs: number): boolean {
  // For a node that is only expiring, what counts is whether it will still be active when the drain begins.
  const isActive = (pod.protectedUntilMs ?? 0) > Math.max(nowMs, drain?.startMs ?? 0);
  return isActive && (rules === "karpenter-choice" || (rules === "karpenter-drain" && !isLeftByKarpenter(pod)));
}

function budgetsThatHold({ rules }: Due, pod: Pod, index: BudgetIndex): Budget[] {
  switch (rules) {
    case "eviction":
      return pod.isStatic || pod.controller?.kind === "DaemonSet" ? [] : refusingEviction(pod, index.selecting(pod));
    case "karpenter-drain":
      return isLeftByKarpenter(pod) ? [] : refusingEviction(pod, index.selecting(pod));
    case "karpenter-choice":
      return isLeftByKarpenter(pod) ? [] : refusingChoice(pod, index.selecting(pod));
    case "none":
      return [];
  }
}

/** The budgets for which the Eviction API would refuse this pod, of those that select it. */
export function refusingEviction(pod: Pod, budgets: Budget[]): Budget[] {
  const [budget, another] = budgets;
  if (pod.isPending || !budget) return [];
  if (another) return budgets;
  if (!pod.ready && (budget.alwaysAllowsUnready || (budget.healthy >= budget.desired && budget.desired > 0))) return [];
  return budget.allowed <= 0 || budget.isBehind ? budgets : [];
}

/** Karpenter asks before it picks a node, and is stricter: a Pending pod counts, and so does most any unready one. */
function refusingChoice(pod: Pod, budgets: Budget[]): Budget[] {
  const [budget, another] = budgets;
  if (!budget || another) return budgets;
  return budget.allowed === 0 && !(budget.alwaysAllowsUnready && pod.ready === false) ? budgets : [];
}

function isLeftByKarpenter(pod: Pod): boolean {
  return pod.isStatic || pod.toleratesDisruption;
}

function causeOf({ syncFailed, expected, desired }: Budget): Cause {
  if (syncFailed || expected === 0) return "BudgetBroken";
  return desired >= expected ? "BudgetNeverAllows" : "BudgetUsedUp";
}

/** Early enough for the pod's own grace period to end with the node's. */
function deadlineOf({ drain }: Due, pod: Pod): number | undefined {
  return drain?.endMs === undefined ? undefined : Math.max(drain.startMs, drain.endMs - pod.graceMs);
}
