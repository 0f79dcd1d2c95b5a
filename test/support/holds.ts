/** Holds on a control plane with no kubelet or disruption controller, so the tests write what those would. */
import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { aNode, cordoned, holdEvents, judgedBudget, runPod } from "../../scripts/lib/nodes.ts";
import type { OperatorProcess } from "../../scripts/lib/operator.ts";
import { NOT_SYNCED_MS } from "../../src/hold/notify/reconcile.ts";
import { aPod, eventually, unique, type Cluster } from "./cluster.ts";
import { defineKind, ownedBy } from "./kinds.ts";

export const ENDED = "Normal HoldEnded x1 This PDB no longer holds any node.";
export const POD_ENDED = ENDED.replace("PDB", "pod");
/** The metadata of a node that Karpenter made. */
export const KARPENTERS = { labels: { "karpenter.sh/nodepool": "general" } };
/** A little longer than an end waits under `after: 0s`. It goes by the time of day, so `speed` does not shorten it. */
const SETTLING_MS = 5200;

/** Waits until no key is ready or running in any of the operator's queues. */
async function idle(operator: OperatorProcess) {
  await eventually(async () => {
    const busy = (await operator.metrics()).match(/^event_mirror_queue_depth\{state="(ready|running)"\} .*/gm);
    assert.deepEqual(
      busy?.map((line) => line.split(" ")[1]),
      ["0", "0"],
    );
  });
}

export function holdsOn(cluster: Cluster) {
  /** A budget that keeps a pod on a node, by default a cordoned one, in a namespace of its own. */
  async function blocked(secondsAgo = 0, node = aNode(unique("node"), cordoned(secondsAgo))) {
    const namespace = await cluster.tenant();
    const created = await cluster.api.create(node);
    const web = aPod(namespace, "web-0", { node: node.metadata.name, labels: { app: "web" } });
    const pod = await runPod(cluster.api, web, secondsAgo);
    return { namespace, node: created, pod, budget: await judgedBudget(cluster.api, namespace, "web", { secondsAgo }) };
  }

  async function eventsOn({ kind, metadata }: KubeObject, reason: string) {
    const events = await holdEvents(cluster.api, metadata.namespace);
    return events.filter(
      (it) => it.reason === reason && it.involvedObject.kind === kind && it.involvedObject.name === metadata.name,
    );
  }

  function told(target: KubeObject, text = /./, reason = "HoldingNode") {
    return eventually(async () => {
      const [event, ...others] = await eventsOn(target, reason);
      assert.match(event?.message ?? "", text);
      assert.ok(event && others.length === 0);
      return event;
    }, 60_000);
  }

  /** Without the last sentence, which says how long the hold lasted and why. */
  const endsOn = async (target: KubeObject) =>
    (await eventsOn(target, "HoldEnded")).map(
      ({ type, count, message }) =>
        `${String(type)} HoldEnded x${count} ${message?.replace(/ The (hold|problem) lasted [^.]+\.$/, "")}`,
    );
  const ended = (target: KubeObject, line = ENDED) =>
    eventually(async () => assert.deepEqual(await endsOn(target), [line]), 60_000);
  const holdsOf = (operator: OperatorProcess, namespace: string, nodes: number) =>
    eventually(async () => assert.equal(await operator.metric("held_nodes", { namespace }), nodes), 60_000);

  /**
   * Resolves when the latest operator has seen every change so far to nodes, pods and PDBs, and has reconciled every
   * namespace since. It does not cover the other watches, a retry after a failure, or a settling time.
   */
  async function caughtUp() {
    const { operator, speed } = cluster.latest ?? assert.fail("no operator was launched");
    // Each watch keeps its order, so these come last in theirs. A pod that came back to a cordoned node dates from the
    // cordon, so it is told at once whatever the policy's `after`.
    const [namespace, node] = [await cluster.tenant(), unique("node")];
    await cluster.api.create(aNode(node, cordoned(7200)));
    const gone = { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { name: "gone", uid: unique("uid") } };
    const pod = aPod(namespace, "back", { node, labels: { app: "back" }, ...ownedBy(gone) });
    await runPod(cluster.api, { ...pod, spec: { ...(pod.spec as object), tolerations: [{ operator: "Exists" }] } });
    await judgedBudget(cluster.api, namespace, "back");
    await eventually(async () => {
      assert.notDeepEqual(await eventsOn(pod, "HoldingNode"), []);
      assert.ok((await operator.metric("holder_nodes", { namespace, kind: "PodDisruptionBudget" })) > 0);
    });

    // A namespace that came up before the watches had synced is waiting on a timer of its own, which no metric shows.
    await sleep(NOT_SYNCED_MS / speed);
    await idle(operator);
  }

  /** As `caughtUp`, and then past the time for which an end or a new text is held back under `after: 0s`. */
  async function settled() {
    await caughtUp();
    await sleep(SETTLING_MS);
    await idle(cluster.latest?.operator ?? assert.fail());
  }

  async function withClaims(t: TestContext) {
    const crd = await defineKind(cluster, "karpenter.sh/v1", "NodeClaim", "Cluster");
    const remove = () => cluster.kubectl(`delete crd ${crd.metadata.name} --ignore-not-found`);
    t.after(async () => {
      await cluster.api.request("DELETE", "/api/v1/nodes?labelSelector=karpenter.sh/nodepool");
      await remove();
    });
    return remove;
  }

  /** A Deployment, and a ReplicaSet of it whose pods have the label `pod-template-hash: 1`. */
  async function deployed(namespace: string, metadata = {}, replicas = 1) {
    const labels = { app: "web" };
    const spec = {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: aPod("", "").spec },
    };
    const of = (kind: string, name: string, more: object) =>
      cluster.api.create<KubeObject>({ apiVersion: "apps/v1", kind, metadata: { namespace, name, ...more }, spec });
    const deployment = await of("Deployment", "web", metadata);
    const revision = (hash: string) => of("ReplicaSet", `web-${hash}`, ownedBy(deployment));
    return { deployment, replicaSet: await revision("1"), revision };
  }

  return { blocked, eventsOn, told, endsOn, ended, holdsOf, caughtUp, settled, withClaims, deployed };
}
