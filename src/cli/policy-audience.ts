/** `validate` refuses a holds policy that can tell nobody. The operator and the CRD do not, so a stored one still opens. */
import { PDB, POD } from "../api/kinds.ts";
import type { Policy, Problem } from "../api/policy.ts";

export function audienceProblemsOf({ type, kinds }: Policy): Problem[] {
  if (type !== "hold" || kinds.some(({ resource }) => resource === POD || resource === PDB)) return [];
  const message =
    "must list Pod or PodDisruptionBudget, since only those can hold a node; to tell their owners, set target.owner";
  return [{ path: ["spec", "target", "kinds"], message }];
}
