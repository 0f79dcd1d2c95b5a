/** Plays a stalled roll, and then idle nodes that protected pods keep. `--keep` leaves the cluster up. */
import path from "node:path";
import { parseArgs } from "node:util";
import type { Api, KubeObject } from "./lib/api.ts";
import { ControlPlane } from "./lib/control-plane.ts";
import { eventually } from "./lib/eventually.ts";
import { addConsolidatableNode, aNodePool, aPoolNode, asBatchPod } from "./lib/node-pools.ts";
import { aDriftedClaim, budgetStatus, DO_NOT_DISRUPT, holdEvents, judgedBudget, runPod } from "./lib/nodes.ts";
import {
  aCustomKind,
  aNamespace,
  anEvent,
  aNodeClaim,
  aPod,
  blockedBy,
  onNode,
  onNodeClaim,
  secondsFromNow,
} from "./lib/objects.ts";
import { MAIN, OperatorProcess } from "./lib/operator.ts";
import { exitCodeOf, runScript, start, untilInterrupted } from "./lib/processes.ts";

function say(text: string): void {
  console.log(`\n# ${text}`);
}

const SECONDS_AGO = 40 * 60;
const OLD_NODES = Array.from({ length: 8 }, (_, at) => `node-${at + 1}`);
const [HELD_NODE, NEW_NODE] = ["node-1", "node-9"];

/** A pool in which all nodes but one have an old image. Its default budget lets one go at a time. */
async function stagePool(api: Api): Promise<void> {
  await api.createAll([
    ...["NodeClaim", "NodePool"].map((kind) => aCustomKind("karpenter.sh/v1", kind, "Cluster")),
    ...[...OLD_NODES, NEW_NODE].map((name) => aPoolNode(name, "general")),
  ]);
  await api.patch(aPoolNode(HELD_NODE, "general"), { metadata: { finalizers: ["karpenter.sh/termination"] } });
  const claims = [...OLD_NODES.map((name) => aDriftedClaim(name, SECONDS_AGO)), aNodeClaim(NEW_NODE, NEW_NODE)];
  for (const object of [aNodePool("general"), ...claims]) await eventually(() => api.create(object));
}

/** A Spark driver, which will finish, and a StatefulSet whose budget needs both of its pods. */
async function stageTenants(api: Api): Promise<{ driver: KubeObject; budget: KubeObject }> {
  await api.createAll([aNamespace("spark"), aNamespace("shop")]);
  const pod = aPod("spark", "nightly-driver", { node: HELD_NODE, ...DO_NOT_DISRUPT });
  const driver = await runPod(api, { ...pod, spec: { ...(pod.spec as object), restartPolicy: "Never" } }, SECONDS_AGO);

  const labels = { app: "checkout" };
  const set = { apiVersion: "apps/v1", kind: "StatefulSet" };
  const { name, uid } = (
    await api.create<KubeObject>({
      ...set,
      metadata: { namespace: "shop", name: "checkout" },
      spec: {
        replicas: 2,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: aPod("", "").spec },
      },
    })
  ).metadata;
  const ownerReferences = [{ ...set, name, uid, controller: true }];
  for (const [ordinal, node] of [HELD_NODE, NEW_NODE].entries())
    await runPod(api, aPod("shop", `${name}-${ordinal}`, { node, labels, ownerReferences }), SECONDS_AGO);
  return { driver, budget: await judgedBudget(api, "shop", name, { pods: 2, secondsAgo: SECONDS_AGO }) };
}

/** The roll is over. In another pool, CI jobs pin more nodes than Spark does, but Spark's nodes are larger. */
async function stageIdleNodes(api: Api): Promise<void> {
  const workloads = [
    { namespace: "etl", team: "data", name: "rollup", nodes: 2, cores: 32, requested: 4 },
    { namespace: "ci", team: "tools", name: "build", nodes: 4, cores: 8, requested: 2 },
    { namespace: "ml", team: "research", name: "train", nodes: 1, cores: 64, requested: 60 },
  ];
  for (const kind of ["apis/karpenter.sh/v1/nodeclaims", "api/v1/nodes"]) await api.request("DELETE", `/${kind}`);
  await api.patch(aPoolNode(HELD_NODE, "general"), { metadata: { finalizers: null } });
  await api.create(aNodePool("batch"));
  let nodeNumber = OLD_NODES.length + 1;
  for (const { namespace, team, name, nodes, cores, requested } of workloads) {
    await api.create(aNamespace(namespace, { labels: { team } }));
    const job = { apiVersion: "batch/v1", kind: "Job" };
    const template = { spec: asBatchPod(aPod("", ""), requested).spec };
    const { metadata } = await api.create<KubeObject>({ ...job, metadata: { namespace, name }, spec: { template } });
    const ownerReferences = [{ ...job, name, uid: metadata.uid, controller: true }];
    for (let index = 0; index < nodes; index++) {
      const node = `node-${++nodeNumber}`;
      await addConsolidatableNode(api, node, "batch", cores);
      const pod = aPod(namespace, `${name}-${index}`, { node, ownerReferences, ...DO_NOT_DISRUPT });
      await runPod(api, asBatchPod(pod, requested), 3 * 3600);
    }
  }
}

