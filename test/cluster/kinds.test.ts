/** Target kinds beyond the default two, and owners. */
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import type { KubeObject } from "../../scripts/lib/api.ts";
import type { OperatorProcess } from "../../scripts/lib/operator.ts";
import { anEvent, aPod, blockedBy, eventually, outcomeOf, unique, useCluster } from "../support/cluster.ts";
import { defineKind, grant, ownedBy } from "../support/kinds.ts";
import { explained } from "../unit/cli/support.ts";

const cluster = useCluster({ speed: 3 });
const TOP = { target: { owner: "Top" } };

let controllersStarted = false;
function hasControllers(t: TestContext) {
  if (!cluster.plane.hasControllerManager)
    t.skip("needs kube-controller-manager, which conda-forge has and envtest lacks");
  else if (!controllersStarted)
    cluster.plane.startControllerManager("deployment", "replicaset", "job", "clusterrole-aggregation");
  return (controllersStarted = cluster.plane.hasControllerManager);
}

const custom = (apiVersion: string, kind: string, namespace: string | undefined, metadata = {}) =>
  cluster.api.create<KubeObject>({ apiVersion, kind, metadata: { namespace, name: unique("it"), ...metadata } });

const firstPodIn = (namespace: string) =>
  eventually(async () => {
    const [pod] = await cluster.api.list(`/api/v1/namespaces/${namespace}/pods`);
    assert.ok(pod);
    return { ...pod, apiVersion: "v1", kind: "Pod" };
  });

test("a CRD installed later starts working by itself, for related, generic and patterns, with discovery cached", async (t) => {
  const proxy = await cluster.proxy(t);
  const patterns = [{ kind: "widgets", regex: "gadget (?P<name>\\S+) of (?P<namespace>\\S+)" }];
  const { operator, policy } = await cluster.mirroring(
    t,
    { find: { patterns }, target: { kinds: ["Pod", "Widget.example.com"] } },
    { proxy },
  );
  await cluster.readiness(
    policy,
    "UnknownKind",
    /^spec.target.kinds\[1\]: the cluster serves no kind Widget.example.com/,
  );
  const pod = await cluster.pod();
  const { namespace = "" } = pod.metadata;
  await cluster.block(pod);
  await cluster.mirrorOn(pod);
  const early = await cluster.api.create(
    anEvent(`widget ${namespace}/early is stuck`, { lastTimestamp: new Date(Date.now() + 120_000).toISOString() }),
  );
  await outcomeOf(operator, early, "UnknownKind");

  await defineKind(cluster, "example.com/v1", "Widget");
  const widgets = await Promise.all(
    ["early", "related", "pattern"].map((name) => custom("example.com/v1", "Widget", namespace, { name })),
  );
  await grant(cluster, "example.com", "widgets");
  await cluster.readiness(policy, "Active");
  const discoveries = () => proxy.requests.filter(({ url }) => url === "/apis").length;
  const before = discoveries();
  await cluster.api.create(
    anEvent("", { related: { apiVersion: "example.com/v1", kind: "Widget", namespace, name: "related" } }),
  );
  await cluster.api.create(anEvent(`gadget pattern of ${namespace}`));

  for (const widget of widgets)
    assert.equal((await cluster.mirrorOn(widget)).involvedObject.apiVersion, "example.com/v1");
  assert.ok(discoveries() <= before + 1);
  assert.match(await cluster.kubectl(`events --for widget/related -n ${namespace}`), /DisruptionBlocked/);
});

test("a kind that we may not read gives the rule to add, and an aggregated role cures it", async (t) => {
  if (!hasControllers(t)) return;
  const { operator, policy } = await cluster.mirroring(t, { target: { kinds: ["Pod", "ConfigMap"] } });
  const { message } = await cluster.readiness(policy, "Forbidden");
  const pod = await cluster.pod();
  const config = await custom("v1", "ConfigMap", pod.metadata.namespace);
  const source = await cluster.api.create(
    anEvent(`ConfigMap ${pod.metadata.namespace}/${config.metadata.name} of pod ${pod.metadata.namespace}/web`),
  );
  await outcomeOf(operator, source, "Forbidden");
  await cluster.mirrorOn(pod);

  const [, rule, label] = /(\{.*\}).* labelled (\S+ "true")/.exec(message) ?? [];
  await cluster.kubectl(
    "apply -f -",
    `apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: more, labels: {${label}}}\nrules: [${rule}]`,
  );

  await cluster.readiness(policy, "Active");
  await cluster.mirrorOn(config);
});

