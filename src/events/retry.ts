/** Decides whether work that failed is retried, and reports the failure. */
import type { Policy } from "../api/policy.ts";
import type { Origin, Reporter } from "../api/reporter.ts";
import { ApiUnavailableError } from "../kube/discovery.ts";
import { ApiError, StoppedError, TerminalError } from "../kube/errors.ts";

/** The latest error of work that keeps failing, and when it first failed, on the monotonic clock. */
export interface Failure {
  error: unknown;
  since: number;
}

/**
 * Returns whether to retry. A permanent failure is reported as an outcome, and so is the first failure that needs an
 * administrator. Any other failure is reported as an error.
 */
export function handleError(
  part: string,
  error: unknown,
  origin: Origin,
  reporter: Reporter,
  earlier?: Failure,
  now = 0,
): boolean {
  // The operator is stopping, so there is nothing to report. The next leader's list finds this work again.
  if (error instanceof StoppedError) return true;
  const why = error instanceof Error ? error.message : String(error);

  if (error instanceof TerminalError || (error instanceof ApiError && error.isFinal)) {
    reporter.outcome(origin, { outcome: error instanceof TerminalError ? error.outcome : "Rejected", why });
    return false;
  }
  if (earlier && now - earlier.since > retryWindowMs(origin.policy)) {
    reporter.outcome(origin, { outcome: "Rejected", why: `still failing past source.maxAge: ${why}` });
    return false;
  }

  const outcome = blockedOutcome(error);
  if (!outcome) reporter.error(part, error, origin.target?.namespace);
  else if (outcome !== blockedOutcome(earlier?.error)) reporter.outcome(origin, { outcome, why });
  return true;
}

/** How long failing work is retried: at least an hour, so that a short `maxAge` loses nothing in an outage. */
function retryWindowMs({ maxAgeMs }: Policy): number {
  return Math.max(maxAgeMs, 3_600_000);
}

/** The outcome for an error that lasts until someone grants an RBAC rule or repairs an aggregated API. */
export function blockedOutcome(error: unknown): "Forbidden" | "UnknownKind" | undefined {
  if (error instanceof ApiUnavailableError) return "UnknownKind";
  return error instanceof ApiError && error.isRbac ? "Forbidden" : undefined;
}
