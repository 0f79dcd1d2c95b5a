/**
 * The `generic` preset. It finds a word for a kind followed by `namespace/name`, as in `pod shop/api-1` or `pdbs: [a/x
 * b/y]`, in a message from any sender.
 */
import { BUILT_IN, PDB, POD } from "../../api/kinds.ts";
import type { TargetKind } from "../../api/policy.ts";
import type { Reference } from "../../api/reference.ts";
import { PAIR, referenceAt, WORD_START } from "./syntax.ts";

interface Word {
  kind: string;
  group?: string;
  plural: boolean;
  mentionOnly: boolean;
}

const OPENERS = `["'“‘\`[({<\\\\]{0,4}`;
const CLOSERS = `["'”’\`>\\\\]{0,2}`;

const SEPARATOR = "(?:,? {1,32}and {1,32}|[,;] {0,32}| {1,32})";
const NEXT_MENTION = new RegExp(`(?<separator>${CLOSERS}${SEPARATOR}${OPENERS})${PAIR}`, "y");
/** A remark may contain a slash only as in `1/3` or `node/x`, so that it cannot conceal another tenant's `a/b`. */
const REMARK_SLASH = "(?<=\\d)/(?=\\d)|(?<=[ ([,](?:node|nodeclaim|machine))/";
/** A remark is a bracketed note after an item of a list, as in `a/x (2Gi), b/y [3Gi]`. */
const REMARK = `(?: ?\\((?:[^()/]|${REMARK_SLASH}){0,100}\\)| ?\\[(?:[^[\\]/]|${REMARK_SLASH}){0,100}\\])?`;
/** A value after an item, as in `a/x: 2Gi, b/y: 3Gi`. The next item must have one too, or it may be a new clause. */
const VALUE = ": ?[^ ,;:/]{1,32}[,;] {0,32}(?=[-a-z0-9]{1,63}/[-a-z0-9.]{1,253}: ?[^ ,;:/]{1,32}(?:[,;\\])]|$))";
const ITEM_END = new RegExp(`${CLOSERS}${REMARK}`, "y");
/** A bullet on a new line. By this point a line break has become a space, or is `\n` if Go quoted the text. */
const BULLET = "(?: |\\\\n){1,32}[-*•] {1,4}";
const nextAfter = (separator: string): RegExp =>
  new RegExp(`(?<separator>${ITEM_END.source}(?:${separator})${OPENERS})${PAIR}`, "y");
const NEXT_ITEM = nextAfter(`${SEPARATOR}|,? or | ?[|&] ?|${VALUE}`);
/** Used only if the first item had a bullet. Otherwise a dash introduces an explanation, not another item. */
const NEXT_BULLET = nextAfter(BULLET);
/** The end of a bracketed list, including a note about omitted items such as `and 3 more`. */
const LIST_END = /,? {0,32}(?:\.\.\.|…|(?:and |\+)\d{1,9} [a-z()]{1,10})?(?=\])/y;

/**
 * Pairs that are not objects: a count, a platform or `i/o`. If such a namespace exists, pairs.ts still gets it
 * redacted.
 */
const LOOK_ALIKE = /^(?:\d+\/\d+|i\/o|(?:linux|windows)\/(?:amd64|arm64|arm|386|ppc64le|s390x))$/;

/** Karpenter writes `nodeclaim/x` and `node/y` after a pod's name. */
const NODE_WORDS = ["node", "nodeclaim", "machine"];

/** Matches if more characters follow the name, which makes it part of a path or not a valid object name. */
const GOES_ON = /[-.]?[\w/]/y;

