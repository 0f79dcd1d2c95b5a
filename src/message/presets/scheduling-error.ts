/**
 * Parses Karpenter's scheduling error: up to five entries of `NAMESPACE/NAME => ERROR`, in any order, separated by a
 * space. ERROR says why each NodePool was ruled out, quoting the pools' names, taints and labels. Those are often other
 * tenants' names, and they change with each attempt. So no tenant is shown ERROR, only the kinds of constraint in it.
 */
import { POD } from "../../api/kinds.ts";
import type { Reference } from "../../api/reference.ts";
import { matches, PAIR, WORD_START } from "./syntax.ts";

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

const ANY_CONSTRAINT = new RegExp(
  ["incompatible with (?:nodepool|provisioner)", ...Object.values(CONSTRAINTS).map(({ source }) => source)].join("|"),
  "i",
);
/** Words that show a scheduling error even if nothing else in the text speaks of scheduling. */
const KARPENTERS_WORDS = /all pods would schedule|incompatible with (?:nodepool|provisioner)|did not tolerate /i;
const SCHEDULING = /schedul/i;
const ANY_PAIR = new RegExp(WORD_START + PAIR);

/** The pods become targets only if `isKarpenters`. In a quoted or reworded list they are still redacted. */
export function schedulingError(text: string, isKarpenters: boolean): Reference[] {
  const pods = text.includes(" =>") ? matches(text, POD_BEFORE_ARROW, POD) : [];
  const leadIn = { start: 0, end: pods[0]?.start ?? 0 };
  if (!SCHEDULING.test(text.slice(0, leadIn.end))) {
    return [...pods.map((pod) => ({ ...pod, mentionOnly: true })), ...inUnknownLayout(text)];
  }

  return pods.flatMap((pod, at) => {
    const end = pods[at + 1]?.start ?? text.length;
    const error = text.slice(pod.end, end);
    const blameless = error.startsWith(WAITS_FOR_NODE);
    return [
      { ...pod, excerpt: [leadIn, pod], remark: constraintsIn(error), blameless, mentionOnly: !isKarpenters },
      hidden(pod.end, end),
    ];
  });
}

/**
 * The generic preset still finds the pods of a scheduling error whose layout has changed. We cannot tell its entries
 * apart, so it is cut after the first name, or before the first constraint if that comes earlier.
 */
function inUnknownLayout(text: string): Reference[] {
  const isSchedulingError = KARPENTERS_WORDS.test(text) || (SCHEDULING.test(text) && ANY_CONSTRAINT.test(text));
  if (!isSchedulingError) return [];
  const [pair, constraint] = [ANY_PAIR.exec(text), ANY_CONSTRAINT.exec(text)];
  const start = Math.min(pair ? pair.index + pair[0].length : text.length, constraint?.index ?? text.length);
  return start < text.length ? [hidden(start, text.length)] : [];
}

/** A reference with an empty name is redacted for everyone. */
function hidden(start: number, end: number): Reference {
  return { kind: "", name: "", start, end, mentionOnly: true };
}

function constraintsIn(error: string): string {
  const kinds = Object.entries(CONSTRAINTS).flatMap(([kind, wording]) => (wording.test(error) ? [kind] : []));
  return kinds.length > 0 ? ` (constraints: ${kinds.join(", ")})` : "";
}
