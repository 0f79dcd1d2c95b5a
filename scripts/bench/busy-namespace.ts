/** One namespace of 10,000 pods and 500 PDBs that hold nodes, whose statuses keep changing with nothing to write. */
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../lib/api.ts";
import { budgetStatus, DO_NOT_DISRUPT } from "../lib/nodes.ts";
import { MAIN, OperatorProcess } from "../lib/operator.ts";
import { removeEvents } from "./copies.ts";
import type { Figures } from "./figures.ts";
import { AGE_SECONDS, Fleet, ONE_TEAM, REPLICAS } from "./fleet.ts";
import { POLICIES, type Rig } from "./rig.ts";

const [NODES, PODS] = [500, 10_000];
const UPDATE_EVERY_MS = 500;
const [WARM_UP_MS, MEASURED_MS] = [5000, 15_000];
const REAL_CHANGES = 5;

export async function busyNamespace(rig: Rig, figures: Figures): Promise<void> {
  const fleet = await Fleet.withNodes(rig, NODES, ONE_TEAM);
  await fleet.growTo(PODS);
  await measure(rig, fleet, figures, { title: "Due nodes only", main: MAIN, allNodes: false });
  await measure(rig, fleet, figures, { title: "With allNodes", main: MAIN, allNodes: true });
  const other = process.env.BENCH_OTHER;
  if (other) await measure(rig, fleet, figures, { title: "The other build", main: other, allNodes: false });
}

async function measure(
  rig: Rig,
  fleet: Fleet,
  figures: Figures,
  { title, main, allNodes }: { title: string; main: string; allNodes: boolean },
): Promise<void> {
  const pdbs = fleet.budgets();
  const operator = await new OperatorProcess(rig.kubeconfig, ["--qps=0"], [process.execPath, main]).ready();
  const spec = { holds: { after: "0s", allNodes }, target: { owner: "Top" } };
  // Each PDB is told, and so is the owner of its pods.
  await rig.timeMirrors(2 * pdbs.length, () => rig.applyPolicy("node-holds", spec));

  const stop = new AbortController();
  const updating = keepUpdating(rig, pdbs, stop.signal);
  await sleep(WARM_UP_MS);
  const cpuSeconds = (): Promise<number> => operator.metric("process_cpu_seconds_total");
  const outcomes = (): Promise<number> => operator.metric("outcomes_total");
  const [outcomesBefore, cpuBefore, startedAt] = [await outcomes(), await cpuSeconds(), performance.now()];
  await sleep(MEASURED_MS);
  figures.add(`${title}: cores`, ((await cpuSeconds()) - cpuBefore) / ((performance.now() - startedAt) / 1000));
  figures.add(`${title}: Events written meanwhile`, (await outcomes()) - outcomesBefore);

  // The first pod of each workload is on a drifted node, so the annotation makes it a new holder.
  const arrivals = await rig.arrivals();
  for (const { metadata } of pdbs.slice(0, REAL_CHANGES)) {
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: `${metadata.name}-pod-00000` } };
    const sentAt = performance.now();
    const toldAt = await arrivals.of(await rig.api.patch(pod, { metadata: DO_NOT_DISRUPT }));
    figures.add(`${title}: seconds until a new holder is told`, (toldAt - sentAt) / 1000);
    await rig.api.patch(pod, { metadata: { annotations: { "karpenter.sh/do-not-disrupt": null } } });
    await sleep(Math.random() * 2000);
  }

  arrivals.stop();
  stop.abort();
  await updating;
  await operator.stop();
  await rig.api.request("DELETE", POLICIES);
  await removeEvents(rig.plane.etcd, "team-");
}

/** Moves the date of each PDB's condition back in turn. The rules read that field, but no Event changes with it. */
async function keepUpdating({ api }: Rig, pdbs: readonly KubeObject[], signal: AbortSignal): Promise<void> {
  for (const pdb of pdbs) {
    if (signal.aborted) return;
    const status = budgetStatus({ pods: REPLICAS, secondsAgo: 2 * AGE_SECONDS });
    await Promise.all([api.patch(pdb, status, "status"), sleep(UPDATE_EVERY_MS)]);
  }
}
