/**
 * Computes the `active_targets` and `active_since` gauges. They are derived only from the stored mirrors, so a new
 * leader reports the same values.
 */
import { distinct, groupBy } from "../api/collections.ts";
import { isHoldEvent, repeatEveryMsOf, type Mirror } from "../api/mirror.ts";

export interface Activity {
  labels: { namespace: string; kind: string; reason: string };
  targets: number;
  sinceMs: number;
}

/**
 * A mirror counts as active for this long after it was last seen. client-go's recorder can suppress a repeating Event
 * for over 5 minutes, and Karpenter repeats some Events only every 15.
 */
const ACTIVE_MS = 15 * 60_000;

/** Under `mirror.repeatEvery`, the source may have been seen up to that much later than the mirror shows. */
export function isActive(mirror: Mirror, nowMs: number): boolean {
  return nowMs - mirror.state.lastMs <= ACTIVE_MS + repeatEveryMsOf(mirror);
}

/**
 * Limits label cardinality, because a tenant can create Events that look like mirrors, with any kind and reason.
 * Further series are merged into one whose kind and reason are `Other`.
 */
const SERIES_PER_NAMESPACE = 24;
const WORD = /^[\w.-]{1,128}$/;
const OVERFLOW = "Other Other";

export function activityOf(mirrors: Iterable<Mirror>, nowMs: number): Activity[] {
  const active = [...mirrors].filter((mirror) => !isHoldEvent(mirror) && isActive(mirror, nowMs));

  return [...groupBy(active, ({ target }) => target.namespace)].flatMap(([namespace, inNamespace]) => {
    const keys = distinct(inNamespace.map(seriesKeyOf)).filter((key) => key !== OVERFLOW);
    const kept = new Set(keys.sort().slice(0, SERIES_PER_NAMESPACE));
    const series = groupBy(inNamespace, (mirror) => (kept.has(seriesKeyOf(mirror)) ? seriesKeyOf(mirror) : OVERFLOW));
    return Array.from(series, ([key, group]) => {
      const [kind = "", reason = ""] = key.split(" ");
      return {
        labels: { namespace, kind, reason },
        targets: new Set(group.map(({ target }) => target.uid)).size,
        sinceMs: group.reduce((earliest, { state }) => Math.min(earliest, state.firstMs), Infinity),
      };
    });
  });
}

function seriesKeyOf({ target, reason }: Mirror): string {
  return [target.kind, reason].map((value) => (WORD.test(value) ? value : "Other")).join(" ");
}
