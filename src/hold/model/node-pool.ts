/** Karpenter's NodePools, reduced to the fields that the rules read. */
import * as z from "zod";
import { goDurationMs } from "../../api/duration.ts";
import { metadata, text } from "./metadata.ts";

export interface NodePool {
  name: string;
  budgets: PoolBudget[];
}

/** One item of `spec.disruption.budgets`. */
export interface PoolBudget {
  /** How many nodes may be disrupted at once, as a number or a percentage. */
  nodes: string;
  /** The reasons for disruption that the budget limits. It limits all of them if this is absent. */
  reasons?: string[];
  /** A cron schedule. The budget applies for `durationMs` after each time that it names. */
  schedule?: string;
  durationMs?: number;
}

const budgetSchema = z.object({
  nodes: z.coerce.string().default("10%"),
  reasons: z.array(z.string()).nullish(),
  schedule: text,
  duration: text,
});

const poolSchema = z.object({
  metadata,
  spec: z.object({ disruption: z.object({ budgets: z.array(budgetSchema).prefault([{}]) }).prefault({}) }).prefault({}),
});

export function toNodePool(object: unknown): NodePool {
  const { metadata, spec } = poolSchema.parse(object);
  const budgets = spec.disruption.budgets.map(({ nodes, reasons, schedule, duration }) => ({
    nodes,
    reasons: reasons ?? undefined,
    schedule: schedule ?? undefined,
    durationMs: goDurationMs(duration),
  }));
  return { name: metadata.name, budgets };
}
