/** A tenant silences one workload, with no more rights than a namespace's admin has. */
import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { aDriftedClaim, aNode, DO_NOT_DISRUPT, holdEvents, judgedBudget, runPod } from "../../scripts/lib/nodes.ts";
import type { OperatorProcess } from "../../scripts/lib/operator.ts";
import { aNamespace, aPod, eventually, outcomeOf, unique, useCluster } from "../support/cluster.ts";
import { defineKind, grant, ownedBy } from "../support/kinds.ts";
import { cli, explained } from "../unit/cli/support.ts";

const cluster = useCluster();
const IGNORE = "eventmirror.dev/ignore";
/** What was read of a top owner serves for a second. */
const untilOwnerIsStale = () => sleep(1100);

/** A Deployment with one pod that asks not to be disrupted, on a node of its own. No controller runs here. */
async function workload() {
  const namespace = await cluster.tenant();
  // The built-in role `admin` is the sum of these.
  for (const role of ["admin", "edit", "view"]) {
    const binding = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "RoleBinding",
      metadata: { namespace, name: role },
      roleRef: { kind: "ClusterRole", name: `system:aggregate-to-${role}` },
      subjects: [{ kind: "User", name: "tenant" }],
    };
    await cluster.api.create(binding);
  }
  const asTenant = (command: string) => cluster.kubectl(`${command} -n ${namespace} --as=tenant`);
  const deployment = JSON.parse(
    await eventually(() => asTenant("create deploy web --image=example.invalid/a -o json")),
  );
  const { selector, template } = deployment.spec;
  const replicaSet = await cluster.api.create({
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    metadata: { namespace, name: "web-1", ...ownedBy(deployment) },
    spec: { selector, template },
  });
  const node = (await cluster.api.create(aNode(unique("node")))).metadata.name;
  const metadata = { node, labels: { app: "web" }, ...DO_NOT_DISRUPT, ...ownedBy(replicaSet) };
  return {
    namespace,
    asTenant,
    deployment,
    node,
    pod: await runPod(cluster.api, aPod(namespace, "web-1-a", metadata)),
  };
}

/** Waits until the operator has logged these outcomes for the source, by the kind of the target. */
function outcomesFor(operator: OperatorProcess, source: KubeObject, expected: Record<string, string>) {
  return eventually(() => {
    // A source that comes through both a list and the watch is Unchanged the second time.
    const lines = operator.logs.filter(
      (line) => line.outcome && line.outcome !== "Unchanged" && line.source?.name === source.metadata.name,
    );
    assert.deepEqual(Object.fromEntries(lines.map(({ target, outcome }) => [target?.kind, outcome])), expected);
  });
}

