/** A pod is listed as protobuf and watched as JSON, and must be the same pod either way. */
import assert from "node:assert/strict";
import { before, describe, test, type TestContext } from "node:test";
import fc from "fast-check";
import { POD } from "../../src/api/kinds.ts";
import { toPod } from "../../src/hold/model/pod.ts";
import { Client } from "../../src/kube/client.ts";
import { Credentials } from "../../src/kube/credentials.ts";
import { ApiError, isExpiry } from "../../src/kube/errors.ts";
import { pages, type Collection } from "../../src/kube/list-watch.ts";
import { PODS } from "../../src/kube/protobuf.ts";
import { anyPod, CLASS_NAME, OVERHEAD } from "../support/any-pod.ts";
import { aPod, useCluster } from "../support/cluster.ts";
import { SEEDED } from "../support/decide.ts";

const cluster = useCluster({ install: false });
const samples = fc.sample(anyPod, SEEDED);
let namespace: string;

function clientOf(t: TestContext, kubeconfig = cluster.plane.kubeconfig) {
  const client = new Client(new Credentials({ kubeconfig }));
  t.after(() => client.close());
  return client;
}

async function list(t: TestContext, collection: Collection) {
  const all: unknown[] = [];
  for await (const { items } of pages(clientOf(t), { ...collection, namespace })) all.push(...items);
  return all;
}

describe("with random pods in the cluster", () => {
  before(async () => {
    const { api } = cluster;
    namespace = await cluster.tenant();
    const metadata = { name: CLASS_NAME };
    await api.createAll([
      { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata, value: -7 },
      {
        apiVersion: "node.k8s.io/v1",
        kind: "RuntimeClass",
        metadata,
        handler: "runc",
        overhead: { podFixed: OVERHEAD },
      },
    ]);
    for (const [at, { metadata, spec, status, deletedWithin }] of samples.entries()) {
      const finalizers = deletedWithin === undefined ? [] : ["example.invalid/keep"];
      const pod = await api.create({ ...aPod(namespace, `pod-${at}`, { ...metadata, finalizers }), spec });
      await api.patch(pod, { status }, "status");
      const path = `/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}`;
      if (deletedWithin !== undefined) await api.request("DELETE", `${path}?gracePeriodSeconds=${deletedWithin}`);
    }
  });

  test("random pods are the same from protobuf as from JSON, over several pages", async (t) => {
    const [fromProtobuf, fromJson] = [await list(t, PODS), await list(t, { resource: POD })];
    assert.equal(fromProtobuf.length, samples.length);
    // Only JSON has the fields that we do not read, so this shows that the server did answer in protobuf.
    assert.deepEqual(
      [fromProtobuf, fromJson].map((pods) => JSON.stringify(pods).includes("managedFields")),
      [false, true],
    );
    for (const [at, pod] of fromJson.entries()) assert.deepEqual(toPod(fromProtobuf[at]), toPod(pod));
  });

  test("the random pods set every field that toPod reads, so a field that the protobuf schema lacks is found", async (t) => {
    const [read, set] = [new Set<string>(), new Set<string>()];
    const recording = (value: unknown, path: string): unknown =>
      typeof value !== "object" || value === null
        ? value
        : new Proxy(value, {
            get(target, key) {
              const field: unknown = Reflect.get(target, key);
              if (typeof key === "symbol" || key in Object.prototype || typeof field === "function") return field;
              const fieldPath = Array.isArray(target) ? path : `${path}.${key}`;
              (field === undefined ? read : set).add(fieldPath);
              return recording(field, fieldPath);
            },
          });
    // An older API server drops the newest fields, so the pods count as we sent them too.
    const sent = samples.map((pod) => ({ ...pod, metadata: { ...pod.metadata, name: "sent", generation: 1 } }));
    for (const pod of [...sent, ...(await list(t, { resource: POD }))]) toPod(recording(pod, "pod"));
    assert.ok(set.has("pod.spec.volumes.emptyDir.medium"));
    // These are read only because init containers and affinity terms, which do have them, are parsed in the same way.
    assert.deepEqual([...read].filter((path) => !set.has(path)).sort(), [
      "pod.spec.containers.restartPolicy",
      "pod.spec.topologySpreadConstraints.namespaceSelector",
      "pod.spec.topologySpreadConstraints.namespaces",
    ]);
  });
});

test("an error that comes as protobuf keeps its message and its cause", async (t) => {
  const request = { ...PODS, verb: "list" } as const;
  await cluster.api.create({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { namespace: "default", name: "nobody" },
  });
  const user = { token: await cluster.plane.tokenFor("default", "nobody") };
  await assert.rejects(
    clientOf(t, cluster.plane.writeKubeconfig({ user })).send(request),
    (error) => error instanceof ApiError && error.isRbac && error.message.includes('cannot list resource "pods"'),
  );
  const fromTheFuture = { resourceVersion: "999999999", resourceVersionMatch: "NotOlderThan" };
  await assert.rejects(clientOf(t).send({ ...request, query: fromTheFuture }), isExpiry);
});

test("runs of large pods among small ones make only the first pages too large, and no pod is lost", async (t) => {
  const uneven = await cluster.tenant();
  const pods = Array.from({ length: 2400 }, (_, at) =>
    aPod(uneven, `pod-${String(at).padStart(4, "0")}`, {
      annotations: { filler: "x".repeat(at % 400 < 300 ? 8000 : 80_000) },
    }),
  );
  await cluster.api.createAll(pods);
  let tooLarge = 0;
  const client = clientOf(t);
  const send: Client["send"] = (request) =>
    client.send(request).catch((error: unknown) => {
      tooLarge++;
      throw error;
    });
  const names: string[] = [];
  for await (const { items } of pages({ send }, { ...PODS, namespace: uneven })) {
    names.push(...Array.from(items, (item) => toPod(item).name));
  }
  assert.deepEqual(
    names,
    pods.map(({ metadata }) => metadata.name),
  );
  assert.ok(tooLarge >= 1 && tooLarge <= 3, `${tooLarge} pages were too large`);
});
