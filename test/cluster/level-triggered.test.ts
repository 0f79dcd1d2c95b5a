/** What we wrote or learnt once is checked against the cluster again, and no policy is Ready in name only. */
import assert from "node:assert/strict";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { test, type TestContext } from "node:test";
import { collectionPath, type KubeObject } from "../../scripts/lib/api.ts";
import type { FaultProxy } from "../../scripts/lib/proxy.ts";
import {
  anEvent,
  aPod,
  eventually,
  onNode,
  onNodeClaim,
  secondsFromNow,
  unique,
  useCluster,
} from "../support/cluster.ts";
import { defineKind, grant, ownedBy } from "../support/kinds.ts";

const cluster = useCluster({ speed: 3 });
const RESYNCING = { flags: ["--resync-interval=6s"] };
const ON_NODE = { source: { reasons: ["SpotInterrupted"] }, find: { podsOnNode: {} } };
const FAR_FUTURE = "2999-01-01T00:00:00Z";
const DEADLINE_MS = 90_000;

/** Waits until discovery, which follows a CRD a little later, gives just these versions of the group. */
function discovered(group: string, versions: string[]) {
  return eventually(async () => {
    const served = (await cluster.kubectl("api-versions")).split("\n").filter((it) => it.startsWith(`${group}/`));
    assert.deepEqual(
      served,
      versions.map((version) => `${group}/${version}`),
    );
  });
}

/** A kind Widget in a new group, served as v1beta1 until `promote` serves it as v1 alone. */
async function betaWidgets() {
  const group = `${unique("group")}.example.com`;
  const crd = await defineKind(cluster, `${group}/v1beta1`, "Widget");
  await discovered(group, ["v1beta1"]);
  const namespace = await cluster.tenant();
  const create = (version: string) =>
    cluster.api.create({ apiVersion: `${group}/${version}`, kind: "Widget", metadata: { namespace, name: version } });
  const promote = async () => {
    const [beta] = (crd.spec as { versions: object[] }).versions;
    const versions = [
      { ...beta, served: false, storage: false },
      { ...beta, name: "v1" },
    ];
    await cluster.api.patch(crd, { spec: { versions } });
    await discovered(group, ["v1"]);
    const widgets = collectionPath({ apiVersion: `${group}/v1beta1`, kind: "Widget", metadata: { name: "" } });
    await eventually(() => assert.rejects(cluster.api.list(widgets), /: 404/));
  };
  return { group, namespace, create, promote };
}

function mirroredAs(target: KubeObject, apiVersion: string) {
  const { kind, metadata } = target;
  const involvedObject = { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid };
  return cluster.mirrorOn(target, { involvedObject }, DEADLINE_MS);
}

async function serveNodeClaims(t: TestContext) {
  const crd = await defineKind(cluster, "karpenter.sh/v1", "NodeClaim", "Cluster");
  t.after(async () => {
    await cluster.api.delete(crd);
    await eventually(() => assert.rejects(cluster.api.get(crd), /: 404/));
    await discovered("karpenter.sh", []);
  });
  await discovered("karpenter.sh", ["v1"]);
}

async function forbidNodeClaims(t: TestContext) {
  const role = await cluster.api.request("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/event-mirror");
  const rules = role.rules as { apiGroups: string[] }[];
  t.after(() => cluster.api.patch(role, { rules }));
  await cluster.api.patch(role, { rules: rules.filter(({ apiGroups }) => !apiGroups.includes("karpenter.sh")) });
}

/** Leaves the next access review unanswered. Resolves to its connection, which the operator closes when it gives up. */
function hangNextReview(t: TestContext, proxy: FaultProxy) {
  const sockets = new Map<number | undefined, Socket>();
  const onRequest = (message: unknown) => {
    const { socket } = message as { socket: Socket };
    sockets.set(socket.remotePort, socket);
  };
  subscribe("http.server.request.start", onRequest);
  t.after(() => unsubscribe("http.server.request.start", onRequest));

  let hung: Socket | undefined;
  proxy.rule = ({ url, clientPort }) => {
    if (hung || !url.includes("/selfsubjectaccessreviews")) return undefined;
    hung = sockets.get(clientPort);
    return "hang";
  };
  return eventually(() => hung ?? assert.fail("no access review came"));
}

const FALSE_CONDITION = {
  type: "Ready",
  status: "False",
  reason: "Forbidden",
  message: "Not so.",
  observedGeneration: 1,
  lastTransitionTime: secondsFromNow(0),
};

for (const [how, status] of Object.entries({ cleared: null, falsified: { conditions: [FALSE_CONDITION] } })) {
  test(`a policy's status that is ${how} is written again`, async (t) => {
    const { policy } = await cluster.mirroring(t);
    const { message } = await cluster.readiness(policy, "Active");

    await cluster.api.patch(policy, { status }, "status");

    const condition = await cluster.readiness(policy, "Active");
    assert.deepEqual([condition.status, condition.message], ["True", message]);
  });
}

