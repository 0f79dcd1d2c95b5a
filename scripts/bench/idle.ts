/** The state Underutilized in a large cluster, in which PDBs pin every node and each node's pods would fit elsewhere. */
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../lib/eventually.ts";
import { LEASES } from "../lib/lease.ts";
import { MAIN, type OperatorProcess } from "../lib/operator.ts";
import { output } from "../lib/processes.ts";
import { PodChurn } from "./churn.ts";
import { median, type Figures } from "./figures.ts";
import { Fleet, NODES, NONE_DRIFTED } from "./fleet.ts";
import { peakMiB, type Rig } from "./rig.ts";

const COMMAND_RUNS = 3;

export async function idleNodes(rig: Rig, figures: Figures): Promise<void> {
  const fleet = await Fleet.withNodes(rig, NODES, NONE_DRIFTED);
  await fleet.growTo(8 * NODES);
  figures.add("Nodes", fleet.nodes);
  figures.add("Pods", fleet.pods);

  // The operator logs the CPU time of each round at the debug level.
  const operator = await rig.operator("--leader-elect", "--log-level=debug");
  const renewedAt: number[] = [];
  const stopWatchingLease = await rig.api.watch(LEASES, () => renewedAt.push(performance.now()));
  const scraper = setInterval(() => void operator.metrics().catch(() => undefined), 5000);
  const states = ["Draining", "Drifted", "Cordoned", "Expiring", "Underutilized"];
  const spec = { holds: { states, underutilizedAfter: "0s" }, target: { owner: "Top" } };
  const { last } = await rig.timeMirrors(fleet.budgets().length, () => rig.applyPolicy("node-holds", spec));
  figures.add("Seconds until every PDB is told", last);
  figures.add("Idle cores held", await operator.metric("held_idle_resources", { resource: "cpu" }));

  let written = 0;
  const stopCounting = await rig.api.watch("/api/v1/events?labelSelector=eventmirror.dev/policy", () => written++);
  const [startedAt, roundsBefore] = [performance.now(), roundsOf(operator).length];
  const churn = new PodChurn(rig.api, fleet.namespaces, (at) => fleet.nodeName(at));
  await eventually(
    () => {
      if (roundsOf(operator).length === roundsBefore) throw new Error("No further round of packing has ended");
    },
    180_000,
    500,
  );
  // Time for the namespaces to be reconciled with that round's figures.
  await sleep(5000);
  await churn.stop();
  stopCounting();
  stopWatchingLease();
  figures.add("Seconds in which other pods came and went, across a round", (performance.now() - startedAt) / 1000);
  figures.add("Events written meanwhile (goal: 0)", written);
  for (const { nodes, cpuMs } of roundsOf(operator)) {
    figures.add("Nodes packed in a round", nodes);
    figures.add("CPU seconds of a round (goal: under 2)", cpuMs / 1000);
  }
  const gaps = renewedAt.map((at, index) => at - (renewedAt[index - 1] ?? at));
  figures.add("Longest gap between Lease renewals, in seconds (it is lost at 10)", Math.max(...gaps) / 1000);
  figures.add("Peak MiB (goal: 220)", await peakMiB(operator.child.pid));
  clearInterval(scraper);
  await operator.stop();

  await compareCommands(rig, figures);
}

function roundsOf({ logs }: OperatorProcess): { nodes: number; cpuMs: number }[] {
  return logs
    .filter((line) => "cpuMs" in line)
    .map(({ nodes, cpuMs }) => ({ nodes: Number(nodes), cpuMs: Number(cpuMs) }));
}

async function compareCommands({ plane }: Rig, figures: Figures): Promise<void> {
  const secondsOf = async (flag: string): Promise<number> => {
    const startedAt = performance.now();
    await output(process.execPath, [MAIN, "holds", "-A", flag, "--kubeconfig", plane.kubeconfig]);
    const seconds = (performance.now() - startedAt) / 1000;
    figures.add(`holds -A ${flag}: seconds`, seconds);
    return seconds;
  };
  const ratios: number[] = [];
  for (let run = 0; run < COMMAND_RUNS; run++) {
    ratios.push((await secondsOf("--consolidation")) / (await secondsOf("--all-nodes")));
  }
  figures.add("The first as a multiple of the second (goal: 1.5)", median(ratios));
}
