/** Reads a snapshot from the files of `holds -f`, which contain a cluster as kubectl saved it. */
import * as z from "zod";
import { groupOf } from "../../api/kinds.ts";
import { listed } from "../../hold/advice/words.ts";
import type { Faults } from "../input/faults.ts";
import { readManifests, type Manifest, type Wanted } from "../input/manifests.ts";
import { plainly } from "../input/problems.ts";
import { nameOfFile, requireOneStandardInput } from "../input/text.ts";
import type { Progress } from "../output/progress.ts";
import { number } from "../output/terminal.ts";
import {
  CONTEXT_KINDS,
  contextNeededFor,
  nodesWithoutClaim,
  podReaderFor,
  type Question,
  type Snapshot,
} from "./question.ts";
import { mayBeCustomOwner, SAVED_KINDS, SavedObjects, type SavedKind } from "./saved-objects.ts";

const CLUSTER: Omit<Wanted, "take"> = {
  noun: "Nodes or Pods",
  skipsOtherFiles: true,
  command:
    "kubectl get nodes,nodeclaims,nodepools,pods,pdb,replicasets,deployments,statefulsets,events -A -o json " +
    "(without Karpenter, leave out nodeclaims and nodepools)",
  // An object reference has a kind too, but neither metadata nor a spec.
  matches: ({ kind, apiVersion, metadata, spec }) =>
    Object.hasOwn(SAVED_KINDS, String(kind)) &&
    (typeof apiVersion !== "string" || groupOf(apiVersion) === SAVED_KINDS[kind as SavedKind]) &&
    (metadata ?? spec) !== undefined,
};

export async function readSaved(
  files: readonly string[],
  question: Question,
  faults: Faults,
  progress: Progress,
): Promise<Snapshot> {
  requireOneStandardInput(files);
  const saved = new SavedObjects(question.nowMs, podReaderFor(question));
  let count = 0;
  const take = ({ object, complain }: Manifest): void => {
    try {
      saved.add(object);
      count++;
      progress(() => `Reading objects: ${number(count)}`);
    } catch (error) {
      if (!(error instanceof z.ZodError)) throw error;
      for (const issue of error.issues) complain(plainly(issue));
    }
  };
  await readManifests(
    files,
    { ...CLUSTER, matches: (object) => CLUSTER.matches(object) || mayBeCustomOwner(object), take },
    faults,
  );
  const snapshot = saved.toSnapshot();
  if (faults.errors === 0) checkComplete(snapshot, saved, question, files.map(nameOfFile).join(", "), faults);
  return snapshot;
}

/** A kind that the files lack is an error if no answer would be true without it, and otherwise only a note. */
function checkComplete(
  { cluster, notes }: Snapshot,
  { kinds, namespaces }: SavedObjects,
  question: Question,
  where: string,
  faults: Faults,
): void {
  const missing = (["Node", "Pod"] as const).filter((kind) => !kinds.has(kind)).map((kind) => `${kind}s`);
  const unclaimed = nodesWithoutClaim(cluster, question);
  if (unclaimed.length > 0 && cluster.claims.isEmpty) missing.push(`NodeClaim for Karpenter's ${listed(unclaimed, 3)}`);
  if (missing.length > 0) {
    faults.add(
      "error",
      () => `${where} contains no ${missing.join(" and no ")}. To save a cluster: ${CLUSTER.command}`,
    );
  }

  const { namespace } = question;
  if (namespace && !namespaces.has(namespace)) {
    faults.add("error", () => `There is no namespace ${namespace} in ${where}, and no object of one`);
  } else if (namespace && [...cluster.podsIn(namespace)].length === 0) {
    notes.push(`There is no Pod of that namespace in ${where}.`);
  }
  if (!kinds.has("PodDisruptionBudget")) {
    notes.push(`There is no PodDisruptionBudget in ${where}. If the cluster has any, save pdb too.`);
  }
  if (!kinds.has("Namespace") && question.labelColumns.length > 0) notes.push("-L needs the namespaces. Save ns too.");
  for (const kind of contextNeededFor(cluster, question).filter((it) => !cluster.context[it])) {
    const { noun, unchecked, resources } = CONTEXT_KINDS[kind];
    notes.push(
      `There are no ${noun} in ${where}, so ${unchecked} were not checked. If there are any, save ${resources} too.`,
    );
  }
}
