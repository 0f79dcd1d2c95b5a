/** The command reads only some pods, and only part of each, and must answer as if it had read them all. */
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { aNode } from "../../../scripts/lib/nodes.ts";
import { answerTo } from "../../../src/cli/holds/answer.ts";
import { holdItems, nodeItems } from "../../../src/cli/holds/items.ts";
import { readPodsAndPdbs, type PodSource } from "../../../src/cli/holds/pods.ts";
import { podReaderFor, type PodReader, type Question, type Snapshot } from "../../../src/cli/holds/question.ts";
import { otherWaits, unjudgedIn } from "../../../src/cli/holds/render.ts";
import { toNode } from "../../../src/hold/model/node.ts";
import { workloadKeyOf } from "../../../src/hold/model/workload.ts";
import { SEEDED } from "../../support/decide.ts";
import { anyCluster, NAMESPACES, questionOf, snapshotOf, type Cluster } from "./random-cluster.ts";

const anyCase = fc.noBias(
  fc.record({
    cluster: anyCluster,
    node: fc.option(fc.nat(5), { nil: undefined }),
    by: fc.constantFrom("node", "node", "namespace"),
    namespace: fc.constantFrom(undefined, undefined, undefined, "shop"),
    // The generator seldom makes the two shapes below by itself.
    shape: fc.constantFrom("any", "any", "rolling", "rolling", "sharing"),
    lacksStatus: fc.constantFrom(false, false, false, true),
  }),
);

/** The first node has drifted, and waits behind the second. */
function rolling(cluster: Cluster): Cluster {
  const claim = {
    isDrifted: true,
    expireAfter: "Never",
    terminationGracePeriod: undefined,
    condition: undefined,
  } as const;
  const nodes = cluster.nodes.map((node, at): typeof node =>
    at < 2 ? { ...node, claim, wish: at === 0 ? "none" : "deleted" } : node,
  );
  return { ...cluster, nodes, poolBudget: "10%" };
}

/** The workloads share a PDB that allows evictions, so only its caution depends on the pods of other nodes. */
function sharing(cluster: Cluster): Cluster {
  const workloads = cluster.workloads.map((workload, at): typeof workload => ({
    ...workload,
    namespace: "shop",
    annotations: {},
    pods: workload.pods.map(({ node }) => ({ node, fault: undefined })),
    budgets: workload.budgets
      .slice(0, at === 0 ? 1 : 0)
      .map((budget) => ({ ...budget, size: ["minAvailable", 1], operator: undefined, selectsAll: true })),
  }));
  return { ...cluster, workloads, allNodes: true };
}

/** Adds an autoscaler to every workload, and enough empty nodes to make lists by node worthwhile. */
function stage(generated: Cluster, lacksStatus: boolean, readPod?: PodReader) {
  const snapshot = snapshotOf(generated, readPod);
  const { cluster } = snapshot;
  const nodeNames = [...cluster.nodes.keys()];
  for (let at = 0; at < 24; at++) cluster.nodes.set(`spare-${at}`, toNode(aNode(`spare-${at}`)));
  const pods = Object.keys(NAMESPACES).flatMap((namespace) => [...cluster.podsIn(namespace)]);
  const pdbs = Object.keys(NAMESPACES).flatMap((namespace) => [...cluster.pdbsIn(namespace)]);
  if (lacksStatus && pdbs[0]) Object.assign(pdbs[0], { hasStatus: false });
  cluster.context.autoscalers = pods.map((pod) => {
    return { namespace: pod.namespace, name: "hpa", workload: workloadKeyOf(pod), minReplicas: 1 };
  });
  return { snapshot, nodeNames, pods, pdbs };
}

async function shown(question: Question, snapshot: Snapshot) {
  const answer = await answerTo(question, snapshot);
  return [question.by === "node" ? nodeItems(answer) : holdItems(answer), otherWaits(answer), unjudgedIn(answer)];
}

test("reading only the pods that a question needs gives the same answer as reading them all", async () => {
  let narrowed = 0;
  const property = fc.asyncProperty(anyCase, async ({ cluster, node, by, namespace, shape, lacksStatus }) => {
    const generated = { any: cluster, rolling: rolling(cluster), sharing: sharing(cluster) }[shape];
    const { snapshot, nodeNames, pods, pdbs } = stage(generated, lacksStatus, podReaderFor(questionOf(generated)));
    const asked = node === undefined ? undefined : [nodeNames[node % nodeNames.length] ?? ""];
    const question: Question = { ...questionOf(generated), by, namespace, nodeNames: asked };
    const expected = await shown(question, stage(generated, lacksStatus).snapshot);

    for (const pod of pods) snapshot.cluster.pods.delete(pod);
    for (const pdb of pdbs) snapshot.cluster.pdbs.delete(pdb);
    let hasListedByNode = false;
    const source: PodSource = {
      pdbsIn: (name) => Promise.resolve(pdbs.filter((it) => (name ?? it.namespace) === it.namespace)),
      podsIn: (name, isKept) =>
        Promise.resolve(pods.filter((it) => (name ?? it.namespace) === it.namespace && isKept(it))),
      podsOn(names) {
        hasListedByNode = true;
        return Promise.resolve(pods.filter((it) => names.includes(it.nodeName)).reverse());
      },
    };
    await readPodsAndPdbs(source, snapshot.cluster, question);

    assert.deepEqual(await shown(question, snapshot), expected);
    const read = Object.keys(NAMESPACES).flatMap((name) => [...snapshot.cluster.podsIn(name)]);
    if (hasListedByNode && read.length < pods.length) narrowed++;
  });
  const numRuns = SEEDED.numRuns * 2;
  await fc.assert(property, { ...SEEDED, numRuns, endOnFailure: true });
  assert.ok(narrowed > numRuns / 4, `only ${narrowed} runs left any pod unread`);
});
