/** Implements `Reporter`: turns what the controllers report into log lines and metrics. */
import type { Outcome, Verdict } from "../api/outcomes.ts";
import type { Origin, Reporter, WatchEnd } from "../api/reporter.ts";
import { messageOf, Warnings, type Logger } from "./log.ts";
import type { Metrics } from "./metrics.ts";

/** The outcomes in which a tenant missed an Event that they should have received. The others are routine. */
const WORTH_A_WARNING: ReadonlySet<Outcome> = new Set([
  "TooLarge",
  "TooManyTargets",
  "PatternTooSlow",
  "InvalidTarget",
  "Forbidden",
  "Shed",
  "Rejected",
]);

const SLOW_WRITE_MS = 1500;

export class Telemetry implements Reporter {
  readonly #log: Logger;
  readonly #metrics: Metrics;
  readonly #warnings: Warnings;

  constructor(log: Logger, metrics: Metrics) {
    this.#log = log;
    this.#metrics = metrics;
    this.#warnings = new Warnings(log);
  }

  outcome({ policy, source, target }: Origin, { outcome, why }: Verdict, text?: string): void {
    this.#metrics.countOutcome(policy.name, outcome);
    const warn = WORTH_A_WARNING.has(outcome);
    const level = outcome === "DryRun" ? "info" : "debug";
    if (!warn && !this.#log.isLevelEnabled(level)) return;

    const fields = {
      outcome,
      policy: policy.name,
      source: { namespace: source.namespace, name: source.name },
      target,
      text,
    };
    const message = why ? `${outcome}: ${why}` : outcome;
    // These outcomes are specific to a namespace, so rate-limit their warnings separately for each one.
    const tenant = outcome === "Shed" || outcome === "Rejected" ? target?.namespace : undefined;
    if (warn) this.#warnings.warn(`${policy.name} ${outcome} ${tenant ?? ""}`, fields, message);
    else this.#log[level](fields, message);
  }

  lag(ms: number): void {
    this.#metrics.lag.observe(ms / 1000);
  }

  error(part: string, error: unknown, namespace?: string): void {
    const { name = "", code = "" } = error as { name?: string; code?: string | number };
    if (name === "StoppedError") return;
    // All connection errors share one key, so that an outage logs one warning and not one for each controller.
    const kind = name === "ConnectionError" ? name : `${part} ${name} ${code} ${namespace ?? ""}`;
    this.#warnings.warn(kind, { part, namespace }, messageOf(error));
  }

  /** Logs a `Warning` header from the API server. */
  serverWarning(text: string): void {
    this.#warnings.warn(`server ${text}`, { part: "api" }, `The API server warns: ${text}`);
  }

  watchEnded(resource: string, reason: WatchEnd): void {
    this.#metrics.watchRestarts.inc({ resource, reason });
  }

  log(level: "debug" | "info" | "warn", fields: object, message: string): void {
    this.#log[level](fields, message);
  }

  response(
    { verb, namespace, body }: { verb: string; namespace?: string; body?: object },
    code: number,
    ms: number,
  ): void {
    this.#metrics.requests.inc({ verb, code });
    if (!body || !namespace || code === 0 || ms < SLOW_WRITE_MS) return;
    const message = `A write in ${namespace} took ${(ms / 1000).toFixed(1)} s. If only that namespace is slow, look for an admission webhook`;
    this.#warnings.warn(`slow ${namespace}`, { namespace }, message);
  }
}
