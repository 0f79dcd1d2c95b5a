/**
 * Finds the pods in NVSentinel's notice of a forced deletion. The message lists pod names and then, separately,
 * namespaces, without saying which pod is in which.
 */
import { POD } from "../../api/kinds.ts";
import type { Reference } from "../../api/reference.ts";
import { listAt, NAME } from "./syntax.ts";

const OPENING = "Waiting for following pods to finish: [";
const LISTED_POD = new RegExp(NAME, "y");
const NAMESPACES = /\] in namespace: \[(?<list>[^\]]*)\]/y;

export function nvsentinel(text: string): Reference[] {
  if (!text.startsWith(OPENING)) return [];
  const pods = listAt(text, OPENING.length, LISTED_POD, / /y, POD);
  NAMESPACES.lastIndex = pods.at(-1)?.end ?? 0;
  const namespaces = NAMESPACES.exec(text);
  if (!namespaces) return [];

  const within = new Set(namespaces.groups?.list?.split(" "));
  const leadIn = { start: 0, end: OPENING.length - 1 };
  const deadline = { start: NAMESPACES.lastIndex, end: text.length };
  // The list of namespaces becomes a reference with an empty name, which is redacted for everyone.
  const hidden = { kind: "Namespace", name: "", start: namespaces.index, end: deadline.start, mentionOnly: true };
  return [...pods.map((pod) => ({ ...pod, within, excerpt: [leadIn, pod, deadline] })), hidden];
}