describe("mirrors", () => {
  test("a Deployment's annotation silences it and its pods from the next source, until it is removed", async (t) => {
    const { operator } = await cluster.mirroring(t, { target: { owner: "Top" } });
    const { namespace, asTenant, pod } = await workload();
    await assert.rejects(asTenant(`annotate namespace ${namespace} ${IGNORE}=true`), /forbidden/);
    await outcomesFor(operator, await cluster.block(pod), { Pod: "Mirrored", Deployment: "Mirrored" });

    await asTenant(`annotate deployment web ${IGNORE}=true`);
    await untilOwnerIsStale();

    const source = await cluster.block(pod, { reason: "Silenced" });
    await outcomesFor(operator, source, { Pod: "OptedOut", Deployment: "OptedOut" });
    const { items } = await explained(["--kubeconfig", cluster.plane.kubeconfig]);
    assert.deepEqual(
      items.flatMap((it) => (it.source.name === source.metadata.name ? `${it.target?.kind} ${it.outcome}` : [])).sort(),
      ["Deployment OptedOut", "Pod OptedOut"],
    );
    assert.equal((await cluster.api.mirrors(namespace)).length, 2);

    await asTenant(`annotate deployment web ${IGNORE}-`);

    const again = await cluster.block(pod, { reason: "Again" });
    await outcomesFor(operator, again, { Pod: "Mirrored", Deployment: "Mirrored" });
  });

  test("a list of reasons silences only those, on a namespace, a pod or its owner", async (t) => {
    const { operator } = await cluster.mirroring(t, { target: { owner: "Top" } });
    for (const where of ["namespace", "pod", "deployment"] as const) {
      const { namespace, pod, deployment } = await workload();
      const annotated = { namespace: aNamespace(namespace), pod, deployment }[where];
      await cluster.api.patch(annotated, { metadata: { annotations: { [IGNORE]: "Other, DisruptionBlocked " } } });
      await untilOwnerIsStale();

      const muted = await cluster.block(pod);
      await outcomesFor(operator, muted, {
        Pod: "OptedOut",
        ...(where === "deployment" && { Deployment: "OptedOut" }),
      });
      const heard = await cluster.block(pod, { reason: "Disruption" });
      await outcomesFor(operator, heard, { Pod: "Mirrored", Deployment: "Mirrored" });

      const { items } = await explained(["--kubeconfig", cluster.plane.kubeconfig, "-n", namespace]);
      assert.deepEqual(items.flatMap(({ target, outcome }) => (target?.kind === "Pod" ? outcome : [])).sort(), [
        "DryRun",
        "OptedOut",
      ]);
    }
  });

  test("Spark's, Argo's and Ray's workloads can opt out, and the status names the rule for any other", async (t) => {
    const podOf = async (apiVersion: string, kind: string) => {
      await defineKind(cluster, apiVersion, kind);
      const metadata = { namespace: await cluster.tenant(), name: "etl", annotations: { [IGNORE]: "true" } };
      const owner = await cluster.api.create({ apiVersion, kind, metadata });
      return cluster.api.create(aPod(metadata.namespace, "etl-1", ownedBy(owner)));
    };
    const known = await Promise.all([
      podOf("sparkoperator.k8s.io/v1beta2", "SparkApplication"),
      podOf("argoproj.io/v1alpha1", "Workflow"),
      podOf("argoproj.io/v1alpha1", "Rollout"),
      podOf("ray.io/v1", "RayCluster"),
    ]);
    const unknown = await podOf("example.com/v1", "Pipeline");
    const { operator, policy } = await cluster.mirroring(t, {}, { speed: 3 });
    const status = async () => (await cluster.readiness(policy, "Active")).message;

    for (const pod of known) await outcomeOf(operator, await cluster.block(pod), "OptedOut");
    assert.doesNotMatch(await status(), /RBAC/);

    await outcomeOf(operator, await cluster.block(unknown), "Mirrored");
    await eventually(async () => assert.match(await status(), /needs the RBAC rule.*example\.com.*pipelines/));
    assert.match((await cli(["explain", "--kubeconfig", cluster.plane.kubeconfig])).stdout, /RBAC\s+rule[^]*pipelines/);
    const { namespace = "" } = unknown.metadata;
    const { stdout } = await cli(["explain", "--kubeconfig", cluster.plane.kubeconfig, "-n", namespace]);
    assert.match(stdout, /can\s+miss\s+an\s+opt-out/);
    assert.doesNotMatch(stdout, /pipelines/);

    await grant(cluster, "example.com", "pipelines");
    await eventually(async () => assert.doesNotMatch(await status(), /RBAC/));
  });

  test("with owner: Only, the pod does not hear in place of an owner that has opted out", async (t) => {
    const { operator } = await cluster.mirroring(t, { target: { owner: "Only" } });
    const { asTenant, pod } = await workload();

    await asTenant(`annotate deployment web ${IGNORE}=true`);

    await outcomesFor(operator, await cluster.block(pod), { Deployment: "OptedOut" });
  });

  test("with owner: None, a pod is silenced by its Deployment or its template, and a budget by its own annotation", async (t) => {
    const { operator } = await cluster.mirroring(t);
    const { namespace, asTenant, pod } = await workload();
    const budget = await judgedBudget(cluster.api, namespace, "web");
    await asTenant(`annotate deployment web ${IGNORE}=true`);
    await outcomeOf(operator, await cluster.block(pod), "OptedOut");
    await asTenant(`annotate deployment web ${IGNORE}-`);
    await outcomeOf(operator, await cluster.block(pod), "Mirrored");

    const patch = { spec: { template: { metadata: { annotations: { [IGNORE]: "true" } } } } };
    const { template } = JSON.parse(await asTenant(`patch deployment web -o json -p ${JSON.stringify(patch)}`)).spec;
    await asTenant(`annotate pdb web ${IGNORE}=true`);

    const next = await cluster.api.create(aPod(namespace, "web-2-a", template.metadata));
    for (const target of [next, budget]) await outcomeOf(operator, await cluster.block(target), "OptedOut");
  });

  for (const status of [429, 500]) {
    test(`a ${status} for the owner does not undo an opt-out that we know of`, async (t) => {
      const proxy = await cluster.proxy(t);
      const { operator } = await cluster.mirroring(t, { target: { owner: "Top" } }, { proxy });
      const { namespace, asTenant, pod } = await workload();
      await asTenant(`annotate deployment web ${IGNORE}=true`);
      const silenced = { Pod: "OptedOut", Deployment: "OptedOut" };
      await outcomesFor(operator, await cluster.block(pod), silenced);
      await untilOwnerIsStale();

      // A 429 makes every request wait, so it cannot last.
      const failures = status === 429 ? 1 : Infinity;
      let failed = 0;
      proxy.rule = ({ url }) => (url.includes("/deployments/") && failed++ < failures ? { status } : undefined);
      const sources = [];
      for (const reason of ["Second", "Third"]) {
        const source = await cluster.block(pod, { reason });
        await outcomeOf(operator, source, "OptedOut");
        sources.push(source);
      }
      proxy.rule = () => undefined;

      for (const source of sources) await outcomesFor(operator, source, silenced);
      assert.deepEqual([failed > 0, await cluster.api.mirrors(namespace)], [true, []]);
    });
  }

  test("a pod hears while its owner cannot be read", async (t) => {
    const proxy = await cluster.proxy(t);
    await cluster.mirroring(t, { target: { owner: "Top" } }, { proxy });
    const { pod } = await workload();
    proxy.rule = ({ url }) => (url.includes("/deployments/") ? { status: 500 } : undefined);

    await cluster.block(pod);

    await cluster.mirrorOn(pod);
  });
});