test("a cluster-scoped kind and an aggregated API that is down give a condition, and hold up nothing else", async (t) => {
  const service = await cluster.api.create({
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "v1.down.example.com" },
    // No such Service exists, so the API server has no address to try.
    spec: {
      group: "down.example.com",
      version: "v1",
      groupPriorityMinimum: 100,
      versionPriority: 1,
      insecureSkipTLSVerify: true,
      service: { namespace: "default", name: "absent" },
    },
  });
  t.after(() => cluster.api.delete(service));
  const { operator, policy } = await cluster.mirroring(t, {
    target: { owner: "Top", kinds: ["Pod", "StorageClass.storage.k8s.io", "Thing.down.example.com"] },
  });
  await cluster.readiness(
    policy,
    "UnknownKind",
    /kinds\[1\]: StorageClass.storage.k8s.io is cluster-scoped.*kinds\[2\]: the API group .* is not answering/,
  );

  const pod = await cluster.pod(
    ownedBy({ apiVersion: "down.example.com/v1", kind: "Thing", metadata: { name: "t", uid: "u" } }),
  );
  const source = await cluster.block(pod);
  await cluster.mirrorOn(pod);
  assert.match((await outcomeOf(operator, source, "UnknownKind")).msg, /down.example.com is not answering/);
});

test("kubectl describe deployment shows a mirror that says which pod it is about", async (t) => {
  if (!hasControllers(t)) return;
  await cluster.mirroring(t, TOP);
  const namespace = await cluster.tenant();
  await cluster.kubectl(`create deployment web --image=example.invalid/web -n ${namespace}`);
  const pod = await firstPodIn(namespace);

  await cluster.block(pod);

  const message = `Pod ${pod.metadata.name}: ${blockedBy(pod)} [Node node-1]`;
  await eventually(async () =>
    assert.ok((await cluster.kubectl(`describe deployment web -n ${namespace}`)).includes(message)),
  );
  await cluster.mirrorOn(pod);
  assert.deepEqual((await cluster.api.mirrors(namespace)).map(({ involvedObject }) => involvedObject.kind).sort(), [
    "Deployment",
    "Pod",
  ]);
});

test("a Job's pod leads to its CronJob", async (t) => {
  if (!hasControllers(t)) return;
  await cluster.mirroring(t, TOP);
  const namespace = await cluster.tenant();
  await cluster.kubectl(`create cronjob nightly --image=example.invalid/job --schedule=@yearly -n ${namespace}`);
  await cluster.kubectl(`create job once --from=cronjob/nightly -n ${namespace}`);

  await cluster.block(await firstPodIn(namespace));

  await cluster.mirrorOn({ apiVersion: "batch/v1", kind: "CronJob", metadata: { namespace, name: "nightly" } });
});

test("a custom resource hears as an owner with no RBAC on its kind, through a driver pod or a StatefulSet", async (t) => {
  await defineKind(cluster, "sparkoperator.example.com/v1beta2", "SparkApplication");
  await cluster.mirroring(t, { target: { owner: "Top", selector: { matchLabels: { role: "executor" } } } });
  const namespace = await cluster.tenant();
  const labels = { role: "executor" };
  const [application, parent] = [
    await custom("sparkoperator.example.com/v1beta2", "SparkApplication", namespace),
    await custom("sparkoperator.example.com/v1beta2", "SparkApplication", namespace),
  ];
  const driver = await cluster.api.create(aPod(namespace, "driver", ownedBy(application)));
  const set = await cluster.api.create({
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { namespace, name: "set", ...ownedBy(parent) },
    spec: {
      replicas: 0,
      selector: { matchLabels: { of: "set" } },
      template: { metadata: { labels: { of: "set" } }, spec: driver.spec },
    },
  });

  await cluster.block(await cluster.api.create(aPod(namespace, "executor", { labels, ...ownedBy(driver) })));
  await cluster.block(
    await cluster.api.create(aPod(namespace, "member", { labels: { ...labels, of: "set" }, ...ownedBy(set) })),
  );

  for (const owner of [application, parent])
    assert.equal((await cluster.mirrorOn(owner)).involvedObject.uid, owner.metadata.uid);
  assert.match(
    await cluster.kubectl(`describe sparkapplication ${application.metadata.name} -n ${namespace}`),
    /Pod executor: /,
  );
  assert.deepEqual(await cluster.mirrorsOn(driver), []);
});

