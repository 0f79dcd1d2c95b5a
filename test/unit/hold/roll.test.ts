/** A drifted node that nothing holds: its turn, its pool's limits, and the evidence. Also repairs and reboots. */
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { aNode, cordoned, DO_NOT_DISRUPT } from "../../../scripts/lib/nodes.ts";
import { anEvent, onNode, onNodeClaim, secondsFromNow } from "../../../scripts/lib/objects.ts";
import { SEEDED } from "../../support/decide.ts";
import { condition, ELSEWHERE, inPool, LONG_DRIFTED, nodeN, pool, waitsOfN } from "./pool-support.ts";
import { budget, claim, holdsIn, nodesIn, pod, run } from "./support.ts";

const ON_POOL = { apiVersion: "karpenter.sh/v1", kind: "NodePool", name: "general" };
const STALLED = inPool("n", LONG_DRIFTED);

const event = (reason: string, message: string, involvedObject: object = onNode("n"), secondsAgo = 0, more = {}) =>
  anEvent(message, { reason, involvedObject, lastTimestamp: secondsFromNow(-secondsAgo), ...more });
const warning = (reason: string, message: string, involvedObject: object = onNode("n"), secondsAgo = 0) =>
  event(reason, message, involvedObject, secondsAgo, { type: "Warning" });
const unlaunched = (secondsAgo: number, conditions: object[] = []) => ({
  ...claim(),
  metadata: { name: "new", creationTimestamp: secondsFromNow(-secondsAgo) },
  status: { conditions },
});

test("a drifted node has its turn only if it drifted, or some drift moved, in the last 30 minutes", async () => {
  const secondsAgo = fc.oneof(fc.integer({ min: 0, max: 1700 }), fc.integer({ min: 1800, max: 200_000 }));
  const maybe = fc.option(secondsAgo, { nil: undefined, freq: 2 });
  const anyNode = fc.record({ drifted: maybe, chosen: maybe, deleted: maybe, expires: fc.boolean() });
  const seen = new Set<string>();

  const property = fc.asyncProperty(fc.array(anyNode, { minLength: 1, maxLength: 4 }), async (nodes) => {
    const objects = nodes.flatMap(({ drifted, chosen, deleted, expires }, at) => {
      const conditions = Object.entries({ Drifted: drifted, DisruptionReason: chosen }).flatMap(([type, ago]) =>
        ago === undefined ? [] : condition(type, ago),
      );
      const [node, { metadata, ...rest }] = inPool(String(at), conditions);
      const deletionTimestamp = deleted === undefined ? undefined : secondsFromNow(-deleted);
      const spec = { expireAfter: expires ? "2h" : "Never" };
      return [node, { ...rest, spec, metadata: { ...metadata, deletionTimestamp } }];
    });
    const isRecent = (ago = Infinity) => ago < 1800;
    const hasMoved = nodes.some((it) => it.drifted !== undefined && (isRecent(it.chosen) || isRecent(it.deleted)));

    for (const { node, state, waitingFor } of await nodesIn("", ELSEWHERE, pool([]), ...objects)) {
      const reason = waitingFor[0]?.reason ?? "";
      if (state !== "Drifted" || reason === "Replacement") continue;
      seen.add(reason);
      assert.equal(reason, hasMoved || isRecent(nodes[Number(node)]?.drifted) ? "Turn" : "Unexplained");
    }
  });
  await fc.assert(property, { ...SEEDED, numRuns: 100 });
  assert.deepEqual(seen, new Set(["Turn", "Unexplained"]));
});

test("a roll is moving between two replacements, when only an Event is left of the first", async () => {
  const after = (reason: string, secondsAgo: number) =>
    waitsOfN("", ...STALLED, event("DisruptionTerminating", `Disrupting Node: ${reason}`, onNode("gone"), secondsAgo));
  assert.match(await after("Drifted", 60), /^Turn/);
  assert.match(await after("Drifted", 1900), /^Unexplained/);
  assert.match(await after("Underutilized", 60), /^Unexplained/);
});

test("a drifted node that was never initialized says so, whether or not the roll is moving", async () => {
  for (const conditions of [[condition("Drifted", 60)], LONG_DRIFTED]) {
    assert.match(await waitsOfN("", aNode("n"), claim({}, conditions)), /only once it is initialized/);
    assert.doesNotMatch(await waitsOfN("", ...inPool("n", conditions)), /initialized/);
  }
});

