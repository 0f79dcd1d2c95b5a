/** Random faults on two replicas, with sources arriving throughout. The seed fixes the faults, not their timing. */
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import type { ControlPlane } from "./control-plane.ts";
import { eventually } from "./eventually.ts";
import { EAGER_HOLDS, HoldTraffic } from "./hold-traffic.ts";
import { aPolicy } from "./objects.ts";
import { OperatorProcess } from "./operator.ts";
import { stop } from "./processes.ts";
import { FaultProxy, type Fault } from "./proxy.ts";
import { EAGER_POLICY, Traffic } from "./traffic.ts";

export interface ChaosOptions {
  seed: number;
  faults: number;
  log: (line: string) => void;
}

interface Stage {
  plane: ControlPlane;
  proxy: FaultProxy;
  traffic: Traffic;
  /** From 0 to 1: how long or how hard. */
  strength: number;
  leader: () => Promise<OperatorProcess>;
  replace: (replica: OperatorProcess, signal: NodeJS.Signals) => Promise<void>;
}

/** For up to 2 s, two requests in three get this answer. */
function answering(fault: Fault): (stage: Stage) => Promise<void> {
  return async ({ proxy, strength }) => {
    let count = 0;
    proxy.rule = (): Fault | undefined => (count++ % 3 === 2 ? undefined : fault);
    await sleep(300 + 1700 * strength);
    proxy.rule = undefined;
  };
}

const FAULTS: Record<string, (stage: Stage) => Promise<void> | void> = {
  "kill -9 the leader": async ({ leader, replace }) => replace(await leader(), "SIGKILL"),
  "stop the leader": async ({ leader, replace }) => replace(await leader(), "SIGTERM"),
  "pause the leader": async ({ leader, strength }) => {
    const { child } = await leader();
    child.kill("SIGSTOP");
    // Sometimes for less than the Lease, and sometimes for more.
    await sleep(22_000 * strength);
    child.kill("SIGCONT");
  },
  cut: ({ proxy }) => {
    proxy.cut();
  },
  "410": ({ proxy }) => {
    proxy.expireWatches();
  },
  "429": answering({ status: 429 }),
  "429 with Retry-After": answering({ status: 429, retryAfter: 1 }),
  "503": answering({ status: 503 }),
  "401": answering({ status: 401 }),
  "lost answers": answering("lose-answer"),
  "delete mirrors": async ({ plane: { api }, traffic }) => {
    // Not the Events of holds, which only a resync brings back, and which are the record of who was told.
    const mirrors = (await api.mirrors()).filter(({ reason }) => reason === "DisruptionBlocked");
    for (const mirror of mirrors.filter((_, at) => at % 50 === 0)) {
      await api.delete(mirror);
      traffic.repeatFor(mirror.involvedObject);
    }
  },
  silence: async ({ proxy, strength }) => {
    proxy.silence();
    await sleep(5000 * strength);
  },
  "restart the API server": async ({ plane }) => {
    await stop(plane.apiServer);
    await plane.startApiServer();
  },
};

/** Throws unless every source ends with exactly one mirror that has its count, and every hold was told and ended once. */
export async function chaos(
  plane: ControlPlane,
  { seed, faults, log }: ChaosOptions,
): Promise<{ kinds: Record<string, number>; sources: number; holds: number }> {
  // Deck after shuffled deck, so that even a short run has nearly every kind.
  const names = Object.keys(FAULTS);
  const decks = fc.sample(fc.shuffledSubarray(names, { minLength: names.length }), {
    seed,
    numRuns: Math.ceil(faults / names.length),
  });
  const strengths = fc.sample(fc.noBias(fc.nat(100)), { seed, numRuns: faults });

  const policy = await plane.api.create(aPolicy("chaos", EAGER_POLICY));
  const holdsPolicy = await plane.api.create(aPolicy("chaos-holds", EAGER_HOLDS));
  const proxy = await FaultProxy.start(plane);
  const kubeconfig = await plane.operatorKubeconfig(proxy.port);
  // With no resync, which would mend a loss before the check could see it.
  const launch = (): OperatorProcess => new OperatorProcess(kubeconfig, ["--leader-elect", "--resync-interval=24h"]);
  const replicas = new Set([launch(), launch()]);
  const traffic = new Traffic(plane.api, 150);
  const holds = new HoldTraffic(plane.api);

  const requireNoCrash = (): void => {
    for (const { child, stderr } of replicas)
      if (child.exitCode !== null) throw new Error(`A replica crashed: ${stderr}`);
  };
  const leader = (): Promise<OperatorProcess> =>
    eventually(
      async () => {
        requireNoCrash();
        for (const replica of replicas) if ((await replica.metric("leader")) === 1) return replica;
        throw new Error("No replica leads");
      },
      90_000,
      200,
    );
  const replace = async (replica: OperatorProcess, signal: NodeJS.Signals): Promise<void> => {
    await replica.stop(signal);
    replicas.delete(replica);
    replicas.add(launch());
  };

  const kinds: Record<string, number> = {};
  try {
    await traffic.flowing();
    for (const [at, name] of decks.flat().slice(0, faults).entries()) {
      // A fault with nobody at work would test nothing.
      await leader();
      log(`${at + 1}/${faults} ${name} (${traffic.size} sources so far)`);
      await FAULTS[name]?.({ plane, proxy, traffic, leader, replace, strength: (strengths[at] ?? 0) / 100 });
      kinds[name] = (kinds[name] ?? 0) + 1;
      await traffic.more(2);
    }
    await holds.verify(180_000);
    await traffic.verify(180_000);
    requireNoCrash();
    return { kinds, sources: traffic.size, holds: holds.size };
  } finally {
    await Promise.allSettled([traffic.stop(), holds.stop()]);
    for (const replica of replicas) await replica.stop("SIGKILL");
    proxy.close();
    await plane.api.delete(policy);
    await plane.api.delete(holdsPolicy);
  }
}
