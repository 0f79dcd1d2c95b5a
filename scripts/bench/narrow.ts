/** The `holds` command and the operator's start where few nodes are due, so that most pods matter to no hold. */
import assert from "node:assert/strict";
import { MAIN, type OperatorProcess } from "../lib/operator.ts";
import { output } from "../lib/processes.ts";
import { removeEvents } from "./copies.ts";
import { ROUNDS, type Figures } from "./figures.ts";
import { Fleet, MANY_TEAMS } from "./fleet.ts";
import type { Rig } from "./rig.ts";

const NODES = Number(process.env.BENCH_NODES ?? 1000);
const PODS_PER_NODE = 20;
const DUE_SHARE = 1 / 20;

interface Turn {
  seconds: number;
  /** What both builds must agree on. */
  found: unknown[];
}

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

  const jsonOf = (main: string, flags: string[]): Promise<string> =>
    output(process.execPath, [main, "holds", ...flags, "-o", "json", "--kubeconfig", rig.plane.kubeconfig]);
  const command = async (name: string, main: string, flags: string[]): Promise<Turn> => {
    const [serverBefore, startedAt] = [await rig.apiServerCpuSeconds(), performance.now()];
    const json = await jsonOf(main, flags);
    const seconds = (performance.now() - startedAt) / 1000;
    const holds = holdsIn(json);
    assert.ok(holds.length > 0, `${name} found no hold`);
    figures.add(`${name}: the API server's CPU seconds`, (await rig.apiServerCpuSeconds()) - serverBefore);
    figures.add(`${name}: holds`, holds.length);
    return { seconds, found: holds.map(({ node, holder, cause, pods }) => [node, holder.uid, cause, pods]) };
  };

  await rig.applyPolicy("node-holds", { holds: { after: "0s" } });
  const heldPdbs = new Set(holdsIn(await jsonOf(MAIN, ["-A"])).map(({ holder }) => holder.uid));
  const firstEvent = async (main: string): Promise<Turn> => {
    let operator!: OperatorProcess;
    const { first } = await rig.timeMirrors(heldPdbs.size, () => (operator = rig.operatorAsInItsPod(main)));
    await operator.stop();
    const told = (await rig.api.mirrors()).map(({ involvedObject }) => involvedObject.uid).sort();
    await removeEvents(rig.plane.etcd, "team-");
    return { seconds: first, found: told };
  };

  const trials: Record<string, (name: string, main: string) => Promise<Turn>> = {
    "holds --node": (name, main) => command(name, main, ["--node", fleet.nodeName(0)]),
    "holds --by node": (name, main) => command(name, main, ["--by", "node"]),
    "holds --all-nodes": (name, main) => command(name, main, ["--all-nodes"]),
    "The operator's first Event": (_, main) => firstEvent(main),
  };
  const other = process.env.BENCH_OTHER;
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, trial] of Object.entries(trials)) {
      const ours = await trial(name, MAIN);
      figures.add(`${name}: seconds`, ours.seconds);
      if (!other) continue;
      const theirs = await trial(`${name}, the other build`, other);
      assert.deepEqual(ours.found, theirs.found, `The two builds disagree: ${name}`);
      figures.add(`${name}, the other build: seconds`, theirs.seconds);
      figures.add(`${name}: times as fast as the other build`, theirs.seconds / ours.seconds);
    }
  }
}

function holdsIn(json: string): Hold[] {
  return (JSON.parse(json) as (Hold | { holds: Hold[] })[]).flatMap((it) => ("holds" in it ? it.holds : it));
}
