/** Each cure, carried out as its text gives it, against Kubernetes' own controllers, Eviction API and kubectl. */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { after, describe, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeEvent } from "../../scripts/lib/api.ts";
import { aDriftedClaim, aNode, cordoned, holdEvents, judgedBudget, runPod } from "../../scripts/lib/nodes.ts";
import { anEvent, aPdb, aPod, secondsFromNow, onNode, useCluster } from "../support/cluster.ts";
import { holdsOn } from "../support/holds.ts";
import { defineKind, ownedBy } from "../support/kinds.ts";
import { IGNORES_SIGTERM, Kubelet } from "../support/kubelet.ts";
import { Scene, until, WEB } from "../support/scene.ts";
import { cli } from "../unit/cli/support.ts";
import type { Hold, NodeItem } from "../unit/hold/support.ts";

const cluster = useCluster();

const CONTROLLERS = ["deployment", "replicaset", "statefulset", "job", "disruption", "resourcequota", "nodelifecycle"];
let started: Promise<Kubelet> | undefined;

async function startComponents() {
  for (const kind of ["NodeClaim", "NodePool"]) await defineKind(cluster, "karpenter.sh/v1", kind, "Cluster");
  cluster.plane.startControllerManager(...CONTROLLERS);
  cluster.plane.startScheduler();
  const kubelet = new Kubelet(cluster.api);
  await kubelet.start();
  return kubelet;
}

function scene(title: string, play: (it: Scene, t: TestContext) => Promise<void>) {
  void test(title, async (t) => {
    if (!cluster.plane.hasControllerManager)
      return t.skip("needs kube-controller-manager, which conda-forge has and envtest lacks");
    const it = new Scene(cluster, await (started ??= startComponents()), await cluster.tenant());
    await it.addNode(it.node);
    await play(it, t);
  });
}

/** What the pattern's groups take from a message. */
function read({ message }: Pick<Hold, "message">, pattern: RegExp) {
  const found = pattern.exec(message);
  assert.ok(found, `${String(pattern)} is not in: ${message}`);
  return found.slice(1) as [string, ...(string | undefined)[]];
}

type Cure = (it: Scene, hold: Hold) => Promise<unknown>;

const patchBudget = (it: Scene, name: string, spec: object) => it.api.patch(aPdb(it.namespace, name), { spec });