test("a pool's limit counts if it is exceeded, or if a pool of a fixed size has reached its nodes", async () => {
  const chosen = inPool("n", [...LONG_DRIFTED, condition("DisruptionReason", 10)]);
  for (const [spec, resources, text, nodes = STALLED] of [
    [{ limits: { cpu: 2 } }, { cpu: "3900m" }, /^PoolLimit: .*3900m cpu against a limit of 2\. Raise spec.limits.cpu/],
    [{ limits: { cpu: "3.9" } }, { cpu: "3900m" }, /^Unexplained/],
    [{ limits: { memory: "1.5Gi" } }, { memory: "1537Mi" }, /^PoolLimit/],
    [{ limits: { memory: "2G" } }, { memory: "1.8Gi" }, /^Unexplained/],
    [{ limits: { "nvidia.com/gpu": "1k" } }, { "nvidia.com/gpu": "2e3" }, /^PoolLimit/],
    [{ limits: { nodes: 1 } }, { nodes: "1" }, /^Unexplained/],
    [{ limits: { nodes: 1 }, replicas: 1 }, {}, /^PoolLimit: .*spec.limits.nodes/],
    [{ limits: { nodes: 2 }, replicas: 1 }, { nodes: "2" }, /^Replacement/, chosen],
  ] as const) {
    assert.match(await waitsOfN("", ...nodes, pool([], spec, { resources })), text, JSON.stringify(spec));
  }
});

test("a fault that stops drift in every pool is named on a node of another", async () => {
  const other = pool([], { limits: { cpu: 2 } }, { resources: { cpu: 4 } }, "gpu");
  assert.match(await waitsOfN("", ...inPool("n"), other), /^Turn: .*NodePool gpu has 4 cpu/);
  assert.match(await waitsOfN("", ...STALLED, unlaunched(90)), /^Unexplained: .*new has not launched/);
  assert.doesNotMatch(await waitsOfN("", ...STALLED, unlaunched(20)), /launched/);
});

test("evidence is what is recent and unhealthy about a node, its NodeClaim, its pool and failed launches", async () => {
  const [node, itsClaim] = inPool("n", [
    ...LONG_DRIFTED,
    condition("Consolidatable", 9, { status: "False", message: "healthy" }),
    condition("ConsistentStateFound", 9, { status: "False", message: "wrong shape" }),
  ]);
  const conditions = [
    condition("Ready", 9, { message: "healthy" }),
    condition("MemoryPressure", 9, { status: "False", message: "healthy" }),
    condition("DiskPressure", 9, { message: "disk is full" }),
  ];
  const annotations = { "example.com/lastError": "no image", "example.com/owner": "healthy" };
  const objects = [
    { ...node, metadata: { ...node.metadata, annotations }, status: { conditions } },
    itsClaim,
    pool([], {}, { conditions: [condition("NodeClassReady", 9, { status: "False", message: "no subnets" })] }),
    unlaunched(5, [condition("Launched", 5, { status: "Unknown", message: "no quota" })]),
    event("DisruptionBackoff", "Drift disruption backing off", ON_POOL, 30),
    warning("InsufficientCapacityError", "no capacity", onNodeClaim("deleted"), 20),
    warning("ImageGCFailed", "later", onNode("n"), 10),
    warning("ImageGCFailed", "earlier", onNode("n"), 60),
    warning("Rebooted", "too old", onNode("n"), 1000),
    event("NodeReady", "healthy"),
    warning("SpotInterrupted", "had a Node", onNode("gone")),
    warning("SpotInterrupted", "had a Node", onNodeClaim("gone")),
  ];

  const { evidence = [] } = (await nodeN("", ...objects)) ?? {};

  assert.deepEqual(
    evidence.map(({ source, message }) => `${source}: ${message}`),
    [
      "Warning ImageGCFailed on Node/n: later",
      "Warning InsufficientCapacityError on NodeClaim/deleted: no capacity",
      "Event DisruptionBackoff on NodePool/general: Drift disruption backing off",
      "condition DiskPressure=True on Node/n: disk is full",
      "annotation example.com/lastError on Node/n: no image",
      "condition ConsistentStateFound=False on NodeClaim/claim-n: wrong shape",
      "condition NodeClassReady=False on NodePool/general: no subnets",
      "condition Launched=Unknown on NodeClaim/new: no quota",
    ],
  );
  assert.match((await run("--by node", ELSEWHERE, ...objects)).stdout, /backing off\n +For all the evidence/);
  assert.match((await run("--by node -o wide", ELSEWHERE, ...objects)).stdout, /no quota/);
});

test("evidence is bounded and printable, stays out of a tenant's text, and decides nothing if a tenant wrote it", async () => {
  const hostile = `secret\x1b[2J\u202e\n${"x".repeat(2000)}`;
  const annotations = Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`${at}/state`, hostile]));
  const events = Array.from({ length: 20 }, (_, at) => warning(`${at}${hostile}`, hostile));
  const objects = [aNode("n", cordoned(60), { annotations }), pod({ name: "held" }), budget(), ...events];

  const { evidence = [], holds } = (await nodeN("", ...objects)) ?? {};

  assert.equal(evidence.length, 16);
  for (const { source, message } of evidence) assert.match(source + message, /^[ -~]{1,1500}$/);
  assert.doesNotMatch(JSON.stringify(holds), /secret/);
  for (const view of ["-o wide", "-o json", "--by node -o wide", "--by node -o json"]) {
    assert.doesNotMatch(JSON.stringify(await run(`-n shop ${view}`, ...objects)), /secret/);
  }
  const forged = event("DisruptionBlocked", "No", onNode("n"), 0, { metadata: { namespace: "shop", name: "e" } });
  assert.match(await waitsOfN("", ...STALLED, forged), /^Unexplained/);
});

