/** Each test ends in `verify`: every source that arrived during the fault has exactly one mirror, with its count. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { scratchFolder } from "../../scripts/lib/processes.ts";
import type { Fault } from "../../scripts/lib/proxy.ts";
import { EAGER_POLICY } from "../../scripts/lib/traffic.ts";
import {
  anEvent,
  aPod,
  blockedBy,
  eventually,
  outcomeOf,
  secondsFromNow,
  useCluster,
  warningsOf,
} from "../support/cluster.ts";
import { startTraffic, underTraffic } from "../support/faults.ts";

const cluster = useCluster();

test("every connection is cut, again and again", async (t) => {
  const { proxy, operator, traffic } = await underTraffic(t, cluster);
  for (let n = 0; n < 4; n++) {
    proxy.cut();
    await traffic.flowing();
  }
  await traffic.verify();
  assert.ok((await operator.metric("watch_restarts_total", { resource: "events", reason: "error" })) >= 4);
});

const ANSWERS: Record<string, Fault> = {
  "429 without Retry-After": { status: 429 },
  "500": { status: 500 },
  "502 from a load balancer": { status: 502, body: "<html>Bad Gateway</html>" },
  "200 with a body that is not JSON": { status: 200, body: "<html>" },
};

for (const [name, fault] of Object.entries(ANSWERS)) {
  test(`the API server answers ${name}`, async (t) => {
    const { proxy, operator, traffic } = await underTraffic(t, cluster, { speed: 3 });
    let refused = 0;
    proxy.rule = () => (refused++, fault);
    await eventually(() => assert.ok(refused > 30));
    proxy.cut();
    await eventually(async () => assert.equal(await operator.probe("readyz"), 503));
    assert.equal(await operator.probe("healthz"), 200);

    proxy.rule = undefined;
    await traffic.verify();
    await operator.ready();
    assert.ok(warningsOf(operator).length < 15);
  });
}

test("429 with Retry-After is obeyed", async (t) => {
  const { proxy, traffic } = await underTraffic(t, cluster);
  const pod = await cluster.pod();
  const isTheirs = ({ url, isEventWrite }: { url: string; isEventWrite: boolean }) =>
    isEventWrite && url.includes(pod.metadata.namespace ?? "");
  proxy.rule = (request) =>
    request.isEventWrite
      ? { status: 429, retryAfter: 2, body: "Too many requests, please try again later." }
      : undefined;
  await cluster.block(pod);
  await eventually(() => assert.ok(proxy.requests.some(isTheirs)));
  proxy.rule = undefined;

  await cluster.mirrorOn(pod);
  await traffic.verify();
  const [refused, next] = proxy.requests.filter(isTheirs);
  assert.ok((next?.at ?? 0) - (refused?.at ?? 0) >= 2000);
});

test("a write succeeds and its answer is lost", async (t) => {
  const { proxy, operator, traffic } = await underTraffic(t, cluster);
  // Updates come first, because none would get its turn behind a queue of failing creates.
  for (const method of ["PUT", "POST"]) {
    let lost = 0;
    proxy.rule = (it) => (it.isEventWrite && it.method === method ? (lost++, "lose-answer") : undefined);
    await traffic.more(10);
    await eventually(() => assert.ok(lost > 0));
  }
  proxy.rule = undefined;
  await traffic.verify();
  // The mirror is right before the retry that finds it so.
  for (const verb of ["create", "update"]) {
    await eventually(async () => assert.ok((await operator.metric("api_requests_total", { verb, code: "409" })) > 0));
  }
});

test("someone changes a mirror just before each update", async (t) => {
  const { proxy, operator, traffic } = await underTraffic(t, cluster);
  let conflicts = 0;
  proxy.rule = async ({ method, url }) => {
    if (method === "PUT")
      await cluster.api.request("PATCH", url, { metadata: { annotations: { touched: String(++conflicts) } } });
    return undefined;
  };
  await eventually(() => assert.ok(conflicts > 20));
  proxy.rule = undefined;
  await traffic.verify();
  assert.ok((await operator.metric("api_requests_total", { verb: "update", code: "409" })) >= 20);
});

test("mirrors are deleted, whether or not their sources repeat", async (t) => {
  const { traffic } = await underTraffic(t, cluster, { flags: ["--resync-interval=3s"] });
  await traffic.more(30);
  await Promise.all((await cluster.api.mirrors()).map((mirror) => cluster.api.delete(mirror)));
  await traffic.more();
  await traffic.verify();
});

test("a 410 ends a watch", async (t) => {
  const { proxy, operator, traffic } = await underTraffic(t, cluster);
  for (let n = 0; n < 3; n++) {
    proxy.expireWatches();
    await traffic.flowing();
  }
  await traffic.verify();
  assert.ok((await operator.metric("watch_restarts_total", { resource: "events", reason: "expired" })) >= 3);
  assert.deepEqual(warningsOf(operator), []);
});

test("the token is rotated and the old one refused", async (t) => {
  const secret = await cluster.api.create({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: "event-mirror", name: "bound" },
  });
  const tokenFile = path.join(scratchFolder(), "token");
  writeFileSync(
    tokenFile,
    await cluster.kubectl(
      "create token event-mirror -n event-mirror --bound-object-kind Secret --bound-object-name bound",
    ),
  );
  const proxy = await cluster.proxy(t);
  const kubeconfig = cluster.plane.writeKubeconfig({ user: { tokenFile }, port: proxy.port });
  const { operator } = await cluster.mirroring(t, EAGER_POLICY, { kubeconfig });
  const traffic = startTraffic(t, cluster, 100);
  await traffic.flowing();

  await cluster.api.delete(secret);
  await eventually(async () => assert.ok((await operator.metric("api_requests_total", { code: "401" })) > 0));
  writeFileSync(tokenFile, await cluster.plane.tokenFor("event-mirror", "event-mirror"));

  await traffic.flowing();
  await traffic.verify();
  assert.doesNotMatch(JSON.stringify(operator.logs), /eyJ|Bearer/);
});

test("RBAC is taken away and given back", async (t) => {
  const { proxy, operator, policy, traffic } = await underTraffic(t, cluster, { stepMs: 100, speed: 3 });
  const role = await cluster.api.request("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/event-mirror");
  const rules = role.rules as { apiGroups: string[] }[];
  t.after(() => cluster.api.patch(role, { rules }));

  await cluster.api.patch(role, { rules: rules.filter(({ apiGroups }) => apiGroups.includes("eventmirror.dev")) });
  await cluster.readiness(policy, "Forbidden", /resources: \["events"\], verbs: \["get", "create", "update"\]/);
  await eventually(async () => assert.ok((await operator.metric("outcomes_total", { outcome: "Forbidden" })) > 0));
  await cluster.api.patch(role, { rules: [] });
  proxy.cut();
  await eventually(async () => assert.equal(await operator.probe("readyz"), 503));
  await traffic.more();

  await cluster.api.patch(role, { rules });
  await cluster.readiness(policy, "Active");
  await traffic.verify();
  await operator.ready();
});

for (const fault of ["hang", { status: 500 }] as const) {
  test(`a tenant whose every write ends in ${JSON.stringify(fault)} holds up nobody else`, async (t) => {
    const { proxy, traffic } = await underTraffic(t, cluster, { flags: ["--qps=0"] });
    const namespace = await cluster.tenant();
    const pods = await cluster.api.createAll(Array.from({ length: 60 }, (_, n) => aPod(namespace, `pod-${n}`)));
    proxy.rule = ({ url, isEventWrite }) => (isEventWrite && url.includes(namespace) ? fault : undefined);
    await cluster.api.createAll(pods.map((pod) => anEvent(blockedBy(pod))));

    await traffic.more();
    await traffic.verify();
    assert.deepEqual(await cluster.api.mirrors(namespace), []);
    if (fault === "hang")
      assert.ok(proxy.requests.filter(({ url, isEventWrite }) => isEventWrite && url.includes(namespace)).length < 16);

    proxy.rule = undefined;
    proxy.cut();
    await eventually(async () => assert.equal((await cluster.api.mirrors(namespace)).length, 60));
  });
}

test("a list of namespaces or of targets that hangs does not hold up their mirrors", async (t) => {
  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url, isWatch }) => (!isWatch && /\/(namespaces|pods)(\?|$)/.test(url) ? "hang" : undefined);
  const { operator } = await cluster.mirroring(t, {}, { proxy });
  const namespace = await cluster.tenant();
  const pods = await cluster.api.createAll(Array.from({ length: 20 }, (_, n) => aPod(namespace, `pod-${n}`)));
  for (let n = 0; n < 5; n++) pods.push(await cluster.pod());

  await cluster.api.create(
    anEvent(pods.map(({ metadata }) => `pod ${metadata.namespace}/${metadata.name}`).join("; ")),
  );

  for (const pod of pods) await cluster.mirrorOn(pod);
  assert.equal(await operator.metric("watch_restarts_total", { reason: "error" }), 0, "a list timed out first");
});

test("a write that is refused for good is Rejected and not tried again", async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, {}, { proxy });
  const pod = await cluster.pod();
  proxy.rule = ({ isEventWrite }) => (isEventWrite ? { status: 422, body: "not today" } : undefined);

  assert.match((await outcomeOf(operator, await cluster.block(pod), "Rejected")).msg, /422 not today/);
  await eventually(async () => assert.equal(await operator.metric("queue_depth"), 0));
  const isTheirs = (url: string) => url.includes(pod.metadata.namespace ?? "");
  assert.ok(proxy.requests.filter(({ url, isEventWrite }) => isEventWrite && isTheirs(url)).length <= 1);
});

test("a pod that was replaced while its watch lagged still gets its mirror", async (t) => {
  const proxy = await cluster.proxy(t);
  const { operator } = await cluster.mirroring(t, {}, { proxy });
  const predecessor = await cluster.pod();
  const source = await cluster.block(predecessor);
  await cluster.mirrorOn(predecessor);

  const isOfPods = ({ url }: { url: string }) => url.startsWith("/api/v1/pods");
  await eventually(() => assert.ok(proxy.openWatches.some(isOfPods), "no watch to delay"));
  const release = proxy.delayWatches(isOfPods);
  await cluster.api.delete(predecessor);
  const pod = await cluster.api.create(aPod(predecessor.metadata.namespace ?? "", "web"));
  await cluster.api.patch(source, { count: 2, lastTimestamp: secondsFromNow(0) });
  await eventually(async () => assert.ok((await cluster.mirrorsOn(pod)).some(({ count }) => count === 2)));
  release();

  await eventually(async () =>
    assert.ok((await cluster.mirrorsOn(pod)).some(({ involvedObject }) => involvedObject.uid === pod.metadata.uid)),
  );
  assert.equal(await operator.probe("readyz"), 200);
});

test("--qps and --burst cap the load, and a fresh source passes the backlog", async (t) => {
  await cluster.clearSources();
  const namespace = await cluster.tenant();
  const [fresh, ...pods] = await cluster.api.createAll(
    Array.from({ length: 201 }, (_, n) => aPod(namespace, `pod-${n}`)),
  );
  assert.ok(fresh);
  await cluster.api.createAll(pods.map((pod) => anEvent(blockedBy(pod))));
  await cluster.policy(t);
  const proxy = await cluster.proxy(t);
  const startedAt = performance.now();
  await cluster.launch(t, { proxy, flags: ["--qps=10", "--burst=5"] });
  const requests = () => proxy.requests.filter(({ url }) => url.includes(namespace));
  await eventually(() => assert.ok(requests().length > 10));

  await cluster.block(fresh);
  await cluster.mirrorOn(fresh);

  assert.ok(requests().length <= 5 + (performance.now() - startedAt) / 100);
  assert.ok((await cluster.api.mirrors(namespace)).length < 150);
});
