/** `holds --consolidation`, and the blame for delayed nodes, through the command. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { aConsolidatableClaim, aNodePool, aPoolNode, asBatchPod } from "../../../scripts/lib/node-pools.ts";
import { aDriftedClaim, aNode, DO_NOT_DISRUPT, running } from "../../../scripts/lib/nodes.ts";
import { aNamespace, anEvent, aPod, onNode, secondsFromNow } from "../../../scripts/lib/objects.ts";
import { trialsIn } from "./consolidation-support.ts";
import { budget, itemsOf, nodesIn, owner, pod, run, type Hold } from "./support.ts";

type CostedHold = Hold & { idle?: Record<string, number>; delays?: number };

const POOL = aNodePool("general", { budgets: [{ nodes: "1" }] });
const nodeOf = (name: string, cores = 8, more = {}) => [
  aPoolNode(name, "general", cores, more),
  aConsolidatableClaim(name),
];
const job = (namespace: string, node: string, cores = 1, metadata: object = DO_NOT_DISRUPT) => ({
  ...asBatchPod(aPod(namespace, `job-on-${node}`, { node, ...metadata }), cores),
  ...running(600),
});
/** A node that no autoscaler runs, with room for a few small pods. */
const SPARE = { ...aNode("spare"), status: aPoolNode("", "", 4).status };

const idleHolds = (flags: string, ...items: object[]) =>
  itemsOf<CostedHold>(`--consolidation ${flags}`.trim(), ...items);
async function waitsOfN(flags: string, ...items: object[]) {
  const [node] = await nodesIn(`--consolidation --node n ${flags}`.trim(), ...items);
  return `${node?.state} ${node?.waitingFor.map(({ reason, message }) => `${reason}: ${message}`).join("\n")}`;
}

test("in the trials beside Karpenter, nobody is accused of keeping a node that stayed, and every node has a reason", async () => {
  const found = [];
  for (const file of ["consolidation.jsonl.gz", "consolidation-edges.jsonl.gz"]) {
    for (const { name, at, node, then, waitingFor, items } of trialsIn(file)) {
      const nodes = await nodesIn(`--consolidation --at ${at}`, ...items);
      const { holds, waitingFor: waits } = nodes.find((it) => it.node === node) ?? assert.fail(name);
      const isAccused = holds.some(({ state }) => state === "Underutilized");
      assert.ok(then === "deleted" || !isAccused, name);
      assert.ok(
        nodes.every((it) => it.waitingFor.length > 0),
        name,
      );
      if (file !== "consolidation.jsonl.gz") continue;
      if (waitingFor) assert.equal(waits[0]?.reason, waitingFor, name);
      if (then === "deleted") found.push(isAccused);
    }
  }
  assert.deepEqual([found.filter(Boolean).length, found.length], [31, 31]);
});

const TEAMS = [
  POOL,
  ...Object.entries({ etl: "data", reports: "data", ci: "tools" }).map(([name, team]) =>
    aNamespace(name, { labels: { team } }),
  ),
  ...nodeOf("big", 32),
  job("etl", "big"),
  job("reports", "big"),
  ...["a", "b", "c"].flatMap((name) => [...nodeOf(name, 7), job("ci", name)]),
];

test("namespaces are ranked by their share of idle cores, with a total for each team", async () => {
  const { stdout, code } = await run("--consolidation -L team --exit-code", ...TEAMS);
  assert.match(stdout, /^TEAM +UNDERUSED NODES .*\ndata +1 +30 +124Gi +etl, reports\ntools +3 +18 +78Gi +ci\n/);
  assert.match(stdout, /\nci +tools +3 +18 .*\n(etl|reports) +data +1 +15 .*\n(etl|reports) +data +1 +15 /);
  assert.match(stdout, /keeps 48 cores idle on 4 underused nodes/);
  assert.equal(code, 3);
  assert.deepEqual(
    (await nodesIn("--consolidation", ...TEAMS)).map(({ node }) => node),
    ["big", "a", "b", "c"],
  );
});

test("without the flag nothing holds, and the answer mentions the flag", async () => {
  const { stdout, code } = await run("--exit-code", ...TEAMS);
  assert.match(stdout, /add --consolidation\.$/m);
  assert.equal(code, 0);
});

