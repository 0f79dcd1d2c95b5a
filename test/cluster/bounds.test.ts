/** The operator in this process, where its limits can be made small enough to reach. */
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { aSourceNaming, createSlowTenant } from "../../scripts/lib/neighbours.ts";
import type { LogLine } from "../../scripts/lib/operator.ts";
import type { FaultProxy } from "../../scripts/lib/proxy.ts";
import { Credentials } from "../../src/kube/credentials.ts";
import { Manager, type ManagerOptions } from "../../src/operator/manager.ts";
import { anEvent, aPod, blockedBy, eventually, onNode, useCluster } from "../support/cluster.ts";

const cluster = useCluster();

async function smallOperator(t: TestContext, proxy: FaultProxy, overrides: Partial<ManagerOptions> = {}) {
  const logs: LogLine[] = [];
  const log = pino({ level: "debug" }, { write: (line) => logs.push(JSON.parse(line)) });
  const credentials = new Credentials({ kubeconfig: await cluster.plane.operatorKubeconfig(proxy.port) });
  const options: ManagerOptions = {
    qps: 0,
    burst: 1,
    leaderElect: false,
    resyncInterval: 3_600_000,
    limits: { waitingMirrors: 400, waitingMirrorsPerNamespace: 200 },
    metricsBindAddress: false,
    healthProbeBindAddress: { host: "127.0.0.1", port: 0 },
    ...overrides,
  };
  const stop = new AbortController();
  const running = new Manager(credentials, options, log).run(stop.signal);
  t.after(async () => {
    stop.abort();
    await running;
    await cluster.clearSources();
  });
  return { logs, outcomes: (outcome: string) => logs.filter((line) => line.outcome === outcome) };
}

async function podsIn(namespace: string, count: number, nodeOf?: (at: number) => string) {
  return cluster.api.createAll(
    Array.from({ length: count }, (_, at) => aPod(namespace, `pod-${at}`, { node: nodeOf?.(at) })),
  );
}

test("a backlog of nodes whose pods would fill the queue twice is told in full, each pod once", async (t) => {
  const namespaces = await Promise.all(Array.from({ length: 20 }, () => cluster.tenant()));
  for (const [n, namespace] of namespaces.entries()) await podsIn(namespace, 40, (at) => `node-${(n * 40 + at) % 400}`);
  await cluster.api.createAll(
    Array.from({ length: 400 }, (_, at) => anEvent("going", { involvedObject: onNode(`node-${at}`) })),
  );
  await cluster.policy(t, { source: { reasons: ["DisruptionBlocked"] }, find: { podsOnNode: {} } });

  const { logs, outcomes } = await smallOperator(t, await cluster.proxy(t), { qps: 150, burst: 20 });

  for (const namespace of namespaces) {
    await eventually(async () => assert.equal((await cluster.api.mirrors(namespace)).length, 40), 180_000);
  }
  const rest = () => JSON.stringify(logs.filter(({ outcome }) => outcome !== "Mirrored").slice(-20));
  await eventually(() => assert.equal(outcomes("Mirrored").length, 800, rest()));
  assert.deepEqual([outcomes("Unchanged"), outcomes("Shed")], [[], []]);
});

test("a failing tenant who reaches its cap is shed, holds up nobody, and is listed again when it recovers", async (t) => {
  const [failing, healthy] = [await cluster.tenant(), await cluster.tenant()];
  const pods = [...(await podsIn(failing, 250)), ...(await podsIn(healthy, 60))];
  await cluster.api.createAll(pods.map((pod) => anEvent(blockedBy(pod))));
  await cluster.policy(t);
  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url, isEventWrite }) => (isEventWrite && url.includes(failing) ? { status: 500 } : undefined);

  const { outcomes } = await smallOperator(t, proxy);

  await eventually(async () => assert.equal((await cluster.api.mirrors(healthy)).length, 60), 60_000);
  await eventually(() => assert.ok(outcomes("Shed").length > 0));
  assert.deepEqual(new Set(outcomes("Shed").map(({ target }) => target?.namespace)), new Set([failing]));
  proxy.rule = undefined;
  await eventually(async () => assert.equal((await cluster.api.mirrors(failing)).length, 250), 60_000);
});

