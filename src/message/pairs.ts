/**
 * Finds every `a/b` in a text, which we call a pair. A pair may be a tenant's `namespace/name` or something like
 * `linux/amd64`. Only a lookup of the namespace can tell which.
 */
import { BUILT_IN } from "../api/kinds.ts";
import { LIMITS } from "../api/limits.ts";
import type { Reference } from "../api/reference.ts";
import { NAME } from "./presets/syntax.ts";

export interface Pair extends Reference {
  namespace: string;
  /** Other words that could be the namespace, if `namespace` is not one: `secret` in `pod-secret/plans`. */
  alternatives: string[];
}

const KIND_WORDS = new Set(
  BUILT_IN.flatMap(({ kind, plural, shortNames }) => [kind.toLowerCase(), plural, ...shortNames]),
);
// Nodes have no namespace, and `node-role/x` or `no-data/x` must not be read as the namespaces `role` and `data`.
for (const word of ["node", "nodes", "no"]) KIND_WORDS.delete(word);

/** A colour code or any one character, as Go, JSON or a URL would escape it. */
const ESCAPE =
  /\\(?:x1[bB]|u001[bB]|033|e)\[[0-9;]{0,32}m|\\(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|%[0-7][0-9a-fA-F]/.source;
/** A word starts after an escape, after anything but a letter, a digit or a hyphen, and after the likes of `Pod-`. */
const START = `(?:${ESCAPE}|(?<![-A-Za-z0-9])|(?<=%2[fF]|\\\\(?:u00|x)2[fF])|(?=-)(?<=[A-Z][a-z0-9]{0,62}))-*`;
const QUOTE = /(?:\\{0,3}["'`“”‘’]|(?:\\u00|\\x|%)2[27])?/.source;
const SLASH = /(?:\\{0,3}\/|(?:\\u00|\\x|%)2[fF])/.source;
/**
 * Skips domain names. Otherwise a namespace called `sh` would cause `karpenter.sh/do-not-disrupt` to be redacted, and
 * one called `aks` would do the same to AKS's links under `aka.ms/aks/`.
 */
const NO_DOMAIN = `(?!(?<=[a-z0-9]\\.)(?:io|sh|com|org|net|aws|ms)${SLASH}|(?<=aka\\.ms${SLASH}))`;
/** Skips kubectl's `pods/"x" -n "a"`, in which `pods` is not a namespace. */
const NO_KIND = '(?!pods?/\\\\{0,3}")';
/**
 * The namespace group is longer than a real namespace, to allow for a prefix such as `pod-`. The name is matched by
 * lookahead, because in a path such as `a/b/c` it also starts the next pair.
 */
const PAIR = new RegExp(
  `${START}${NO_DOMAIN}${NO_KIND}(?<namespace>[a-z0-9](?:[-a-z0-9]{0,93}[a-z0-9])?)` +
    `(?<link>${QUOTE}${SLASH})(?=(?<quote>${QUOTE})(?:${NAME}|\\w))`,
  "g",
);

/** Past the limit on pairs, the rest of the text becomes one pair with no namespace, which is redacted for everyone. */
export function pairsIn(text: string): Pair[] {
  const pairs: Pair[] = [];
  PAIR.lastIndex = 0;
  for (let match = PAIR.exec(text); match; match = PAIR.exec(text)) {
    const { namespace = "", link = "", quote = "", name = "" } = match.groups ?? {};
    const start = PAIR.lastIndex - link.length - namespace.length;
    if (pairs.length === LIMITS.pairsPerText)
      return [...pairs, { kind: "", namespace: "", alternatives: [], name: "", start, end: text.length }];
    const [first, ...alternatives] = [namespace, ...afterKindWords(namespace)].filter(({ length }) => length <= 63);
    const end = PAIR.lastIndex + quote.length + name.length;
    if (first) pairs.push({ kind: "", namespace: first, alternatives, name, start, end });
  }
  return pairs;
}

/** For `my-pod-shop`, returns `shop`: whatever follows each hyphen-separated word that is a kind. */
function afterKindWords(word: string): string[] {
  const pieces = word.split("-");
  const after = (at: number): string => pieces.slice(at + 1).join("-");
  return pieces.slice(0, -1).flatMap((piece, at) => (KIND_WORDS.has(piece) ? [after(at).replace(/^-+/, "")] : []));
}