/** The ways to do as a budget's message says. None knows more than the message. */
const CURES = {
  "set the number": (it, hold) => {
    const [field, value, replaced] = read(hold, /(maxUnavailable|minAvailable): (\d+)(?:,? in place of (m\w+))?/);
    return patchBudget(it, hold.holder.name, { [field]: Number(value), ...(replaced && { [replaced]: null }) });
  },
  "add replicas": async (it, hold) => {
    const [more] = read(hold, /[Aa]dd (a|\d+) replicas? to the workload/);
    await it.patchDeployment({ replicas: (await it.pods()).length + (more === "a" ? 1 : Number(more)) });
  },
  "let unready pods go": (it, hold) => {
    const [field, value] = read(hold, /(unhealthyPodEvictionPolicy): (\w+)/);
    return patchBudget(it, hold.holder.name, { [field]: value });
  },
  "repair the pods": async (it, hold) => {
    read(hold, /Repair (that pod|those pods)\./);
    for (const [, name = ""] of hold.message.matchAll(/(\S+) \(CrashLoopBackOff\)/g))
      await it.kubelet.run(await it.pod(name));
  },
  "repair the pods and set the number": async (it, hold): Promise<void> => {
    await CURES["repair the pods"](it, hold);
    await CURES["set the number"](it, hold);
  },
  "add a node": (it) => it.addNode(`${it.namespace}-new`),
  wait: (it) => it.kubelet.resume(it.namespace),
  "lift the quota that the Events name": async (it, hold) => {
    const [kind, name] = read(hold, /Look at the Events of (\w+) (\S+)/);
    const [quota] = await until(async () => {
      const events = await it.api.list<KubeEvent>(
        `/api/v1/namespaces/${it.namespace}/events?fieldSelector=involvedObject.kind=${kind},involvedObject.name=${name},reason=FailedCreate`,
      );
      return read({ message: events[0]?.message ?? "" }, /exceeded quota: (\w+)/);
    });
    await it.api.delete(it.ref("v1", "ResourceQuota", quota));
    // Any change spares us the controller's back-off.
    await it.patchDeployment({ minReadySeconds: 1 });
  },
  "leave such pods out": async (it, hold) => {
    const [name] = read(hold, /it also selects pod (\S+), .* Narrow its selector/);
    const values = [(await it.pod(name)).metadata.labels?.["job-name"]];
    const matchExpressions = [{ key: "job-name", operator: "NotIn", values }];
    await patchBudget(it, hold.holder.name, { selector: { matchExpressions } });
  },
  "let them finish": async (it, hold) => {
    read(hold, /let them finish/);
    for (const name of hold.pods) await it.kubelet.end(await it.pod(name));
  },
  "change a selector": (it, hold) => {
    read(hold, /Change a selector/);
    return patchBudget(it, hold.holder.name, { selector: { matchLabels: { app: "other" } } });
  },
  "delete the others": async (it, hold) => {
    const [names, howMany] = read(hold, /with the PDBs? (.+?), and a pod .* delete (a PDB|all but one)/);
    for (const name of names.split(/, | and /).slice(0, howMany === "a PDB" ? 1 : undefined))
      await it.api.delete(aPdb(it.namespace, name));
  },
  "delete the one named": async (it, hold) => {
    const [name] = read(hold, /narrow or delete only (\S+), which no operator manages/);
    await it.api.delete(aPdb(it.namespace, name));
    assert.deepEqual(
      (await it.budgets()).map(({ metadata }) => metadata.name),
      ["db"],
    );
  },
  "run the fix": async (it, { fix = "", holder }) => {
    const others = async () =>
      (await it.budgets()).flatMap(({ metadata, spec }) => (metadata.name === holder.name ? [] : spec));
    const before = await others();
    assert.match(await it.sh(fix), / patched\n$/);
    assert.deepEqual(await others(), before);
    assert.deepEqual(readdirSync(it.folder), []);
  },
} satisfies Record<string, Cure>;

interface Stuck {
  /** Runs the pods on the node, and then gives them their budgets. */
  stage: (it: Scene) => Promise<unknown>;
  /** What goes wrong once the node is cordoned. */
  afterCordon?: (it: Scene) => Promise<unknown>;
  hasNoSpare?: boolean;
  cause: string;
  says: RegExp;
  /** Each is tried on a scene of its own. A hold has a `fix` just if running it is one of them. */
  cures: (keyof typeof CURES)[];
  holdsFlags?: string[];
  drainFlags?: string[];
}

const deployed =
  (replicas: number, budget: object, { kind = "Deployment", name = "web" } = {}) =>
  async (it: Scene) => {
    await it.deploy(replicas, { kind });
    await it.running(replicas);
    await it.budget(budget, name);
  };

const batch = (pods: number, budget: object) => async (it: Scene) => {
  await it.job(pods);
  await it.running(pods);
  await it.budget(budget);
};

const bare = (budget: object) => async (it: Scene) => {
  await Promise.all(["one", "two"].map((name) => it.barePod(name)));
  await it.running(2);
  await it.budget(budget);
};

/** Beside a budget of other pods, which its fix must leave alone. */
const named = (name: string): Stuck => ({
  async stage(it) {
    await it.budget({ minAvailable: 1, selector: { matchLabels: { app: "other" } } }, "bystander");
    await deployed(2, { minAvailable: 2 }, { name })(it);
  },
  cause: "BudgetNeverAllows",
  says: /needs 2 of its 2 pods/,
  cures: ["run the fix"],
});

