/** Warns about things in a policy that are valid, but almost certainly not what its author meant. */
import { durationMs } from "../api/duration.ts";
import type { Policy, Problem } from "../api/policy.ts";
import { doubtAbout } from "./assumed-kinds.ts";
import { isFields, type Fields } from "./input/piece.ts";

/** Characters that suggest a glob, a regular expression or a negation. */
const PATTERN = /[*?|]|^[!^]|\$$|\[.*\]/;
/** The default of the API server's `--event-ttl`. */
const EVENT_TTL_MS = 3_600_000;

export function warningsAbout({ spec, kinds }: Policy, written: Fields): Problem[] {
  const { source, find, target, holds, mirror } = spec;
  const literal = (path: PropertyKey[], text: string, advice: string): Problem[] =>
    PATTERN.test(text)
      ? [{ path: ["spec", ...path], message: `there are no wildcards, so "${text}" matches only itself; ${advice}` }]
      : [];
  const isBare = isFields(written.spec) && isFields(written.spec.find) && written.spec.find.podsOnNode === null;
  const isOff = "has no value, and so is off; write podsOnNode: {} to turn it on";

  return [
    ...(isBare ? [{ path: ["spec", "find", "podsOnNode"], message: isOff }] : []),
    ...outlastsEvents(["spec", "holds", "remindEvery"], holds?.remindEvery),
    ...outlastsEvents(["spec", "mirror", "repeatEvery"], mirror.repeatEvery),
    // Only these fields need the check. The schema rejects wildcards in namespaces, kinds, types and labels.
    ...(["reasons", "components"] as const).flatMap((field) =>
      source[field].flatMap((text, at) => literal(["source", field, at], text, "list each one, or use source.when")),
    ),
    ...Object.entries(find.podsOnNode?.annotations ?? {}).flatMap(([key, value]) =>
      [key, value].flatMap((text) => literal(["find", "podsOnNode", "annotations", key], text, "give the exact text")),
    ),
    ...(find.podsOnNode?.resources ?? []).flatMap((text, at) => {
      const message = `"${text}" matches no resource; the only wildcard is a * at the end`;
      return PATTERN.test(text.replace(/\*$/, ""))
        ? [{ path: ["spec", "find", "podsOnNode", "resources", at], message }]
        : [];
    }),
    ...target.kinds.flatMap((spelling, at) => {
      const message = kinds[at]?.resource && doubtAbout(spelling);
      return message ? [{ path: ["spec", "target", "kinds", at], message }] : [];
    }),
  ];
}

function outlastsEvents(path: string[], interval = "0"): Problem[] {
  const message = `an Event expires an hour after its last write by default, so at ${interval} it vanishes between writes; use 30m`;
  return durationMs(interval) >= EVENT_TTL_MS ? [{ path, message }] : [];
}
