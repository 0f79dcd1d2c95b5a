/** Real drains that get stuck. Each test reads the cure from the Event or the command, and carries it out. */
import assert from "node:assert/strict";
import { before, describe, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../../scripts/lib/processes.ts";
import { SLOW_SHUTDOWN_MS } from "../../src/hold/assess/staying.ts";
import { Cluster, TIMEOUT_S, until } from "./support/cluster.ts";
import { Installation } from "./support/installation.ts";
import { SERVE, Tenant } from "./support/tenant.ts";

const PDB = "PodDisruptionBudget/budget";
const LONG_GRACE = { terminationGracePeriodSeconds: 900 };

const cluster = new Cluster();
const { home, drained, stopped } = await cluster.prepareNodes();
const operator = new Installation(cluster);
const release = { folder: ROOT, image: cluster.settings.image };
await operator.uninstallAll();

test("the README's command installs two replicas and two ready policies", async () => {
  await operator.installAsInReadme(release);
  await operator.policyIs("karpenter", "True");
  await operator.policyIs("node-holds", "True");
  assert.deepEqual(await operator.failedProbes(), []);
});

interface Stuck {
  holder: string;
  cause: string;
  /** What the Event must say. */
  text: RegExp;
  /** Gets the groups that `text` captured, and the command that `holds` printed, if it did. */
  cure: (groups: string[], fix?: string) => Promise<unknown>;
}

/** Drains the tenant's pods, sees the drain stall and the tenant told, and then sees the cure end both. */
async function drainAndCure(t: TestContext, tenant: Tenant, { holder, cause, text, cure }: Stuck) {
  await tenant.scheduleOn(home);
  const drain = tenant.startDrain(drained);
  const { message } = await tenant.told(holder, "HoldingNode", text);
  t.diagnostic(message);
  const holds = await tenant.holds();
  assert.deepEqual(
    holds.map((it) => [it.node, `${it.holder.kind}/${it.holder.name}`, it.cause]),
    [[drained, holder, cause]],
  );
  assert.equal(drain.isOver, false, "The drain ended before the cure.");

  await cure(text.exec(message)?.slice(1) ?? [], holds[0].fix);
  await drain.finished;
  assert.deepEqual(await tenant.podsOn(drained), []);
  t.diagnostic((await tenant.told(holder, "HoldEnded")).message);
  assert.deepEqual(await tenant.holds(), []);
}

function runFix(_groups: string[], fix?: string) {
  return cluster.shell(fix ?? assert.fail("holds printed no command."));
}

describe("a drain that is stuck", { concurrency: true }, () => {
  const ignoring = new Tenant(cluster, "ignores-sigterm");
  const hooked = new Tenant(cluster, "pre-stop");
  const crashing = new Tenant(cluster, "crash-loop");
  const starved = new Tenant(cluster, "oom-kill");
  const strict = new Tenant(cluster, "never-allows");
  const pods = new Map<Tenant, string[]>();

  // The first drain cordons the node, so every tenant's pods have to be there before it.
  before(async () => {
    const deploy = async (tenant: Tenant, workload: Parameters<Tenant["deploy"]>[2]) => {
      pods.set(tenant, await tenant.deploy("web", drained, workload));
      if (tenant !== crashing) await tenant.ready("web");
    };
    const preStop = { exec: { command: ["sh", "-c", "until test -e /tmp/handed-over; do sleep 1; done"] } };
    await Promise.all([
      operator.upgrade(release, { policies: { overrides: { "node-holds": { holds: { after: "5s" } } } } }),
      deploy(ignoring, { script: SERVE.replace("trap exit TERM", "trap '' TERM; trap exit USR1"), pod: LONG_GRACE }),
      deploy(hooked, { container: { lifecycle: { preStop } }, pod: LONG_GRACE }),
      deploy(crashing, { script: "exit 1", replicas: 2 }),
      deploy(starved, {}),
      deploy(strict, { replicas: 2 }),
    ]);
    await operator.policyIs("node-holds", "True");
  });

  test("on a pod that ignores SIGTERM ends when its processes exit", (t) => {
    const pod = pods.get(ignoring)?.[0];
    return drainAndCure(t, ignoring, {
      holder: `Pod/${pod}`,
      cause: "SlowShutdown",
      text: /should exit on SIGTERM.* in Deployment web\. If its work is done, have its processes exit/,
      // The container may be gone before kubectl has the exit code, so the drain shows whether this worked.
      cure: () => ignoring.kubectl(`exec ${pod} -- kill -USR1 1`).catch((error: unknown) => t.diagnostic(`${error}`)),
    });
  });

  test("on a preStop hook ends when the hook does, with nothing deleted by force", (t) => {
    const pod = pods.get(hooked)?.[0];
    return drainAndCure(t, hooked, {
      holder: `Pod/${pod}`,
      cause: "SlowShutdown",
      text: /The container app gets SIGTERM only after its preStop hook has ended\..* wait for it to stop\.$/,
      // The advice is to wait. This file stands for whatever the hook is waiting for.
      cure: () => hooked.kubectl(`exec ${pod} -- touch /tmp/handed-over`),
    });
  });

  test("on a crash loop ends with the printed command", async (t) => {
    await crashing.protect({ maxUnavailable: 1 });
    await drainAndCure(t, crashing, {
      holder: PDB,
      cause: "BudgetUsedUp",
      text: /\(CrashLoopBackOff\) and \S+ \(CrashLoopBackOff\) are not ready.*unhealthyPodEvictionPolicy: AlwaysAllow/,
      cure: runFix,
    });
  });

  test("on a peer that is OOM-killed ends when the pod that is named is repaired", async (t) => {
    await starved.deploy("worker", home, {
      script: `cache=$(head -c 50000000 /dev/zero | tr '\\0' x); ${SERVE}`,
      container: { resources: { limits: { memory: "32Mi" } } },
    });
    await starved.protect({ minAvailable: 1 });
    await drainAndCure(t, starved, {
      holder: PDB,
      cause: "BudgetUsedUp",
      text: /its pod (\S+) \(OOMKilled\) is not ready.* Repair that pod\./,
      async cure([pod]) {
        const { app } = (await cluster.get(`pod ${pod} -n ${starved.namespace}`)).metadata.labels;
        await starved.kubectl(`set resources deployment/${app} --limits=memory=512Mi`);
      },
    });
    await starved.ready("web");
  });

  test("on a PDB that never allows an eviction ends with the printed command", async (t) => {
    await strict.protect({ minAvailable: 2 });
    await drainAndCure(t, strict, {
      holder: PDB,
      cause: "BudgetNeverAllows",
      text: /it needs 2 of its 2 pods, so none can ever be evicted\. Set maxUnavailable: 1 in place of minAvailable/,
      cure: runFix,
    });
    await strict.ready("web");
  });

  const skip =
    !cluster.settings.kubeletCommand && "set E2E_KUBELET_COMMAND to a command that stops and starts a kubelet";
  test("on a stopped kubelet blames no tenant, and ends with either cure", { skip }, async (t) => {
    const tenant = new Tenant(cluster, "stopped-kubelet");
    const waitsOfNode = async () => [...(await cluster.holds(`--by node --node ${stopped}`))[0].waitingFor];
    const reasonsOfNode = async () => (await waitsOfNode()).map(({ reason }) => reason);
    const bringBack = async () => {
      await cluster.kubelet("start", stopped);
      await cluster.kubectl(`wait node/${stopped} --for=condition=Ready --timeout=${TIMEOUT_S}s`);
    };
    const stopAndCure = async (name: string, pod: object, cure: (message: string) => Promise<unknown>) => {
      await cluster.kubectl(`uncordon ${stopped}`);
      await tenant.deploy(name, stopped, { pod });
      await tenant.ready(name);
      await cluster.kubelet("stop", stopped);
      await cluster.kubectl(`wait node/${stopped} --for=condition=Ready=Unknown --timeout=${TIMEOUT_S}s`);
      const drain = tenant.startDrain(stopped);
      await until(async () => assert.ok((await tenant.podsOn(stopped))[0].metadata.deletionTimestamp));
      await tenant.scheduleOn(home);
      const wait = (await waitsOfNode()).find(({ reason }) => reason === "NodeDown");
      assert.ok(wait, "The node does not wait for its kubelet.");
      assert.equal(drain.isOver, false, "The drain ended before the cure.");

      await cure(wait.message);
      await drain.finished;
      assert.deepEqual(await reasonsOfNode(), ["Removal"]);
    };
    t.after(bringBack);

    await stopAndCure("first", {}, (message) => {
      t.diagnostic(message);
      assert.match(message, /Bring the node back\./);
      return bringBack();
    });
    await stopAndCure("second", LONG_GRACE, async (message) => {
      // With its kubelet running, this pod's tenant would by then have been told of a slow shutdown.
      await sleep(SLOW_SHUTDOWN_MS + 15_000);
      assert.deepEqual(await reasonsOfNode(), ["NodeDown"]);
      const [, taint] = /give it the taint (\S+) instead/.exec(message) ?? assert.fail(message);
      t.after(() => cluster.kubectl(`taint node ${stopped} ${taint}-`));
      return cluster.kubectl(`taint node ${stopped} ${taint}`);
    });
    assert.deepEqual(await tenant.events(), []);
  });
});

test("after a failover, the standby ends the hold that the leader told of, and tells nobody twice", async (t) => {
  const tenant = new Tenant(cluster, "failover");
  await cluster.kubectl(`uncordon ${drained}`);
  await tenant.deploy("web", drained, { replicas: 2 });
  await tenant.ready("web");
  await tenant.protect({ minAvailable: 2 });
  await drainAndCure(t, tenant, {
    holder: PDB,
    cause: "BudgetNeverAllows",
    text: /none can ever be evicted/,
    async cure(groups, fix) {
      const leader = await operator.leader();
      await cluster.kubectl(`delete pod ${leader} -n event-mirror`);
      assert.notEqual(await operator.leader(), leader);
      await runFix(groups, fix);
    },
  });
  await tenant.told("Deployment/web", "HoldEnded");
  const events = await tenant.events();
  assert.deepEqual(events.map(({ involvedObject, reason }) => `${involvedObject.kind} ${reason}`).sort(), [
    "Deployment HoldEnded",
    "Deployment HoldingNode",
    "PodDisruptionBudget HoldEnded",
    "PodDisruptionBudget HoldingNode",
  ]);
});

test("no readiness or liveness probe of a rollout's new pods is refused", async () => {
  await operator.restart(release);
  assert.deepEqual(await operator.failedProbes(), []);
});
