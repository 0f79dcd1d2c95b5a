/** Connects a one-off command, such as `holds` or `report`, to the API server. */
import { Client } from "../kube/client.ts";
import { Credentials } from "../kube/credentials.ts";
import { isBusy } from "../kube/errors.ts";
import type { KubeconfigOptions } from "../kube/kubeconfig.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import { systemClock } from "../runtime/clock.ts";
import { warn } from "./output/terminal.ts";

export interface Connection {
  client: Client;
  /** The namespace of the kubeconfig context. */
  namespace: string;
}

const QPS = 50;
const BURST = 100;

export async function withCluster<T>(options: KubeconfigOptions, use: (to: Connection) => Promise<T>): Promise<T> {
  const credentials = new Credentials(options);
  const warned = new Set<string>();
  const client = new Client(credentials, {
    rateLimiter: new RateLimiter(systemClock, QPS, BURST),
    // Unlike the operator, a command has no work queue to retry from, so the client retries when the server is busy.
    retries: isBusy,
    onWarning(text): void {
      if (!warned.has(text)) warn("warning", text);
      warned.add(text);
    },
  });
  try {
    return await use({ client, namespace: credentials.namespace });
  } finally {
    client.close();
  }
}
