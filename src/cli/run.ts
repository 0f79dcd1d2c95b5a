import { Credentials } from "../kube/credentials.ts";
import { createLogger, messageOf, Warnings } from "../telemetry/log.ts";
import { keepHeapSmall } from "../runtime/heap.ts";
import { Manager } from "../operator/manager.ts";
import type { RunFlags } from "./run-flags.ts";

/**
 * Runs the operator. SIGINT or SIGTERM lets writes in flight finish and releases the Lease. A second one exits at once.
 */
export async function run(flags: RunFlags): Promise<void> {
  keepHeapSmall();
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => {
      stop.abort();
    });
  }

  const log = createLogger(flags.logLevel);
  const warnings = new Warnings(log);
  const credentials = new Credentials(flags, (error) => {
    warnings.warn("credentials", {}, `The last credentials stay in use. ${messageOf(error)}`);
  });
  // Fail at once if the credentials cannot be loaded. At startup that is a configuration error, not an outage.
  await credentials.get();

  await new Manager(credentials, flags, log).run(stop.signal);
}
