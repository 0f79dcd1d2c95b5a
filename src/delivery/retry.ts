/** What an error means for the work that met it. */
import type { Origin, Reporter } from "../api/reporter.ts";
import { ApiUnavailableError } from "../kube/discovery.ts";
import { ApiError, StoppedError, TerminalError } from "../kube/errors.ts";

export interface Attempt {
  /** How long ago the work's source was received. */
  ageMs: number;
  /** The error that it met the time before, if any. */
  previous?: unknown;
}

/** However short `maxAge` is, an outage of this length loses nothing. */
const MIN_PATIENCE_MS = 3_600_000;

/** Reports the error, or the outcome of work that ends here or must wait for someone. Returns whether to try again. */
export function handleError(error: unknown, origin: Origin, { ageMs, previous }: Attempt, reporter: Reporter): boolean {
  // The next leader lists afresh, and finds this work again.
  if (error instanceof StoppedError) return true;
  const why = error instanceof Error ? error.message : String(error);

  if (error instanceof TerminalError || (error instanceof ApiError && error.isFinal)) {
    reporter.outcome(origin, { outcome: error instanceof TerminalError ? error.outcome : "Rejected", why });
    return false;
  }
  if (ageMs > Math.max(origin.policy.maxAgeMs, MIN_PATIENCE_MS)) {
    reporter.outcome(origin, { outcome: "Rejected", why: `still failing past source.maxAge: ${why}` });
    return false;
  }

  const outcome = blockedOutcome(error);
  if (!outcome) reporter.error("mirror", error, origin.target?.namespace);
  else if (outcome !== blockedOutcome(previous)) reporter.outcome(origin, { outcome, why });
  return true;
}

/** The errors that last until someone grants a right or repairs an API. */
export function blockedOutcome(error: unknown): "Forbidden" | "UnknownKind" | undefined {
  if (error instanceof ApiUnavailableError) return "UnknownKind";
  return error instanceof ApiError && error.isRbac ? "Forbidden" : undefined;
}