describe("holds", () => {
  const spec = { holds: { after: "0s", remindEvery: "1s" }, target: { owner: "Top" }, mirror: { minInterval: "0s" } };
  before(() => defineKind(cluster, "karpenter.sh/v1", "NodeClaim", "Cluster"));

  const heard = async (namespace: string) =>
    (await holdEvents(cluster.api, namespace)).map((it) => `${it.involvedObject.kind} ${it.reason}`).sort();
  const hears = (namespace: string, expected: string[]) =>
    eventually(async () => assert.deepEqual(await heard(namespace), expected));
  const refused = (operator: OperatorProcess, namespace: string, kind: string) =>
    eventually(() =>
      assert.ok(
        operator.logs.some(
          ({ outcome, target }) => outcome === "OptedOut" && target?.namespace === namespace && target.kind === kind,
        ),
      ),
    );

  /** The kinds that the tenant's own `holds` lists. */
  const listedFor = async (namespace: string) => {
    const asTenant = ["--as=tenant", "--kubeconfig", cluster.plane.kubeconfig];
    const { stdout } = await cli(["holds", "-n", namespace, "-o=json", ...asTenant]);
    return (JSON.parse(stdout) as { holder: KubeObject }[]).map(({ holder }) => holder.kind).sort();
  };

  test("a Deployment's annotation silences its pods but not their budget or the gauges, until it is removed", async (t) => {
    const { operator } = await cluster.mirroring(t, spec);
    const { namespace, asTenant, node } = await workload();
    await judgedBudget(cluster.api, namespace, "web");
    await asTenant(`annotate deployment web ${IGNORE}=true`);

    const claim = await cluster.api.create(aDriftedClaim(node));
    t.after(() => cluster.api.delete(claim));

    for (const kind of ["Pod", "Deployment"]) await refused(operator, namespace, kind);
    await hears(namespace, ["PodDisruptionBudget HoldingNode"]);
    assert.equal(await operator.metric("held_nodes", { namespace }), 1);

    await asTenant(`annotate pdb web ${IGNORE}=true`);
    await refused(operator, namespace, "PodDisruptionBudget");
    await asTenant(`annotate deployment web ${IGNORE}-`);

    await hears(namespace, ["Deployment HoldingNode", "Pod HoldingNode", "PodDisruptionBudget HoldingNode"]);
  });

  test("the tenant's own holds shows what was told, also after an opt-out, until it is over", async (t) => {
    await cluster.mirroring(t, { ...spec, holds: { after: "0s" } });
    const { namespace, asTenant, node } = await workload();
    await judgedBudget(cluster.api, namespace, "web");
    await cluster.api.create(aDriftedClaim(node));
    await hears(namespace, ["Deployment HoldingNode", "Pod HoldingNode", "PodDisruptionBudget HoldingNode"]);
    const listed = () => listedFor(namespace);
    assert.deepEqual(await listed(), ["Deployment", "Pod", "PodDisruptionBudget"]);

    await asTenant(`annotate deployment web ${IGNORE}=true`);
    await asTenant(`annotate pdb web ${IGNORE}=true`);
    assert.deepEqual(await listed(), ["Deployment", "Pod", "PodDisruptionBudget"]);
    await asTenant("delete pod web-1-a --force");
    await eventually(async () => assert.deepEqual(await listed(), []));
  });

  test("with owner: None, a Deployment's annotation silences its pods too", async (t) => {
    const { operator } = await cluster.mirroring(t, { holds: { after: "0s" } });
    const { namespace, asTenant, node } = await workload();
    await asTenant(`annotate deployment web ${IGNORE}=true`);
    await cluster.api.create(aDriftedClaim(node));

    await refused(operator, namespace, "Pod");
    assert.deepEqual(await heard(namespace), []);
  });

  test("a list of reasons silences a hold only if it has HoldingNode, and never silences its end", async (t) => {
    const { operator } = await cluster.mirroring(t, spec);
    const [muted, told] = [await workload(), await workload()];
    await muted.asTenant(`annotate pod web-1-a ${IGNORE}=HoldingNode`);
    for (const object of ["pod web-1-a", "deployment web"])
      await told.asTenant(`annotate ${object} ${IGNORE}=DisruptionBlocked,WouldHoldNode,HoldEnded`);
    for (const { node } of [muted, told]) await cluster.api.create(aDriftedClaim(node));

    await refused(operator, muted.namespace, "Pod");
    const holding = ["Deployment HoldingNode", "Pod HoldingNode"];
    await hears(told.namespace, holding);
    await told.asTenant("delete pod web-1-a --force");

    await hears(told.namespace, [...holding, "Deployment HoldEnded", "Pod HoldEnded"].sort());
    assert.deepEqual(await heard(muted.namespace), []);
  });

  test("whoever was told of a hold hears of its end, also after an opt-out", async (t) => {
    await cluster.mirroring(t, spec);
    const { namespace, asTenant, node } = await workload();
    const told = ["Deployment HoldingNode", "Pod HoldingNode"];
    await cluster.api.create(aDriftedClaim(node));
    await hears(namespace, told);

    await asTenant(`annotate deployment web ${IGNORE}=true`);
    await untilOwnerIsStale();
    await asTenant("delete pod web-1-a --force");

    await hears(namespace, [...told, "Deployment HoldEnded", "Pod HoldEnded"].sort());
  });
});
