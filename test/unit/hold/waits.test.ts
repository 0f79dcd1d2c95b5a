/** What a node waits for, the check before a roll, and how both are shown. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { aNode, cordoned, running } from "../../../scripts/lib/nodes.ts";
import { anEvent, onNodeClaim, secondsFromNow } from "../../../scripts/lib/objects.ts";
import { ELSEWHERE, inPool, pool, waitsOfN } from "./pool-support.ts";
import { budget, claim, CORDONED, DRIFTED, itemsOf, nodesIn, owner, pod, run } from "./support.ts";

const CHOSEN = [...DRIFTED, { type: "DisruptionReason", status: "True" }];

test("a pool's budget is the least that counts for drift, of the nodes that Karpenter counts", async () => {
  const terminating = [{ type: "InstanceTerminating", status: "True" }];
  const nodes = [
    ...inPool("n"),
    ...inPool("chosen", CHOSEN),
    ...inPool("sick", [], "False"),
    ...inPool("gone", terminating),
  ];
  for (const [budgets, text] of [
    [undefined, /^PoolBudget: .* used by chosen; sick, which is not Ready. The budget allows 1 of 3 nodes/],
    [[{ nodes: "67%" }], /^Turn: /],
    [[{ nodes: "66%" }, { nodes: "9" }], /^PoolBudget: .* allows 2 of 3/],
    [[{ nodes: "0", reasons: ["Empty"] }], /^Turn: /],
    [[], /^Turn: /],
  ] as const) {
    assert.match(await waitsOfN("", ...nodes, pool(budgets && [...budgets])), text);
  }
});

test("a schedule counts from each time that it names for its duration, in UTC, as Karpenter's cron reads it", async () => {
  // A Wednesday.
  const at = "--at 2026-03-04T12:00:00Z";
  for (const [schedule, duration, text] of [
    ["0 12 * * *", "1h", /no drift until 2026-03-04T13:00:00Z/],
    ["0 11 * * *", "1h", /^Turn/],
    ["0 9 * * sat,sun", "8h", /^Turn/],
    ["0 0 * * 1-5", "24h", /until 2026-03-07T00:00:00Z/],
    ["0 9 17 * wed", "8h", /until 2026-03-04T17:00:00Z/],
    ["0 10/7 ? * *", "3h", /until 2026-03-04T13:00:00Z/],
    ["@daily", "24h", /allows no drift\. /],
    ["0 9 * * 7", "1h", /cannot read the schedule/],
    ["0 9 * * sat-sun", "1h", /cannot read the schedule/],
    ["0 9 * * MON-SUN", "1h", /cannot read the schedule/],
    ["0 17-9 * * *", "1h", /cannot read the schedule/],
    ["*/0 9 * * *", "1h", /cannot read the schedule/],
    ["0 0 9 * * *", "1h", /cannot read the schedule/],
    ["0 9 * Mar sun-wed", "4h", /until 2026-03-04T13:00:00Z/],
    ["0 9 */2 * wed", "4h", /until 2026-03-04T13:00:00Z/],
    ["@midnight", "13h", /until 2026-03-04T13:00:00Z/],
    ["0 9 L * *", "1h", /cannot read the schedule/],
  ] as const) {
    assert.match(await waitsOfN(at, ...inPool("n"), pool([{ nodes: "0", schedule, duration }])), text, schedule);
  }
});

test("Karpenter's own words count if they are recent and blame no holder, and Turn claims only what was checked", async () => {
  const said = (message: string, secondsAgo = 0) =>
    waitsOfN(
      "",
      ...inPool("n"),
      pool(),
      anEvent(message, { involvedObject: onNodeClaim("claim-n"), lastTimestamp: secondsFromNow(-secondsAgo) }),
    );
  assert.match(await said("Not all pods would schedule, shop/pdb-x => no room"), /^Karpenter: .*no room$/);
  for (const words of [
    said("Not all pods would schedule", 700),
    said("Node is nominated for a pending pod"),
    said("Cannot disrupt Node: state node is nominated for a pending pod"),
    said("Node isn't initialized"),
    said("Node is deleting or marked for deletion"),
    said("Pdb prevents pod evictions (PodDisruptionBudget=[shop/web])"),
    said('Cannot disrupt Node: pod "shop/web" has "karpenter.sh/do-not-disrupt" annotation'),
  ]) {
    assert.match(
      await words,
      /^Turn: .* We checked its pods, their PDBs, its NodePool's budgets and Karpenter's Events.$/,
    );
  }
  const { stdout, stderr } = await run("--by node", ELSEWHERE, ...inPool("n"));
  assert.match(stdout, /its NodePool's budgets and Karpenter's Events were not checked/);
  assert.match(stderr, /no NodePools in standard input[^]*no Events in standard input/);
});