await runScript(async () => {
  const { keep } = parseArgs({ options: { keep: { type: "boolean" } } }).values;

  say("Starting etcd and kube-apiserver on loopback.");
  const plane = await ControlPlane.start();
  const kubectl = async (command: string, from = ""): Promise<void> => {
    const text = await plane.kubectl(command.split(" "));
    console.log(`$ kubectl ${command}\n${text.slice(text.indexOf(from)).trimEnd()}`);
  };

  say(
    "Installing event-mirror. There is no kubelet here, so it runs as a local process with its ServiceAccount's token.",
  );
  console.log(`$ kubectl apply -k manifests\n${(await plane.install()).trimEnd()}`);
  const operator = await new OperatorProcess(await plane.operatorKubeconfig(), ["--leader-elect"]).ready();

  const holds = async (flags: string): Promise<void> => {
    console.log(`$ event-mirror holds ${flags}`);
    const args = [MAIN, "holds", ...flags.split(" "), "--kubeconfig", plane.kubeconfig];
    // On the terminal itself, so that its tables fit that.
    if ((await exitCodeOf(start(process.execPath, args, { stdio: "inherit" }))) !== 0) throw new Error("holds failed");
  };
  const whatTenantsSee = async (): Promise<void> => {
    await kubectl("describe pod nightly-driver -n spark", "Events:");
    await kubectl("describe pdb checkout -n shop", "Events:");
  };
  const heard = (reason: string): Promise<void> =>
    eventually(async () => {
      const events = (await holdEvents(api)).filter((event) => event.reason === reason);
      // The driver, the budget and its StatefulSet.
      if (events.length < 3 || (await api.mirrors("spark")).length < 2)
        throw new Error(`No ${reason} came: ${JSON.stringify(operator.logs)}`);
    });

  say(
    "Eight nodes have an old image, and a Spark driver and a PDB keep node-1. This script plays Karpenter and the kubelet.",
  );
  const { api } = plane;
  await stagePool(api);
  const { driver, budget } = await stageTenants(api);

  say("Karpenter names only the first blocker that it meets, in `default`, on the Node and on its NodeClaim.");
  await api.createAll(
    [onNode(HELD_NODE), onNodeClaim(HELD_NODE)].map((involvedObject) => anEvent(blockedBy(driver), { involvedObject })),
  );
  await kubectl("get events -n default --field-selector reason=DisruptionBlocked");

  say("Before: neither tenant sees anything.");
  await whatTenantsSee();

  say("The platform team applies two policies.");
  await kubectl("apply -f manifests/policies/karpenter.yaml -f manifests/policies/node-holds.yaml");
  await heard("HoldingNode");

  say("After: both are told, and neither learns of the other.");
  await whatTenantsSee();

  say("The platform team sees who holds the node. This needs nothing installed.");
  await holds("-A");

  say("They delete node-1 to hurry it along. Its drain hangs, and an hour later the whole pool is still waiting.");
  await kubectl(`delete node ${HELD_NODE} --wait=false`);
  await holds(`--by node --at ${secondsFromNow(3600)}`);

  say("The end of a hold is told once it has lasted a minute. A shorter holds.after spares this demo that wait.");
  await kubectl('patch emp node-holds --type=merge -p {"spec":{"holds":{"after":"5s"}}}');

  say("Each tenant does as it was told, and hears that it is over.");
  await kubectl("annotate pod nightly-driver -n spark karpenter.sh/do-not-disrupt-");
  await kubectl('patch pdb checkout -n shop -p {"spec":{"maxUnavailable":1}}');
  await api.patch(
    budget,
    { status: { ...budgetStatus({ pods: 2, desired: 1 }).status, observedGeneration: 2 } },
    "status",
  );
  await heard("HoldEnded");
  await whatTenantsSee();
  await holds("-A");

  say("The roll is over, and the bill is still high. Which half-empty nodes could go, and who keeps them?");
  await stageIdleNodes(api);
  await holds("--consolidation -L team");

  say("The pod in ml is protected too, but it fits on no other node, so its team is not blamed.");
  await holds("--consolidation --by node");

  if (keep) {
    say("The cluster and the operator stay up until Ctrl-C. In another terminal:");
    console.log(`export KUBECONFIG=${plane.kubeconfig} PATH=${plane.binaries}${path.delimiter}$PATH`);
    console.log(`kubectl get emp\ncurl http://${operator.address("metrics")}/metrics`);
    await untilInterrupted();
  }
  await operator.stop();
  await plane.stop();
  return 0;
});
