/**
 * The result of the rules. A "holder" is a pod or a PDB that keeps a due node from leaving, and a "hold" is one holder
 * keeping one node. A PDB can keep several pods on the same node, so the rules report one `Block` for each pod.
 */
import { earliestOf, groupBy, type NonEmpty } from "../../api/collections.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";
import { deploymentOf } from "../model/workload.ts";
import type { Due } from "./due.ts";
import type { Tenant } from "./tenant.ts";

/** In order of precedence: a holder has one cause, the first that fits. */
export const CAUSES = [
  "DoNotDisrupt",
  "BudgetsOverlap",
  "BudgetBroken",
  "BudgetNeverAllows",
  "BudgetUsedUp",
  "SlowShutdown",
  "Finalizer",
  "ToleratesCordon",
  "WaitCompleted",
  "NotReplicated",
  "SystemPod",
  "NotSafeToEvict",
  "LocalStorage",
] as const;
export type Cause = (typeof CAUSES)[number];
export type PdbCause = Extract<Cause, `Budget${string}`>;
export type PodCause = Exclude<Cause, PdbCause>;

/** One holder keeping one pod on a node. */
export interface Block {
  readonly due: Due;
  readonly holder: Pod | Pdb;
  /** The pod that cannot leave. If the holder is a pod, this is the same pod. */
  readonly pod: Pod;
  readonly cause: Cause;
  readonly tenant: Tenant;
  /** When the block began, as far as that is known. */
  readonly sinceMs?: number;
  /** When Karpenter will delete the pod by force. */
  readonly deadlineMs?: number;
  /**
   * Present if the node is only expiring and the pod can finish before then. From this time on, the pod has run for
   * longer than the node has left, which makes it likely to be still running at the expiry.
   */
  readonly likelyFromMs?: number;
}

export type Blocks<B extends Block = Block> = Readonly<NonEmpty<B>>;

export function nodeCount(blocks: readonly Block[]): number {
  return new Set(blocks.map(({ due }) => due.node.name)).size;
}

/** The earliest start that is known. */
export function sinceOf(items: readonly { sinceMs?: number }[]): number | undefined {
  return earliestOf(items, ({ sinceMs }) => sinceMs);
}

export function deadlineOf(blocks: readonly Block[]): number | undefined {
  return earliestOf(blocks, ({ deadlineMs }) => deadlineMs);
}

/** Groups blocks into holds, ordered by node and then by holder. */
export function holdsIn(blocks: readonly Block[]): Blocks[] {
  const holds = groupBy(blocks, ({ due, holder }) =>
    [due.node.name, holder.namespace, holder.kind, holder.name].join(" "),
  );
  return [...holds].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, hold]) => hold);
}

export function causeOf(hold: Blocks): Cause {
  return CAUSES.find((cause) => hold.some((block) => block.cause === cause)) ?? hold[0].cause;
}

/** The name under which people know a holder: the PDB itself, or the top owner of a pod. */
export function workloadOf({ holder, tenant }: Block): { kind: string; name: string } {
  if (holder.kind !== "Pod") return holder;
  const ancestry = tenant.cluster.ancestryOf(holder);
  // If we could not read beyond a ReplicaSet, the pod's labels still give its Deployment.
  const isBlind = !ancestry || (ancestry.top?.unreadable === true && ancestry.between.length === 0);
  const deployment = isBlind ? deploymentOf(holder) : undefined;
  if (deployment) return { kind: "Deployment", name: deployment };
  return (ancestry ? ancestry.top?.target : holder.controller) ?? holder;
}