test("every wait that applies is given, in order, and attached volumes count only once nothing uses them", async () => {
  const conditions = [
    { type: "InstanceTerminating", status: "True" },
    { type: "VolumesDetached", status: "Unknown" },
  ];
  const [node] = inPool("n", [], "Unknown");
  const deleted = { ...claim({}, conditions), metadata: { name: "c", deletionTimestamp: secondsFromNow(-60) } };
  const reasons = async (...items: object[]) =>
    (await nodesIn("", ...items))[0]?.waitingFor.map(({ reason }) => reason);
  assert.deepEqual(await reasons(node, deleted, pod(), budget()), ["Holders", "NodeDown", "Volumes", "Instance"]);

  const attached = { ...CORDONED, status: { volumesAttached: [{ name: "vol-1" }] } };
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  assert.deepEqual(await reasons(attached, pod(owner("DaemonSet"))), ["Volumes"]);
  assert.deepEqual(await reasons(attached, pod(owner("DaemonSet"), running(), { volumes })), ["Removal"]);
  assert.deepEqual(await reasons(attached, pod()), ["Eviction"]);
});

test("a stalled drain names the pods that kubectl would refuse, and one that its kubelet does not end", async () => {
  const scratch = pod({ name: "cache", ...owner("ReplicaSet") }, running(), {
    volumes: [{ name: "tmp", emptyDir: {} }],
  });
  const overdue = pod({ name: "stuck", deletionTimestamp: secondsFromNow(-7200) });
  assert.match(
    await waitsOfN("", aNode("n", cordoned(900)), scratch, overdue),
    /^Eviction: .*shop\/stuck is over, so see the kubelet.*shop\/cache, whose emptyDir.*needs --delete-emptydir-data.*have moved them: kubectl drain n --ignore-daemonsets\.$/,
  );
});

test("a stalled drain prints no command that forces a pod out, and says to let jobs finish", async () => {
  const stalled = aNode("n", cordoned(900));
  assert.match(await waitsOfN("", stalled, pod()), /shop\/web .* needs --force.* n --ignore-daemonsets\.$/);
  assert.match(await waitsOfN("", stalled, pod(owner("Job"))), /Let shop\/web finish.* once those pods have finished/);
  assert.match(await waitsOfN("", stalled, pod(owner("ReplicaSet"))), /never began\. To go on: kubectl drain/);
});

test("the tool may be stuck if a node has long been drained, and a webhook on evictions may be why", async () => {
  const webhook = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "gate" },
    webhooks: [{ name: "gate", rules: [{ apiGroups: [""], operations: ["CREATE"], resources: ["pods/eviction"] }] }],
  };
  assert.match(await waitsOfN("", CORDONED, webhook), /^Removal: .* remove or uncordon it\.$/);
  assert.match(await waitsOfN("", aNode("n", cordoned(900))), /^Removal: .*may be stuck: see .* logs[^.]*\.$/);
  assert.match(await waitsOfN("", aNode("n", cordoned(900)), webhook), /^Removal: .*may be stuck.*webhook gate/);
});

test("an eviction that is slow names the drainer, and the volumes of a pod that the kubelet does not end", async () => {
  const taints = [{ key: "ToBeDeletedByClusterAutoscaler", value: String(Math.round(Date.now() / 1000) - 900) }];
  const node = { ...aNode("n", { taints }), status: { volumesAttached: [{ name: "vol-1" }] } };
  const volumes = [{ name: "data", persistentVolumeClaim: {} }];
  const overdue = pod({ name: "db", deletionTimestamp: secondsFromNow(-600) }, running(), { volumes });
  assert.match(
    await waitsOfN("", node, overdue, pod({ name: "next" })),
    /^Eviction: .*volumes of shop\/db .*vol-1.*the drain by cluster-autoscaler has stopped/,
  );
});

test("--all-nodes judges a node that is not due, and what it adds to a due node is not what that waits for", async () => {
  const objects = [aNode("n"), aNode("empty", cordoned(60)), pod(owner("Job")), budget()];
  assert.equal(
    (await run("", ...objects)).stdout,
    "No pod or PDB holds the 1 due node. 1 due node waits for something other than a holder: see holds --by node.\n",
  );
  assert.match(
    (await run("--by node --all-nodes", ...objects)).stdout,
    /\nn +NotDue +- +- +Holders +shop pdb\/web: It allows no.*\nempty +Cordoned +\d\w+ +- +Removal +The node waits.*\n\n1 of 2 nodes would be held/,
  );
  assert.deepEqual(
    parse((await run("--all-nodes -o yaml", ...objects)).stdout),
    await itemsOf("--all-nodes", ...objects),
  );
  assert.equal((await run("--all-nodes -n other --exit-code", ...objects, pod({ namespace: "other" }))).code, 0);

  const graceful = [aNode("n"), claim({ terminationGracePeriod: "1h" }, DRIFTED), pod(), budget()];
  const [node] = await nodesIn("--all-nodes", ...graceful);
  assert.deepEqual([node?.state, node?.waitingFor[0]?.reason, node?.holds[0]?.state], ["Drifted", "Turn", "NotDue"]);
  assert.equal((await run("--all-nodes --exit-code", ...graceful)).code, 3);
});