const underQuota = (budget: object): Stuck => ({
  async stage(it) {
    const quota = await it.api.create({ ...it.ref("v1", "ResourceQuota", "small"), spec: { hard: { pods: "2" } } });
    await until(async () => assert.match(JSON.stringify((await it.api.get(quota)).status), /used/));
    await it.deploy(3);
    await it.running(2);
    await it.budget(budget);
  },
  cause: "BudgetUsedUp",
  says: /1 of its pods is missing/,
  cures: ["lift the quota that the Events name"],
});

const overlapping =
  (...budgets: [name: string, metadata?: object][]) =>
  async (it: Scene) => {
    await deployed(1, { maxUnavailable: 1 })(it);
    for (const [name, metadata] of budgets) await it.budget({ maxUnavailable: 1 }, name, metadata);
  };

const crash = (count: number) => async (it: Scene) => {
  for (const pod of (await it.pods()).slice(0, count)) await it.kubelet.crash(pod);
};

const FIRST_ONLY = { selector: { matchLabels: { "statefulset.kubernetes.io/pod-name": "web-0" } } };
const DATABASE = { apiVersion: "postgresql.cnpg.io/v1", kind: "Cluster", name: "db", uid: "db", controller: true };
const NEVER = "BudgetNeverAllows";

const BUDGETS: Record<string, Stuck> = {
  "maxUnavailable: 0": {
    stage: deployed(2, { maxUnavailable: 0 }),
    cause: NEVER,
    says: /none can ever be evicted\. Set maxUnavailable: 1\.$/,
    cures: ["set the number", "run the fix"],
  },
  "a percentage that rounds up to every pod": {
    stage: deployed(2, { minAvailable: "60%" }),
    cause: NEVER,
    says: /in place of minAvailable\.$/,
    cures: ["set the number", "run the fix"],
  },
  "a StatefulSet with minAvailable: 100%": {
    stage: deployed(2, { minAvailable: "100%" }, { kind: "StatefulSet" }),
    cause: NEVER,
    says: /If it can lose a member, set maxUnavailable: 1 in place of minAvailable\.$/,
    cures: ["set the number"],
  },
  "minAvailable equal to the replicas": {
    stage: deployed(2, { minAvailable: 2 }),
    cause: NEVER,
    says: /or its autoscaler's minimum/,
    cures: ["set the number", "add replicas", "run the fix"],
  },
  "minAvailable above the replicas": {
    stage: deployed(1, { minAvailable: 3 }),
    cause: NEVER,
    says: /needs 3 of its 1 pod/,
    cures: ["add replicas"],
  },
  "one pod with minAvailable: 1": {
    stage: deployed(1, { minAvailable: 1 }),
    cause: NEVER,
    says: /a moment's downtime/,
    cures: ["set the number", "add replicas"],
  },
  "one pod with maxUnavailable: 0%": {
    stage: deployed(1, { maxUnavailable: "0%" }),
    cause: NEVER,
    says: /a moment's downtime/,
    cures: ["set the number"],
  },
  "a Job's pods, all of them needed": {
    stage: batch(2, { minAvailable: 2 }),
    cause: NEVER,
    says: /Its pods run to completion/,
    cures: ["let them finish"],
  },
  "pods that nothing recreates, all of them needed": {
    stage: bare({ minAvailable: 2 }),
    cause: NEVER,
    says: /nothing would recreate/i,
    cures: ["set the number"],
    drainFlags: ["--force"],
  },
  "a name with quotes and commands in it": named(`it's "$(touch a)" \`touch b\`; touch c`),
  "a name that is a flag": named("--all"),

  "a replica missing under a quota, with minAvailable": underQuota({ minAvailable: 2 }),
  "a replica missing under a quota, with maxUnavailable": underQuota({ maxUnavailable: 1 }),
  "a replica that crashes on another node": {
    stage: deployed(1, { maxUnavailable: 1 }),
    async afterCordon(it) {
      await it.patchDeployment({ replicas: 2 });
      await it.kubelet.crash((await it.running(1, `${it.namespace}-spare`))[0]);
    },
    cause: "BudgetUsedUp",
    says: /its pod web-\S+ \(CrashLoopBackOff\) is not ready.* Repair that pod\.$/,
    cures: ["repair the pods"],
  },
  "a replica that fits nowhere": {
    stage: deployed(1, { maxUnavailable: 1 }),
    afterCordon: (it) => it.patchDeployment({ replicas: 2 }),
    hasNoSpare: true,
    cause: "BudgetUsedUp",
    says: /its pod web-\S+ \(Unschedulable\) is not ready/,
    cures: ["add a node"],
  },
  "a replica that is starting": {
    stage: deployed(1, { maxUnavailable: 1 }),
    afterCordon(it) {
      it.kubelet.pause(it.namespace);
      return it.patchDeployment({ replicas: 2 });
    },
    holdsFlags: [],
    cause: "BudgetUsedUp",
    says: /Wait for the new pods/,
    cures: ["wait"],
  },
  "held pods that all crash": {
    stage: deployed(2, { maxUnavailable: 1 }),
    afterCordon: crash(2),
    cause: "BudgetUsedUp",
    says: /\(CrashLoopBackOff\) and \S+ \(CrashLoopBackOff\) are not ready/,
    cures: ["let unready pods go", "repair the pods", "run the fix"],
  },
  "a lone held pod that crashes": {
    stage: deployed(1, { minAvailable: 1 }),
    afterCordon: crash(1),
    cause: NEVER,
    says: /\(CrashLoopBackOff\) is not ready/,
    cures: ["let unready pods go", "repair the pods and set the number", "run the fix"],
  },
  "one of two needed pods crashes": {
    stage: deployed(2, { maxUnavailable: 0 }),
    afterCordon: crash(1),
    cause: NEVER,
    says: /\(CrashLoopBackOff\) is not ready/,
    cures: ["repair the pods and set the number"],
  },
  "a budget for one of a StatefulSet's three pods": {
    stage: deployed(3, { maxUnavailable: 1, ...FIRST_ONLY }, { kind: "StatefulSet" }),
    cause: "BudgetUsedUp",
    says: /selects only 1 of their controller's/,
    cures: ["set the number"],
  },

  "a Job that shares a Deployment's labels": {
    async stage(it) {
      await Promise.all([it.deploy(1), it.job(1)]);
      await it.running(2);
      await it.budget({ maxUnavailable: 1 });
    },
    cause: "BudgetBroken",
    says: /also selects pod batch-/,
    cures: ["leave such pods out"],
  },
  "a Job's pods with maxUnavailable": {
    stage: batch(2, { maxUnavailable: 1 }),
    cause: "BudgetBroken",
    says: /Its pods run to completion/,
    cures: ["let them finish"],
  },
  "pods that nothing recreates, with a percentage": {
    stage: bare({ minAvailable: "50%" }),
    cause: "BudgetBroken",
    says: /a whole number/,
    cures: ["set the number"],
    drainFlags: ["--force"],
  },

  "two budgets for one pod": {
    stage: overlapping(["second"]),
    cause: "BudgetsOverlap",
    says: /with the PDB web,/,
    cures: ["change a selector", "delete the others"],
  },
  "three budgets for one pod": {
    stage: overlapping(["second"], ["third"]),
    cause: "BudgetsOverlap",
    says: /with the PDBs (third and web|web and third),/,
    cures: ["delete the others"],
  },
  "a budget beside an operator's": {
    stage: overlapping(["db", { ownerReferences: [DATABASE] }]),
    cause: "BudgetsOverlap",
    says: /only web,/,
    cures: ["delete the one named"],
  },
};

