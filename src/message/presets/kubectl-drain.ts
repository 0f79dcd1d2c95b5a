/**
 * Finds the pods named in errors from kubectl's drain library, which termination handlers and upgraders quote in
 * Events.
 */
import { POD } from "../../api/kinds.ts";
import type { Reference, Span } from "../../api/reference.ts";
import { allMatches, entrySpan, listAt, matches, NAME, NAMESPACE, PAIR, unbracketed } from "./syntax.ts";

/** Errors about one pod. Older copies of the library leave the namespace out. The last is draino's. */
const ABOUT_ONE_POD = [
  `error when evicting pods?[/ ]"${NAME}"(?: -n "${NAMESPACE}")?`,
  `error when waiting for pod "${NAME}"(?: in namespace "${NAMESPACE}")?`,
  `cannot evict pod ${PAIR}`,
].map((wording) => new RegExp(wording, "g"));

/** A quick check that rules out most messages. */
const OPENING = /error when |cannot (?:evict|delete) /;

/** Matches `cannot delete REASON: `, which is followed by every pod that the reason applies to. */
const CANNOT_DELETE = /cannot delete [^:]{1,200}: /g;
const LISTED_POD = new RegExp(PAIR, "y");

interface DrainError {
  start: number;
  pods: Reference[];
  /** What a `cannot delete` error says before its pods. */
  reason?: Span;
}

export function kubectlDrain(text: string): Reference[] {
  if (!OPENING.test(text)) return [];
  const errors = [...aboutOnePod(text), ...refusals(text)].sort((a, b) => a.start - b.start);
  if (!errors[0]) return [];
  const { leadIn, end } = unbracketed(text, errors[0].start);

  return errors.flatMap(({ start, pods, reason }, at) =>
    pods.map((pod) => ({
      ...pod,
      excerpt: reason ? [leadIn, reason, pod] : [leadIn, entrySpan(text, start, errors[at + 1]?.start ?? end)],
    })),
  );
}

function aboutOnePod(text: string): DrainError[] {
  return ABOUT_ONE_POD.flatMap((regex) => matches(text, regex, POD)).map((pod) => ({ start: pod.start, pods: [pod] }));
}

function refusals(text: string): DrainError[] {
  return allMatches(text, CANNOT_DELETE)
    .map((match) => {
      const reason = { start: match.index, end: match.index + match[0].length };
      return { start: reason.start, reason, pods: listAt(text, reason.end, LISTED_POD, /, ?/y, POD) };
    })
    .filter(({ pods }) => pods.length > 0);
}
