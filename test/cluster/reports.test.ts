/** What users' emitters really send, through all the ready-made policies at once. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import type { KubeEvent } from "../../scripts/lib/api.ts";
import { aNamespace, anEvent, aPdb, aPod, eventually, useCluster } from "../support/cluster.ts";
import { fixtureLines } from "../support/decide.ts";
import { explained } from "../unit/cli/support.ts";

interface Named {
  namespace: string;
  name: string;
}

interface Report {
  id: string;
  event: KubeEvent;
  pods: (Named & { onNode: boolean; annotations?: Record<string, string>; terminating?: boolean; spec?: object })[];
  pdbs: Named[];
  told: (Named & { kind: string })[];
  mustSay?: string[];
  mustNotSay?: string[];
}

const REPORTS = [...fixtureLines<Report>("reports"), ...fixtureLines<Report>("emitters")];
const POLICIES = readdirSync("manifests/policies")
  .map((file) => parse(readFileSync(`manifests/policies/${file}`, "utf8")))
  // It reads no Events.
  .filter(({ spec }) => !spec.holds);

const cluster = useCluster();
const nameOf = ({ kind, namespace, name }: KubeEvent["involvedObject"]) => `${kind} ${namespace}/${name}`;

async function createObjectsOf({ event, pods, pdbs }: Report) {
  for (const { namespace, name, onNode, annotations, terminating, spec } of pods) {
    const node = onNode ? event.involvedObject.name : "elsewhere";
    const plain = aPod(namespace, name, { node, annotations });
    const pod = await cluster.api.create({ ...plain, spec: { ...(plain.spec as object), ...spec } });
    // With no kubelet, it stays.
    if (terminating) await cluster.api.request("DELETE", `/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}`);
  }
  await cluster.api.createAll(pdbs.map(({ namespace, name }) => aPdb(namespace, name)));
}

test("each report reaches exactly those whom it concerns", async (t) => {
  const { api } = cluster;
  const namespaces = new Set(REPORTS.flatMap(({ pods }) => pods.map(({ namespace }) => namespace)));
  await api.createAll([...namespaces].map((name) => aNamespace(name)));
  await Promise.all(REPORTS.map(createObjectsOf));
  const policies = await api.createAll(POLICIES);
  const operator = await cluster.launch(t);
  for (const policy of policies) await cluster.readiness(policy, "Active");

  for (const { id, event } of REPORTS) {
    await api.create(anEvent("", { source: undefined, ...event, metadata: { ...event.metadata, name: id } }));
  }
  // The watch keeps their order, so once this one is mirrored and the queues are empty, silence is final.
  const last = await cluster.pod();
  await cluster.block(last);
  await eventually(async () => {
    assert.notDeepEqual(await cluster.mirrorsOn(last), []);
    assert.equal(await operator.metric("queue_depth"), 0);
  });

  const all = await api.mirrors();
  await t.test("explain foresees the same targets", async () => {
    const { items } = await explained(["--kubeconfig", cluster.plane.kubeconfig]);
    const foreseen = items.flatMap(({ outcome, target }) => (outcome === "DryRun" && target ? nameOf(target) : []));
    assert.deepEqual(new Set(foreseen), new Set(all.map(({ involvedObject }) => nameOf(involvedObject))));
  });
  for (const { id, event, pods, told, mustSay = [], mustNotSay = [] } of REPORTS) {
    await t.test(id, () => {
      const mirrors = all.filter(({ related }) => (related as Named).name === event.involvedObject.name);
      assert.deepEqual(new Set(mirrors.map(({ involvedObject }) => nameOf(involvedObject))), new Set(told.map(nameOf)));
      for (const { message = "", metadata } of mirrors) {
        const foreign = pods.filter(({ namespace }) => namespace !== metadata.namespace);
        for (const { namespace } of foreign) assert.doesNotMatch(message, new RegExp(`(?<![-\\w])${namespace}\\b`));
        for (const pattern of mustNotSay) assert.doesNotMatch(message, new RegExp(pattern));
        for (const pattern of mustSay) assert.match(message, new RegExp(pattern));
        assert.equal(message.split("[").length, message.split("]").length, message);
      }
    });
  }
});
