/**
 * Finds the pods and PDBs that Karpenter's Events name, from v0.26 on. The patterns are anchored at the start of the
 * message, so that a sentence quoted inside another message does not create a target.
 */
import { PDB, POD, type GroupKind } from "../../api/kinds.ts";
import type { Reference } from "../../api/reference.ts";
import { schedulingError } from "./scheduling-error.ts";
import { listAt, PAIR, referenceAt } from "./syntax.ts";

/** The prefix that Karpenter's disruption controller put before its reason until v1.1. */
const OPENING = "^(?:Cannot (?:disrupt|deprovision) (?:node|nodeclaim|machine)(?::| due to) )?";

const sentence = (body: string): RegExp => new RegExp(OPENING + body, "i");

const SENTENCES: readonly (readonly [GroupKind, RegExp])[] = [
  [POD, sentence(`pod "?${PAIR}"? has (?:do.not.evict|"karpenter\\.sh/do-not-(?:disrupt|evict)") annotation`)],
  [POD, sentence(`pod has "karpenter\\.sh/do-not-disrupt" annotation \\(Pod=${PAIR}\\)`)],
  [POD, sentence(`Failed to drain node, pod "?${PAIR}"? has do.not.evict annotation`)],
  [POD, sentence(`Failed to drain node, evicting pod ${PAIR} violates a PDB`)],
  [POD, sentence(`Failed to drain node, evicting pod violates a PDB \\(Pod=${PAIR}\\)`)],
  [POD, sentence(`Failed to drain node, eviction does not support multiple PDBs \\(Pod=${PAIR}\\)`)],
  [PDB, sentence(`pdb "?${PAIR}"? prevents pod evictions`)],
  [PDB, sentence(`can't drain node, PDB "?${PAIR}"? is blocking evictions`)],
];

const PDB_LIST_OPENING = sentence(
  "(?:pdb prevents pod evictions|eviction does not support multiple PDBs) \\(PodDisruptionBudget(?:\\(s\\))?=\\[?",
);
const LISTED_PDB = new RegExp(PAIR, "y");

const OPENS_SCHEDULING_ERROR = sentence("not all pods would schedule, ");

export function karpenter(text: string): Reference[] {
  const unschedulable = schedulingError(text, OPENS_SCHEDULING_ERROR.test(text));
  for (const [kind, regex] of SENTENCES) {
    const match = regex.exec(text);
    if (match) return [referenceAt(match, kind), ...unschedulable];
  }
  return [...listedPdbs(text), ...unschedulable];
}

/** The listed PDBs select the same pod and so are in one namespace. Each gets the whole sentence. */
function listedPdbs(text: string): Reference[] {
  const opening = PDB_LIST_OPENING.exec(text);
  return opening ? listAt(text, opening[0].length, LISTED_PDB, / /y, PDB) : [];
}
