/** The end-to-end tests drain nodes, so they must never reach the cluster that the user works with. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { test, type TestContext } from "node:test";
import { controlPlaneBinaries } from "../../../scripts/lib/binaries.ts";
import { run, scratchFolder } from "../../../scripts/lib/processes.ts";
import { Cluster } from "../../e2e/support/cluster.ts";
import { commandsIn } from "../../e2e/support/installation.ts";
import { helmProgram } from "../../support/programs.ts";

const helm = await helmProgram(4);

function writeKubeconfig(server: string, file = path.join(scratchFolder(), "config")) {
  const config = {
    clusters: [{ name: "it", cluster: { server } }],
    users: [{ name: "it", user: {} }],
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
    "current-context": "it",
  };
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "Config", ...config }));
  return file;
}

/** A server that counts its connections, and refuses every request. */
async function listen(t: TestContext) {
  const server = createServer((_request, response) => response.writeHead(403).end()).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const counted = { url, kubeconfig: writeKubeconfig(url), connections: 0 };
  server.on("connection", () => counted.connections++);
  return counted;
}

test("the end-to-end tests refuse the user's cluster, and never fall back on it", async (t) => {
  const own = await listen(t);
  const home = scratchFolder();
  writeKubeconfig(own.url, path.join(home, ".kube/config"));
  const empty = path.join(scratchFolder(), "empty");
  writeFileSync(empty, "");
  const respelled = writeKubeconfig(`${own.url.replace("127.0.0.1", "localhost")}/`);
  const [launcher, drains, upgrade] = ["scripts/e2e.ts", "test/e2e/drains.e2e.ts", "test/e2e/upgrade.e2e.ts"];
  const KUBECONFIG = [empty, own.kubeconfig].join(path.delimiter);
  const cases: [string, object, RegExp][] = [
    [drains, { KUBECONFIG, HOME: home }, /E2E_KUBECONFIG names no file/],
    [upgrade, { KUBECONFIG, HOME: home }, /E2E_KUBECONFIG names no file/],
    [launcher, { KUBECONFIG, E2E_KUBECONFIG: "" }, /E2E_KUBECONFIG names no file/],
    [launcher, { KUBECONFIG, E2E_KUBECONFIG: `${empty}.missing` }, /does not exist/],
    [launcher, { KUBECONFIG, E2E_KUBECONFIG: empty }, /no current context with a server/],
    [launcher, { KUBECONFIG, E2E_KUBECONFIG: own.kubeconfig }, /is also in your own/],
    [
      launcher,
      { INIT_CWD: path.dirname(own.kubeconfig), KUBECONFIG: "config", E2E_KUBECONFIG: "config" },
      /is also in/,
    ],
    [launcher, { HOME: home, E2E_KUBECONFIG: respelled }, /is also in your own \S+\.kube\/config/],
  ];
  for (const [file, variables, expected] of cases) {
    const env = { PATH: process.env.PATH, HOME: scratchFolder(), E2E_IMAGE: "image:tag", ...variables };
    const { code, stderr } = await run(process.execPath, ["--import=tsx", file], { env });
    assert.match(stderr, expected);
    assert.equal(code, 1);
  }
  assert.equal(own.connections, 0);
});

test("each program that they run reaches only the cluster in E2E_KUBECONFIG", helm, async (t) => {
  const [own, disposable] = [await listen(t), await listen(t)];
  const before = process.env;
  t.after(() => (process.env = before));
  process.env = {
    PATH: [await controlPlaneBinaries(), path.dirname(helm.file), before.PATH].join(path.delimiter),
    HOME: scratchFolder(),
    KUBECONFIG: own.kubeconfig,
    KUBERNETES_MASTER: own.url,
    HELM_KUBEAPISERVER: own.url,
    E2E_KUBECONFIG: disposable.kubeconfig,
    E2E_IMAGE: "image:tag",
    E2E_KUBELET_COMMAND: 'kubectl get node "$NODE"',
  };
  const cluster = new Cluster();
  for (const use of [
    () => cluster.prepareNodes(),
    () => cluster.shell("helm list"),
    () => cluster.holds("-A"),
    () => cluster.kubelet("stop", "node-1"),
  ]) {
    disposable.connections = 0;
    await assert.rejects(use);
    assert.notEqual(disposable.connections, 0, String(use));
  }
  assert.equal(own.connections, 0);
});

test("the manual has the commands that they run", () => {
  assert.match(commandsIn("README.md", "helm install").join(), /manifests\/chart .*--set image\.repository=\S+$/);
  for (const start of ["helm install", "helm upgrade"]) {
    assert.match(commandsIn("docs/install.md", start)[0] ?? "", /manifests\/chart .*-f my-values\.yaml$/);
  }
  assert.deepEqual(commandsIn("docs/install.md", "helm uninstall"), ["helm uninstall event-mirror -n event-mirror"]);
});
