/** Karpenter's NodePools, reduced to the fields that the rules read. */
import * as z from "zod";
import { goDurationMs } from "../../api/duration.ts";
import { conditionOf, conditions, metadata, text } from "./metadata.ts";

export interface NodePool {
  name: string;
  budgets: PoolBudget[];
  /** `spec.replicas`, which only a pool of a fixed size has. */
  replicas?: number;
  /** `spec.limits` and `status.resources`, as quantities by the name of the resource. */
  limits: Partial<Record<string, string>>;
  resources: Partial<Record<string, string>>;
  consolidationPolicy: string;
  /** Absent for `Never`. */
  consolidateAfterMs?: number;
  /** The Ready condition is False or Unknown. */
  isUnready: boolean;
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

const disruptionSchema = z.object({
  budgets: z.array(budgetSchema).prefault([{}]),
  consolidationPolicy: z.string().default("WhenEmptyOrUnderutilized"),
  consolidateAfter: z.string().default("0s"),
});

const quantities = z.record(z.string(), z.coerce.string()).nullish();

const poolSchema = z.object({
  metadata,
  spec: z
    .object({
      replicas: z.number().nullish(),
      limits: quantities,
      disruption: disruptionSchema.prefault({}),
    })
    .prefault({}),
  status: z.object({ resources: quantities, conditions }).default({}),
});

export function toNodePool(object: unknown): NodePool {
  const { metadata, spec, status } = poolSchema.parse(object);
  const budgets = spec.disruption.budgets.map(({ nodes, reasons, schedule, duration }) => ({
    nodes,
    reasons: reasons ?? undefined,
    schedule: schedule ?? undefined,
    durationMs: goDurationMs(duration),
  }));
  return {
    name: metadata.name,
    budgets,
    replicas: spec.replicas ?? undefined,
    limits: spec.limits ?? {},
    resources: status.resources ?? {},
    consolidationPolicy: spec.disruption.consolidationPolicy,
    consolidateAfterMs: goDurationMs(spec.disruption.consolidateAfter),
    isUnready: (conditionOf(status.conditions, "Ready")?.status ?? "True") !== "True",
  };
}
