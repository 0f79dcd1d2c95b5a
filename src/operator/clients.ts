import { Client, type ClientOptions } from "../kube/client.ts";
import type { Credentials } from "../kube/credentials.ts";
import { Discovery } from "../kube/discovery.ts";
import { ApiError } from "../kube/errors.ts";
import { Permissions } from "../kube/permissions.ts";
import { systemClock } from "../runtime/clock.ts";
import type { Term } from "../runtime/election.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";

export interface Rate {
  qps: number;
  burst: number;
}

const STATUS_RATE: Rate = { qps: 20, burst: 50 };
/** Lists need a high rate: pages are small and requested one at a time, and 150,000 pods make thousands of them. */
const LIST_RATE: Rate = { qps: 100, burst: 100 };

/**
 * The API clients for one term as leader. Each has its own connections and rate limiter, so that a flood of mirrors
 * cannot starve the watches or the status updates.
 */
export class Clients {
  /** Reads targets and writes mirrors. This is the load that grows with the number of Events, and `--qps` limits it. */
  readonly mirrors: Client;
  readonly rateLimiter: RateLimiter;
  /** Lists and watches. */
  readonly watches: Client;
  /** Updates the status of policies, and runs discovery and access reviews. */
  readonly status: Client;
  readonly discovery: Discovery;
  readonly permissions: Permissions;

  constructor(credentials: Credentials, rate: Rate, term: Term, telemetry: Telemetry) {
    const onResponse: ClientOptions["onResponse"] = (request, code, elapsedMs, error): void => {
      telemetry.response(request, code, elapsedMs);
      // These errors, from any client, mean that the cached permissions or the cached discovery may be out of date.
      if (error instanceof ApiError && error.isRbac) this.permissions.noteDenial(request);
      if (error instanceof ApiError && error.isUnserved) this.discovery.noteUnserved(request.resource);
    };
    const onWarning = telemetry.serverWarning.bind(telemetry);
    const limiterFor = ({ qps, burst }: Rate): RateLimiter => new RateLimiter(systemClock, rate.qps && qps, burst);
    const clientWith = (rateLimiter: RateLimiter): Client =>
      new Client(credentials, { rateLimiter, onResponse, onWarning, signal: term.signal, maySend: term.isLeader });

    this.rateLimiter = limiterFor(rate);
    this.mirrors = clientWith(this.rateLimiter);
    this.watches = clientWith(limiterFor(LIST_RATE));
    this.status = clientWith(limiterFor(STATUS_RATE));
    this.discovery = new Discovery(this.status);
    this.permissions = new Permissions(this.status);

    term.signal.addEventListener("abort", () => {
      // During a shutdown, writes in flight may finish. If the Lease was lost, they must be cut off at once.
      if (term.isLeader()) this.watches.close();
      else this.close();
    });
  }

  close(): void {
    for (const client of [this.mirrors, this.watches, this.status]) client.close();
  }
}
