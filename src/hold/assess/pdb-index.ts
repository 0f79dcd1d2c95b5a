import { byName, getOrCompute, groupBy } from "../../api/collections.ts";
import { LIMITS } from "../../api/limits.ts";
import { selects, type Labels } from "../../api/selector.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";

/** The key for the PDBs whose selector has no `matchLabels`. They are tried on every pod. */
const ANY_POD = "";

/** Finds the PDBs that select a pod without trying all in the namespace. Each PDB is indexed by its rarest label. */
export class PdbIndex {
  readonly #byLabel: Map<string, Pdb[]>;
  /** The label keys that some selector requires. Most of a pod's labels are not among them. */
  readonly #requiredKeys: Set<string>;
  /** The informer gives the pods of one workload the same labels object, so they need only one search between them. */
  readonly #results = new Map<Labels, Pdb[]>();

  constructor(pdbs: readonly Pdb[]) {
    const requiredLabels = ({ selector }: Pdb): string[] => Object.entries(selector.matchLabels ?? {}).map(indexKeyOf);
    const uses = groupBy(pdbs.flatMap(requiredLabels), (key) => key);
    const rarer = (a: string, b: string): string => ((uses.get(b)?.length ?? 0) < (uses.get(a)?.length ?? 0) ? b : a);
    this.#requiredKeys = new Set(pdbs.flatMap(({ selector }) => Object.keys(selector.matchLabels ?? {})));
    this.#byLabel = groupBy(pdbs.toSorted(byName), (pdb) => {
      const keys = requiredLabels(pdb);
      return keys.length > 0 ? keys.reduce(rarer) : ANY_POD;
    });
  }

  /** Ordered by name. The number is limited, because a tenant could make every PDB select every pod. */
  selecting(pod: Pod): Pdb[] {
    if (this.#byLabel.size === 0) return [];
    return pod.hasMoreLabels ? this.#search(pod) : getOrCompute(this.#results, pod.labels, () => this.#search(pod));
  }

  #search(pod: Pod): Pdb[] {
    const found: Pdb[] = [];
    const required = Object.keys(pod.labels).filter((key) => this.#requiredKeys.has(key));
    for (const key of [ANY_POD, ...required.map((it) => indexKeyOf([it, pod.labels[it] ?? ""]))]) {
      for (const pdb of this.#byLabel.get(key) ?? []) {
        if (found.length === LIMITS.budgetsPerPod) break;
        if (surelySelects(pdb, pod)) found.push(pdb);
      }
    }
    return found.sort(byName);
  }
}

/** If we dropped some of the pod's labels, an expression such as `DoesNotExist` could match by mistake. */
function surelySelects({ selector }: Pdb, { labels, hasMoreLabels }: Pod): boolean {
  if (!selects(selector, labels)) return false;
  return !hasMoreLabels || (selector.matchExpressions ?? []).every(({ key }) => key in labels);
}

function indexKeyOf([key, value]: [string, string]): string {
  return `${key}=${value}`;
}
