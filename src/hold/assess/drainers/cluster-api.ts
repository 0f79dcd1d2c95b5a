/** Cluster API's drain label for pods. On a node that Cluster API manages, it adds to the rules of any other drainer. */
import type { Pod } from "../../model/pod.ts";
import type { Drainer } from "./drainer.ts";

export const DRAIN_LABEL = "cluster.x-k8s.io/drain";

export function withClusterApi(drainer: Drainer): Drainer {
  const ignores = (pod: Pod): boolean => drainer.ignores(pod) || behaviourOf(pod) === "skip";
  const awaitsCompletion = (pod: Pod): boolean => behaviourOf(pod) === "waitcompleted";
  return {
    ...drainer,
    evicts: (pod) => drainer.evicts(pod) && behaviourOf(pod) !== "skip",
    ignores,
    awaitsCompletion,
    objection(pod, due, tenant) {
      if (ignores(pod)) return undefined;
      return awaitsCompletion(pod) ? "WaitCompleted" : drainer.objection(pod, due, tenant);
    },
    refusingPdbs: (pod, pdbs) => (awaitsCompletion(pod) ? [] : drainer.refusingPdbs(pod, pdbs)),
  };
}

/** Cluster API accepts both `wait-completed` and `WaitCompleted`. */
function behaviourOf({ labels }: Pod): string | undefined {
  return labels[DRAIN_LABEL]?.toLowerCase().replace("-", "");
}