async function cordonedWith(it: Scene, ...deployment: Parameters<Scene["deploy"]>) {
  await it.deploy(...deployment);
  const [pod] = await it.running(deployment[0]);
  await Promise.all([it.addNode(), it.cordon()]);
  return pod;
}

const AS_KUBECTL = ["--drainer", "kubectl-drain"];
const hangs = (it: Scene) => assert.rejects(it.drain("--timeout=2s"), /global timeout reached|deadline/);

// This comes before the controllers start, because it writes the pods and the statuses itself.
test("the operator and the command follow owners to the same top, and give the same advice", async (t) => {
  const [namespace, node] = [await cluster.tenant(), "same-advice"];
  await defineKind(cluster, "example.com/v1", "Installation", "Cluster");
  const top = await cluster.api.create({
    apiVersion: "example.com/v1",
    kind: "Installation",
    metadata: { name: "main" },
  });
  const spec = {
    ...(aPod("", "").spec as object),
    terminationGracePeriodSeconds: 3600,
    tolerations: [{ operator: "Exists" }],
  };
  const set = await cluster.api.create({
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { namespace, name: "web", ...ownedBy(top) },
    spec: { replicas: 0, selector: { matchLabels: WEB }, template: { metadata: { labels: WEB }, spec } },
  });
  await cluster.api.create(aNode(node, cordoned(7200)));
  const member = (name: string, on: string) => aPod(namespace, name, { node: on, labels: WEB, ...ownedBy(set) });
  const pod = await runPod(cluster.api, { ...member("web-0", node), spec: { ...spec, nodeName: node } }, 7200);
  await cluster.api.create(member("web-1", "elsewhere"));
  const budget = await judgedBudget(cluster.api, namespace, "web", { secondsAgo: 7200 });
  await cluster.api.patch(budget, { metadata: ownedBy(set) });
  const holdsAt = async (secondsAhead: number) => {
    const flags = `holds -n ${namespace} -o json --at ${secondsFromNow(secondsAhead)} --kubeconfig`;
    return JSON.parse((await cli([...flags.split(" "), cluster.plane.kubeconfig])).stdout) as Hold[];
  };

  await cluster.kubectl("apply -f manifests/policies/node-holds.yaml");
  await cluster.launch(t);
  const { told } = holdsOn(cluster);
  const events = [await told(pod), await told(budget)].map(({ message }) => message ?? "");
  for (const message of events) assert.match(message, /in the Installation main, or in whatever creates it\.$/);
  assert.deepEqual(
    (await holdsAt(0)).map(({ message }) => message),
    events,
  );

  // Without a PDB in the namespace, the command must still keep the peers that a shutdown may be waiting for.
  await Promise.all([
    cluster.api.delete(budget),
    cluster.api.request("DELETE", `/api/v1/namespaces/${namespace}/pods/web-0`),
  ]);
  assert.match((await holdsAt(300))[0]?.message ?? "", /peers, of which web-1 \(NotReady\) is not ready/);
  await cluster.api.delete(aNode(node));
});

