/** Holds in a large cluster, at default flags. */
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { budgetStatus } from "../lib/nodes.ts";
import { MAIN, type OperatorProcess } from "../lib/operator.ts";
import { exitCodeOf, output, start } from "../lib/processes.ts";
import { PodChurn } from "./churn.ts";
import { removeEvents } from "./copies.ts";
import { quantile, type Figures } from "./figures.ts";
import { AGE_SECONDS, Fleet, NODES, REPLICAS } from "./fleet.ts";
import { peakMiB, POLICIES, Rig } from "./rig.ts";

const MOST_PODS = Number(process.env.BENCH_PODS ?? 30 * NODES);
const CHANGES = 160;
/** The settling time of a policy with `holds.after: 0s`. */
const SETTLING_SECONDS = 5;
const CHURN_SECONDS = 15;
/** The defaults of --qps and --burst. */
const [QPS, BURST] = [100, 200];

type Add = (name: string, value: number) => void;

/** Both scenarios use it, so that the second only has to add pods. It lasts until the benchmark exits. */
let staged: Promise<[Rig, Fleet]> | undefined;

async function stage(pods: number, figures: Figures): Promise<[Rig, Fleet]> {
  const startedAt = performance.now();
  const [rig, fleet] = await (staged ??= Rig.start().then(async (it) => [it, await Fleet.withNodes(it, NODES)]));
  if (fleet.pods > pods) throw new Error("The cluster only grows, so name holds before scale");
  await fleet.growTo(pods);
  figures.add("Nodes", fleet.nodes);
  figures.add("Pods", fleet.pods);
  figures.add("KiB of one pod", JSON.stringify((await rig.api.list("/api/v1/pods?limit=1"))[0]).length / 1024);
  figures.add("Seconds to stage them", (performance.now() - startedAt) / 1000);
  return [rig, fleet];
}

export async function holds(figures: Figures): Promise<void> {
  const [rig, fleet] = await stage(8 * NODES, figures);

  await onceTold(rig, fleet, false, figures, async (_, add) => {
    const churn = new PodChurn(rig.api, fleet.namespaces);
    add(
      "seconds within which 99% of changes reach their Event once settled",
      quantile(await changeDelays(rig, fleet), 0.99),
    );
    await churn.stop();
  });

  await onceTold(rig, fleet, true, figures, async (operator, add) => {
    let written = 0;
    const stop = await rig.api.watch("/api/v1/events?labelSelector=eventmirror.dev/policy", () => written++);
    const startedAt = performance.now();
    const churn = new PodChurn(rig.api, fleet.namespaces);
    await sleep(CHURN_SECONDS * 1000);
    await churn.stop();
    // The operator has nothing to do meanwhile, which is what we are here to see.
    await commands(rig, figures);
    stop();
    add("seconds in a steady cluster, at first with other pods' churn", (performance.now() - startedAt) / 1000);
    add("Events written meanwhile", written);
    add("series", (await operator.metrics()).split("\n").filter((line) => /^\w/.test(line)).length);
  });
}

/** The most pods that Kubernetes supports. */
export async function scale(figures: Figures): Promise<void> {
  await onceTold(...(await stage(MOST_PODS, figures)), false, figures);
}

/** Runs `use` beside a new operator that has told every holder and owner, and leaves the cluster as it was. */
async function onceTold(
  rig: Rig,
  fleet: Fleet,
  allNodes: boolean,
  figures: Figures,
  use?: (operator: OperatorProcess, add: Add) => Promise<void>,
): Promise<void> {
  const add: Add = (name, value) => {
    figures.add(`${allNodes ? "With allNodes" : "Due nodes only"}: ${name}`, value);
  };
  // Each budget, and the owner of its pods.
  const events = 2 * fleet.budgets(allNodes).length;
  await rig.plane.kubectl(["apply", "-f", "manifests/policies/karpenter.yaml"]);
  await rig.applyPolicy("node-holds", { holds: { after: "0s", allNodes }, target: { owner: "Top" } });
  let operator!: OperatorProcess;
  // As Prometheus would, only more often.
  const scraper = setInterval(() => void operator.metrics().catch(() => undefined), 5000);
  const { first, last } = await rig.timeMirrors(events, () => (operator = rig.operatorAsInItsPod()));
  add("Events", events);
  add("seconds from the operator's start until the first is written", first);
  add("seconds until every holder and owner is told", last);
  const requests = (verb: string): Promise<number> => operator.metric("api_requests_total", { verb });
  add("of those, seconds that --qps takes", ((await requests("get")) + (await requests("create")) - BURST) / QPS);
  add("CPU seconds until then", await operator.metric("process_cpu_seconds_total"));

  await use?.(operator, add);
  add("peak MiB", await peakMiB(operator.child.pid));
  clearInterval(scraper);
  await operator.stop();
  await rig.api.request("DELETE", POLICIES);
  await removeEvents(rig.plane.etcd, "team-");
}

/**
 * Ten PDBs change each second: every other one lets go, and the rest get a new text. Returns the seconds until each
 * Event was written, less the time for which the operator deliberately lets a change settle.
 */
async function changeDelays(rig: Rig, fleet: Fleet): Promise<number[]> {
  const all = fleet.budgets();
  const some = all.filter((_, at) => at % Math.ceil(all.length / CHANGES) === 0);
  const budgets = await Promise.all(some.map((budget) => rig.api.get(budget)));
  const arrivals = await rig.arrivals();
  const delays: Promise<number>[] = [];
  for (const [at, budget] of budgets.entries()) {
    const sentAt = performance.now();
    const status = budgetStatus({ pods: REPLICAS, desired: at % 2 === 0 ? REPLICAS - 1 : REPLICAS + 1 });
    delays.push(
      rig.api
        .patch(budget, status, "status")
        .then(async () => ((await arrivals.of(budget)) - sentAt) / 1000 - SETTLING_SECONDS),
    );
    await sleep(100);
  }
  const seconds = await Promise.all(delays).finally(arrivals.stop);
  for (const budget of budgets)
    await rig.api.patch(budget, budgetStatus({ pods: REPLICAS, secondsAgo: AGE_SECONDS }), "status");
  return seconds;
}

async function commands({ plane }: Rig, figures: Figures): Promise<void> {
  const kubeconfig = ["--kubeconfig", plane.kubeconfig];
  let startedAt = performance.now();
  const table = await output(process.execPath, [MAIN, "holds", "--by", "node", ...kubeconfig]);
  figures.add("holds --by node: seconds", (performance.now() - startedAt) / 1000);
  figures.add("holds --by node: lines", table.trimEnd().split("\n").length);

  const get = ["get", "nodes,nodeclaims,nodepools,pods,pdb", "-A", "-o", "json", "--cache-dir", plane.folder];
  startedAt = performance.now();
  const kubectl = start(path.join(plane.binaries, "kubectl"), [...get, ...kubeconfig], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  if ((await exitCodeOf(kubectl)) !== 0) throw new Error("kubectl get failed");
  figures.add("kubectl get -o json of the same objects: seconds", (performance.now() - startedAt) / 1000);
}