/** Tenants whose writes get `status`, 60 mirrors waiting for each, and a source overwritten 30 times and deleted. */
async function overloaded(t: TestContext, tenants: number, status: number) {
  const namespaces = await Promise.all(Array.from({ length: tenants }, () => cluster.tenant()));
  const pods = await Promise.all(namespaces.map((namespace) => podsIn(namespace, 60 + 30 / tenants)));
  const [policy, proxy] = [await cluster.policy(t), await cluster.proxy(t)];
  proxy.rule = ({ url, isEventWrite }) =>
    isEventWrite && namespaces.some((namespace) => url.includes(namespace)) ? { status } : undefined;
  const operator = await smallOperator(t, proxy);
  await cluster.readiness(policy, "Active");
  const names = pods.flatMap((own) => own.slice(0, 60)).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  const source = await cluster.api.create(anEvent(`Cannot evict pods [${names.join(" ")}]`));
  await eventually(() => assert.ok(operator.logs.some((line) => line.namespace === namespaces[0])));

  for (const pod of pods.flatMap((own) => own.slice(60))) await cluster.api.patch(source, { message: blockedBy(pod) });
  await cluster.api.delete(source);
  const recovers = async () => {
    proxy.rule = undefined;
    for (const namespace of namespaces) {
      await eventually(
        async () => assert.equal((await cluster.api.mirrors(namespace)).length, pods[0]?.length),
        60_000,
      );
    }
  };
  return { ...operator, recovers };
}

test("versions that are overwritten while their tenant fails are all mirrored, and hold up nobody", async (t) => {
  const { recovers } = await overloaded(t, 1, 500);
  const bystander = await cluster.pod();

  await cluster.block(bystander);

  await cluster.mirrorOn(bystander);
  await recovers();
});

test("versions that are overwritten while the API server throttles several tenants are all mirrored", async (t) => {
  const { outcomes, recovers } = await overloaded(t, 2, 429);
  await recovers();
  assert.deepEqual(outcomes("Shed"), []);
});

test("a quiet tenant is told before a flood that the rate limit holds back", async (t) => {
  const [namespace, quiet] = [await cluster.tenant(), await cluster.pod()];
  const pods = await podsIn(namespace, 250);
  const policy = await cluster.policy(t);
  const { outcomes } = await smallOperator(t, await cluster.proxy(t), { qps: 5 });
  await cluster.readiness(policy, "Active");
  await cluster.api.create(aSourceNaming(pods));
  await eventually(() => assert.ok(outcomes("Shed").length > 0));

  await cluster.block(quiet);

  await cluster.mirrorOn(quiet);
  assert.ok((await cluster.api.mirrors(namespace)).length < 50);
});

test("a quiet tenant is told before a flood that a slow webhook holds back, which then lands in full", async (t) => {
  const [{ pods, webhook }, quiet] = [await createSlowTenant(cluster.plane), await cluster.pod()];
  t.after(() => webhook.close());
  const heard = async () => (await cluster.api.mirrors(pods[0]?.metadata.namespace)).length;
  const policy = await cluster.policy(t);
  const { outcomes } = await smallOperator(t, await cluster.proxy(t));
  await cluster.readiness(policy, "Active");
  await cluster.api.createAll(["First", "Second", "Third"].map((reason) => aSourceNaming(pods, reason)));
  await eventually(() => assert.ok(outcomes("Shed").length > 0 && webhook.holding > 0));

  await cluster.block(quiet);

  await cluster.mirrorOn(quiet);
  assert.ok((await heard()) < 30);
  webhook.release();
  await eventually(async () => assert.equal(await heard(), 300), 60_000);
});

test("an outage that outlasts the limit for being stuck never fails /healthz", async (t) => {
  const stuckMs = 15_000;
  const policy = await cluster.policy(t);
  const proxy = await cluster.proxy(t);
  const { logs } = await smallOperator(t, proxy, { stuckMs });
  await cluster.readiness(policy, "Active");
  const pod = await cluster.pod();
  proxy.rule = () => "cut";
  await cluster.block(pod);
  await eventually(() => assert.ok(proxy.requests.some(({ url }) => url.includes(pod.metadata.namespace ?? ""))));
  proxy.cut();

  const probe = async (route: string) => (await fetch(`http://${String(logs[0]?.health)}/${route}`)).status;
  for (const endsAt = performance.now() + stuckMs + 2000; performance.now() < endsAt; await sleep(500)) {
    assert.equal(await probe("healthz"), 200);
  }
  assert.equal(await probe("readyz"), 503);
  proxy.rule = undefined;
  await cluster.mirrorOn(pod, {}, 60_000);
});

test("a worker that is stuck fails /healthz, and work that outlives its policy is Superseded", async (t) => {
  const pod = await cluster.pod();
  await cluster.block(pod);
  const policy = await cluster.policy(t);
  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url, isEventWrite }) => (isEventWrite && url.includes("team-") ? "hang" : undefined);

  const { logs, outcomes } = await smallOperator(t, proxy, { stuckMs: 1000 });

  await eventually(async () => {
    const response = await fetch(`http://${String(logs[0]?.health)}/healthz`);
    assert.deepEqual([response.status, (await response.text()).includes("the queue is stuck")], [503, true]);
  });
  await cluster.api.delete(policy);
  await eventually(() => assert.equal(outcomes("Superseded").length, 1));
  assert.deepEqual(await cluster.mirrorsOn(pod), []);
});
