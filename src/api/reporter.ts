import type { Target } from "./live-object.ts";
import type { Verdict } from "./outcomes.ts";
import type { Policy } from "./policy.ts";
import type { Labels } from "./selector.ts";

/** The policy, source Event and target that an outcome belongs to. */
export interface Origin<P extends Policy = Policy> {
  policy: P;
  source: { namespace: string; name: string };
  target?: Target;
}

export type WatchEnd = "timeout" | "expired" | "reset" | "error";

/** The interface through which controllers log and update metrics. It does not write Kubernetes Events. */
export interface Reporter {
  /** `text` is what a dry run would have written. */
  outcome(origin: Origin, verdict: Verdict, text?: string): void;
  /** Records the time from receiving a source Event to having written its mirror. */
  lag(ms: number): void;
  /** Reports a failure that will be retried. `part` names the component, and `namespace` the tenant affected. */
  error(part: string, error: unknown, namespace?: string): void;
  watchEnded(resource: string, reason: WatchEnd): void;
  log(level: "debug" | "info" | "warn", fields: object, message: string): void;
}

/** What the hold controller knows at the moment of a scrape. */
export interface HoldGauges {
  due: { labels: { policy: string; state: string }; nodes: number }[];
  held: {
    labels: { policy: string; namespace: string; state: string };
    nodes: number;
    sinceMs?: number;
    deadlineMs?: number;
  }[];
  holders: {
    labels: Record<"policy" | "namespace" | "kind" | "name" | "state" | "cause", string>;
    nodes: number;
    sinceMs?: number;
    deadline?: { atMs: number; shownFromMs: number };
  }[];
  unheld: { labels: { policy: string; state: string }; nodes: number; sinceMs?: number }[];
  delayed: { labels: { policy: string; namespace: string }; nodes: number }[];
  idle: { labels: { policy: string; namespace: string; resource: string }; amount: number }[];
  costs: { labels: { policy: string; namespace: string }; heldSeconds: number; delayedSeconds: number }[];
  idleCosts: { labels: { policy: string; namespace: string; resource: string }; seconds: number }[];
  /** Those that have a series above. */
  namespaces: { namespace: string; labels: Labels }[];
}
