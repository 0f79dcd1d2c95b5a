/** A caution is something that does not hold a node, but will surprise whoever rolls it. advice/cautions.ts words them. */
import { groupBy } from "../../api/collections.ts";
import type { Autoscaler } from "../model/context.ts";
import { desiredHealthyFor, type Pdb } from "../model/pdb.ts";
import { isActive, type Pod } from "../model/pod.ts";
import { workloadKeyOf } from "../model/workload.ts";
import type { Block } from "./block.ts";
import { blocksOf } from "./holders.ts";
import type { AssessedNode, Assessment } from "./nodes.ts";
import { willStepAside } from "./operators.ts";
import type { Tenant } from "./tenant.ts";

export const CAUTION_REASONS = [
  "StepsAside",
  "WillBeLost",
  "LongShutdown",
  "AtMinimumScale",
  "Webhook",
] as const satisfies Caution["reason"][];

export type Caution =
  | { reason: "StepsAside"; object: Pdb; block: Block }
  | { reason: "WillBeLost"; object: Pod }
  | { reason: "LongShutdown"; object: Pod }
  | { reason: "AtMinimumScale"; object: Pdb; autoscalers: Autoscaler[]; podCount: number }
  | { reason: "Webhook"; object?: undefined; webhooks: string[] };

/** A managed upgrade may give up on a pod, or delete it by force, after this long. */
export const LONG_SHUTDOWN_MS = 15 * 60_000;

/** The cautions of these nodes. One that concerns several nodes, such as a PDB's, is listed only under the first. */
export function cautionsFor(nodes: readonly AssessedNode[], assessment: Assessment): Map<AssessedNode, Caution[]> {
  const { webhooks = [], autoscalers = [] } = assessment.cluster.context;
  const autoscalerOf = new Map(autoscalers.map((it) => [`${it.namespace} ${it.workload}`, it]));
  const seenPdbs = { steppingAside: new Set<Pdb>(), scaled: new Set<Pdb>() };

  const cautionsOf = ({ dues, pods, blocks }: AssessedNode, position: number): Caution[] => {
    const due = dues.find(({ state }) => state === "NotDue");
    if (!due) return [];
    const cautions: Caution[] = [];
    for (const pod of pods) {
      const tenant = assessment.tenants.get(pod.namespace);
      if (!tenant || !isActive(pod) || !due.drainer.evicts(pod)) continue;

      for (const block of dues.length === 1 && due.drainer.cordonsFirst ? blocksOf(pod, due, tenant) : []) {
        const { holder } = block;
        if (holder.kind !== "Pod" && willStepAside(block) && addIfNew(seenPdbs.steppingAside, holder)) {
          cautions.push({ reason: "StepsAside", object: holder, block });
        }
      }
      const hasOwner = (pod.controller ?? pod.marks?.otherOwner) !== undefined;
      if (!hasOwner && !blocks.some(({ holder, cause }) => holder === pod && cause === "NotReplicated")) {
        cautions.push({ reason: "WillBeLost", object: pod });
      }
      if (pod.template.graceMs > LONG_SHUTDOWN_MS) cautions.push({ reason: "LongShutdown", object: pod });
      for (const pdb of tenant.pdbsOf(pod)) {
        if (addIfNew(seenPdbs.scaled, pdb)) cautions.push(...atMinimumScale(pdb, tenant, autoscalerOf));
      }
    }
    if (position === 0 && webhooks.length > 0) cautions.push({ reason: "Webhook", webhooks });
    return cautions;
  };
  return new Map(nodes.map((node, position) => [node, cautionsOf(node, position)]));
}

/** A caution if the PDB allows an eviction now, but would allow none with its workloads scaled to `minReplicas`. */
function atMinimumScale(pdb: Pdb, tenant: Tenant, autoscalerOf: ReadonlyMap<string, Autoscaler>): Caution[] {
  if (pdb.disruptionsAllowed <= 0) return [];
  const autoscalers: Autoscaler[] = [];
  let podCount = 0;
  for (const [workload, pods] of groupBy(tenant.podsSelectedBy(pdb).filter(isActive), workloadKeyOf)) {
    const autoscaler = autoscalerOf.get(`${pdb.namespace} ${workload}`);
    if (autoscaler) autoscalers.push(autoscaler);
    podCount += autoscaler?.minReplicas ?? pods.length;
  }
  const wouldRefuse = autoscalers.length > 0 && podCount > 0 && desiredHealthyFor(pdb, podCount) >= podCount;
  return wouldRefuse ? [{ reason: "AtMinimumScale", object: pdb, autoscalers, podCount }] : [];
}

function addIfNew<T>(seen: Set<T>, item: T): boolean {
  if (seen.has(item)) return false;
  seen.add(item);
  return true;
}
