/** The API server, as a command that a person is waiting for should use it. */
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../kube/client.ts";
import { Credentials } from "../kube/credentials.ts";
import { hasCode } from "../kube/errors.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import type { ApiRequest } from "../kube/request.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import { backoffMs, retryAfterOf, systemClock } from "../runtime/clock.ts";

export interface Connection {
  client: Client;
  /** The context's. */
  namespace: string;
}

const QPS = 50;
const BURST = 100;
const ATTEMPTS = 5;

/** The operator's queue tries again later. A command has no later, so it waits out a busy server on the spot. */
class PatientClient extends Client {
  override async send(request: ApiRequest): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await super.send(request);
      } catch (error) {
        if (!hasCode(error, 429) || attempt === ATTEMPTS) throw error;
        await sleep(retryAfterOf(error) ?? backoffMs(attempt, 4000));
      }
    }
  }
}

export async function withCluster<T>(options: KubeconfigOptions, use: (to: Connection) => Promise<T>): Promise<T> {
  const credentials = new Credentials(options);
  const client = new PatientClient(credentials, { rateLimiter: new RateLimiter(systemClock, QPS, BURST) });
  try {
    return await use({ client, namespace: credentials.namespace });
  } finally {
    client.close();
  }
}