test("a node that is not due has a row and evidence only if a tool warns that it failed to remove the node", async () => {
  const table = async (said: object) => (await run("--by node --all-nodes", aNode("n"), ELSEWHERE, said)).stdout;
  assert.match(
    await table(warning("ScaleDownFailed", "no quota")),
    /\nn +NotDue .*ScaleDownFailed on Node\/n: no quota/,
  );
  for (const said of [
    warning("ScaleDownFailed", "too old", onNode("n"), 1000),
    warning("ImageGCFailed", "not about a removal"),
    event("DisruptionBlocked", "said of any node with a blocker"),
    { ...warning("ScaleDownFailed", "a tenant's"), metadata: { namespace: "shop", name: "e" } },
  ]) {
    assert.doesNotMatch(await table(said), /NotDue/);
  }
});

test("the table for a stalled pool of 300 nodes fits a screen with its evidence", async () => {
  const objects = Array.from({ length: 300 }, (_, at) => [
    ...inPool(`node-${at}`, LONG_DRIFTED),
    ...["A", "B", "C", "D"].map((reason) => warning(reason, `${at} failed. `.repeat(200), onNode(`node-${at}`))),
  ]);
  const { stdout } = await run("--by node", ELSEWHERE, pool(), unlaunched(600), ...objects.flat());
  assert.match(stdout, /\nnode-0 \+299 .*Unexplained.*new has not launched.*\n +Warning . on Node\/node-0: 0 failed/);
  const linesAt100Columns = stdout.split("\n").map((line) => Math.ceil(line.trim().length / 96) || 1);
  assert.ok(linesAt100Columns.reduce((a, b) => a + b) < 30, stdout);
});

test("a node that Karpenter reboots is draining, and nothing holds it once the machine restarts", async () => {
  const rebooting = (reason: string, annotations = {}, status = "True") => {
    const lastTransitionTime = "2026-03-04T12:00:00Z";
    const [node, itsClaim] = inPool("n", [{ type: "Rebooting", status, reason, lastTransitionTime }]);
    return [node, { ...itsClaim, metadata: { name: "c", annotations } }, pod({ name: "held" }), budget()];
  };
  const grace = { "karpenter.sh/reboot-termination-grace-period": "5m0s" };
  const found = async (objects: object[]) => (await holdsIn(...objects)).map((it) => [it.state, it.deadline]);

  assert.deepEqual(await found(rebooting("RebootRequested")), [["Draining", undefined]]);
  assert.deepEqual(await found(rebooting("RebootRequested", grace)), [["Draining", "2026-03-04T12:04:30Z"]]);
  assert.match(await waitsOfN("", ...rebooting("RebootIssued")), /^Removal: .*end of its reboot[^\n]*$/);
  assert.equal(await nodeN("", ...rebooting("RebootSucceeded", {}, "False")), undefined);
});

test("a repair that Karpenter says is blocked is in the answer, and blames pods only if Karpenter does", async () => {
  const objects = [...inPool("n", []), pod({ name: "job", ...DO_NOT_DISRUPT }), budget()];
  const byPods = "repair requires a termination grace period to bypass blocking pods";
  const later = event("DisruptionBlocked", "Pdb prevents pod evictions (PodDisruptionBudget=[shop/web])");
  const blocked = [...objects, event("DisruptionBlocked", byPods, onNode("n"), 60), later];

  assert.match(
    await waitsOfN("", ...blocked),
    /^Holders: .*PDB shop\/web and pod shop\/job.*\nKarpenter: .*repair req/,
  );
  const [hold] = await holdsIn(...blocked);
  assert.match(`${hold?.state} ${hold?.message}`, /^Unhealthy This pod keeps node n from being repaired/);
  assert.equal((await run("--exit-code", ...blocked)).code, 3);

  const tooMany = warning("NodeRepairBlocked", 'more than 20% of nodes in nodepool "general" are unhealthy');
  assert.match(await waitsOfN("", ...objects, tooMany), /^Karpenter: .*more than 20%/);
  assert.equal(await nodeN("", ...objects, event("DisruptionBlocked", byPods, onNode("n"), 700)), undefined);
  const chosen = inPool("n", [condition("DisruptionReason", 60, { reason: "Unhealthy" })]);
  assert.match(await waitsOfN("", ...chosen), /^Replacement/);
});
