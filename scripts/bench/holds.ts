/** Holds in a large cluster and in one a tenth of its size, at default flags. */
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../lib/api.ts";
import { eventually } from "../lib/eventually.ts";
import { aDriftedClaim, aNode, budgetStatus, judgedBudget } from "../lib/nodes.ts";
import { aCustomKind, aNamespace, aNodeClaim } from "../lib/objects.ts";
import { MAIN } from "../lib/operator.ts";
import { exitCodeOf, start } from "../lib/processes.ts";
import { aReplica, PodChurn } from "./churn.ts";
import { quantile, type Figures } from "./figures.ts";
import { idle, peakMiB, Rig } from "./rig.ts";

const CHANGES = 200;
const REST_SECONDS = 45;
const POD_BYTES = 8 * 1024;

export async function holds(figures: Figures): Promise<void> {
  for (const nodes of [500, 5000]) {
    await Rig.use((rig) =>
      measure(rig, nodes, (name, value) => {
        figures.add(`${nodes.toLocaleString("en")} nodes: ${name}`, value);
      }),
    );
  }
}

async function measure(rig: Rig, nodes: number, add: (name: string, value: number) => void): Promise<void> {
  const budgets = await populate(rig, nodes);
  const [pod] = await rig.api.list("/api/v1/pods?limit=1");
  add("KiB of one pod", JSON.stringify(pod).length / 1024);

  const operator = await rig.operator();
  const startedAt = performance.now();
  await rig.plane.kubectl(["apply", "-f", "manifests/policies/karpenter.yaml"]);
  await rig.applyPolicy("node-holds", { holds: { after: "0s" }, target: { owner: "Top" } });
  // Each budget, and the owner of its pods. Eight scrapes a second of so many series would cost memory of their own.
  await idle(operator, 2 * budgets.length, nodes > 500 ? 5000 : 500);
  add("seconds until every holder and owner is told", (performance.now() - startedAt) / 1000);
  add("CPU seconds until then", await operator.metric("process_cpu_seconds_total"));
  add("held nodes, summed over the namespaces", await operator.metric("held_nodes"));

  // Past the write of lastMirrorTime.
  await sleep(11_000);
  const requests = (): Promise<number[]> =>
    Promise.all(
      [{}, { verb: "watch" }, { verb: "list" }].map((labels) =>
        operator.metric("api_requests_total", labels as Record<string, string>),
      ),
    );
  const before = await requests();
  await sleep(REST_SECONDS * 1000);
  const [all = 0, watches = 0, lists = 0] = (await requests()).map((count, at) => count - (before[at] ?? 0));
  add(`watches in ${REST_SECONDS} s at rest`, watches);
  add("checks on versions meanwhile", lists);
  add("other requests meanwhile", all - watches - lists);

  const churn = new PodChurn(rig.api, [...new Set(budgets.map(({ metadata }) => metadata.namespace ?? ""))]);
  add("seconds within which 99% of changes reach their Event", quantile(await changeDelays(rig, budgets), 0.99));
  await churn.stop();
  add("peak MiB", await peakMiB(operator.child.pid));
  await operator.stop();

  const kubeconfig = ["--kubeconfig", rig.plane.kubeconfig];
  const kubectl = path.join(rig.plane.binaries, "kubectl");
  add("seconds for holds -A", await secondsFor(process.execPath, [MAIN, "holds", "-A", ...kubeconfig]));
  const get = ["get", "nodes,nodeclaims,pods,pdb", "-A", "-o", "json", "--cache-dir", rig.plane.folder];
  add("seconds for kubectl get of the same, as JSON", await secondsFor(kubectl, [...get, ...kubeconfig]));
}

/** Two nodes in five are drifted. Each workload has 20 pods, 8 of them on those nodes, and a budget that needs them all. */
async function populate({ api }: Rig, nodes: number): Promise<KubeObject[]> {
  const range = (count: number): number[] => Array.from({ length: count }, (_, at) => at);
  const [workloads, namespaceOf] = [nodes * 0.4, (workload: number): string => `team-${workload >> 2}`];
  await api.create(aCustomKind("karpenter.sh/v1", "NodeClaim", "Cluster"));
  await eventually(() => api.list("/apis/karpenter.sh/v1/nodeclaims"));
  await api.createAll(range(workloads / 4).map((at) => aNamespace(namespaceOf(at * 4))));
  await api.createAll(range(nodes).map((at) => aNode(`node-${at}`)));
  await api.createAll(
    range(nodes).map((at) => (at % 5 < 2 ? aDriftedClaim(`node-${at}`) : aNodeClaim(`node-${at}`, `node-${at}`))),
  );

  const budgets: KubeObject[] = [];
  for (const workload of range(workloads)) {
    const [namespace, name] = [namespaceOf(workload), `app-${workload}`];
    const template = { metadata: { labels: { app: name } }, spec: aReplica(namespace, "").spec };
    const spec = { replicas: 20, selector: { matchLabels: { app: name } }, template };
    const owner = await api.create({
      apiVersion: "apps/v1",
      kind: "ReplicaSet",
      metadata: { namespace, name, uid: "" },
      spec,
    });
    const ownerReferences = [
      { apiVersion: "apps/v1", kind: "ReplicaSet", name, uid: owner.metadata.uid, controller: true },
    ];
    const pods = range(20).map((at) => {
      const pod = aReplica(namespace, `node-${(workload * 20 + at) % nodes}`);
      const { labels, annotations } = pod.metadata;
      // The API server adds about as much again: defaults, managed fields and a status.
      const config = "x".repeat(Math.max(0, POD_BYTES - 2.7 * JSON.stringify(pod).length));
      const metadata = {
        ...pod.metadata,
        ownerReferences,
        labels: { ...labels, app: name },
        annotations: { ...annotations, config },
      };
      return { ...pod, metadata };
    });
    const [budget] = await Promise.all([judgedBudget(api, namespace, name, { pods: 20 }), api.createAll(pods)]);
    budgets.push(budget);
  }
  return budgets;
}

/** Ten a second: every other budget lets go, and the rest change their cause. */
async function changeDelays(rig: Rig, budgets: readonly KubeObject[]): Promise<number[]> {
  const arrivals = await rig.arrivals();
  const delays: Promise<number>[] = [];
  for (const [at, budget] of budgets.filter((_, n) => n % (budgets.length / CHANGES) === 0).entries()) {
    const sentAt = performance.now();
    const status = budgetStatus({ pods: 20, desired: 19, healthy: at % 2 === 0 ? 20 : 19 });
    delays.push(
      rig.api.patch(budget, status, "status").then(async () => ((await arrivals.of(budget)) - sentAt) / 1000),
    );
    await sleep(100);
  }
  return Promise.all(delays).finally(arrivals.stop);
}

async function secondsFor(command: string, args: string[]): Promise<number> {
  const startedAt = performance.now();
  const code = await exitCodeOf(start(command, args, { stdio: ["ignore", "ignore", "inherit"] }));
  if (code !== 0) throw new Error(`${path.basename(command)} exited with ${code}`);
  return (performance.now() - startedAt) / 1000;
}