test("mirroring onto a custom kind goes on when its CRD serves another version", async (t) => {
  const { group, namespace, create, promote } = await betaWidgets();
  await grant(cluster, group, "widgets");
  const { policy } = await cluster.mirroring(t, { target: { kinds: [`Widget.${group}`] } });
  await cluster.readiness(policy, "Active");
  const older = await create("v1beta1");
  const source = await cluster.api.create(anEvent(`widget ${namespace}/v1beta1 is stuck`));
  await mirroredAs(older, `${group}/v1beta1`);

  await promote();
  const newer = await create("v1");
  await cluster.api.create(anEvent(`widget ${namespace}/v1 is stuck`));
  await mirroredAs(newer, `${group}/v1`);

  await cluster.api.patch(source, { count: 2 });
  await mirroredAs(older, `${group}/v1`);
});

for (const may of ["may", "may not"]) {
  test(`mirroring onto an owner that we ${may} read goes on when its CRD serves another version`, async (t) => {
    const { group, namespace, create, promote } = await betaWidgets();
    if (may === "may") await grant(cluster, group, "widgets");
    await cluster.mirroring(t, { target: { owner: "Top" } });
    const ownerHears = async (version: string) => {
      const owner = await create(version);
      await cluster.block(await cluster.api.create(aPod(namespace, `of-${version}`, ownedBy(owner))));
      await mirroredAs(owner, `${group}/${version}`);
    };
    await ownerHears("v1beta1");

    await promote();

    await ownerHears("v1");
  });
}

test("a mirror whose lastTimestamp was edited to the year 2999 is mended when its source repeats", async (t) => {
  await cluster.mirroring(t);
  const pod = await cluster.pod();
  const source = await cluster.block(pod);
  await cluster.api.patch(await cluster.mirrorOn(pod), { lastTimestamp: FAR_FUTURE });

  const repeat = { count: 2, lastTimestamp: secondsFromNow(60) };
  await cluster.api.patch(source, repeat);

  await cluster.mirrorOn(pod, repeat);
});

for (const [field, value] of Object.entries({
  lastTimestamp: FAR_FUTURE,
  message: "Edited [Node node-1]",
  reason: "Edited",
})) {
  test(`a mirror whose ${field} was edited is mended at a resync`, async (t) => {
    await cluster.mirroring(t, {}, RESYNCING);
    const pod = await cluster.pod();
    await cluster.block(pod, { lastTimestamp: secondsFromNow(60) });
    const mirror = await cluster.mirrorOn(pod);

    await cluster.api.patch(mirror, { [field]: value });

    await cluster.mirrorOn(pod, { [field]: mirror[field] });
  });
}

for (const [spelling, involvedObject] of Object.entries({
  nodes: onNode("node-1"),
  no: onNode("node-1"),
  "nodeclaims.karpenter.sh": onNodeClaim("claim-1"),
  pods: { apiVersion: "v1", kind: "Pod", namespace: "default", name: "theirs" },
})) {
  test(`source.kinds: [${spelling}] admits Events about a ${involvedObject.kind}, and no others`, async (t) => {
    if (involvedObject.kind === "NodeClaim") await serveNodeClaims(t);
    const { policy } = await cluster.mirroring(t, { source: { kinds: [spelling] } });
    await cluster.readiness(policy, "Active");
    const pod = await cluster.pod();

    await cluster.block(pod, { reason: "Other", involvedObject: { apiVersion: "v1", kind: "Namespace", name: "a" } });
    await cluster.block(pod, { reason: "Admitted", involvedObject });

    await cluster.mirrorOn(pod, { reason: "Admitted" });
  });
}

test("a policy with podsOnNode is Forbidden when the cluster serves NodeClaims and we may not get them", async (t) => {
  await forbidNodeClaims(t);
  await serveNodeClaims(t);
  const { policy } = await cluster.mirroring(t, ON_NODE);

  await cluster.readiness(policy, "Forbidden", /nodeclaims/);
});

test("a policy with podsOnNode needs no right to NodeClaims when the cluster serves none", async (t) => {
  await forbidNodeClaims(t);
  const { policy } = await cluster.mirroring(t, ON_NODE);

  await cluster.readiness(policy, "Active");
});

test("an access review that hangs does not hold up another policy's status", async (t) => {
  const proxy = await cluster.proxy(t);
  await cluster.mirroring(t, {}, { proxy, speed: 1 });
  // All that such a policy needs beyond the first one's rights is to read its own namespace.
  const policyOfItsOwn = async () => cluster.policy(t, { source: { namespaces: [await cluster.tenant()] } });
  const [review] = await Promise.all([hangNextReview(t, proxy), policyOfItsOwn()]);

  await cluster.readiness(await policyOfItsOwn(), "Active");

  assert.ok(!review.destroyed, "the status came only once the hung review had timed out");
});
