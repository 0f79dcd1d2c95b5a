/** Two tenants hold one node, and Karpenter names one of them. `--keep` leaves the cluster up. */
import path from "node:path";
import { parseArgs } from "node:util";
import { ControlPlane } from "./lib/control-plane.ts";
import { eventually } from "./lib/eventually.ts";
import { aDriftedClaim, aNode, budgetStatus, DO_NOT_DISRUPT, holdEvents, judgedBudget, runPod } from "./lib/nodes.ts";
import { aCustomKind, aNamespace, anEvent, aPod, blockedBy, onNode, onNodeClaim } from "./lib/objects.ts";
import { MAIN, OperatorProcess } from "./lib/operator.ts";
import { output, runScript, untilInterrupted } from "./lib/processes.ts";

function say(text: string): void {
  console.log(`\n# ${text}`);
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

  const holds = async (): Promise<void> => {
    const table = await output(process.execPath, [MAIN, "holds", "-A", "--kubeconfig", plane.kubeconfig]);
    console.log(`$ event-mirror holds -A\n${table.trimEnd()}`);
  };
  const whatTenantsSee = async (): Promise<void> => {
    await kubectl("describe pod nightly-driver -n spark", "Events:");
    await kubectl("describe pdb checkout -n shop", "Events:");
  };
  const heard = (reason: string): Promise<void> =>
    eventually(async () => {
      const events = (await holdEvents(api)).filter((event) => event.reason === reason);
      if (events.length < 2 || (await api.mirrors("spark")).length < 2)
        throw new Error(`No ${reason} came: ${JSON.stringify(operator.logs)}`);
    });

  say("node-1 has an old image. A Spark driver and a PDB keep it. This script plays Karpenter and the kubelet.");
  const { api } = plane;
  const [node, secondsAgo] = ["node-1", 40 * 60];
  await api.createAll([
    aNamespace("spark"),
    aNamespace("shop"),
    aNode(node),
    aCustomKind("karpenter.sh/v1", "NodeClaim", "Cluster"),
  ]);
  await eventually(() => api.create(aDriftedClaim(node, secondsAgo)));
  const driver = await runPod(api, aPod("spark", "nightly-driver", { node, ...DO_NOT_DISRUPT }), secondsAgo);
  await runPod(api, aPod("shop", "checkout-0", { node, labels: { app: "checkout" } }), secondsAgo);
  const budget = await judgedBudget(api, "shop", "checkout", { pods: 2, secondsAgo });

  say("Karpenter names only the first blocker that it meets, in `default`, on the Node and on its NodeClaim.");
  await api.createAll(
    [onNode(node), onNodeClaim(node)].map((involvedObject) => anEvent(blockedBy(driver), { involvedObject })),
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
  await holds();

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
  await holds();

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
