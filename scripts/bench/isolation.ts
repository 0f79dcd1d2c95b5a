/** What one tenant's trouble costs the others, and the operator's memory, at the Deployment's flags. */
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../lib/eventually.ts";
import { observeLease } from "../lib/lease.ts";
import {
  aQuadraticSource,
  aSourceNaming,
  createHangingTenants,
  createLabelledPods,
  createSharedNode,
  createSlowTenant,
  createTeams,
  namespacesOf,
  ON_NODE_POLICY,
  QUADRATIC_POLICY,
  sourcesFor,
} from "../lib/neighbours.ts";
import { ROUNDS, type Figures } from "./figures.ts";
import { peakMiB, type Rig } from "./rig.ts";
import { bystanderWait, clearEvents, comeToRest, levelOff, secondsToMirror, withLeader } from "./trial.ts";

const LEASE_KEPT = "Lease kept: 1 for yes, 0 for no";

export async function slowTenant(rig: Rig, figures: Figures): Promise<void> {
  const { pods, webhook } = await createSlowTenant(rig.plane);
  await rig.applyPolicy();
  for (let round = 0; round < ROUNDS; round++) {
    await withLeader(rig, 1, async (operator) => {
      const waiting = (): Promise<number> => operator.metric("queue_depth");
      const shed = (): Promise<number> => operator.metric("outcomes_total", { outcome: "Shed" });
      // Each reason makes another mirror on each of the 100 pods.
      await rig.api.createAll(Array.from({ length: 220 }, (_, at) => aSourceNaming(pods, `Blocked${at}`)));
      await eventually(() => {
        if (webhook.holding === 0) throw new Error("No write has reached the webhook");
      });
      await levelOff(async () => (await waiting()) + (await shed()), 100);

      figures.add("Seconds that another tenant waits behind 22,000 writes of 2 s", await bystanderWait(rig, 5));
      figures.add("Mirrors in the queue then", await waiting());
      figures.add("Shed by then", await shed());
      figures.add("Peak MiB", await peakMiB(operator.child.pid));
    });
    await clearEvents(rig, ["default", ...namespacesOf(pods)]);
  }
  webhook.close();
}

export async function hangingTenants(rig: Rig, figures: Figures): Promise<void> {
  const { pods, webhook } = await createHangingTenants(rig.plane);
  const namespaces = namespacesOf(pods);
  await rig.applyPolicy();
  for (let round = 0; round < ROUNDS; round++) {
    await withLeader(rig, 1, async () => {
      await rig.api.createAll(sourcesFor(pods));
      figures.add("Seconds that a healthy tenant waits as 60 namespaces begin to hang", await bystanderWait(rig));
      // By now the first writes have timed out, and are being retried.
      await sleep(15_000);
      figures.add("Seconds that one waits while the hanging writes are retried", await bystanderWait(rig, 5));
    });
    await clearEvents(rig, ["default", ...namespaces]);
  }
  webhook.close();
}

export async function manyLabels(rig: Rig, figures: Figures): Promise<void> {
  const named = (await createLabelledPods(rig.api, 100)).slice(0, 3);
  await rig.applyPolicy();
  for (let round = 0; round < ROUNDS; round++) {
    for (const when of ["3 of 100 pods with 25,000 labels are named", "After a restart"]) {
      await withLeader(rig, 1, async (operator) => {
        // After the restart the first sources are still there. These ask for new mirrors, to show that it works.
        const sources = sourcesFor(named, when === "After a restart" ? "StillBlocked" : "Blocked");
        figures.add(`${when}: seconds`, await secondsToMirror(rig, sources, named));
        await comeToRest(rig, operator);
        figures.add(`${when}: peak MiB`, await peakMiB(operator.child.pid));
      });
    }
    await clearEvents(rig, ["default", ...namespacesOf(named)]);
  }
}

export async function largeAnnotations(rig: Rig, figures: Figures): Promise<void> {
  const { annotated, other, interruption } = await createSharedNode(rig.api);
  await rig.applyPolicy("bench", ON_NODE_POLICY);
  for (let round = 0; round < ROUNDS; round++) {
    await withLeader(rig, 1, async (operator) => {
      const seconds = await secondsToMirror(rig, [interruption()], [other]);
      figures.add("Seconds that a tenant waits on a node with 24 annotations of 250 KB", seconds);
      await comeToRest(rig, operator);
      figures.add("Peak MiB", await peakMiB(operator.child.pid));
    });
    await clearEvents(rig, ["default", ...namespacesOf([...annotated, other])]);
  }
}

export async function slowPattern(rig: Rig, figures: Figures): Promise<void> {
  await rig.applyPolicy("bench", QUADRATIC_POLICY);
  for (let round = 0; round < ROUNDS; round++) {
    await withLeader(rig, 1, async (operator) => {
      const leaseWasKept = await observeLease(rig.api, operator);
      for (const [name, length] of Object.entries({ "a message": 1, "10 messages": 10 })) {
        await rig.api.createAll(Array.from({ length }, aQuadraticSource));
        figures.add(`Seconds that another tenant waits behind ${name} of 900 slow matches`, await bystanderWait(rig));
      }
      figures.add(LEASE_KEPT, Number(await leaseWasKept()));
    });
    await clearEvents(rig, ["default"]);
  }
}

export async function wideSource(rig: Rig, figures: Figures): Promise<void> {
  const pods = await createTeams(rig.api, 200);
  for (let round = 0; round < ROUNDS; round++) {
    await withLeader(rig, 200, async (operator) => {
      const leaseWasKept = await observeLease(rig.api, operator);
      const seconds = await secondsToMirror(rig, [aSourceNaming(pods)], pods);
      figures.add("Seconds to mirror one source onto 1,000 pods, under 200 policies", seconds);
      figures.add(LEASE_KEPT, Number(await leaseWasKept()));
      figures.add("Peak MiB", await peakMiB(operator.child.pid));
    });
    await clearEvents(rig, ["default", ...namespacesOf(pods)]);
  }
}
