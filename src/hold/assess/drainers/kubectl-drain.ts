/** `kubectl drain --ignore-daemonsets`, which refuses to begin if a pod or its data would be lost (pkg/drain/filters.go). */
import type { Drainer } from "./drainer.ts";
import { eviction } from "./eviction.ts";

export const kubectlDrain: Drainer = {
  ...eviction,
  objection(pod) {
    if (eviction.ignores(pod)) return undefined;
    if (!pod.controller) return "NotReplicated";
    return pod.template.emptyDirs.length > 0 ? "LocalStorage" : undefined;
  },
  listsPodsAgain: false,
  localStorage: { volumesOf: ({ template }) => template.emptyDirs, allowedBy: "flag" },
};
