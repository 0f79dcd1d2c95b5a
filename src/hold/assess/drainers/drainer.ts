import type { Pdb } from "../../model/pdb.ts";
import type { Pod } from "../../model/pod.ts";
import type { PodCause } from "../block.ts";
import type { Due } from "../due.ts";
import type { Tenant } from "../tenant.ts";

/**
 * A drainer is a tool that empties a node, such as Karpenter or `kubectl drain`. The tools differ in which pods they
 * evict and in what stops them. Every such difference is a property here, so no other code needs to know them by name.
 */
export interface Drainer {
  /** Whether the drainer removes this pod from the node. A drain leaves static pods in place, for example. */
  evicts: (pod: Pod) => boolean;
  /** Whether the drainer pays no attention to this pod's PDBs or to its shutdown. */
  ignores: (pod: Pod) => boolean;
  /** Whether the drainer never evicts this pod, and waits for it to finish instead. */
  awaitsCompletion: (pod: Pod) => boolean;
  /** The reason for which an active pod itself stops the drainer, if there is one. */
  objection: (pod: Pod, due: Due, tenant: Tenant) => PodCause | undefined;
  /** Given all the PDBs that select an active pod, returns those that stop the drainer. */
  refusingPdbs: (pod: Pod, pdbs: Pdb[]) => Pdb[];

  /** The drainer tries to evict a pod even if a PDB would refuse. Some operators move their pod when they see that. */
  attemptsEviction: boolean;
  /** The drainer cordons the node before it looks at PDBs. Some operators move their pod when they see that. */
  cordonsFirst: boolean;
  /** The drainer goes on waiting for a pod that still exists after its grace period. */
  waitsPastGracePeriod: boolean;
  /** The drainer lists the node's pods again after evicting them, so a pod that comes back stalls it. */
  listsPodsAgain: boolean;
  /** The drainer counts a pod that is not ready against its PDB, even under `unhealthyPodEvictionPolicy: AlwaysAllow`. */
  ignoresAlwaysAllow?: boolean;
  /** The annotation with which the Node itself tells this drainer to leave it alone, if the Node has it. */
  protectedBy?: string;
  /** Present if the drainer refuses to lose local data: which volumes count, and how a user allows their loss. */
  localStorage?: { volumesOf: (pod: Pod) => string[]; allowedBy: "flag" | "annotation" };
}
