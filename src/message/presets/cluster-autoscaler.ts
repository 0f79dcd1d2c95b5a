/** Finds the pods that the Events of cluster-autoscaler 1.24 to 1.36 name. */
import { POD } from "../../api/kinds.ts";
import type { Reference } from "../../api/reference.ts";
import { asEntries, listAt, matches, NAME, NAMESPACE, PAIR, unbracketed, WORD_START } from "./syntax.ts";

const FAILED_EVICTION = new RegExp(`failed to (?:evict|forcefully delete unevicted) pod ${PAIR}`, "g");

/**
 * Messages about why a pod cannot be moved. The name in each is the pod's, even if the text is about a PDB or a
 * controller.
 */
const UNMOVABLE = [
  `not enough pod disruption budget to move ${PAIR}`,
  `${WORD_START}${PAIR} is not replicated`,
  `(?:replication controller|daemonset|job|statefulset) for ${PAIR}(?= is not | has too few | ?, err)`,
  `(?:pod with local storage|pod annotated as not safe to evict|kube-system pod) present: ${NAME}`,
  `Eviction did not attempted for the pod ${NAME} because`,
].map((wording) => new RegExp(wording, "g"));

const TO_RESCHEDULE = "pods to reschedule: ";
/** From version 1.25, the pods in this list have no namespace. */
const RESCHEDULED_POD = new RegExp(`(?:${NAMESPACE}/)?${NAME}`, "y");

/** All the patterns in one, so that a single search rules out most messages. */
const ANY_WORDING = new RegExp(
  [FAILED_EVICTION, ...UNMOVABLE]
    .map(({ source }) => source.replace(/\(\?<\w+>/g, "(?:"))
    .concat(TO_RESCHEDULE)
    .join("|"),
);

export function clusterAutoscaler(text: string): Reference[] {
  if (!ANY_WORDING.test(text)) return [];
  return [...failedEvictions(text), ...UNMOVABLE.flatMap((regex) => matches(text, regex, POD)), ...rescheduled(text)];
}

function failedEvictions(text: string): Reference[] {
  const heads = matches(text, FAILED_EVICTION, POD);
  if (!heads[0]) return [];
  const { leadIn, end } = unbracketed(text, heads[0].start);
  return asEntries(text, heads, leadIn, end);
}

function rescheduled(text: string): Reference[] {
  const at = text.indexOf(TO_RESCHEDULE);
  if (at < 0) return [];
  const leadIn = { start: 0, end: at + TO_RESCHEDULE.length };
  const pods = listAt(text, leadIn.end, RESCHEDULED_POD, /, ?/y, POD);
  return asEntries(text, pods, leadIn, pods.at(-1)?.end ?? leadIn.end);
}