test("cycles, broken chains, opt-outs and owners that we must not read end cleanly", async (t) => {
  const proxy = await cluster.proxy(t);
  const selector = { matchExpressions: [{ key: "skip", operator: "DoesNotExist" }] };
  const { operator } = await cluster.mirroring(t, { target: { owner: "Top", selector } }, { proxy });
  const namespace = await cluster.tenant();
  const pod = (name: string, metadata = {}) => cluster.api.create(aPod(namespace, name, metadata));
  const ignore = { annotations: { "eventmirror.dev/ignore": "true" } };
  const absent = (apiVersion: string, kind: string, name = "absent") =>
    ownedBy({ apiVersion, kind, metadata: { name, uid: unique("uid") } });

  const ring = await pod("ring");
  const inRing = await pod("in-ring", ownedBy(ring));
  await cluster.api.patch(ring, { metadata: ownedBy(inRing) });
  const boss = await pod("boss");
  const cases = [
    [inRing, "Mirrored"],
    [await pod("orphan", absent("v1", "Pod")), "OwnerNotFound"],
    [await pod("of-namesake", absent("v1", "Pod", "boss")), "OwnerNotFound"],
    [await pod("of-no-kind", absent("gone.example.com/v1", "Gone")), "OwnerNotFound"],
    [await pod("grandchild", ownedBy(await pod("middle", absent("v1", "Pod")))), "OwnerNotFound"],
    [await pod("of-node", absent("v1", "Node")), "Mirrored"],
    [await pod("of-secret", absent("v1", "Secret", "secret")), "Mirrored"],
    [await pod("shy", { ...ownedBy(boss), ...ignore }), "OptedOut"],
    [await pod("unselected", { ...ownedBy(boss), labels: { skip: "" } }), "NotSelected"],
    [await pod("of-shy", ownedBy(await pod("shy-boss", ignore))), "OptedOut"],
  ] as const;
  for (const [target, outcome] of cases) await outcomeOf(operator, await cluster.block(target), outcome);
  await eventually(async () => assert.equal(await operator.metric("queue_depth"), 0));

  const heard = (await cluster.api.mirrors(namespace)).map(({ involvedObject }) => involvedObject.name).sort();
  assert.deepEqual(heard, [
    "grandchild",
    "in-ring",
    "middle",
    "of-namesake",
    "of-no-kind",
    "of-node",
    "of-secret",
    "orphan",
    "ring",
    "secret",
  ]);
  assert.ok(proxy.requests.every(({ url }) => !url.includes("/secrets")));
});

test("the pods of one workload share one mirror on it, written without a conflict", async (t) => {
  const proxy = await cluster.proxy(t);
  const spec = { target: { owner: "Only" }, mirror: { repeatEvery: "30m" } };
  const { operator } = await cluster.mirroring(t, spec, { proxy });
  const driver = await cluster.pod();
  const { namespace = "" } = driver.metadata;
  const pods = await cluster.api.createAll(
    Array.from({ length: 20 }, (_, at) => aPod(namespace, `exec-${at}`, ownedBy(driver))),
  );

  const sources = await Promise.all(pods.map((pod) => cluster.block(pod)));

  // A source that comes through both the first list and the watch has a second outcome, so we count the first ones.
  const firstOutcome = ({ metadata }: KubeObject) =>
    operator.logs.find((it) => it.source?.name === metadata.name)?.outcome;
  await eventually(() =>
    assert.deepEqual(sources.map(firstOutcome).sort(), ["Mirrored", ...Array(19).fill("Unchanged")]),
  );
  assert.match((await cluster.mirrorOn(driver)).message ?? "", /^Pod (exec-\d+): .*\/\1\)/);
  assert.equal(proxy.requests.filter(({ url }) => url.includes(`/namespaces/${namespace}/events`)).length, 1);
});

