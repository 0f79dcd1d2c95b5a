/** Every bare `a/b`. Only the cluster can say whether it is a tenant's object or something like `linux/amd64`. */
import { LIMITS } from "../api/limits.ts";
import type { Reference } from "../api/reference.ts";
import { NAME } from "./presets/syntax.ts";

export interface Pair extends Reference {
  namespace: string;
}

/** A word starts after anything but a letter, a digit or a hyphen, and after a line break that Go has quoted. */
const START = "(?:\\\\[nrt]|(?<![-A-Za-z0-9]))-*";
/** Or a namespace called `sh` would cut the text at `karpenter.sh/do-not-disrupt`, and one called `aks` at AKS's link. */
const NO_DOMAIN = "(?!(?<=[a-z0-9]\\.)(?:io|sh|com|org|net|aws|ms)/|(?<=aka\\.ms/))";
/** The name is only looked at, since in a path it begins the next pair. */
const PAIR = new RegExp(`${START}${NO_DOMAIN}(?<namespace>[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?)/(?=${NAME}|\\w)`, "g");

/** Past the limit, the rest of the text is one pair with no namespace, which nobody may read. */
export function pairsIn(text: string): Pair[] {
  const pairs: Pair[] = [];
  PAIR.lastIndex = 0;
  for (let match = PAIR.exec(text); match; match = PAIR.exec(text)) {
    const { namespace = "", name = "" } = match.groups ?? {};
    const start = PAIR.lastIndex - namespace.length - 1;
    if (pairs.length === LIMITS.pairsPerText)
      return [...pairs, { kind: "", namespace: "", name: "", start, end: text.length }];
    pairs.push({ kind: "", namespace, name, start, end: PAIR.lastIndex + name.length });
  }
  return pairs;
}
