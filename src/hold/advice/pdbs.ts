/** What to tell the owner of a PDB that holds a node. */
import { distinct } from "../../api/collections.ts";
import type { Block, Blocks, PdbCause } from "../assess/block.ts";
import type { Coverage } from "../assess/coverage.ts";
import { isOrphan, mayBeManaged } from "../assess/ownership.ts";
import { countsExistingPods, desiredHealthyFor, type Pdb } from "../model/pdb.ts";
import { OPERATOR_ADVICE } from "./operators.ts";
import { managerNameOf, whereToChange } from "./owners.ts";
import { holdsWork } from "./pods.ts";
import { adviceOnPods } from "./unready-pods.ts";
import { capitalised, plural, type Advice, type Topic } from "./words.ts";

/** Advice for a PDB that its tenant may edit. Undefined if the PDB's status does not fit its pods or its spec. */
type Adviser = (topic: Topic, pdb: Pdb, coverage: Coverage) => Advice | undefined;

const STATUS_IS_BEHIND: Advice = {
  why: "Kubernetes has not brought its status up to date, and refuses evictions until it has",
  cure: ["If this lasts, tell the cluster's administrators."],
  isOnlyWaiting: true,
};
const DOWNTIME = "With one pod, allowing its eviction means a moment's downtime.";
const NOT_RECREATED = "Nothing would recreate the pods that have no controller, so the PDB has to do without them.";
const MOVE_BY_HAND =
  "Nothing would recreate the pods that have no controller, so start each on another node before the next one goes.";

export const PDB_ADVICE: Record<PdbCause, (topic: Topic) => Advice> = {
  BudgetsOverlap: overlap,
  BudgetBroken: (topic) => advise(topic, broken),
  BudgetNeverAllows: (topic) => advise(topic, neverAllows),
  BudgetUsedUp: (topic) => advise(topic, usedUp),
};

/** The merge patch for a PDB's spec that frees these blocks' node and costs no availability, if there is one. */
export function safePatchFor(blocks: Blocks, pdb: Pdb, coverage: Coverage): object | undefined {
  const [{ tenant }] = blocks;
  const { isManaged, deployer } = tenant.ownershipOf(pdb);
  if (isManaged || deployer || blocks.some(({ cause }) => cause === "BudgetsOverlap")) return undefined;
  if (coverage.hasMembers || coverage.mayHaveManagedPods()) return undefined;
  if (blocks.some(holdsWork)) return undefined;
  if (blocks.every((block) => isFreedByAlwaysAllow(block, pdb))) return { unhealthyPodEvictionPolicy: "AlwaysAllow" };

  const { currentHealthy, expectedPods } = pdb;
  const areAllReady = currentHealthy === expectedPods && coverage.unready.length + coverage.missingCount === 0;
  const canSpareOne = areAllReady && currentHealthy >= 2 && podsToSpare(blocks) === 1;
  if (blocks[0].cause !== "BudgetNeverAllows" || !canSpareOne || wasJustEdited(pdb)) return undefined;
  if (coverage.canAnyFinish) return undefined;
  return coverage.supportsMaxUnavailable
    ? { minAvailable: null, maxUnavailable: 1 }
    : { minAvailable: currentHealthy - 1, maxUnavailable: null };
}

/** Who manages the PDB is decided first, because a managed PDB must never be edited, whatever the cause. */
function advise(topic: Topic, adviser: Adviser): Advice {
  const { holder, tenant } = topic.lead;
  const pdb = holder as Pdb;
  const coverage = tenant.coverageOf(pdb);
  if (tenant.ownershipOf(pdb).isManaged) return managed(topic, pdb, coverage);
  if (coverage.canAllFinish) return guardsWork(topic, pdb, coverage);

  const advice = wasJustEdited(pdb) ? undefined : adviser(topic, pdb, coverage);
  if (!advice) return STATUS_IS_BEHIND;
  if (advice.isOnlyWaiting) return { ...advice, cure: [letFinish(topic), ...advice.cure] };
  return { ...advice, cure: [letFinish(topic), ...advice.cure, whereToChange(topic, pdb), whereToChangePods(topic)] };
}

function managed(topic: Topic, pdb: Pdb, coverage: Coverage): Advice {
  const pods = adviceOnPods(topic, coverage);
  return {
    why: `${managerOf(topic, pdb)} manages it, and ${allowsNoEviction(pods)}`,
    cure: [letFinish(topic), ...(pods?.cure ?? []), managersCure(topic, pdb)],
  };
}

/** A PDB whose pods all run to completion is there to let them, so no other number would be better. */
function guardsWork(topic: Topic, pdb: Pdb, coverage: Coverage): Advice {
  const pods = adviceOnPods(topic, coverage);
  const offer = offerAlwaysAllow(topic, pdb);
  return {
    why: allowsNoEviction(pods),
    cure: [letFinish(topic), ...(pods?.cure ?? []), offer, offer && whereToChange(topic, pdb)],
  };
}

