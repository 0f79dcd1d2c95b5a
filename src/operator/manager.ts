/** Runs the operator's process: leader election, health probes and the metrics endpoint. */
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { PROGRAM } from "../api/names.ts";
import { PROGRAM_VERSION } from "../api/version.ts";
import { Client } from "../kube/client.ts";
import type { Credentials } from "../kube/credentials.ts";
import { LeaseLock } from "../kube/lease.ts";
import { systemClock } from "../runtime/clock.ts";
import { campaign, type Term } from "../runtime/election.ts";
import type { Runnable } from "../runtime/runnable.ts";
import type { Logger } from "../telemetry/log.ts";
import { Metrics } from "../telemetry/metrics.ts";
import { Telemetry } from "../telemetry/telemetry.ts";
import { probeReply, serve, type Address, type Reply } from "../telemetry/server.ts";
import { Clients, type Rate } from "./clients.ts";
import { newOperator, type Operator, type OperatorOptions } from "./operator.ts";

/** Named after the flags of `run`. */
export interface ManagerOptions extends Rate, OperatorOptions {
  leaderElect: boolean;
  leaderElectionNamespace?: string;
  metricsBindAddress: Address | false;
  healthProbeBindAddress: Address | false;
  /** Lets tests lower `STUCK_MS`. */
  stuckMs?: number;
}

/**
 * The liveness probe fails after this long without progress. Request timeouts and backoffs are all far shorter, so an
 * API outage does not trigger it.
 */
const STUCK_MS = 5 * 60_000;
/** The timeout for Lease requests. It leaves time for a retry on a new connection before the renew deadline. */
const LEASE_TIMEOUT_MS = 5000;

export class Manager implements Runnable {
  readonly #credentials: Credentials;
  readonly #options: ManagerOptions;
  readonly #log: Logger;
  readonly #metrics: Metrics;
  readonly #telemetry: Telemetry;
  /** Set only while this replica is the leader. */
  #operator?: Operator;
  #leaseTriedAt = systemClock.now();
  #reachesLease = false;

  constructor(credentials: Credentials, options: ManagerOptions, log: Logger) {
    this.#credentials = credentials;
    this.#options = options;
    this.#log = log;
    this.#metrics = new Metrics(options.namespaceLabels);
    this.#telemetry = new Telemetry(log, this.#metrics);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { metricsBindAddress, healthProbeBindAddress, leaderElect } = this.#options;
    // The probes and metrics outlive `signal`, so that they still answer while the last writes finish.
    const serving = new AbortController();
    try {
      const metrics = await serve(
        metricsBindAddress,
        { "/metrics": this.#scrape },
        "--metrics-bind-address",
        serving.signal,
      );
      const probes = { "/healthz": this.#healthz, "/readyz": this.#readyz };
      const health = await serve(healthProbeBindAddress, probes, "--health-probe-bind-address", serving.signal);
      this.#log.info({ version: PROGRAM_VERSION, server: this.#credentials.server.origin, metrics, health }, "Started");

      await (leaderElect ? this.#campaign(signal) : this.#lead({ signal, isLeader: () => true }));
      this.#log.info("Stopped");
    } finally {
      serving.abort();
    }
  }

  async #campaign(signal: AbortSignal): Promise<void> {
    const identity = `${hostname()}_${randomBytes(4).toString("hex")}`;
    const onResponse = this.#telemetry.response.bind(this.#telemetry);
    const onWarning = this.#telemetry.serverWarning.bind(this.#telemetry);
    const client = new Client(this.#credentials, { timeoutMs: LEASE_TIMEOUT_MS, onResponse, onWarning });
    const lock = new LeaseLock(client, this.#options.leaderElectionNamespace ?? this.#credentials.namespace, PROGRAM);
    const onAttempt = (error?: unknown): void => {
      this.#leaseTriedAt = systemClock.now();
      this.#reachesLease = error === undefined;
      if (error !== undefined) this.#telemetry.error("lease", error);
    };
    const lead = async (term: Term): Promise<void> => {
      this.#log.info({ identity }, "Leading");
      await this.#lead(term);
      if (!signal.aborted) this.#log.warn({ identity }, "Lost the Lease, and standing by");
    };

    try {
      await campaign({ lock, identity, clock: systemClock, onAttempt }, lead, signal);
    } finally {
      client.close();
    }
  }

  async #lead(term: Term): Promise<void> {
    if (term.signal.aborted) return;
    const clients = new Clients(this.#credentials, this.#options, term, this.#telemetry);
    try {
      this.#operator = newOperator(clients, this.#telemetry, this.#options);
      await this.#operator.run(term.signal);
    } finally {
      this.#operator = undefined;
      clients.close();
    }
  }

  readonly #scrape = async (): Promise<Reply> => {
    const body = await this.#metrics.render(this.#operator?.snapshot(), systemClock.wallTime());
    return { status: 200, contentType: this.#metrics.contentType, body };
  };

  /** The liveness probe fails only for problems that a restart would fix. */
  readonly #healthz = (): Reply => {
    const { leaderElect, stuckMs = STUCK_MS } = this.#options;
    const stuck =
      this.#operator?.watches().flatMap(({ reflector }) => (reflector.idleMs > stuckMs ? [reflector.name] : [])) ?? [];
    if (this.#operator?.loops.some(({ longestRunMs }) => longestRunMs > stuckMs)) stuck.push("queue");
    if (leaderElect && systemClock.now() - this.#leaseTriedAt > stuckMs) stuck.push("election");
    return probeReply(stuck.map((part) => `the ${part} is stuck`));
  };

  /** A standby replica is ready if it can read the Lease. Otherwise a rolling update could never finish. */
  readonly #readyz = (): Reply => {
    if (!this.#operator) return probeReply(this.#reachesLease ? [] : ["the Lease cannot be read"]);
    const down = this.#operator.watches().filter(({ healthy, skipsReadiness }) => !healthy && !skipsReadiness);
    return probeReply(down.map(({ reflector }) => `the ${reflector.name} is down`));
  };
}