test("-n keeps its share of a node, and names no other namespace in any view", async () => {
  const items = [
    ...TEAMS,
    ...nodeOf("full", 64),
    job("ci", "full", 60),
    ...nodeOf("refused", 64),
    job("ci", "refused", 60, {}),
  ];
  items.push(
    anEvent("not all pods would schedule, ci/job", { reason: "Unconsolidatable", involvedObject: onNode("refused") }),
  );
  assert.match((await run("--consolidation -n etl", ...items)).stdout, /keeps 15 cores idle on 1 underused node\./);
  for (const view of ["", " -o json", " --by node", " --by node -o wide", " --by node -o json"]) {
    const { stdout, stderr } = await run(`--consolidation -L team -n etl${view}`, ...items);
    assert.match(stdout, /job-on-big/);
    assert.doesNotMatch(stdout + stderr, /\b(reports|ci|tools|job-on-full)\b/, view);
  }
});

test("a hold gives the whole node's idle resources, and never advises ending work", async () => {
  const node = [POOL, SPARE, ...nodeOf("n", 8, { "nvidia.com/gpu": "2" })];
  const [hold] = await idleHolds("", ...node, job("etl", "n"));
  assert.deepEqual(hold?.idle, { cpu: 7, memory: 30 * 2 ** 30, "nvidia.com/gpu": 2 });
  assert.match(
    hold.message,
    /keeps the underused node n from being removed, with 7 of its 8 cores and 2 of its 2 GPUs idle/,
  );
  assert.match(hold.message, /Let it finish, and the node can go\..*up to five minutes/);
  const [server] = await idleHolds("", ...node, pod({ ...DO_NOT_DISRUPT, ...owner("ReplicaSet") }));
  assert.match(server?.message ?? "", /It never finishes: drop the annotation/);
  assert.doesNotMatch(`${hold.message} ${server?.message}`, /delete|remove the/i);
});

test("a PDB that a rollout has used up for a moment holds no underused node, and one with a faulty pod does", async () => {
  const causesWith = async (unreadyForSeconds: number) => {
    const pods = [
      pod(owner("ReplicaSet")),
      pod({ name: "new", node: "spare", ...owner("ReplicaSet") }, running(unreadyForSeconds, "False")),
    ];
    const pdb = budget({ pods: 2, desired: 1, healthy: 1 }, { maxUnavailable: 1 });
    return (await idleHolds("", POOL, SPARE, ...nodeOf("n"), ...pods, pdb)).map(({ cause }) => cause);
  };
  assert.deepEqual([await causesWith(10), await causesWith(600)], [[], ["BudgetUsedUp"]]);
});

test("a PDB that a working job has used up is no rollout, and holds an underused node", async () => {
  const spec = { restartPolicy: "Never" };
  const pods = [
    pod(owner("Job"), running(600), spec),
    pod({ name: "other", node: "spare", ...owner("Job") }, running(600, "False"), spec),
  ];
  const pdb = budget({ pods: 2, desired: 1, healthy: 1 }, { minAvailable: 1 });
  const [hold] = await idleHolds("", POOL, SPARE, ...nodeOf("n"), ...pods, pdb);
  assert.equal(hold?.cause, "BudgetUsedUp");
  assert.match(hold.message, /let them finish/);
});

test("nobody is advised to stop a virtual machine for an underused node", async () => {
  const machine = owner("VirtualMachineInstance", "kubevirt.io/v1");
  const pdb = budget({}, { minAvailable: 1 }, machine);
  const [hold] = await idleHolds("", POOL, SPARE, ...nodeOf("n"), pod(machine), pdb);
  assert.match(hold?.message ?? "", /can be live-migrated, migrate it/);
  assert.doesNotMatch(hold?.message ?? "", /stop|drain/i);
});

