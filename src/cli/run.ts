import { Credentials } from "../kube/credentials.ts";
import { createLogger, messageOf, Warnings } from "../telemetry/log.ts";
import { keepHeapSmall } from "./heap.ts";
import { Manager } from "../operator/manager.ts";
import type { RunFlags } from "./run-flags.ts";

/** The first SIGINT or SIGTERM lets the writes under way end and releases the Lease. A second ends the process. */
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
  // Credentials that do not work at the start are a mistake to report, not an outage to sit out.
  await credentials.get();

  const options = {
    ...flags,
    resyncIntervalMs: flags.resyncInterval,
    metricsAddress: flags.metricsBindAddress || undefined,
    healthAddress: flags.healthProbeBindAddress || undefined,
  };
  await new Manager(credentials, options, log).run(stop.signal);
}
