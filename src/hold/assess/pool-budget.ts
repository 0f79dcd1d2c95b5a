/** Whether a NodePool's budgets let another node go now (Karpenter's apis/v1/nodepool.go and disruption/helpers.go). */
import type { Cron } from "croner";
import type { NodePool, PoolBudget } from "../model/node-pool.ts";
import { isInitialized, type NodeWithClaim } from "../model/node.ts";
import type { AssessedNode } from "./nodes.ts";
import { parseSchedule } from "./schedule.ts";

/** A NodePool budget that allows no further disruption. */
export interface ExhaustedBudget<N = AssessedNode> {
  budget: PoolBudget;
  /** How many nodes the budget allows to be disrupted at once. */
  allowed: number;
  /** How many of the pool's nodes count towards a percentage. */
  total: number;
  /** The nodes that use the budget up, because they are being deleted or rebooted, are chosen for disruption, or are not Ready. */
  usedBy: N[];
  /** When the budget's schedule ends. Absent if it has no schedule, or one that never ends. */
  untilMs?: number;
  /** Karpenter cannot parse the schedule, and therefore allows nothing. */
  hasInvalidSchedule?: boolean;
}

/** A schedule with this many overlapping windows in a row is treated as never ending. */
const MAX_WINDOWS = 2000;

/** `nodes` must be all of the pool's nodes. */
export function exhaustedBudgetOf<N extends NodeWithClaim>(
  pool: NodePool,
  nodes: readonly N[],
  nowMs: number,
  reason: "Drifted" | "Empty" | "Underutilized" = "Drifted",
): ExhaustedBudget<N> | undefined {
  const counted = nodes.filter(({ node, claim }) => claim && isInitialized(node) && !claim.isInstanceTerminating);
  const usedBy = counted.filter(
    ({ node, claim }) =>
      !node.isReady || (node.deletedMs ?? claim?.deletedMs ?? claim?.reboot) !== undefined || claim?.isChosen,
  );
  const active = pool.budgets.flatMap((budget): ExhaustedBudget<N>[] => {
    const usage = { budget, total: counted.length, usedBy };
    const cron = budget.schedule === undefined ? undefined : parseSchedule(budget.schedule);
    if (budget.schedule !== undefined && !cron) return [{ ...usage, allowed: 0, hasInvalidSchedule: true }];
    const endMs = cron ? endOfWindow(cron, budget.durationMs ?? 0, nowMs) : Infinity;
    if (budget.reasons?.includes(reason) === false || endMs === undefined) return [];
    const amount = parseInt(budget.nodes, 10);
    const allowed = budget.nodes.endsWith("%") ? Math.ceil((amount * counted.length) / 100) : amount;
    return [{ ...usage, allowed, untilMs: endMs < Infinity ? endMs : undefined }];
  });
  // The strictest budget wins. Among equally strict ones we report the last to end, so as not to promise too early an end.
  const never = Number.MAX_SAFE_INTEGER;
  const [strictest] = active.sort((a, b) => a.allowed - b.allowed || (b.untilMs ?? never) - (a.untilMs ?? never));
  return strictest && counted.length > 0 && usedBy.length >= strictest.allowed ? strictest : undefined;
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
