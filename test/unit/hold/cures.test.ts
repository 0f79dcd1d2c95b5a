/** What each holder is told to do. test/cluster/cures.test.ts carries the cures out. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { aNode, DO_NOT_DISRUPT, running } from "../../../scripts/lib/nodes.ts";
import { secondsFromNow } from "../../../scripts/lib/objects.ts";
import { budget, claim, CORDONED, DRIFTED, holdsIn, itemsOf, owner, pod } from "./support.ts";

const EDITS = /minAvailable|maxUnavailable|AlwaysAllow|selector|delet|force/i;
const LET_FINISH =
  /allows no eviction. Its pods run to completion: let them finish, since evicting one loses its work.$/;
const DRIFTING = [aNode("n"), claim({}, DRIFTED)];
const pods = (count: number, metadata = {}) =>
  Array.from({ length: count }, (_, at) => pod({ name: `web-${at}`, ...metadata }));
const waiting = (reason: string) => ({
  status: { ...running(600, "False").status, containerStatuses: [{ state: { waiting: { reason } } }] },
});

test("the cure for a budget fits how it counts its pods, and a fix is offered only where it costs nothing", async () => {
  const [replicas, job] = [owner("ReplicaSet"), owner("Job")];
  const done = pod({ name: "done", ...job }, { status: { phase: "Succeeded" } });
  const broken = budget({ pods: 0 }, { maxUnavailable: 1 });
  const cases: [object[], RegExp, string?][] = [
    [
      [...pods(2, replicas), budget({ pods: 2 }, { minAvailable: 2 })],
      /needs 2 of its 2 pods.* Set maxUnavailable: 1 in place of minAvailable, or add a replica to the workload or its autoscaler's minimum.$/,
      '{"minAvailable":null,"maxUnavailable":1}',
    ],
    [
      [
        ...pods(1, replicas),
        pod({ name: "new", node: "other", ...replicas }, running(30, "False")),
        budget({ pods: 2, healthy: 1 }, { minAvailable: 2 }),
      ],
      /Set maxUnavailable: 1 .* Wait for the new pods to become ready, and look again in two minutes.$/,
    ],
    [[...pods(1, replicas), budget({ desired: 3 }, { minAvailable: 3 })], /Add 3 replicas.*downtime.$/],
    [[...pods(2, job), budget({ pods: 2 }, { minAvailable: 2 })], LET_FINISH],
    [
      [...pods(1, replicas), budget({}, { minAvailable: "100%" })],
      /evicted. Set maxUnavailable: 1 in place of minAvailable. With one pod/,
    ],
    // Kubernetes would count the unselected pod too, so maxUnavailable would free nothing.
    [
      [...pods(2, replicas), pod({ labels: {}, ...replicas }), budget({ pods: 2 }, { minAvailable: 2 })],
      /Set a lower minAvailable: 1.$/,
      '{"minAvailable":1,"maxUnavailable":null}',
    ],
    [[...pods(2, job), done, budget({ pods: 3, desired: 2, healthy: 2 }, { minAvailable: 2 })], LET_FINISH],
    [[...pods(3, job), broken], LET_FINISH],
    [[...pods(3), broken], /minAvailable: 0, in place of maxUnavailable. Nothing would recreate/],
    [[...pods(3), budget({ pods: 0 }, { minAvailable: "50%" })], /minAvailable: 0, in place of the percentage\./],
    [
      [...pods(2, owner("StatefulSet")), budget({ pods: 2 }, { minAvailable: 2 })],
      /evicted. If it can lose a member, set maxUnavailable: 1 in place of minAvailable. Or add a replica/,
    ],
    [
      [pod(), budget({ pods: 2, desired: 1 }, {}, { name: "a" }), budget({}, {}, { name: "b" })],
      /shares pod web with the PDB b.* Change a selector/,
    ],
    [
      [...pods(2, replicas), budget({ pods: 2 }, {}, { labels: { "helm.toolkit.fluxcd.io/name": "x" } })],
      /in Git, or Flux will undo it.$/,
    ],
  ];
  for (const [objects, text, patch] of cases) {
    const [hold] = await holdsIn(CORDONED, ...objects);
    assert.match(hold?.message ?? "", text);
    assert.equal(hold?.fix, patch && `kubectl patch pdb web -n shop --type=merge -p '{"spec":${patch}}'`, String(text));
  }
});

test("AlwaysAllow is offered only to a drainer that heeds it", async () => {
  const objects = [CORDONED, pod(owner("ReplicaSet"), waiting("ErrImagePull")), budget({ healthy: 0 })];
  const [[byEviction], [byAutoscaler]] = [
    await holdsIn(...objects),
    await itemsOf("--drainer cluster-autoscaler", ...objects),
  ];
  assert.match(`${byEviction?.message} ${byEviction?.fix}`, /web \(ImagePullBackOff\).*AlwaysAllow.*AlwaysAllow/);
  assert.doesNotMatch(JSON.stringify(byAutoscaler ?? assert.fail()), /AlwaysAllow/);
});

test("an old failed pod that has been replaced is not blamed for a budget that counts replicas", async () => {
  const failed = pod({ name: "evicted", ...owner("ReplicaSet") }, { status: { phase: "Failed" } });
  const crashing = pod({ name: "crashing", node: "elsewhere", ...owner("ReplicaSet") }, waiting("CrashLoopBackOff"));
  const [hold] = await holdsIn(
    CORDONED,
    pod(owner("ReplicaSet")),
    failed,
    crashing,
    budget({ pods: 2, desired: 1, healthy: 1 }),
  );
  assert.deepEqual(hold?.unready, [{ name: "crashing", reason: "CrashLoopBackOff" }]);
});

test("Argo CD's mark counts only on the object that it names", async () => {
  const tracked = async (id: string) =>
    (await holdsIn(CORDONED, pod(), budget({}, {}, { annotations: { "argocd.argoproj.io/tracking-id": id } })))[0]
      ?.managedBy;
  assert.deepEqual(
    [await tracked("app:policy/PodDisruptionBudget:shop/web"), await tracked("app:apps/Deployment:workshop/web")],
    ["Argo CD", undefined],
  );
});

test("an operator's budget gets its operator's cure, with what sets that going where nothing has cordoned the node", async () => {
  const selecting = (labels: object, metadata = {}) => [
    pod({ labels }),
    budget({}, { minAvailable: 1, selector: { matchLabels: labels } }, metadata),
  ];
  const replica = (labels: object) => [aNode("other"), pod({ name: "replica", node: "other", labels })];
  const crashing = (labels: object) => pod({ name: "replica", node: "other", labels }, waiting("CrashLoopBackOff"));
  const cnpg = (role: string) => ({ "cnpg.io/cluster": "db", "cnpg.io/instanceRole": role });
  const spilo = (role: string) => ({ "cluster-name": "db", "spilo-role": role });
  const cluster = { name: "db-primary", ...owner("Cluster", "postgresql.cnpg.io/v1") };
  const cases: [string, object[], RegExp][] = [
    ["CloudNativePG", [...selecting(cnpg("primary"), cluster), ...replica(cnpg("replica"))], /Switch over.*Cordoning/],
    [
      "CloudNativePG",
      [...selecting(cnpg("primary"), cluster), aNode("other"), crashing(cnpg("replica"))],
      /The replica replica is not ready \(CrashLoopBackOff\): repair it first. Failing that, raise the Cluster's instances/,
    ],
    [
      "Zalando Postgres",
      [...selecting(spilo("master")), pod({ name: "replica", labels: spilo("replica") })],
      /The replica replica is on this node or on a cordoned one: move it to a node that stays.*numberOfInstances/,
    ],
    [
      "CloudNativePG",
      [
        ...selecting(cnpg("primary"), cluster),
        aNode("other"),
        pod({ name: "replica", node: "other", labels: cnpg("replica") }, running(20, "False")),
      ],
      /The replica replica is not ready yet: look again in two minutes.$/,
    ],
    ["CloudNativePG", selecting(cnpg("replica"), cluster), /one replica go at a time/],
    ["Zalando Postgres", [...selecting(spilo("master")), ...replica(spilo("replica"))], /Switch over.*Cordoning/],
    [
      "Zalando Postgres",
      selecting({ "cluster-name": "db", application: "spilo", "critical-operation": "true" }),
      /major upgrade/,
    ],
    [
      "Strimzi",
      selecting({ a: "b" }, { labels: { "app.kubernetes.io/managed-by": "strimzi-cluster-operator" } }),
      /is cordoned.*Drain Cleaner/,
    ],
    ["ECK", selecting({ a: "b" }, owner("Elasticsearch", "elasticsearch.k8s.elastic.co/v1")), /green.*three/],
    ["Rook", selecting({ a: "b" }, { name: "rook-ceph-mon-pdb" }), /ceph status/],
    ["Longhorn", selecting({ "longhorn.io/component": "instance-manager" }), /replicas off the node.*drained/],
    ["KubeVirt", selecting({ a: "b" }, owner("VirtualMachineInstance", "kubevirt.io/v1")), /Migrate or stop.*Draining/],
    [
      "Cache",
      selecting({ a: "b" }, { ...owner("Cache", "example.com/v1"), labels: { "argocd.argoproj.io/instance": "x" } }),
      /in the Cache o, or in whatever creates it.$/,
    ],
  ];
  for (const [name, objects, cure] of cases) {
    const [hold] = await holdsIn(...DRIFTING, ...objects);
    assert.deepEqual([hold?.managedBy, hold?.fix], [name, undefined]);
    assert.match(hold?.message ?? "", cure);
    assert.doesNotMatch(hold?.message ?? "", EDITS);
  }
});

test("of budgets that overlap, only one that no operator manages is to be changed", async () => {
  const holds = await holdsIn(
    CORDONED,
    pod(),
    budget({}, {}, { name: "rook-ceph-osd" }),
    budget({}, {}, { name: "ours" }),
  );
  assert.equal(holds.length, 2);
  for (const { message } of holds) assert.match(message, /narrow or delete only ours, which no operator manages.$/);
});

test("an operator's pod is never to be deleted or hurried, and its owner is named", async () => {
  const database = owner("Cluster", "postgresql.cnpg.io/v1");
  const stopping = { deletionTimestamp: secondsFromNow(1200), deletionGracePeriodSeconds: 1800 };
  for (const objects of [
    [...DRIFTING, pod({ ...DO_NOT_DISRUPT, ...database })],
    [...DRIFTING, pod({ ...DO_NOT_DISRUPT, ...database }, waiting("CrashLoopBackOff"))],
    [CORDONED, pod({ ...stopping, ...database })],
  ]) {
    const [hold] = await holdsIn(...objects);
    assert.equal(hold?.managedBy, "CloudNativePG");
    assert.match(hold.message, /the Cluster o\b/);
    assert.doesNotMatch(hold.message, /delet|shorter|SIGTERM/i);
  }
});

test("with the longest names, the cure still fits an Event", async () => {
  const long = (letter: string) => letter.repeat(253);
  const crashing = ["a", "b", "c", "d"].map((letter) =>
    pod({ name: long(letter), node: long("n"), ...owner("ReplicaSet") }, waiting("CrashLoopBackOff")),
  );
  const helm = { name: long("p"), annotations: { "meta.helm.sh/release-name": "shop" } };
  const [hold] = await holdsIn(
    { ...CORDONED, metadata: { name: long("n") } },
    ...crashing,
    budget({ pods: 4, healthy: 0 }, { minAvailable: 4 }, helm),
  );
  assert.ok(Buffer.byteLength(hold?.message ?? "") <= 700);
  assert.match(hold?.message ?? "", /CrashLoopBackOff.*AlwaysAllow.*maxUnavailable: 1.*Helm will undo it.$/);
});

test("a sibling that is stopping is waited for only within its grace period, and only if that frees the node", async () => {
  const replicas = owner("ReplicaSet");
  const stopping = (secondsLeft: number) =>
    pod({ name: "old", node: "other", deletionTimestamp: secondsFromNow(secondsLeft), ...replicas });
  const message = async (...items: object[]) => (await holdsIn(CORDONED, ...items))[0]?.message ?? "";
  const usedUp = [pod(replicas), budget({ pods: 2, desired: 1, healthy: 1 }, { maxUnavailable: 1 })];
  assert.match(await message(...usedUp, stopping(20)), /Wait for that pod to stop.$/);
  assert.match(await message(...usedUp, stopping(-9000)), /allows. Find what keeps that pod past the grace period/);
  const strict = budget({ pods: 3, desired: 2, healthy: 2 }, { minAvailable: 2 });
  assert.match(await message(...pods(2, replicas), stopping(20), strict), /Set maxUnavailable: 1/);
});

test("in a rollout, a Deployment's replicas are not credited to each of its ReplicaSets", async () => {
  const of = (hash: string) => {
    const ownerReferences = [
      { apiVersion: "apps/v1", kind: "ReplicaSet", name: `web-${hash}`, uid: hash, controller: true },
    ];
    return pod({ name: hash, labels: { app: "web", "pod-template-hash": hash }, ownerReferences });
  };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace: "shop", name: "web" },
    spec: { replicas: 2 },
  };
  const cause = async (...items: object[]) => (await holdsIn(CORDONED, deployment, ...items))[0]?.cause;
  assert.equal(await cause(of("a"), of("b"), budget({ pods: 2 }, { minAvailable: 2 })), "BudgetNeverAllows");
  const [short] = await holdsIn(CORDONED, deployment, of("a"), budget({}, { minAvailable: 1 }));
  assert.equal(short?.cause, "BudgetUsedUp");
  assert.match(short.message, /Look at the Events of ReplicaSet web-a \(or a newer one\)/);
});

test("a pod is not to be deleted if it would come straight back, nor hurried if an operator's budget guards it", async () => {
  const [daemon] = await holdsIn(...DRIFTING, pod({ ...DO_NOT_DISRUPT, ...owner("DaemonSet") }));
  assert.match(daemon?.message ?? "", /from its template in DaemonSet o, or give it a duration such as 4h.$/);
  const stopping = { deletionTimestamp: secondsFromNow(1200), deletionGracePeriodSeconds: 1800 };
  const [osd] = await holdsIn(
    CORDONED,
    pod({ ...stopping, ...owner("ReplicaSet") }),
    budget({}, {}, { name: "rook-ceph-osd" }),
  );
  assert.match(osd?.message ?? "", /by design: wait .* the resource from which Rook creates the ReplicaSet o.$/);
});

const saved = (apiVersion: string, kind: string, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { namespace: "shop", name: "o", uid: `uid-of-${kind}`, ...metadata },
});

test("the place for a change is the top owner, however the operator shows", async () => {
  const replicaSet = saved("apps/v1", "ReplicaSet", owner("Deployment"));
  const under = (metadata: object) => [replicaSet, saved("apps/v1", "Deployment", metadata)];
  const cache = owner("Cache", "example.com/v1");
  const cases: [object[], string | undefined, RegExp][] = [
    [under({}), undefined, /template in Deployment o, .* Or delete the pod when it suits.$/],
    [under({ annotations: { "meta.helm.sh/release-name": "x" } }), "Helm", /suits. .* or Helm will undo it.$/],
    [under(cache), "Cache", /4h. Make any change in the Cache o, or in whatever creates it.$/],
    [
      under({ ownerReferences: [{ ...cache.ownerReferences[0], controller: false }] }),
      "Cache",
      /4h. .* the Cache o, or/,
    ],
    [
      [
        ...under(cache),
        saved("example.com/v1", "Cache", owner("Shop", "example.com/v1")),
        saved("example.com/v1", "Shop"),
      ],
      "Shop",
      /4h. Make any change in the Shop o.$/,
    ],
    [
      under({ labels: { "app.kubernetes.io/managed-by": "cache-operator" } }),
      "cache-operator",
      /4h. Make any change in the resource from which cache-operator creates the Deployment o.$/,
    ],
    [
      under({ labels: { "addonmanager.kubernetes.io/mode": "Reconcile" } }),
      undefined,
      /4h. The Deployment o is the provider's add-on, and an edit is undone/,
    ],
  ];
  for (const [owners, managedBy, text] of cases) {
    const [hold] = await holdsIn(...DRIFTING, pod({ ...DO_NOT_DISRUPT, ...owner("ReplicaSet") }), ...owners);
    assert.match(hold?.message ?? "", text);
    assert.equal(hold?.managedBy, managedBy);
  }
});

test("a PDB that nothing manages gets no fix if an operator manages any of its pods, on whichever node", async () => {
  const other = {
    ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "b", uid: "b", controller: true }],
  };
  const managed = saved("apps/v1", "ReplicaSet", { name: "b", uid: "b", ...owner("Cache", "example.com/v1") });
  const holdWith = async (node: string) => {
    const objects = [pod(owner("ReplicaSet")), pod({ name: "b", node, ...other }), managed];
    return (await holdsIn(CORDONED, ...objects, budget({ pods: 2 }, { maxUnavailable: 0 })))[0] ?? assert.fail();
  };
  const [here, elsewhere] = [await holdWith("n"), await holdWith("other")];
  assert.deepEqual([here.fix, elsewhere.fix], [undefined, undefined]);
  assert.match(here.message, /If it can lose a member, set .* Make any change to its pods in the Cache o, or/);
});

test("a PDB with any owner is managed, by the custom resource above that owner if there is one", async () => {
  const managedBy = async (...owners: object[]) =>
    (await holdsIn(CORDONED, pod(), budget({}, {}, owner("StatefulSet")), ...owners))[0]?.managedBy;
  assert.equal(await managedBy(), "StatefulSet");
  assert.equal(await managedBy(saved("apps/v1", "StatefulSet", owner("Cache", "example.com/v1"))), "Cache");
});

test("a pod that never finishes and already has a duration is told only when that runs out", async () => {
  const [hold] = await holdsIn(...DRIFTING, pod({ annotations: { "karpenter.sh/do-not-disrupt": "4h" } }));
  assert.match(hold?.message ?? "", /do-not-disrupt. The annotation runs out at \S+$/);
});

test("a pod's reason is the same at every point of its crash loop, and a failing pod is never just starting", async () => {
  const exited = (reason: string, exitCode: number, secondsAgo = 5) => ({
    terminated: { reason, exitCode, finishedAt: secondsFromNow(-secondsAgo) },
  });
  const [backOff, up] = [{ waiting: { reason: "CrashLoopBackOff" } }, { running: {} }];
  const cases: [string, object, RegExp][] = [
    ["CrashLoopBackOff", { restartCount: 3, state: backOff, lastState: exited("Error", 1) }, /Repair/],
    ["CrashLoopBackOff", { restartCount: 3, state: exited("Error", 1) }, /Repair/],
    ["CrashLoopBackOff", { restartCount: 3, state: exited("Completed", 0) }, /Repair/],
    ["CrashLoopBackOff", { restartCount: 3, state: up, lastState: exited("Error", 1) }, /Repair/],
    ["OOMKilled", { restartCount: 3, state: backOff, lastState: exited("OOMKilled", 137) }, /Repair/],
    ["OOMKilled", { restartCount: 3, state: up, lastState: exited("OOMKilled", 137) }, /Repair/],
    ["CrashLoopBackOff", { restartCount: 3, state: exited("Error", 1), lastState: exited("OOMKilled", 137) }, /Repair/],
    ["ImagePullBackOff", { state: { waiting: { reason: "ErrImagePull" } } }, /Repair/],
    ["NotReady", { state: up }, /Wait/],
    ["NotReady", { restartCount: 3, state: up, lastState: exited("Error", 1, 9000) }, /./],
  ];
  for (const [reason, container, cure] of cases) {
    const status = { ...running(60, "False").status, containerStatuses: [container] };
    const [hold] = await holdsIn(
      CORDONED,
      pod(owner("ReplicaSet")),
      pod({ name: "other", node: "other", ...owner("ReplicaSet") }, { status }),
      budget({ pods: 2, desired: 1, healthy: 1 }, { maxUnavailable: 1 }),
    );
    assert.deepEqual(hold?.unready, [{ name: "other", reason }], JSON.stringify(container));
    assert.match(hold.message, cure);
  }
});

test("a pod that may hold state is said to wait for its peers, and its hook is named", async () => {
  const stopping = { deletionTimestamp: secondsFromNow(1200), deletionGracePeriodSeconds: 1800 };
  const containers = [{ name: "db", lifecycle: { preStop: { exec: { command: ["hand-over"] } } } }];
  const [hold] = await holdsIn(
    CORDONED,
    pod({ ...stopping, ...owner("StatefulSet") }, running(9000), { containers }),
    pod({ name: "peer", node: "other", ...owner("StatefulSet") }, waiting("CrashLoopBackOff")),
  );
  assert.match(
    hold?.message ?? "",
    /peers, of which peer \(CrashLoopBackOff\) is not ready. The container db .* preStop/,
  );
});

test("every volume that would be lost is named or counted", async () => {
  const volumes = ["tmp", "cache", "run", "data", "wal"].map((name) => ({ name, emptyDir: {} }));
  const [hold] = await itemsOf(
    "--drainer kubectl-drain",
    CORDONED,
    pod(owner("Cluster", "example.com/v1"), running(), { volumes }),
  );
  assert.match(hold?.message ?? "", /tmp, cache, run and 2 more would be lost. If the Cluster o can do without/);
});

const ownedWithoutController = (kind: string, apiVersion: string) => ({
  ownerReferences: [{ apiVersion, kind, name: "o", uid: "o" }],
});

test("a pod that has an owner or an operator, but no controller, is not told that nothing would recreate it", async () => {
  for (const [metadata, owner] of [
    [ownedWithoutController("Database", "example.com/v1"), /the Database o owns it/],
    [ownedWithoutController("ConfigMap", "v1"), /the ConfigMap o owns it/],
    [{ labels: { "app.kubernetes.io/managed-by": "db-operator" } }, /db-operator creates it/],
  ] as const) {
    for (const drainer of ["kubectl-drain", "cluster-autoscaler"]) {
      const [{ message } = assert.fail()] = await itemsOf(`--drainer ${drainer}`, CORDONED, pod(metadata));
      assert.match(message, /no controller reference.* the drainer refuses/);
      assert.match(message, owner);
      assert.doesNotMatch(message, /recreate|under a controller|delete/i);
    }
  }
});

test("a PDB is never told to spare more than one member, however many are on the node", async () => {
  const volumes = [{ name: "data", persistentVolumeClaim: {} }];
  const withClaims = ["a", "b", "c"].map((name) => pod({ name }, running(600), { volumes }));
  const operated = pods(3, ownedWithoutController("Database", "example.com/v1"));
  for (const pdb of [budget({ pods: 3 }, { minAvailable: 3 }), budget({ pods: 0 }, { maxUnavailable: 1 })]) {
    const adviceOn = async (members: object[]) => (await holdsIn(CORDONED, ...members, pdb))[0]?.message ?? "";
    assert.match(await adviceOn(withClaims), /can lose a member, .*minAvailable: 2.* before the next one goes/);
    assert.match(await adviceOn(operated), /can lose a member, .*minAvailable: 2(?!.*recreate)/);
  }
});

test("a job that is not ready still holds work while one of its containers runs", async () => {
  const jobWith = (state: object, metadata = {}) => {
    const containerStatuses = [{ ready: true, state: { running: {} } }, { state }];
    return pod({ ...owner("Job"), ...metadata }, { status: { ...running(600, "False").status, containerStatuses } });
  };
  const [crashing, done] = [{ waiting: { reason: "CrashLoopBackOff" } }, { terminated: { exitCode: 0 } }];
  const pdb = budget({ healthy: 0 }, { minAvailable: 1 });

  const [marked] = await holdsIn(...DRIFTING, jobWith(crashing, DO_NOT_DISRUPT));
  assert.match(marked?.message ?? "", /container in CrashLoopBackOff\. Repair that container\..* may lose its work\.$/);
  const [guarded] = await holdsIn(CORDONED, jobWith(crashing), pdb);
  assert.match(guarded?.message ?? "", /loses its work\. Repair that pod\.$/);
  assert.equal(guarded?.fix, undefined);
  const [inLastStep] = await holdsIn(CORDONED, jobWith(done), pdb);
  assert.match(inLastStep?.message ?? "", /loses its work\.$/);
});

test("a pod that is not ready because its node is down is not to be repaired", async () => {
  const dead = { ...aNode("dead"), status: { conditions: [{ type: "Ready", status: "Unknown" }] } };
  const stranded = pod({ name: "peer", node: "dead" }, running(600, "False"));
  const [hold] = await holdsIn(CORDONED, dead, pod(), stranded, budget({ pods: 2, desired: 1, healthy: 1 }));
  assert.match(hold?.message ?? "", /what it allows\. The node of that pod is not Ready: tell [^.]*\.$/);
});

test("a job is to be let finish even while its PDB only waits for another pod to start", async () => {
  const starting = pod({ name: "new", node: "other" }, running(30, "False"));
  const [hold] = await holdsIn(CORDONED, pod(owner("Job")), starting, budget({ pods: 2, desired: 1, healthy: 1 }));
  assert.match(hold?.message ?? "", /let them finish.* Wait for the new pods/);
});
