/** The process around the pipeline: probes, metrics and the election. */
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { PROGRAM } from "../api/names.ts";
import { PROGRAM_VERSION } from "../api/version.ts";
import { Client } from "../kube/client.ts";
import type { Credentials } from "../kube/credentials.ts";
import { LeaseLock } from "../kube/lease.ts";
import type { ApiRequest } from "../kube/request.ts";
import { systemClock } from "../runtime/clock.ts";
import { campaign, type Term } from "../runtime/election.ts";
import type { Logger } from "../telemetry/log.ts";
import { Metrics } from "../telemetry/metrics.ts";
import { probeReply, serve, type Address, type Listener, type Reply } from "../telemetry/server.ts";
import { withClients, type Rate } from "./clients.ts";
import { Pipeline } from "./pipeline.ts";
import { Recorder } from "./recorder.ts";

export interface OperatorOptions extends Rate {
  leaderElect: boolean;
  leaderElectionNamespace?: string;
  resyncIntervalMs: number;
  metricsAddress?: Address;
  healthAddress?: Address;
  /** For tests, which cannot wait for the real limits to be reached. */
  stuckMs?: number;
  queueCapacity?: number;
}

/** Every request has a deadline and every retry a longest wait, all far below this. So an outage never reaches it. */
const STUCK_MS = 5 * 60_000;
/** Short enough for a second try on a new connection before the Lease must have been renewed. */
const LEASE_TIMEOUT_MS = 5000;

export class Operator {
  readonly #credentials: Credentials;
  readonly #options: OperatorOptions;
  readonly #recorder: Recorder;
  /** Present while we lead. */
  #pipeline?: Pipeline;
  #leaseTriedAt = systemClock.now();
  #reachesLease = false;

  constructor(credentials: Credentials, options: OperatorOptions, log: Logger) {
    this.#credentials = credentials;
    this.#options = options;
    this.#recorder = new Recorder(log, new Metrics());
  }

  async run(signal: AbortSignal): Promise<void> {
    const { metricsAddress, healthAddress, leaderElect } = this.#options;
    const { log } = this.#recorder;
    let metrics: Listener | undefined;
    let health: Listener | undefined;
    try {
      metrics =
        metricsAddress && (await serve(metricsAddress, { "/metrics": this.#metrics }, "--metrics-bind-address"));
      const probes = { "/healthz": this.#healthz, "/readyz": this.#readyz };
      health = healthAddress && (await serve(healthAddress, probes, "--health-probe-bind-address"));
      const server = this.#credentials.server.origin;
      log.info({ version: PROGRAM_VERSION, server, metrics: metrics?.address, health: health?.address }, "Started");

      await (leaderElect ? this.#campaign(signal) : this.#lead({ signal, isHeld: () => true }));
      log.info("Stopped");
    } finally {
      metrics?.close();
      health?.close();
    }
  }

  async #campaign(signal: AbortSignal): Promise<void> {
    const { log } = this.#recorder;
    const identity = `${hostname()}_${randomBytes(4).toString("hex")}`;
    const client = new Client(this.#credentials, { timeoutMs: LEASE_TIMEOUT_MS, onResponse: this.#countRequest });
    const lock = new LeaseLock(client, this.#options.leaderElectionNamespace ?? this.#credentials.namespace, PROGRAM);
    const onAttempt = (error?: unknown): void => {
      this.#leaseTriedAt = systemClock.now();
      this.#reachesLease = error === undefined;
      if (error !== undefined) this.#recorder.trouble("lease", error);
    };
    const lead = async (term: Term): Promise<void> => {
      log.info({ identity }, "Leading");
      await this.#lead(term);
      if (!signal.aborted) log.warn({ identity }, "Lost the Lease, and standing by");
    };

    try {
      await campaign({ lock, identity, clock: systemClock, onAttempt }, lead, signal);
    } finally {
      client.close();
    }
  }

  #lead(term: Term): Promise<void> {
    return withClients(this.#credentials, this.#options, term, this.#countRequest, async (clients) => {
      if (term.signal.aborted) return;
      this.#pipeline = new Pipeline(clients, this.#recorder, term.signal, this.#options.queueCapacity);
      try {
        await this.#pipeline.run(this.#options.resyncIntervalMs);
      } finally {
        this.#pipeline = undefined;
      }
    });
  }

  readonly #countRequest = ({ verb }: ApiRequest, code: number): void => {
    this.#recorder.metrics.requests.inc({ verb, code });
  };

  readonly #metrics = async (): Promise<Reply> => {
    const { metrics } = this.#recorder;
    return { status: 200, contentType: metrics.contentType, body: await metrics.render(this.#pipeline?.snapshot()) };
  };

  /** Fails only where a restart would help. */
  readonly #healthz = (): Reply => {
    const { leaderElect, stuckMs = STUCK_MS } = this.#options;
    const electionIsStuck = leaderElect && systemClock.now() - this.#leaseTriedAt > stuckMs;
    return probeReply(electionIsStuck ? ["the election is stuck"] : (this.#pipeline?.stuck(stuckMs) ?? []));
  };

  /** A standby that could take over is ready, or no rollout could finish. */
  readonly #readyz = (): Reply =>
    probeReply(this.#pipeline?.unready() ?? (this.#reachesLease ? [] : ["the Lease cannot be read"]));
}
