/**
 * Pools are often named for tenants, and Karpenter's scheduler names every pool that it tried. An Event does not say
 * which of those is its subject's, and a mirror's text must follow from the Event alone, so all of them are masked.
 */
import type { ObjectRef } from "../api/source.ts";
import { MARK } from "./tidy.ts";
import { OPENING } from "./presets/karpenter.ts";
import { allMatches, NAME } from "./presets/syntax.ts";

/** Each name, and whether it is surely a pool's. One that only stands in an affinity is whatever a tenant wrote there. */
export type Pools = ReadonlyMap<string, boolean>;

const QUOTE = `\\\\{0,3}["'\`“‘]`;
const LABEL = "karpenter\\.sh/(?:nodepool|provisioner-name)";
const LIST = "\\[(?<name>[^[\\]]*)";
/** `"a"`, or `"a", "b" and "c"`. */
const QUOTED = `${QUOTE}(?<name>[-a-z0-9.]+(?:\\\\{0,3}["'\`”’](?:,? (?:and|or) |, ?)${QUOTE}[-a-z0-9.]+){0,1000})`;
/** From a key to its value in a structured log: `":"`, `="` or `":{"name":"`. */
const VALUE = `(?:name)?(?:${QUOTE}: ?|=)(?:\\{ ?${QUOTE}name${QUOTE}: ?)?${QUOTE}`;
const NO_STORAGE = "(?![-a-z0-9.]{0,253}(?:/|\\bcsi\\.))";

/** In each, the group `name` is a pool's name or a list of them. A text may be cut, so none needs its closing sign. */
const WORDINGS = [
  `\\bnode ?pools?(?:\\.karpenter\\.sh)?:? ${QUOTED}`,
  `\\bnodepool${VALUE}${NAME}`,
  // What NodePools were called until v0.32. Storage has provisioners too.
  `(?<!external )\\bprovisioners?:? (?=${QUOTE}${NO_STORAGE})${QUOTED}`,
  `\\bprovisioner${VALUE}${NO_STORAGE}${NAME}`,
  `(?:\\bnodepool|${LABEL})=(?:${QUOTE})?${NAME}`,
  `${LABEL}(?:${QUOTE})?:(?: ?${QUOTE})?${NAME}`,
  `\\bnodepools?(?:\\.karpenter\\.sh)?/${NAME}`,
  `(?:\\bnodepool=|\\bnode ?pools(?:${QUOTE})?[:= ] ?)${LIST}`,
  // The domains of a topology constraint, as `map[a:1 b:2]` or as `a: 1, b: 2`.
  `${LABEL} \\(counts = (?:map\\[)?(?<name>(?:[-a-z0-9.]+: ?\\d*,? ?)+)`,
  // A NodeClaim's name is its pool's and five random characters.
  `\\bnodeclaim(?:[/=]|:? ${QUOTE}|${VALUE})(?<name>[-a-z0-9.]{1,253}-[a-z0-9]{5})(?![-\\w/])`,
].map((wording) => new RegExp(wording, "gi"));
const AFFINITY = new RegExp(`${LABEL} (?:In|NotIn) ${LIST}`, "gi");

/** The sentences in which Karpenter speaks of the pool that the subject belongs to. */
const OWN_POOL = new RegExp(
  `${OPENING}(?:owning )?(?:nodepool|provisioner) (?:not found \\(NodePool=|["'])${NAME}` +
    `(?:\\)|["'] (?:not found|can't be resolved|has (?:non-empty )?consolidation))`,
  "i",
);

const WORD = /[a-z0-9]+(?:[-.]+[a-z0-9]+)*/gi;
const PLAIN_WORD = /(?<=^| )[a-z]+(?=$| |[,.;] )/y;
const TAINT = /(?<![-\w./=])[-\w./=]+(?=:(?:NoSchedule|PreferNoSchedule|NoExecute))/g;
/** Of a pool's name that is sought inside a longer word. */
const MOST_PARTS = 8;
const NO_NAMES = /\band \d+ others| (?:and|or) (?!\d)|: ?\d*/g;
const MASKED_LIST = /\[(?:\[\.\.\.\][ ,]*)+(?:and \d+ others)?\]/g;

/**
 * The names to mask. It takes the whole text, since one tenant's part may repeat a name that only another's shows to be
 * a pool's. A NodeClaim's own name is among them, or its Event would not read like the twin on its Node.
 */
export function poolsIn(text: string, subject: ObjectRef): Pools {
  const pools = new Map<string, boolean>();
  if (!/pool|provisioner|nodeclaim/i.test(text)) return pools;
  for (const regex of [AFFINITY, ...WORDINGS]) {
    for (const { groups: { name: list = "" } = {} } of allMatches(text, regex))
      for (const name of list.replace(NO_NAMES, " ").match(WORD) ?? []) pools.set(name, regex !== AFFINITY);
  }
  if (["NodePool", "Provisioner"].includes(subject.kind)) pools.delete(subject.name);
  pools.delete(OWN_POOL.exec(text)?.groups?.name ?? "");
  return pools;
}

/**
 * Masks a name wherever it stands, and in a taint also inside a longer word, since a pool's taints and labels tend to
 * repeat it. `reader` keeps its own name. It keeps its plain words too, if only another's affinity names them: any
 * tenant can have Karpenter quote an affinity to pools called "not", "all" and "pods".
 */
export function withoutPools(
  text: string,
  pools: Pools,
  subject: ObjectRef,
  reader: { namespace: string; name: string },
): string {
  if (pools.size === 0) return text;

  const [own, shown] = [`${reader.namespace}/${reader.name}`, poolsIn(text, subject)];
  // Taints go first, while they still look like taints.
  const rest = text.replace(TAINT, (taint) => taint.replace(WORD, (word) => (containsAny(word, pools) ? MARK : word)));
  const isOwn = (word: string, at: number): boolean =>
    (word === reader.namespace && rest.startsWith(own, at)) ||
    (word === reader.name && rest.endsWith(own, at + word.length));
  const isProse = (word: string, at: number): boolean => {
    if (pools.get(word) || shown.has(word)) return false;
    PLAIN_WORD.lastIndex = at;
    return PLAIN_WORD.test(rest) && rest.lastIndexOf("[", at) <= rest.lastIndexOf("]", at);
  };
  return rest
    .replace(WORD, (word, at: number) => (pools.has(word) && !isOwn(word, at) && !isProse(word, at) ? MARK : word))
    .replace(MASKED_LIST, MARK);
}

function containsAny(word: string, names: Pools): boolean {
  // The separators stand at the odd places.
  const pieces = word.split(/([-.]+)/);
  for (let from = 0; from < pieces.length; from += 2) {
    for (let to = from + 1; to <= Math.min(pieces.length, from + 2 * MOST_PARTS); to += 2)
      if (names.has(pieces.slice(from, to).join(""))) return true;
  }
  return false;
}