function allowsNoEviction(pods: Advice | undefined): string {
  return `it allows no eviction${pods ? ` while ${pods.why}` : ""}`;
}

function managerOf({ lead, name }: Topic, pdb: Pdb): string {
  return name(managerNameOf(lead.tenant.ownershipOf(pdb), pdb) ?? "the provider");
}

function managersCure(topic: Topic, pdb: Pdb): string {
  const { operator } = topic.lead.tenant.ownershipOf(pdb);
  return (operator && OPERATOR_ADVICE[operator].cure(topic, pdb)) ?? whereToChange(topic, pdb);
}

/** Replicas and repairs are changes to the pods, which may have an operator although their PDB has none. */
function whereToChangePods(topic: Topic): string {
  const block = topic.blocks.find(({ pod, tenant }) => tenant.ownershipOf(pod).isManaged);
  return block ? whereToChange(topic, block.pod, "any change to its pods") : "";
}

function letFinish({ lead: { holder, tenant }, blocks }: Topic): string {
  if (!blocks.some(holdsWork)) return "";
  const which = tenant.coverageOf(holder as Pdb).canAllFinish ? "Its pods" : "Some of its pods";
  return `${which} run to completion: let them finish, since evicting one loses its work.`;
}

/** Whether the PDB's pods may form a quorum or hold data, in which case only their owner knows if one can go. */
function mayGuardMembers({ lead: { holder, tenant }, blocks }: Topic): boolean {
  return tenant.coverageOf(holder as Pdb).hasMembers || blocks.some(({ pod }) => mayBeManaged(pod, tenant));
}

/** Makes a sentence of a clause that loosens the PDB. All such advice goes through here. */
function loosening(topic: Topic, clause: string): string {
  return mayGuardMembers(topic) ? `If it can lose a member, ${clause}.` : `${capitalised(clause)}.`;
}

/** Whether the status still describes a spec that has since changed. Advice based on it would repeat the user's edit. */
function wasJustEdited(pdb: Pdb): boolean {
  // When the disruption controller cannot count the pods, it leaves observedGeneration behind for good.
  return pdb.isStatusBehind && !pdb.syncFailed && desiredHealthyFor(pdb, pdb.expectedPods) !== pdb.desiredHealthy;
}

function broken(topic: Topic, pdb: Pdb, { pods, unready, podWithoutScale }: Coverage): Advice | undefined {
  if (countsExistingPods(pdb)) return undefined;
  if (podWithoutScale) {
    return {
      why: `it also selects pod ${topic.name(podWithoutScale.name)}, which has no controller with a scale, so Kubernetes cannot count its pods`,
      cure: [loosening(topic, "narrow its selector to leave such pods out")],
    };
  }
  const healthy = pods.length - unready.length;
  const { spare, caveat } = roomFor(
    topic,
    topic.blocks.filter(({ pod }) => !pod.unready),
  );
  const replaced = pdb.minAvailable === undefined ? "maxUnavailable" : "the percentage";
  return {
    why: "Kubernetes cannot count its pods, as when they have no controller with a scale, so none can be evicted",
    cure: [
      loosening(
        topic,
        `give it a whole number below its ${plural(healthy, "ready pod")}, minAvailable: ${Math.max(healthy - spare, 0)}, in place of ${replaced}`,
      ),
      healthy === 1 ? DOWNTIME : caveat,
      offerAlwaysAllow(topic, pdb),
    ],
  };
}

function neverAllows(topic: Topic, pdb: Pdb, coverage: Coverage): Advice {
  const why = `it needs ${pdb.desiredHealthy} of its ${plural(pdb.expectedPods, "pod")}, so none can ever be evicted`;
  const pods = adviceOnPods(topic, coverage);
  return {
    why: pods ? `${why}, and ${pods.why}` : why,
    cure: [offerAlwaysAllow(topic, pdb), allowOneEviction(topic, pdb, coverage), ...(pods?.cure ?? [])],
  };
}

function usedUp(topic: Topic, pdb: Pdb, coverage: Coverage): Advice | undefined {
  const { potentialHealthy, isPartial } = coverage;
  const pods = adviceOnPods(topic, coverage);
  // Such a PDB would go on refusing even with all of its pods repaired.
  const isTooStrict = potentialHealthy <= pdb.desiredHealthy && (countsExistingPods(pdb) || isPartial);
  if (pdb.disruptionsAllowed > 0 || (!pods && !isTooStrict)) return undefined;
  return {
    why: pods
      ? `${pods.why}, which uses up what it allows`
      : `it needs ${plural(pdb.desiredHealthy, "pod")}, and selects only ${potentialHealthy} of their controller's`,
    cure: [
      ...(pods?.cure ?? []),
      offerAlwaysAllow(topic, pdb),
      isTooStrict ? allowOneEviction(topic, pdb, coverage) : "",
    ],
    isOnlyWaiting: pods?.isOnlyWaiting && !isTooStrict,
  };
}