export function genericReader(kinds: readonly TargetKind[]): (text: string) => Reference[] {
  const words = wordsFor(kinds);
  const anyWord = [...words.keys()].join("|");
  // A word between the kind and its list, as in `pods to finish: [`. Not another kind, as in `pods held by pdb: `.
  const plainWord = `(?!(?:${anyWord}|pvcs?|images?)\\b)[-a-z]{1,20}`;
  // A count or a node's name before the list, as in `pods remaining (2): ` and `pods on node n-1.internal: `.
  const countOrNode = '\\(\\d{1,9}\\)|(?<=\\bnode )"?(?=[-a-z]{0,253}[\\d."])[-a-z0-9.]{1,253}"?';
  const colon = `:(?:${BULLET}| {0,32})`;
  const phrase = `(?<=s\\)?)(?: (?:${plainWord}|${countOrNode})){1,6}(?:${colon}| (?=\\[))`;
  const regex = new RegExp(
    `${WORD_START}(?<word>${anyWord})(?<many>\\(s\\))?` +
      `(?<link>(?:${CLOSERS}(?: {0,4}(?:= {0,32}|${colon})| {1,32}|/)|(?<phrase>${phrase}))${OPENERS})${PAIR}`,
    "gi",
  );

  return (text) => {
    const references: Reference[] = [];
    regex.lastIndex = 0;
    for (let match = regex.exec(text); match; match = regex.exec(text)) {
      const word = words.get(match.groups?.word?.toLowerCase() ?? "");
      if (!word || isLookAlike(match)) continue;
      const isList = word.plural || Boolean(match.groups?.many) || Boolean(match.groups?.link?.includes("["));
      const first = checked(text, match, word, word.mentionOnly);
      const hasBullet = /[-*•] +\W{0,4}$/.test(match.groups?.link ?? "");
      const next = isList ? (hasBullet ? NEXT_BULLET : NEXT_ITEM) : NEXT_MENTION;
      const rest = restOfList(text, first.end, word, next, words);
      // Leave the kind out of the first item's span, so that the tenants of the other items see it too.
      if ((isList && rest.length > 0) || match.groups?.phrase)
        first.start = first.end - `${first.namespace ?? ""}/${first.name}`.length;

      const items = [first, ...rest];
      const isBracketed = rest.length > 0 && match.groups?.link?.includes("[");
      for (const item of isBracketed ? withExcerpts(text, items) : items) references.push(item);
      regex.lastIndex = (rest.at(-1) ?? first).end;
    }
    return references;
  };
}

/** Shows each object a list with only its own item, so that its mirror does not change as the list shrinks. */
function withExcerpts(text: string, items: Reference[]): Reference[] {
  const [first, last] = [items[0], items.at(-1)];
  if (!first || !last) return items;
  // PDBs in one namespace may be listed because they select the same pod. Each needs to see the whole list.
  if (items.every(({ kind, namespace }) => kind === PDB.kind && namespace === first.namespace)) return items;
  const endOf = ({ end }: Reference): number => {
    ITEM_END.lastIndex = end;
    return end + (ITEM_END.exec(text)?.[0].length ?? 0);
  };
  LIST_END.lastIndex = endOf(last);
  if (!LIST_END.test(text)) return items;

  const leadIn = { start: 0, end: first.start };
  const tail = { start: LIST_END.lastIndex, end: text.length };
  return items.map((item) => ({ ...item, excerpt: [leadIn, { start: item.start, end: endOf(item) }, tail] }));
}

/**
 * Reads the items after the first. In `pod a/x, b/y` the kind is singular, so `b/y` is too uncertain to be a target. It
 * is still returned as a mention, so that it is redacted for the namespace `a`.
 */
function restOfList(text: string, start: number, word: Word, next: RegExp, words: Map<string, Word>): Reference[] {
  const items: Reference[] = [];
  const isList = next !== NEXT_MENTION;
  next.lastIndex = start;
  for (let match = next.exec(text); match && !isLookAlike(match); match = next.exec(text)) {
    const item = checked(text, match, word, word.mentionOnly || !isList);
    const { namespace = "" } = item;
    // `pod/b/y` is the next reference, and not the object `b` in a namespace called `pod`.
    if ((words.has(namespace) && text[item.end] === "/") || (!isList && NODE_WORDS.includes(namespace))) break;
    items.push({ ...item, start: item.start + (match.groups?.separator?.length ?? 0) });
  }
  return items;
}

function isLookAlike({ groups: { namespace = "", name = "" } = {} }: RegExpExecArray): boolean {
  return LOOK_ALIKE.test(`${namespace}/${name}`);
}

function checked(text: string, match: RegExpExecArray, word: Word, mentionOnly: boolean): Reference {
  const reference = referenceAt(match, word);
  GOES_ON.lastIndex = reference.end;
  const hasCapitals = /[A-Z]/.test(`${reference.namespace ?? ""}${reference.name}`);
  return { ...reference, mentionOnly: mentionOnly || hasCapitals || GOES_ON.test(text) };
}

/**
 * The words that introduce a reference. Common kinds count even if the policy does not target them, so they get
 * redacted.
 */
function wordsFor(kinds: readonly TargetKind[]): Map<string, Word> {
  const words = new Map<string, Word>();
  const add = (kind: { kind: string; group?: string }, one: string, many: string, mentionOnly: boolean): void => {
    words.set(many, { kind: kind.kind, group: kind.group, plural: true, mentionOnly });
    words.set(one, { kind: kind.kind, group: kind.group, plural: false, mentionOnly });
  };

  for (const resource of BUILT_IN.filter(({ namespaced }) => namespaced)) {
    add(resource, resource.kind.toLowerCase(), resource.plural, resource !== POD && resource !== PDB);
  }
  add(PDB, "pdb", "pdbs", false);
  for (const kind of kinds) {
    const one = kind.kind.toLowerCase();
    add(kind, one, kind.resource?.plural ?? `${one}s`, false);
  }
  return words;
}
