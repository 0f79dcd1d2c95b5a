/**
 * Parses Karpenter's scheduling error: up to five entries of `NAMESPACE/NAME => ERROR`, in any order, separated by a
 * space. ERROR says why each NodePool was ruled out, quoting the pools' names, taints and labels. Those are often other
 * tenants' names, and they change with each attempt. So no tenant is shown ERROR, only the kinds of constraint in it.
 */
import { POD } from "../../api/kinds.ts";
import type { Reference } from "../../api/reference.ts";
import { matches, PAIR } from "./syntax.ts";

const POD_BEFORE_ARROW = new RegExp(`(?<![^ ])${PAIR}(?= =>)`, "g");
/** Marks a pod that is not at fault: it fits on a node that is still starting. */
const WAITS_FOR_NODE = " => would schedule against ";

/** Our word for each kind of constraint. Every pattern has a space, so that no name, taint or label can match it. */
const CONSTRAINTS: Record<string, RegExp> = {
  taints: /did not tolerate /,
  "node selector or affinity": /incompatible requirements|does not have known values|requirements filtered out/,
  "topology spread or pod affinity": /unsatisfiable topology constraint/,
  "instance types": /no instance type |exceeds node resources/,
  volumes: /volume (?:usage|limit|requirements|claim)|validate pvc/,
  "host ports": /host port usage|hostport conflicts/,
  devices: /dynamic resource/i,
  "reserved capacity": /reserved offering/,
  "NodePool limits": /exceed limits|limits have been exhausted/,
};

/** The pods become targets only if `isKarpenters`. In a quoted or reworded list they are still redacted. */
export function schedulingError(text: string, isKarpenters: boolean): Reference[] {
  if (!text.includes(" =>")) return [];
  const pods = matches(text, POD_BEFORE_ARROW, POD);
  const leadIn = { start: 0, end: pods[0]?.start ?? 0 };
  if (!/schedul/i.test(text.slice(0, leadIn.end))) return pods.map((pod) => ({ ...pod, mentionOnly: true }));

  return pods.flatMap((pod, at) => {
    const end = pods[at + 1]?.start ?? text.length;
    const error = text.slice(pod.end, end);
    const blameless = error.startsWith(WAITS_FOR_NODE);
    return [
      { ...pod, excerpt: [leadIn, pod], remark: constraintsIn(error), blameless, mentionOnly: !isKarpenters },
      // A reference with an empty name is redacted for everyone.
      { kind: "", name: "", start: pod.end, end, mentionOnly: true },
    ];
  });
}

function constraintsIn(error: string): string {
  const kinds = Object.entries(CONSTRAINTS).flatMap(([kind, wording]) => (wording.test(error) ? [kind] : []));
  return kinds.length > 0 ? ` (constraints: ${kinds.join(", ")})` : "";
}
