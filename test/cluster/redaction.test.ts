/** A bare `a/b` is another tenant's if `a` is a namespace, whatever the state of the watch on namespaces. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { KubeObject } from "../../scripts/lib/api.ts";
import { MAIN } from "../../scripts/lib/operator.ts";
import { run } from "../../scripts/lib/processes.ts";
import { anEvent, eventually, unique, useCluster } from "../support/cluster.ts";

const cluster = useCluster();
const own = ({ metadata }: KubeObject) => `pod ${metadata.namespace}/${metadata.name} on linux/amd64 needs`;
const redacted = (pod: KubeObject) => ({ message: `${own(pod)} [...] [Node node-1]` });
const isAboutNamespaces = ({ url }: { url: string }) => /^\/api\/v1\/namespaces(\/[^/]+)?(\?|$)/.test(url);

/** An Event about a new pod, which also names an object in another new namespace. */
async function nameTwoTenants(pod: KubeObject) {
  const other = await cluster.tenant();
  await cluster.api.create(anEvent(`${own(pod)} ${other}/plans`));
  return other;
}

test("a namespace that the watch has not yet brought counts", async (t) => {
  const proxy = await cluster.proxy(t);
  await cluster.mirroring(t, {}, { proxy });
  await eventually(() => assert.ok(proxy.openWatches.some(isAboutNamespaces)));
  proxy.delayWatches(isAboutNamespaces);
  const pod = await cluster.pod();

  await nameTwoTenants(pod);

  await cluster.mirrorOn(pod, redacted(pod));
});

test("the right to get namespaces is enough", async (t) => {
  const proxy = await cluster.proxy(t);
  proxy.rule = ({ url }) => (url.startsWith("/api/v1/namespaces?") ? { status: 403 } : undefined);
  await cluster.mirroring(t, {}, { proxy });
  const pod = await cluster.pod();

  await nameTwoTenants(pod);

  await cluster.mirrorOn(pod, redacted(pod));
});

test("while the cluster does not say whether a word is a namespace, that mirror waits", async (t) => {
  const proxy = await cluster.proxy(t);
  const isQuestion = ({ url }: { url: string }) => url.startsWith("/api/v1/namespaces/linux");
  proxy.rule = (request) => (isQuestion(request) ? { status: 500 } : undefined);
  await cluster.mirroring(t, {}, { proxy });
  const [pod, bystander] = [await cluster.pod(), await cluster.pod()];

  await nameTwoTenants(pod);
  await cluster.block(bystander);
  await cluster.mirrorOn(bystander);
  await eventually(() => assert.ok(proxy.requests.filter(isQuestion).length > 1));
  assert.deepEqual(await cluster.mirrorsOn(pod), []);

  proxy.rule = undefined;
  await cluster.mirrorOn(pod, redacted(pod));
});

test("explain redacts as the operator does, and says what it may not check", async (t) => {
  await cluster.clearSources();
  const pod = await cluster.pod();
  const other = await nameTwoTenants(pod);
  const explain = async (kubeconfig: string) => {
    const { code, stdout, stderr } = await run(process.execPath, [
      MAIN,
      "explain",
      "-o",
      "json",
      "--kubeconfig",
      kubeconfig,
    ]);
    assert.equal(code, 0, stderr);
    return { message: JSON.parse(stdout)[0]?.message, stderr };
  };
  const proxy = await cluster.proxy(t);
  const kubeconfig = await cluster.plane.operatorKubeconfig(proxy.port);

  proxy.rule = ({ url }) => (url.startsWith("/api/v1/namespaces?") ? { status: 403 } : undefined);
  const withoutList = await explain(kubeconfig);
  assert.equal(withoutList.message, redacted(pod).message);
  assert.doesNotMatch(withoutList.stderr, /could not be checked/);

  const isOwn = (url: string) => url.includes(pod.metadata.namespace ?? "");
  proxy.rule = (request) => (isAboutNamespaces(request) && !isOwn(request.url) ? { status: 403 } : undefined);
  assert.match((await explain(kubeconfig)).stderr, new RegExp(`could not be checked .*: linux, ${other}\\.`));
});

test("explain -f says what it could not check", async () => {
  const other = unique("team");
  const input = JSON.stringify(anEvent(`pod shop/web needs ${other}/plans`));
  const { stderr } = await run(process.execPath, [MAIN, "explain", "-f", "-", "-o", "json"], { input });
  assert.match(stderr, new RegExp(`could not be checked whether these are namespaces: ${other}\\.`));
});