const referenceTo = ({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject) => ({
  apiVersion,
  kind,
  namespace,
  name,
  uid,
});
const failureOf = (subject: KubeObject, fields = {}) =>
  cluster.api.create(anEvent("the disk is gone", { involvedObject: referenceTo(subject), ...fields }));

/** Checks that the operator and `explain` give each source its outcome. */
async function assertOutcomes(operator: OperatorProcess, expected: [KubeObject, string][]) {
  for (const [source, outcome] of expected) await outcomeOf(operator, source, outcome);
  const { items } = await explained(["--kubeconfig", cluster.plane.kubeconfig]);
  for (const [{ metadata }, outcome] of expected) {
    const foreseen = items.filter(({ source }) => source.name === metadata.name).map((item) => item.outcome);
    assert.deepEqual(foreseen, [outcome === "Mirrored" ? "DryRun" : outcome]);
  }
}

test("a PersistentVolume's Event goes to its claim, and to nothing else that it may refer to", async (t) => {
  const proxy = await cluster.proxy(t);
  const spec = {
    source: { kinds: ["PersistentVolume", "Secret"] },
    find: { subjectRefs: ["spec.claimRef"] },
    target: { kinds: ["PersistentVolumeClaim"] },
  };
  const { operator, policy } = await cluster.mirroring(t, spec, { proxy });
  await cluster.readiness(policy, "Forbidden", /spec.find.subjectRefs needs .*persistentvolumes/);
  for (const resource of ["persistentvolumes", "persistentvolumeclaims"]) await grant(cluster, "", resource);
  await cluster.readiness(policy, "Active");

  const pod = await cluster.pod();
  const { namespace } = pod.metadata;
  const [accessModes, storage] = [["ReadWriteOnce"], { storage: "1Gi" }];
  const create = (kind: string, metadata: object, rest: object) =>
    cluster.api.create<KubeObject>({ apiVersion: "v1", kind, metadata: { name: unique("it"), ...metadata }, ...rest });
  const claim = await create(
    "PersistentVolumeClaim",
    { namespace },
    { spec: { accessModes, resources: { requests: storage } } },
  );
  const secret = await create("Secret", { namespace }, {});
  const volumeFor = (claimRef?: object) =>
    create("PersistentVolume", {}, { spec: { accessModes, capacity: storage, hostPath: { path: "/data" }, claimRef } });
  // Only an Event with an eventTime, and so with these fields, can be stored outside its object's namespace.
  const newerFields = { action: "Read", reportingComponent: "test", reportingInstance: "test" };
  const bound = await volumeFor(referenceTo(claim));

  await assertOutcomes(operator, [
    [await failureOf(await volumeFor({ ...referenceTo(claim), uid: "an-earlier-claim" })), "TargetReplaced"],
    [await failureOf(await volumeFor(referenceTo(secret))), "KindNotSelected"],
    [await failureOf(await volumeFor(referenceTo(pod))), "KindNotSelected"],
    [await failureOf(await volumeFor({ namespace, name: "../secrets/x" })), "InvalidTarget"],
    [await failureOf(await volumeFor()), "NoTargetNamed"],
    [
      await failureOf(secret, { eventTime: new Date().toISOString().replace("Z", "000Z"), ...newerFields }),
      "NoTargetNamed",
    ],
    [await failureOf({ ...bound, metadata: { ...bound.metadata, uid: "an-earlier-volume" } }), "SubjectNotFound"],
  ]);
  assert.deepEqual(await cluster.api.mirrors(namespace), []);
  assert.deepEqual(
    proxy.requests.filter(({ url }) => url.includes("secrets")),
    [],
  );

  const reserved = await volumeFor({ namespace, name: claim.metadata.name });
  const message = `the disk is gone, as is that of default/other`;
  await assertOutcomes(operator, [
    [await failureOf(bound, { message }), "Mirrored"],
    [await failureOf(reserved, { message: "not bound yet" }), "Mirrored"],
  ]);
  assert.deepEqual((await cluster.mirrorsOn(claim)).map((mirror) => mirror.message).sort(), [
    `not bound yet [PersistentVolume ${reserved.metadata.name}]`,
    `the disk is gone, as is that of [...] [PersistentVolume ${bound.metadata.name}]`,
  ]);
});

test("a Crossplane managed resource's Event goes to its claim, through four owners at most", async (t) => {
  const API = "platform.example.org/v1";
  await defineKind(cluster, API, "Database");
  for (const kind of ["XDatabase", "Instance"]) await defineKind(cluster, API, kind, "Cluster");
  for (const resource of ["databases", "instances"]) await grant(cluster, "platform.example.org", resource);
  const { operator, policy } = await cluster.mirroring(t, {
    source: { kinds: ["Instance.platform.example.org"] },
    find: { subjectRefs: ["spec.claimRef"] },
    target: { kinds: ["Database.platform.example.org"] },
  });
  const claim = await custom(API, "Database", await cluster.tenant());
  // Crossplane's reference has no uid.
  const spec = { claimRef: { ...referenceTo(claim), uid: undefined } };
  const composite = await cluster.api.patch(await custom(API, "XDatabase", undefined), { spec });
  const instanceUnder = async (owners: number) => {
    let owner = composite;
    for (let at = 1; at < owners; at++) owner = await custom(API, "XDatabase", undefined, ownedBy(owner));
    return custom(API, "Instance", undefined, ownedBy(owner));
  };
  const instance = await instanceUnder(2);

  const source = await failureOf(instance);
  await outcomeOf(operator, source, "Forbidden");
  await cluster.readiness(policy, "Active", /RBAC rule.*xdatabases/);
  await grant(cluster, "platform.example.org", "xdatabases");

  await cluster.mirrorOn(claim, { message: `the disk is gone [Instance ${instance.metadata.name}]` });
  const before = new Date(Date.now() - 600_000).toISOString();
  const orphan = await custom(
    API,
    "Instance",
    undefined,
    ownedBy({ ...composite, metadata: { name: "gone", uid: "u" } }),
  );
  await assertOutcomes(operator, [
    [source, "Mirrored"],
    [await failureOf(await instanceUnder(4), { message: "four" }), "Mirrored"],
    [await failureOf(await instanceUnder(5)), "NoTargetNamed"],
    [await failureOf(orphan), "OwnerNotFound"],
    [await failureOf(instance, { firstTimestamp: before, lastTimestamp: before }), "TargetReplaced"],
  ]);
});
