/** The stock operator's rate and delay, measured as ours are. */
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT, start, stop } from "../lib/processes.ts";
import { BACKLOG, bareSeconds, DELAYS, medianDelaysMs } from "./bare.ts";
import { ROUNDS, type Figures } from "./figures.ts";
import { peakMiB, type Rig } from "./rig.ts";

async function stockOperator({ kubeconfig }: Rig): Promise<ChildProcess> {
  const child = start(process.execPath, ["scripts/bench/stock-operator.js", kubeconfig], {
    cwd: ROOT,
    stdio: ["ignore", "pipe", "inherit"],
  });
  if (child.stdout) await once(child.stdout, "data");
  return child;
}

export async function stock(rig: Rig, figures: Figures): Promise<void> {
  const [bystanders, pods] = [await rig.pods("bare", DELAYS, 20), await rig.pods("team", BACKLOG, 20)];

  for (let round = 0; round < ROUNDS; round++) {
    const operator = await stockOperator(rig);
    operator.kill("SIGUSR2");
    await sleep(1000);
    const { bare, mirror } = await medianDelaysMs(rig, pods.slice(0, DELAYS), bystanders);
    figures.add("Stock operator: delay in bare writes", mirror / bare);
    await stop(operator);
    await rig.clearMirrors();
    await rig.api.request("DELETE", "/api/v1/namespaces/default/events");
  }

  await rig.block(pods);
  // Warms the API server and the bare client.
  await bareSeconds(rig, pods);
  for (let round = 0; round < ROUNDS; round++) {
    await rig.clearMirrors();
    const limit = await bareSeconds(rig, pods);
    figures.add("The limit: a bare client's Events a second", BACKLOG / limit);

    await rig.clearMirrors();
    const operator = await stockOperator(rig);
    const seconds = await rig.timeMirrors(BACKLOG, () => operator.kill("SIGUSR2"));
    figures.add("Stock operator: share of the limit", limit / seconds);
    figures.add("Stock operator: peak MiB", await peakMiB(operator.pid));
    await stop(operator);
  }
}