void describe("with Kubernetes' own controllers", { concurrency: 16 }, () => {
  after(async () => (await started)?.stop());

  for (const [title, stuck] of Object.entries(BUDGETS)) {
    for (const cure of stuck.cures) {
      scene(`${stuck.cause}, ${title}: ${cure}`, async (it) => {
        await stuck.stage(it);
        await Promise.all([it.cordon(), stuck.hasNoSpare ?? it.addNode()]);
        await stuck.afterCordon?.(it);

        const [hold] = await it.holds(stuck.cause, stuck.says, stuck.holdsFlags);
        for (const pod of hold.pods) await it.assertRefused(pod);
        assert.equal(hold.fix !== undefined, stuck.cures.includes("run the fix"), hold.fix);

        await CURES[cure](it, hold);
        await it.drain(...(stuck.drainFlags ?? []));
        await it.assertEmpty();
      });
    }
  }

  scene("SlowShutdown: its processes exit", async (it) => {
    const containers = [{ name: "main", image: IGNORES_SIGTERM }];
    const { metadata } = await cordonedWith(it, 1, { spec: { containers, terminationGracePeriodSeconds: 14_400 } });
    await it.evict(metadata.name);
    await hangs(it);

    const [hold] = await it.holds("SlowShutdown", /should exit on SIGTERM.* have its processes exit/);
    const pod = await it.pod(hold.holder.name);
    const [endsAt] = read(hold, /grace period ends at (\S+Z)/);
    assert.deepEqual(pod.metadata, { ...pod.metadata, deletionTimestamp: endsAt });
    await it.kubelet.end(pod);
    await it.drain();
    await it.assertEmpty();
  });

  scene("Finalizer: the controller behind it acts", async (it) => {
    const { metadata } = await cordonedWith(it, 1, { metadata: { finalizers: ["example.com/backup"] } });
    await it.evict(metadata.name);
    await hangs(it);

    const [hold] = await it.holds("Finalizer", /The controller behind the finalizer has to act/);
    const [finalizer] = read(hold, /the finalizer (\S+) keeps it/);
    const pod = await it.pod(hold.holder.name);
    await it.api.patch(pod, { metadata: { finalizers: pod.metadata.finalizers?.filter((it) => it !== finalizer) } });
    await it.drain();
    await it.assertEmpty();
  });

  scene("ToleratesCordon: narrow the tolerations", async (it) => {
    const preference = { matchExpressions: [{ key: "name", operator: "In", values: [it.node] }] };
    const affinity = {
      nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] },
    };
    const tolerations = ["example.com/gpu", "node.kubernetes.io/unschedulable"].map((key) => ({
      key,
      operator: "Exists",
    }));
    await cordonedWith(it, 1, { spec: { affinity, tolerations } });
    // Timestamps are whole seconds, and the pod that comes back must be younger than the cordon.
    await sleep(1000);
    for (let round = 0; round < 2; round++) {
      await it.drain();
      await it.running(1, it.node);
    }

    const [hold] = await it.holds("ToleratesCordon", /Narrow the tolerations in its template/);
    const [taint] = read(hold, /so that none covers (\S+)\.$/);
    await it.patchDeployment({ template: { spec: { tolerations: tolerations.filter(({ key }) => key !== taint) } } });
    await it.running(1, `${it.namespace}-spare`);
    await until(() => it.assertEmpty());
  });

  scene("NotReplicated: delete the pod", async (it) => {
    await it.barePod("debug");
    await it.running(1);
    await assert.rejects(it.drain(), /declare no controller/);

    const [hold] = await it.holds("NotReplicated", /Delete it when it suits/, AS_KUBECTL);
    await cluster.kubectl(`delete pod ${hold.holder.name} -n ${hold.holder.namespace} --wait=false`);
    await it.running(0);
    await it.drain();
    await until(() => it.assertEmpty());
  });

  scene("LocalStorage: drain with the flag", async (it) => {
    await cordonedWith(it, 1, { spec: { volumes: [{ name: "scratch", emptyDir: {} }] } });
    await assert.rejects(it.drain(), /Pods with local storage/);

    const [hold] = await it.holds("LocalStorage", /local volume scratch would be lost/, AS_KUBECTL);
    await it.drain(read(hold, /drain with (--[\w-]+)/)[0]);
    await it.assertEmpty();
  });

  scene("a healthy rolling drain writes no Event under the ready-made policy", async (it, t) => {
    const { holdsOf, caughtUp } = holdsOn(cluster);
    await cluster.kubectl("apply -f manifests/policies/node-holds.yaml");
    const operator = await cluster.launch(t);
    await deployed(3, { maxUnavailable: 1 })(it);
    // The pods and the cordon are old, so only the budget's own clock keeps it silent.
    for (const pod of await it.pods()) await it.kubelet.run(pod, 7200);
    await it.addNode();
    await it.api.patch(aNode(it.node), { spec: cordoned(3600) });
    await until(() => operator.ready());

    it.kubelet.pause(it.namespace);
    const replace = async () => {
      await until(() => holdsOf(operator, it.namespace, 1));
      await it.kubelet.resume(it.namespace);
    };
    await Promise.all([it.drain(), replace()]);
    await it.assertEmpty();
    await holdsOf(operator, it.namespace, 0);
    await caughtUp();
    assert.deepEqual(await holdEvents(it.api, it.namespace), []);
  });

  scene("holds reads NodePools, Events, webhooks and autoscalers if it may, and says so if not", async (it) => {
    const { namespace, node } = it;
    await deployed(3, { minAvailable: 2 })(it);
    const labels = { "karpenter.sh/nodepool": "frozen", "karpenter.sh/initialized": "true" };
    const webhook = {
      name: "guard.example.com",
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods/eviction"] }],
      // So that it is never called.
      namespaceSelector: { matchLabels: { guarded: "true" } },
      clientConfig: { service: { namespace, name: "guard" } },
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    };
    const ofCluster = (apiVersion: string, kind: string, name: string) => ({ apiVersion, kind, metadata: { name } });
    await it.api.createAll([
      aDriftedClaim(node),
      { ...ofCluster("karpenter.sh/v1", "NodePool", "frozen"), spec: { disruption: { budgets: [{ nodes: "0" }] } } },
      anEvent("Not all pods would schedule", { involvedObject: onNode(node) }),
      {
        ...ofCluster("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard"),
        webhooks: [webhook],
      },
      {
        ...it.ref("autoscaling/v2", "HorizontalPodAutoscaler", "web"),
        spec: {
          minReplicas: 2,
          maxReplicas: 5,
          scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
        },
      },
    ]);
    await it.api.patch(aNode(node), { metadata: { labels } });

    await cluster.kubectl(`create serviceaccount reader -n ${namespace}`);
    const kubeconfig = cluster.plane.writeKubeconfig({
      user: { token: await cluster.plane.tokenFor(namespace, "reader") },
    });
    const allow = async (role: string, resources: string) => {
      await cluster.kubectl(`create clusterrole ${role} --verb=list --resource=${resources}`);
      await cluster.kubectl(
        `create clusterrolebinding ${role} --clusterrole=${role} --serviceaccount=${namespace}:reader`,
      );
    };
    const answers = (reasons: string[]) =>
      until(async () => {
        const { stdout, stderr } = await cli(
          `holds --by node --all-nodes --node ${node} -o json --kubeconfig`.split(" ").concat(kubeconfig),
        );
        const said = (JSON.parse(stdout || "[]") as NodeItem[]).flatMap((it) => [...it.waitingFor, ...it.cautions]);
        assert.deepEqual(
          said.map(({ reason }) => reason),
          reasons,
          stdout + stderr,
        );
        const unread = [...stderr.matchAll(/^note: You cannot list (.+?), so /gm)].map(([, noun]) => noun);
        return { text: said.map(({ message }) => message).join("\n"), unread };
      }, 2000);

    await allow("needed", "nodes,pods,pdb,nodeclaims.karpenter.sh");
    const blind = await answers(["Turn"]);
    assert.match(blind.text, /its NodePool's budgets and Karpenter's Events were not checked/);
    assert.deepEqual(blind.unread, ["NodePools", "Events", "webhook configurations", "HorizontalPodAutoscalers"]);

    await allow(
      "optional",
      "nodepools.karpenter.sh,events,validatingwebhookconfigurations,mutatingwebhookconfigurations,hpa",
    );
    const full = await answers(["PoolBudget", "Karpenter", "AtMinimumScale", "Webhook"]);
    assert.match(full.text, /NodePool frozen[^]*would schedule[^]*autoscaler web[^]*guard\.example\.com/);
    assert.deepEqual(full.unread, []);
  });
});
