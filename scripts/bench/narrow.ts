/** The `holds` command where few nodes are due, so that it needs only a small part of the pods. */
import assert from "node:assert/strict";
import { MAIN } from "../lib/operator.ts";
import { output } from "../lib/processes.ts";
import { ROUNDS, type Figures } from "./figures.ts";
import { Fleet, MANY_TEAMS } from "./fleet.ts";
import type { Rig } from "./rig.ts";

const NODES = Number(process.env.BENCH_NODES ?? 1000);
const PODS_PER_NODE = 20;
const DUE_SHARE = 1 / 20;

interface Hold {
  node: string;
  holder: { uid: string };
  cause: string;
  pods: string[];
}

/** `BENCH_OTHER` names another build's dist/main.js, which takes turns with this one and must find the same holds. */
export async function narrow(rig: Rig, figures: Figures): Promise<void> {
  // A workload's pods are on neighbouring nodes. Every pod on a due node is held by its PDB.
  const layout = { ...MANY_TEAMS, isHolding: () => true, isDrifted: (node: number) => node < NODES * DUE_SHARE };
  const fleet = await Fleet.withNodes(rig, NODES, layout);
  await fleet.growTo(NODES * PODS_PER_NODE);
  figures.add("Nodes", fleet.nodes);
  figures.add("Pods", fleet.pods);

  const timed = async (name: string, main: string, flags: string[]): Promise<{ seconds: number; holds: unknown[] }> => {
    const [serverBefore, startedAt] = [await rig.apiServerCpuSeconds(), performance.now()];
    const json = await output(process.execPath, [
      main,
      "holds",
      ...flags,
      "-o",
      "json",
      "--kubeconfig",
      rig.plane.kubeconfig,
    ]);
    const seconds = (performance.now() - startedAt) / 1000;
    const holds = (JSON.parse(json) as (Hold | { holds: Hold[] })[]).flatMap((it) => ("holds" in it ? it.holds : it));
    assert.ok(holds.length > 0, `${name} found no hold`);
    figures.add(`${name}: seconds`, seconds);
    figures.add(`${name}: the API server's CPU seconds`, (await rig.apiServerCpuSeconds()) - serverBefore);
    figures.add(`${name}: holds`, holds.length);
    return { seconds, holds: holds.map(({ node, holder, cause, pods }) => [node, holder.uid, cause, pods]) };
  };

  const other = process.env.BENCH_OTHER;
  const questions = { "holds --node": ["--node", fleet.nodeName(0)], "holds --by node": ["--by", "node"] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, flags] of Object.entries(questions)) {
      const ours = await timed(name, MAIN, flags);
      if (!other) continue;
      const theirs = await timed(`${name}, the other build`, other, flags);
      assert.deepEqual(ours.holds, theirs.holds, `The two builds disagree on ${name}`);
      figures.add(`${name}: times as fast as the other build`, theirs.seconds / ours.seconds);
    }
  }
}
