/** Every bare `a/b`. Only the cluster can say whether it is a tenant's object or something like `linux/amd64`. */
import type { Reference } from "../api/reference.ts";
import { allMatches, NAME } from "./presets/syntax.ts";

export interface Pair extends Reference {
  namespace: string;
}

/** A word starts after anything but a letter, a digit or a hyphen, and after a line break that Go has quoted. */
const START = "(?:\\\\[nrt]|(?<![-A-Za-z0-9]))-*";
/** Or a namespace called `sh` would cut the text at `karpenter.sh/do-not-disrupt`, and one called `aks` at AKS's link. */
const NO_DOMAIN = "(?!(?<=[a-z0-9]\\.)(?:io|sh|com|org|net|aws|ms)/|(?<=aka\\.ms/))";
/** The name is only looked at, since in a path it begins the next pair. */
const PAIR = new RegExp(`${START}${NO_DOMAIN}(?<namespace>[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?)/(?=${NAME}|\\w)`, "g");

export function pairsIn(text: string): Pair[] {
  return allMatches(text, PAIR).map(({ index, 0: matched, groups: { namespace = "", name = "" } = {} }) => {
    const nameStart = index + matched.length;
    const start = nameStart - namespace.length - 1;
    return { kind: "", namespace, name, start, end: nameStart + name.length, mentionOnly: true };
  });
}