test("a budget steps aside only where a drain would cordon first, and a caution is given once and fails no check", async () => {
  const labels = { "longhorn.io/component": "instance-manager" };
  const pods = ["n", "m"].map((node) =>
    pod({ name: node, node, labels, ...owner("InstanceManager", "longhorn.io/v1") }),
  );
  const objects = [aNode("n"), aNode("m"), ...pods, budget({ pods: 2 }, { selector: { matchLabels: labels } })];
  const cautions = (await nodesIn("--all-nodes", ...objects)).flatMap((it) => it.cautions.map(({ reason }) => reason));
  assert.deepEqual(cautions, ["StepsAside"]);
  const { code, stdout } = await run("--all-nodes --exit-code", ...objects);
  assert.match(stdout, /^CAUTION.*\nStepsAside +shop +pdb\/web +The PDB allows no eviction now, but Longhorn/);
  assert.equal(code, 0);
  assert.equal((await run("--all-nodes --exit-code", ...objects, claim())).code, 3);
  assert.equal((await run("--all-nodes --exit-code --drainer cluster-autoscaler", ...objects)).code, 3);
});

test("-l and --node choose nodes, and a name that is not there is no all-clear", async () => {
  const nodes = Object.entries({ a: { zone: "1" }, b: { zone: "2", spot: "" }, c: {} }).map(([name, labels]) =>
    aNode(name, cordoned(), { labels }),
  );
  for (const [flags, names] of [
    ["-l zone=1", "a"],
    ["-l zone!=1", "b,c"],
    ["-l zone,!spot", "a"],
    ["-l spot=", "b"],
    ["--node c --node a", "a,c"],
  ] as const) {
    assert.equal((await nodesIn(flags, ELSEWHERE, ...nodes)).map(({ node }) => node).join(), names, flags);
  }
  for (const [flags, error] of [
    ["--node d", /There is no node d/],
    ["-l zone=9 --exit-code", /No node matches -l/],
    ["-l !zone=1", /Give a label selector/],
  ] as const) {
    const { code, stderr } = await run(flags, ELSEWHERE, ...nodes);
    assert.match(stderr, error);
    assert.equal(code, 2);
  }
});

test("a file that lacks what the rules need, or has a broken object, gives no answer and says why", async () => {
  const [karpenters, itsClaim] = inPool("n");
  for (const [objects, error] of [
    [[pod()], /contains no Nodes. .*kubectl get nodes,nodeclaims,nodepools,pods,pdb,\S+ -A -o json/],
    [[CORDONED], /contains no Pods/],
    [[CORDONED, pod({}, running(), { nodeName: 7 })], /spec.nodeName: must be a string/],
    [[karpenters, pod()], /contains no NodeClaim for Karpenter's n\./],
    [[karpenters, pod(), { ...itsClaim, apiVersion: "karpenter.sh/v1beta1" }], /apiVersion: must be karpenter.sh\/v1/],
  ] as const) {
    const { code, stdout, stderr } = await run("--all-nodes --exit-code", ...objects);
    assert.match(stderr, error);
    assert.deepEqual([code, stdout], [2, ""]);
  }
});

test("300 due nodes fit a screen, and the table says who keeps the pool waiting", async () => {
  const held = Array.from({ length: 100 }, (_, at) => [
    ...inPool(`held-${at}`),
    pod({ namespace: `team-${at}`, node: `held-${at}` }),
    budget({}, {}, { namespace: `team-${at}` }),
  ]);
  const free = Array.from({ length: 199 }, (_, at) => inPool(`free-${at}`));
  const [node] = inPool("n");
  const deleted = { ...claim(), metadata: { name: "c", deletionTimestamp: secondsFromNow(-60) } };
  const objects = [node, deleted, pod(), budget(), pool([{ nodes: "1" }]), ...held.flat(), ...free.flat()];

  const { stdout } = await run("--by node", ...objects);

  assert.match(
    stdout,
    /^POOL.*\ngeneral +300 +300 +101 +299 nodes wait for the budget of NodePool general, used by n, which shop\/web holds\n/,
  );
  assert.match(stdout, /\nn +general +Draining[^]*\nheld-\d+ \+90 .* 91 more holders[^]*\nfree-0 \+198 /);
  assert.ok(stdout.split("\n").length < 35, stdout);
  assert.ok((await run("--by node -o wide", ...objects)).stdout.split("\n").length > 300);
});
