/** Parses `-l` in kubectl's notation. We filter nodes ourselves, because a NodePool budget depends on all of a pool's nodes. */
import { InvalidArgumentError } from "commander";
import type { Selector } from "../../api/selector.ts";

const TERM = /^(!?) *([\w./-]+)(?: *(==?|!=) *([\w.-]*)| +(in|notin) *\(([\w., -]+)\))?$/;

export function parseSelector(text: string): Selector {
  const terms = text.trim() === "" ? [] : text.split(/,(?![^(]*\))/);
  return {
    matchExpressions: terms.map((term) => {
      const [, not, key, sign, value = "", word, list] = TERM.exec(term.trim()) ?? [];
      const comparison = sign ?? word;
      if (!key || (not && comparison)) {
        throw new InvalidArgumentError("Give a label selector, such as pool=general or 'zone in (a,b),!spot'.");
      }
      if (!comparison) return { key, operator: not ? "DoesNotExist" : "Exists" };
      const values = list?.split(",").map((it) => it.trim()) ?? [value];
      return { key, operator: comparison === "!=" || comparison === "notin" ? "NotIn" : "In", values };
    }),
  };
}
