/** Whether a NodePool's budgets let another node drift now (Karpenter's apis/v1/nodepool.go and disruption/helpers.go). */
import { Cron } from "croner";
import type { NodePool, PoolBudget } from "../model/node-pool.ts";
import type { AssessedNode } from "./nodes.ts";

/** A NodePool budget that allows no further disruption. */
export interface ExhaustedBudget {
  budget: PoolBudget;
  /** How many nodes the budget allows to be disrupted at once. */
  allowed: number;
  /** How many of the pool's nodes count towards a percentage. */
  total: number;
  /** The nodes that use the budget up, because they are being deleted, are chosen for disruption, or are not Ready. */
  usedBy: AssessedNode[];
  /** When the budget's schedule ends. Absent if it has no schedule, or one that never ends. */
  untilMs?: number;
  /** Karpenter cannot parse the schedule, and therefore allows nothing. */
  hasInvalidSchedule?: boolean;
}

/** Karpenter's cron library takes five fields or a macro. Unlike croner, it has no L, W or #, and no 7 for Sunday. */
const KARPENTER_CRON = /^(@\w+|(([-\d*?,/]|[a-z]{3})+\s+){4}(?!\S*(?<![/\d])7)([-\d*?,/]|[a-z]{3})+)$/i;
/** A schedule with this many overlapping windows in a row is treated as never ending. */
const MAX_WINDOWS = 2000;

/** `nodes` must be all of the pool's nodes. */
export function exhaustedBudgetOf(
  pool: NodePool,
  nodes: readonly AssessedNode[],
  nowMs: number,
): ExhaustedBudget | undefined {
  const counted = nodes.filter(
    ({ node, claim }) => claim && node.labels["karpenter.sh/initialized"] === "true" && !claim.isInstanceTerminating,
  );
  const usedBy = counted.filter(
    ({ node, claim }) => !node.isReady || (node.deletedMs ?? claim?.deletedMs) !== undefined || claim?.isChosen,
  );
  const active = pool.budgets.flatMap((budget): ExhaustedBudget[] => {
    const usage = { budget, total: counted.length, usedBy };
    const cron = budget.schedule === undefined ? undefined : parseSchedule(budget.schedule);
    if (cron === "invalid") return [{ ...usage, allowed: 0, hasInvalidSchedule: true }];
    const endMs = cron ? endOfWindow(cron, budget.durationMs ?? 0, nowMs) : Infinity;
    if (budget.reasons?.includes("Drifted") === false || endMs === undefined) return [];
    const amount = parseInt(budget.nodes, 10);
    const allowed = budget.nodes.endsWith("%") ? Math.ceil((amount * counted.length) / 100) : amount;
    return [{ ...usage, allowed, untilMs: endMs < Infinity ? endMs : undefined }];
  });
  // The strictest budget wins. Among equally strict ones we report the last to end, so as not to promise too early an end.
  const never = Number.MAX_SAFE_INTEGER;
  const [strictest] = active.sort((a, b) => a.allowed - b.allowed || (b.untilMs ?? never) - (a.untilMs ?? never));
  return strictest && counted.length > 0 && usedBy.length >= strictest.allowed ? strictest : undefined;
}

function parseSchedule(schedule: string): Cron | "invalid" {
  try {
    return KARPENTER_CRON.test(schedule.trim())
      ? new Cron(schedule.trim(), { timezone: "UTC", sloppyRanges: true })
      : "invalid";
  } catch {
    return "invalid";
  }
}

/** When the schedule's current window closes, counting overlapping windows as one. Undefined if none is open now. */
function endOfWindow(cron: Cron, durationMs: number, nowMs: number): number | undefined {
  let endMs: number | undefined;
  for (let windows = 0, afterMs = nowMs - durationMs; windows < MAX_WINDOWS; windows++) {
    const opensMs = cron.nextRun(new Date(afterMs))?.getTime();
    // For a date that never comes, such as 30 February, Karpenter treats the budget as always active.
    if (opensMs === undefined) break;
    if (opensMs > (endMs ?? nowMs)) return endMs;
    [afterMs, endMs] = [opensMs, opensMs + durationMs];
  }
  return Infinity;
}