test("Karpenter's Unconsolidatable is quoted for 20 minutes, unless the node has a protected pod", async () => {
  const waitsWith = (minutesAgo: number, metadata: object) => {
    const lastTimestamp = secondsFromNow(-60 * minutesAgo);
    const fields = {
      reason: "Unconsolidatable",
      involvedObject: onNode("n"),
      firstTimestamp: lastTimestamp,
      lastTimestamp,
    };
    return waitsOfN(
      "",
      POOL,
      ...nodeOf("n"),
      job("etl", "n", 1, metadata),
      anEvent("Can't replace with a cheaper node", fields),
    );
  };
  assert.match(await waitsWith(19, {}), /^NotDue Karpenter: .*Can't replace with a cheaper node$/);
  assert.match(await waitsWith(21, {}), /^NotDue Needed: .*etl\/job-on-n\.$/);
  assert.match(await waitsWith(1, DO_NOT_DISRUPT), /^NotDue Needed: .*has not looked for a cheaper node\.$/);
  assert.match(await waitsOfN("", POOL, SPARE, ...nodeOf("n"), job("etl", "n", 1, {})), /^Underutilized Turn: /);
});

test("what could not be checked for consolidation is no all-clear", async () => {
  const withoutPool = await run("--consolidation --exit-code", SPARE, ...nodeOf("n"), job("etl", "n"));
  assert.match(withoutPool.stderr, /^warning: Not judged: node n\. Without its NodePool/m);
  const withoutAutoscaler = await run("--consolidation --exit-code", SPARE, job("etl", "spare"));
  assert.match(withoutAutoscaler.stderr, /add --drainer cluster-autoscaler/);
  const free = await run("--consolidation --exit-code", POOL, SPARE, ...nodeOf("n"), job("etl", "n", 1, {}));
  assert.deepEqual([withoutPool.code, withoutAutoscaler.code, free.code], [1, 1, 0]);
});

test("cluster-autoscaler's taint dates a hold, and our own check says what it left out", async () => {
  const since = secondsFromNow(-300);
  const taints = [
    {
      key: "DeletionCandidateOfClusterAutoscaler",
      value: String(Date.parse(since) / 1000),
      effect: "PreferNoSchedule",
    },
  ];
  const holdOn = async (flags: string, spec: object) =>
    (await idleHolds(flags, SPARE, { ...aNode("n", spec), status: SPARE.status }, job("etl", "n", 1, {})))[0];
  const [tainted, packed] = [await holdOn("", { taints }), await holdOn("--drainer cluster-autoscaler", {})];
  assert.deepEqual([tainted?.state, tainted?.cause, tainted?.since], ["Underutilized", "NotReplicated", since]);
  assert.doesNotMatch(tainted?.message ?? "", /minimum size|Karpenter|delete/i);
  assert.match(packed?.message ?? "", /minimum size was not checked/);
});

test("whoever holds the node that uses up a NodePool's budget is blamed for the nodes behind it", async () => {
  const drifted = (name: string) => [aPoolNode(name, "general"), aDriftedClaim(name, 600)];
  const draining = { ...aDriftedClaim("n"), metadata: { name: "n", deletionTimestamp: secondsFromNow(-600) } };
  const roll = [
    aPoolNode("n", "general"),
    draining,
    job("notebooks", "n"),
    ...["a", "b", "c"].flatMap(drifted),
    job("ci", "a"),
    job("ci", "b"),
  ];
  assert.match((await run("-A", POOL, ...roll)).stdout, /^NAMESPACE +NODES +DELAYED .*\nnotebooks +1 +3 .*\nci +2 +0 /);
  const [hold] = await itemsOf<CostedHold>("-n notebooks", POOL, ...roll);
  assert.equal(hold?.delays, 3);
  assert.match(hold.message, /More nodes wait behind that one/);
  assert.doesNotMatch(hold.message, /general/);
  for (const view of ["-A", "-n notebooks", "--by node"]) {
    assert.match((await run(view, POOL, ...roll)).stdout, /budget, which delays 3 nodes\.\n$/, view);
  }
  assert.match((await run("-n ci", POOL, ...roll)).stdout, /namespace ci\. 2 due nodes wait for something other/);

  const down = [{ ...aPoolNode("down", "general"), status: {} }, aConsolidatableClaim("down")];
  const withBudget = (nodes: string) => [aNodePool("general", { budgets: [{ nodes }] })];
  // The budget has room, would allow nothing anyway, or is used up by a node that is nobody's fault.
  for (const others of [withBudget("2"), withBudget("0"), [POOL, ...down]]) {
    assert.deepEqual(
      (await itemsOf<CostedHold>("-n notebooks", ...others, ...roll)).map(({ delays }) => delays),
      [undefined],
    );
  }
});
