/** The steps of a round in which the operator may stall. A wait that never ends is a figure too: Infinity. */
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeEvent, KubeObject } from "../lib/api.ts";
import { eventually } from "../lib/eventually.ts";
import { LEASES } from "../lib/lease.ts";
import { createBystander, namespacesOf, sourcesFor } from "../lib/neighbours.ts";
import type { OperatorProcess } from "../lib/operator.ts";
import type { Rig } from "./rig.ts";

const PATIENCE_MS = 1000 * Number(process.env.BENCH_PATIENCE ?? 60);

/** Runs `use` beside a new operator with the Deployment's flags, once that many policies are ready. */
export async function withLeader(
  rig: Rig,
  policies: number,
  use: (operator: OperatorProcess) => Promise<void>,
): Promise<void> {
  const operator = await rig.operator("--leader-elect");
  try {
    await eventually(
      async () => {
        if ((await operator.metric("policy_ready")) < policies) throw new Error("The policies are not ready");
      },
      120_000,
      200,
    );
    await use(await operator.ready());
  } finally {
    // One that is blocked would not hear SIGTERM. The next need not wait for its Lease to expire.
    await operator.stop("SIGKILL");
    await rig.api.request("DELETE", LEASES);
  }
}

/** Seconds from sending the sources until each target has a new mirror. */
export async function secondsToMirror(
  rig: Rig,
  sources: readonly KubeEvent[],
  targets: readonly KubeObject[],
): Promise<number> {
  const namespaces = namespacesOf(targets);
  const arrivals = await rig.arrivals(namespaces.length === 1 ? namespaces[0] : undefined);
  const sentAt = performance.now();
  await rig.api.createAll(sources);
  const seenAt = await Promise.race([
    Promise.all(targets.map(arrivals.of)),
    sleep(PATIENCE_MS, [Infinity], { ref: false }),
  ]);
  arrivals.stop();
  return (Math.max(...seenAt) - sentAt) / 1000;
}

/** Seconds that a new tenant waits for a mirror. With several, half a second apart, it is the longest wait. */
export async function bystanderWait(rig: Rig, bystanders = 1): Promise<number> {
  const waits = Array.from({ length: bystanders }, async (_, at) => {
    await sleep(500 * at);
    const pods = [await createBystander(rig.api)];
    return secondsToMirror(rig, sourcesFor(pods), pods);
  });
  return Math.max(...(await Promise.all(waits)));
}

/** Unlike `Rig.clearMirrors`, it leaves the policies. */
export async function clearEvents(rig: Rig, namespaces: readonly string[]): Promise<void> {
  await Promise.all(namespaces.map((name) => rig.api.request("DELETE", `/api/v1/namespaces/${name}/events`)));
}

/** Waits until a total of the operator's grows by less than `perSecond`, or patience runs out. */
export async function levelOff(total: () => Promise<number>, perSecond: number): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let before = await total(); performance.now() < deadline;) {
    await sleep(1000);
    const after = await total();
    if (after - before < perSecond) return;
    before = after;
  }
}

/** An operator can be idle while the API server prepares a long list for it, so both must be. */
export function comeToRest(rig: Rig, operator: OperatorProcess): Promise<void> {
  return levelOff(
    async () => (await rig.apiServerCpuSeconds()) + (await operator.metric("process_cpu_seconds_total")),
    0.2,
  );
}
