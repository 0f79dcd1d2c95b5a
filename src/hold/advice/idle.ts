/** The words for holds on `Underutilized` nodes. Idle capacity is no incident, so we never advise ending work for it. */
import { gpusIn } from "../assess/consolidation/underuse.ts";
import { nodeCount } from "../assess/block.ts";
import { sum } from "../model/resources.ts";
import { cannotStart, holdsWork } from "./pods.ts";
import type { Advice, Topic } from "./words.ts";

export const MINIMUM_NOT_CHECKED = "The node group's minimum size was not checked.";

/** Such as "8 underused nodes from being removed, with 41 of their 64 cores idle". */
export function idleNodesOf({ blocks, lead, name }: Topic): string {
  const findings = [...new Map(blocks.map(({ due }) => [due.node.name, due.underuse])).values()];
  const idle = sum(findings.map((it) => it?.idle));
  const total = sum(findings.map((it) => it?.allocatable));
  const [nodes, their] =
    findings.length === 1
      ? [`the underused node ${name(lead.due.node.name)}`, "its"]
      : [`${findings.length} underused nodes`, "their"];
  const cores = `${figure(idle.cpu)} of ${their} ${figure(total.cpu)} cores`;
  const gpus = gpusIn(idle) > 0 ? ` and ${gpusIn(idle)} of ${their} ${gpusIn(total)} GPUs` : "";
  return `${nodes} from being removed, with ${cores}${gpus} idle`;
}

/** Adapts the advice for a holder to a node that is only underused. */
export function forIdleNode({ blocks, lead }: Topic, advice: Advice): Advice {
  const { autoscaler, shownBy } = lead.due.underuse ?? {};
  const caveat = autoscaler === "cluster-autoscaler" && shownBy === "Packing" ? MINIMUM_NOT_CHECKED : "";
  const delay = autoscaler === "karpenter" ? "Karpenter takes up to five minutes to notice a change." : "";
  const willFinish = lead.holder.kind === "Pod" && holdsWork(lead) && !cannotStart(lead.pod, lead.tenant.nowMs);
  if (!willFinish) return { ...advice, cure: [...advice.cure, delay, caveat] };

  const nodes = nodeCount(blocks) === 1 ? "the node" : "the nodes";
  const finish = `Let ${blocks.length === 1 ? "it" : "them"} finish, and ${nodes} can go.`;
  return {
    ...advice,
    cure: [finish, "To keep less idle, run such pods together on nodes of their own.", delay, caveat],
  };
}

/** A number of cores or GPUs, to at most one decimal place. */
export function figure(amount = 0): string {
  return String(Math.round(amount * 10) / 10);
}
