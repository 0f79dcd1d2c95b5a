/** Whether a source costs more CPU in a cluster with more teams, each of which has a policy of its own. */
import type { KubeObject } from "../lib/api.ts";
import { createTeams, namespacesOf, sourcesFor } from "../lib/neighbours.ts";
import { median, ROUNDS, type Figures } from "./figures.ts";
import type { Rig } from "./rig.ts";
import { clearEvents, levelOff, secondsToMirror, withLeader } from "./trial.ts";

export async function teams(rig: Rig, figures: Figures): Promise<void> {
  const medianMs = async (pods: readonly KubeObject[]): Promise<number> => {
    const namespaces = namespacesOf(pods);
    const costs: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      await withLeader(rig, namespaces.length, async (operator) => {
        const cpuSeconds = (): Promise<number> => operator.metric("process_cpu_seconds_total");
        const cpuAtRest = (): Promise<number> => levelOff(cpuSeconds, 0.05).then(cpuSeconds);
        const before = await cpuAtRest();
        const seconds = await secondsToMirror(rig, sourcesFor(pods), pods);
        const ms = seconds === Infinity ? Infinity : (1000 * ((await cpuAtRest()) - before)) / pods.length;
        costs.push(ms);
        figures.add(
          `CPU ms for each of ${pods.length.toLocaleString("en")} sources, with ${namespaces.length} teams`,
          ms,
        );
      });
      await clearEvents(rig, ["default", ...namespaces]);
    }
    return median(costs);
  };

  const few = await createTeams(rig.api, 20);
  const small = await medianMs(few);
  const large = await medianMs([...few, ...(await createTeams(rig.api, 180, 20))]);
  figures.add("With ten times the sources and teams, a source costs this many times as much", large / small);
}