function overlap(topic: Topic): Advice {
  const { holder, pod, tenant } = topic.lead;
  const pdbs = tenant.pdbsOf(pod);
  const others = pdbs.filter((other) => other !== holder).map(({ name }) => name);
  const why = `it shares pod ${topic.name(pod.name)} with the PDB${others.length > 1 ? "s" : ""} ${topic.names(others)}, and a pod with more than one PDB can never be evicted`;

  const editable = pdbs.filter((pdb) => !tenant.ownershipOf(pdb).isManaged);
  if (editable.length === 0) {
    const managers = topic.names(distinct(pdbs.map((pdb) => managerOf(topic, pdb))));
    return { why, cure: [letFinish(topic), `Each is managed by ${managers}.`, managersCure(topic, holder as Pdb)] };
  }
  const [change, remove] = others.length > 1 ? ["their selectors", "all but one"] : ["a selector", "a PDB"];
  const edit =
    editable.length === pdbs.length
      ? `change ${change} so that each pod has one PDB, or delete ${remove}`
      : `narrow or delete only ${topic.names(editable.map(({ name }) => name))}, which no operator manages`;
  const where = editable.map((pdb) => whereToChange(topic, pdb)).find(Boolean) ?? "";
  return { why, cure: [letFinish(topic), loosening(topic, edit), where] };
}

/** How to make a PDB allow one eviction when all of its pods are ready. */
function allowOneEviction(topic: Topic, pdb: Pdb, { potentialHealthy, supportsMaxUnavailable }: Coverage): string {
  const { spare, caveat } = roomFor(topic, topic.blocks);
  const currentField = pdb.minAvailable === undefined ? "maxUnavailable" : "minAvailable";
  const inPlaceOf = (field: string): string => (currentField === field ? "" : ` in place of ${currentField}`);
  const edit = supportsMaxUnavailable
    ? `maxUnavailable: 1${inPlaceOf("maxUnavailable")}`
    : `${currentField === "minAvailable" ? "a lower " : ""}minAvailable: ${Math.max(potentialHealthy - spare, 0)}${inPlaceOf("minAvailable")}`;
  const set = loosening(topic, `set ${edit}`);
  if (caveat) return `${set} ${caveat}`;

  const isSinglePod = potentialHealthy === 1;
  // More replicas help only if minAvailable is a fixed number.
  if (!countsExistingPods(pdb) || !supportsMaxUnavailable) return isSinglePod ? `${set} ${DOWNTIME}` : set;
  const more = Math.max(pdb.desiredHealthy - potentialHealthy + 1, 1);
  const replicas = `${more === 1 ? "a replica" : `${more} replicas`} to the workload or its autoscaler's minimum`;
  if (mayGuardMembers(topic)) return `${set} Or add ${replicas}.${isSinglePod ? ` ${DOWNTIME}` : ""}`;
  return isSinglePod
    ? `Add ${replicas}, or set ${edit} and accept a moment's downtime.`
    : `Set ${edit}, or add ${replicas}.`;
}

/** How many pods we advise the PDB to spare. That is never more than one member, since two may be a quorum's loss. */
function roomFor(topic: Topic, blocks: readonly Block[]): { spare: number; caveat: string } {
  const spare = podsToSpare(blocks);
  if (spare === 1) return { spare, caveat: "" };
  return mayGuardMembers(topic) ? { spare: 1, caveat: MOVE_BY_HAND } : { spare, caveat: NOT_RECREATED };
}

/**
 * How many pods the PDB must be able to do without for these blocks' pods to leave. Pods that something recreates
 * can go one after another, so they count as one. A pod without an owner never comes back, so each of those counts.
 */
function podsToSpare(blocks: readonly Block[]): number {
  const bare = blocks.filter(({ pod, tenant }) => isOrphan(pod, tenant)).length;
  return Math.max(bare + Number(bare < blocks.length), 1);
}

function offerAlwaysAllow(topic: Topic, pdb: Pdb): string {
  return topic.blocks.some((block) => isFreedByAlwaysAllow(block, pdb) && !holdsWork(block))
    ? loosening(topic, "use unhealthyPodEvictionPolicy: AlwaysAllow, since a pod that is not ready serves nobody")
    : "";
}

/** Drainers differ in whether they honour `AlwaysAllow`, so we try the changed PDB against the node's drainer. */
function isFreedByAlwaysAllow({ pod, due }: Block, pdb: Pdb): boolean {
  if (due.drainer.ignoresAlwaysAllow) return false;
  return due.drainer.refusingPdbs(pod, [{ ...pdb, alwaysAllowsUnready: true }]).length === 0;
}
