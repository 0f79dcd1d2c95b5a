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
import { Metrics, type Snapshot } from "../telemetry/metrics.ts";
import { Telemetry } from "../telemetry/telemetry.ts";
import { probeReply, serve, type Address, type Listener, type Reply } from "../telemetry/server.ts";
import { Clients, type Rate } from "./clients.ts";
import { newOperator, type Operator, type OperatorOptions } from "./operator.ts";

export interface ManagerOptions extends Rate, OperatorOptions {
  leaderElect: boolean;
  leaderElectionNamespace?: string;
  metricsAddress?: Address;
  healthAddress?: Address;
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
    const { metricsAddress, healthAddress, leaderElect } = this.#options;
    let metrics: Listener | undefined;
    let health: Listener | undefined;
    try {
      metrics = metricsAddress && (await serve(metricsAddress, { "/metrics": this.#scrape }, "--metrics-bind-address"));
      const probes = { "/healthz": this.#healthz, "/readyz": this.#readyz };
      health = healthAddress && (await serve(healthAddress, probes, "--health-probe-bind-address"));
      const server = this.#credentials.server.origin;
      this.#log.info(
        { version: PROGRAM_VERSION, server, metrics: metrics?.address, health: health?.address },
        "Started",
      );

      await (leaderElect ? this.#campaign(signal) : this.#lead({ signal, isLeader: () => true }));
      this.#log.info("Stopped");
    } finally {
      metrics?.close();
      health?.close();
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
    const body = await this.#metrics.render(this.#operator && snapshotOf(this.#operator), systemClock.wallTime());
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

function snapshotOf({ loops, parked, watches, policies, activity, holds }: Operator): Snapshot {
  const depth = (state: "ready" | "processing"): number =>
    loops.reduce((sum, { queue }) => sum + queue.depth[state], 0);
  return {
    queue: { ready: depth("ready"), running: depth("processing"), parked: parked() },
    watches: watches().map(({ reflector: { collection }, healthy }) => ({
      resource: collection.resource.plural,
      namespace: collection.namespace ?? "",
      healthy,
    })),
    policies: policies(),
    activity: activity(),
    holds: holds(),
  };
}
