import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { HttpError, type KubeObject } from "../../scripts/lib/api.ts";
import { aNode, running } from "../../scripts/lib/nodes.ts";
import { toPdb } from "../../src/hold/model/pdb.ts";
import { toNode } from "../../src/hold/model/node.ts";
import { toPod } from "../../src/hold/model/pod.ts";
import { assessNodes } from "../../src/hold/assess/nodes.ts";
import { Cluster } from "../../src/hold/model/cluster.ts";
import { aPdb, aPod, eventually, useCluster } from "../support/cluster.ts";
import { SEEDED } from "../support/decide.ts";
import { ownedBy } from "../support/kinds.ts";

const cluster = useCluster({ install: false });

const anyPod = fc.record({
  app: fc.constantFrom("a", "a", "b"),
  isOwned: fc.constantFrom(true, true, true, false),
  state: fc.constantFrom("True", "True", "True", "False", "Unknown", "Pending", "Succeeded", "Failed", "Terminating"),
});
const anyBudget = fc.record({
  selector: fc.constantFrom<object | undefined>(
    { matchLabels: { app: "a" } },
    { matchLabels: { app: "b" } },
    { matchExpressions: [{ key: "app", operator: "NotIn", values: ["b"] }] },
    {},
    undefined,
  ),
  size: fc.tuple(
    fc.constantFrom("minAvailable", "maxUnavailable"),
    fc.constantFrom<number | string>(0, 1, 2, 3, "50%", "100%"),
  ),
  unhealthyPodEvictionPolicy: fc.constantFrom(undefined, "IfHealthyBudget", "AlwaysAllow"),
});
const anyTenant = fc.noBias(
  fc.record({
    pods: fc.array(anyPod, { minLength: 2, maxLength: 6 }),
    budgets: fc.array(anyBudget, { minLength: 1, maxLength: 2 }),
  }),
);

async function create({ pods, budgets }: typeof anyTenant extends fc.Arbitrary<infer T> ? T : never) {
  const namespace = await cluster.tenant();
  const template = { metadata: { labels: { of: "set" } }, spec: aPod("", "").spec };
  const spec = { replicas: pods.length, selector: { matchLabels: { of: "set" } }, template };
  const owner = await cluster.api.create({
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    metadata: { namespace, name: "set" },
    spec,
  });
  for (const [at, { app, isOwned, state }] of pods.entries()) {
    const pod = await cluster.api.create(
      aPod(namespace, `pod-${at}`, { node: "n", labels: { app }, ...(isOwned && ownedBy(owner)) }),
    );
    const isPhase = ["Pending", "Succeeded", "Failed"].includes(state);
    await cluster.api.patch(
      pod,
      isPhase ? { status: { phase: state } } : running(0, state === "Terminating" ? "True" : state),
      "status",
    );
    if (state === "Terminating") await cluster.api.request("DELETE", `/api/v1/namespaces/${namespace}/pods/pod-${at}`);
  }
  for (const [at, { size, ...rest }] of budgets.entries()) {
    await cluster.api.create({ ...aPdb(namespace, `budget-${at}`), spec: { ...rest, [size[0]]: size[1] } });
  }
}

async function isRefused({ metadata: { namespace, name } }: KubeObject) {
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name } };
  return cluster.api.request("POST", `/api/v1/namespaces/${namespace}/pods/${name}/eviction?dryRun=All`, eviction).then(
    () => false,
    (error: unknown) => {
      assert.ok(
        error instanceof HttpError && /disruption budget|more than one PodDisruptionBudget/.test(error.message),
        String(error),
      );
      return true;
    },
  );
}

test("on random pods and budgets, our eviction rule agrees with the Eviction API on every pod", async (t) => {
  if (!cluster.plane.hasControllerManager)
    return t.skip("needs kube-controller-manager, which conda-forge has and envtest lacks");
  await Promise.all(fc.sample(anyTenant, { seed: SEEDED.seed, numRuns: Math.ceil(SEEDED.numRuns / 4) }).map(create));
  // Only now, so that each budget is judged once, on all of its pods.
  cluster.plane.startControllerManager("disruption");
  const budgets = await eventually(
    async () => {
      const all = await cluster.api.list("/apis/policy/v1/poddisruptionbudgets");
      assert.ok(all.every(({ status }) => (status as { conditions?: object }).conditions));
      return all;
    },
    120_000,
    500,
  );

  const objects = await cluster.api.list("/api/v1/pods");
  const model = new Cluster();
  model.nodes.set("n", toNode(aNode("n", { unschedulable: true })));
  for (const pod of objects) model.pods.add({ ...toPod(pod), nodeName: "n" });
  for (const pdb of budgets.flatMap((budget) => toPdb(budget) ?? [])) model.pdbs.add(pdb);
  const [node] = assessNodes(model, { expiringWithinMs: 0 }, Date.now()).nodes;
  const seen = new Set<string>();
  for (const object of objects) {
    const blocks = node?.blocks.filter(({ pod }) => pod.uid === object.metadata.uid) ?? [];
    const theirs = budgets.filter(({ metadata }) => metadata.namespace === object.metadata.namespace);
    assert.equal(
      blocks.length > 0,
      await isRefused(object),
      JSON.stringify([object.metadata.labels, object.status, theirs.map(({ spec, status }) => ({ spec, status }))]),
    );
    seen.add(blocks[0]?.cause ?? "free");
  }
  assert.deepEqual([...seen].sort(), ["BudgetBroken", "BudgetNeverAllows", "BudgetUsedUp", "BudgetsOverlap", "free"]);
});
