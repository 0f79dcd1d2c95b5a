/** Connects a one-off command, such as `holds` or `report`, to the API server. */
import { setMaxListeners } from "node:events";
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
/** `holds` makes a small list for each due node and each namespace that holds one, a few at a time. */
const BURST = 300;

export async function withCluster<T>(options: KubeconfigOptions, use: (to: Connection) => Promise<T>): Promise<T> {
  const credentials = new Credentials(options);
  const warned = new Set<string>();
  const done = new AbortController();
  // Every request that waits for the rate limiter listens to the signal, and Node would warn of more than ten.
  setMaxListeners(0, done.signal);
  const client = new Client(credentials, {
    signal: done.signal,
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
    // If one list has failed, those beside it must not go on to their next page.
    done.abort();
    client.close();
  }
}
