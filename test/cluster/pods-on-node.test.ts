import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { collectionPath } from "../../scripts/lib/api.ts";
import {
  anEvent,
  aNodeClaim,
  aPod,
  eventually,
  onNode,
  onNodeClaim,
  outcomeOf,
  secondsFromNow,
  unique,
  useCluster,
} from "../support/cluster.ts";
import { defineKind, ownedBy } from "../support/kinds.ts";

const cluster = useCluster();
const SPOT = { source: { reasons: ["SpotInterrupted"] }, find: { podsOnNode: {} } };
const interrupt = (involvedObject: object, fields = {}) =>
  cluster.api.create(
    anEvent("Spot interruption warning was triggered", { reason: "SpotInterrupted", involvedObject, ...fields }),
  );

/** Karpenter's CRD, until the test ends. */
async function defineNodeClaims(t: TestContext) {
  const crd = await defineKind(cluster, "karpenter.sh/v1", "NodeClaim", "Cluster");
  t.after(async () => {
    await cluster.kubectl(`delete crd ${crd.metadata.name}`);
    await eventually(() => assert.rejects(cluster.api.list(collectionPath(aNodeClaim(""))), /: 404/));
  });
}

test("a node with no pods, and a claim with no CRD, no object or no Node, end in named outcomes", async (t) => {
  const { operator } = await cluster.mirroring(t, SPOT);
  await outcomeOf(operator, await interrupt(onNode("empty")), "NoPodsOnNode");
  await outcomeOf(operator, await interrupt(onNodeClaim("no-crd")), "NodeNotFound");
  await outcomeOf(operator, await interrupt({ kind: "PersistentVolume", name: "pv" }), "NodeNotFound");
  await outcomeOf(operator, await interrupt(onNode("a,status.phase=Running")), "NodeNotFound");

  await defineNodeClaims(t);
  await cluster.api.create(aNodeClaim("pending"));
  const restarted = await cluster.launch(t);
  for (const name of ["pending", "deleted"])
    await outcomeOf(restarted, await interrupt(onNodeClaim(name)), "NodeNotFound");
});

test("twins tell only the pods that are concerned, with no read for each pod", async (t) => {
  await defineNodeClaims(t);
  const proxy = await cluster.proxy(t);
  await cluster.clearSources();
  await cluster.policy(t, SPOT);
  // Once this has come, the first list is over, and cannot bring the twins a second time.
  const listed = await interrupt(onNode("empty"));
  const operator = await cluster.launch(t, { proxy });
  await outcomeOf(operator, listed, "NoPodsOnNode");
  const [node, namespace] = [unique("node"), await cluster.tenant()];
  const told = [await cluster.pod({ node }), await cluster.api.create(aPod(namespace, "running", { node }))];
  const [finished] = await cluster.api.createAll([
    aPod(namespace, "finished", { node }),
    aPod(namespace, "elsewhere", { node: "other" }),
    aPod(namespace, "daemon", {
      node,
      ...ownedBy({ apiVersion: "apps/v1", kind: "DaemonSet", metadata: { name: "d", uid: "u" } }),
    }),
    aPod(namespace, "static", { node, annotations: { "kubernetes.io/config.mirror": "hash" } }),
    aPod(namespace, "shy", { node, annotations: { "eventmirror.dev/ignore": "true" } }),
  ]);
  assert.ok(finished);
  await cluster.api.patch(finished, { status: { phase: "Succeeded" } }, "status");
  await cluster.api.create(aNodeClaim("claim", node));

  const lastTimestamp = secondsFromNow(0);
  await outcomeOf(operator, await interrupt(onNodeClaim("claim"), { lastTimestamp }), "Mirrored");
  await interrupt(onNode(node), { lastTimestamp });

  for (const pod of told)
    await cluster.mirrorOn(pod, { message: `Spot interruption warning was triggered [Node ${node}]` });
  assert.equal((await cluster.api.mirrors(namespace)).length, 1);
  assert.ok(proxy.requests.filter(({ url }) => url.includes(`spec.nodeName=${node}`)).length <= 2);
  assert.ok(proxy.requests.every(({ url }) => !url.includes("/pods/")));

  const earlier = await interrupt(onNode(node), {
    firstTimestamp: secondsFromNow(-60),
    lastTimestamp: secondsFromNow(-60),
  });
  await outcomeOf(operator, earlier, "NoPodsOnNode");
});

test("a text that names one tenant's pod goes to that pod alone", async (t) => {
  const { operator } = await cluster.mirroring(t, SPOT);
  const node = unique("node");
  const [named, bystander] = [await cluster.pod({ node }), await cluster.pod({ node })];

  await outcomeOf(
    operator,
    await interrupt(onNode(node), { message: `evicting pod ${named.metadata.namespace}/web` }),
    "TextNamesObject",
  );

  await cluster.mirrorOn(named);
  assert.deepEqual(await cluster.mirrorsOn(bystander), []);
});

test("a bare name is sought on the node, and one that two namespaces share goes to neither", async (t) => {
  const { operator } = await cluster.mirroring(t, { find: { patterns: [{ regex: "victim (?P<name>[a-z0-9-]+)" }] } });
  const node = unique("node");
  const twins = [await cluster.pod({ node }), await cluster.pod({ node })];
  const [one, two] = await cluster.api.createAll(
    twins.map(({ metadata }, at) => aPod(metadata.namespace ?? "", `only-${at}`, { node })),
  );
  assert.ok(one && two);
  await cluster.api.create(aPod(two.metadata.namespace ?? "", "only-0", { node: "other" }));

  const source = await cluster.api.create(
    anEvent("OOM: victim only-0; victim web; victim absent; victim only-1", { involvedObject: onNode(node) }),
  );

  await cluster.mirrorOn(one, { message: `OOM: victim only-0 [Node ${node}]` });
  await cluster.mirrorOn(two, { message: `OOM: victim only-1 [Node ${node}]` });
  await outcomeOf(operator, source, "Ambiguous");
  await outcomeOf(operator, source, "TargetNotFound");
  for (const pod of twins) assert.deepEqual(await cluster.mirrorsOn(pod), []);
});

test("the gauges count targets from their first time, and are right after a restart with the sources gone", async (t) => {
  const { operator } = await cluster.mirroring(t);
  const namespace = await cluster.tenant();
  const pods = await cluster.api.createAll([aPod(namespace, "a"), aPod(namespace, "b")]);
  for (const pod of pods) await cluster.block(pod);
  const mirrors = await Promise.all(pods.map((pod) => cluster.mirrorOn(pod)));
  const since = Math.min(...mirrors.map(({ firstTimestamp }) => Date.parse(firstTimestamp as string))) / 1000;
  const labels = { namespace, kind: "Pod", reason: "DisruptionBlocked" };
  const gauges = async (of: typeof operator) => [
    await of.metric("active_targets", labels),
    await of.metric("active_since_timestamp_seconds", labels),
  ];
  await eventually(async () => assert.deepEqual(await gauges(operator), [2, since]));

  await operator.stop("SIGKILL");
  await cluster.clearSources();
  const restarted = await cluster.launch(t, { flags: ["--resync-interval=1s"] });
  await eventually(async () => assert.deepEqual(await gauges(restarted), [2, since]));

  for (const mirror of mirrors) await cluster.api.patch(mirror, { lastTimestamp: secondsFromNow(-16 * 60) });
  await eventually(async () => assert.ok(!(await restarted.metrics()).includes(namespace)));
});
