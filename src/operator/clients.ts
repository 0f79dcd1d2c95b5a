import { Client, type ClientOptions } from "../kube/client.ts";
import type { Credentials } from "../kube/credentials.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import { systemClock } from "../runtime/clock.ts";
import type { Term } from "../runtime/election.ts";

/** A term's three clients. Each has its own connections and budget, so no flood of mirrors can starve the others. */
export interface Clients {
  /** Reads of targets and writes of mirrors: all the load that grows with the Events. `--qps` caps it. */
  mirrors: Client;
  mirrorBudget: RateLimiter;
  /** Lists and watches. */
  watches: Client;
  /** Status, discovery and access reviews. */
  policies: Client;
}

export interface Rate {
  qps: number;
  burst: number;
}

const SIDE_RATE: Rate = { qps: 20, burst: 50 };

export async function withClients(
  credentials: Credentials,
  rate: Rate,
  term: Term,
  onResponse: ClientOptions["onResponse"],
  use: (clients: Clients) => Promise<void>,
): Promise<void> {
  const budgetFor = ({ qps, burst }: Rate): RateLimiter =>
    new RateLimiter(systemClock, rate.qps === 0 ? 0 : qps, burst);
  const clientWith = (budget: RateLimiter): Client =>
    new Client(credentials, { rateLimiter: budget, onResponse, signal: term.signal, maySend: term.isHeld });

  const mirrorBudget = budgetFor(rate);
  const mirrors = clientWith(mirrorBudget);
  const watches = clientWith(budgetFor(SIDE_RATE));
  const policies = clientWith(budgetFor(SIDE_RATE));
  const closeAll = (): void => {
    for (const client of [mirrors, watches, policies]) client.close();
  };
  term.signal.addEventListener("abort", () => {
    // On a shutdown, the writes under way may finish. With the Lease lost, nothing may.
    if (term.isHeld()) watches.close();
    else closeAll();
  });

  try {
    await use({ mirrors, mirrorBudget, watches, policies });
  } finally {
    closeAll();
  }
}
