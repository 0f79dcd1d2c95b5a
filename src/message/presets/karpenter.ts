/**
 * Finds the pods and PDBs that Karpenter's Events name, from v0.26 on. The patterns are anchored at the start of the
 * message, so that a sentence quoted inside another message does not create a target.
 */
import { PDB, POD, type GroupKind } from "../../api/kinds.ts";
import type { Reference } from "../../api/reference.ts";
import { asEntries, listAt, matches, PAIR, referenceAt } from "./syntax.ts";

/** The prefix that Karpenter's disruption controller put before its reason until v1.1. */
export const OPENING = "^(?:Cannot (?:disrupt|deprovision) (?:node|nodeclaim|machine)(?::| due to) )?";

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

const UNSCHEDULABLE = /not all pods would schedule, /i;
const OPENS_UNSCHEDULABLE = sentence(UNSCHEDULABLE.source);
const UNSCHEDULABLE_POD = new RegExp(`(?<![^ ])${PAIR} =>`, "g");
/** Marks a pod that is not at fault: it fits on a node that is still starting. */
const WAITS_FOR_NODE = " would schedule against ";
const OTHERS = / and \d{1,9} other\(s\)$/;

export function karpenter(text: string): Reference[] {
  for (const [kind, regex] of SENTENCES) {
    const match = regex.exec(text);
    if (match) return [referenceAt(match, kind), ...unschedulable(text)];
  }
  return [...listedPdbs(text), ...unschedulable(text)];
}

/** The listed PDBs select the same pod and so are in one namespace. Each gets the whole sentence. */
function listedPdbs(text: string): Reference[] {
  const opening = PDB_LIST_OPENING.exec(text);
  return opening ? listAt(text, opening[0].length, LISTED_PDB, / /y, PDB) : [];
}

/** Parses a scheduling error: up to five entries of `NAMESPACE/NAME => ERROR`, in any order, separated by a space. */
function unschedulable(text: string): Reference[] {
  if (!text.includes(" =>")) return [];
  const heads = matches(text, UNSCHEDULABLE_POD, POD).map((head) => ({
    ...head,
    blameless: text.startsWith(WAITS_FOR_NODE, head.end),
  }));
  const [first] = heads;
  if (!first) return [];

  const entries = asEntries(text, heads, { start: 0, end: first.start }, OTHERS.exec(text)?.index ?? text.length);
  if (OPENS_UNSCHEDULABLE.test(text)) return entries;
  // A quoted or reworded list creates no targets, but its names must still be redacted.
  return (UNSCHEDULABLE.test(text) ? entries : heads).map((entry) => ({ ...entry, mentionOnly: true }));
}
