/** Who has mirrors, and since when. It is derived from the mirrors alone, so any replica arrives at the same figures. */
import { isHoldEvent, type Mirror } from "../api/mirror.ts";

export interface Activity {
  labels: { namespace: string; kind: string; reason: string };
  targets: number;
  sinceMs: number;
}

/** A block that still holds can be silent for over 5 minutes, and Karpenter repeats some Events only every 15. */
export const ACTIVE_MS = 15 * 60_000;

/** A reason is untrusted text, and a tenant can write an Event that looks like a mirror. Past this, both read `Other`. */
const SERIES_PER_NAMESPACE = 24;
const WORD = /^[\w.-]{1,128}$/;

export function activityOf(mirrors: Iterable<Mirror>, nowMs: number): Activity[] {
  const namespaces = new Map<string, Map<string, Mirror[]>>();
  for (const mirror of mirrors) {
    if (isHoldEvent(mirror) || nowMs - mirror.state.lastMs > ACTIVE_MS) continue;
    const { namespace, kind } = mirror.target;
    const groups = namespaces.get(namespace) ?? new Map<string, Mirror[]>();
    const key = [kind, mirror.reason].map((value) => (WORD.test(value) ? value : "Other")).join(" ");
    const group = groups.get(key) ?? [];
    group.push(mirror);
    namespaces.set(namespace, groups.set(key, group));
  }

  return [...namespaces].flatMap(([namespace, groups]) => {
    const excess = [...groups.keys()]
      .filter((key) => key !== "Other Other")
      .sort()
      .slice(SERIES_PER_NAMESPACE);
    if (excess.length > 0) {
      groups.set(
        "Other Other",
        ["Other Other", ...excess].flatMap((key) => groups.get(key) ?? []),
      );
      for (const key of excess) groups.delete(key);
    }
    return Array.from(groups, ([key, group]) => {
      const [kind = "", reason = ""] = key.split(" ");
      return {
        labels: { namespace, kind, reason },
        targets: new Set(group.map(({ target }) => target.uid)).size,
        sinceMs: group.reduce((earliest, { state }) => Math.min(earliest, state.firstMs), Infinity),
      };
    });
  });
}
