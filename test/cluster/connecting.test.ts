/** The ways to the API server that a kubeconfig can ask for. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import net from "node:net";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { rootCertificates } from "node:tls";
import { ForwardProxy } from "../../scripts/lib/forward-proxy.ts";
import { MAIN } from "../../scripts/lib/operator.ts";
import { freePort, run, start, stop } from "../../scripts/lib/processes.ts";
import { NAMESPACE } from "../../src/api/kinds.ts";
import { Client } from "../../src/kube/client.ts";
import { Credentials } from "../../src/kube/credentials.ts";
import { eventually, useCluster } from "../support/cluster.ts";

const cluster = useCluster();

async function kubeconfigWith(fields: object) {
  const file = await cluster.plane.operatorKubeconfig();
  const config = JSON.parse(readFileSync(file, "utf8"));
  Object.assign(config.clusters[0].cluster, fields);
  writeFileSync(file, JSON.stringify(config));
  return file;
}

async function mirrorsWith(t: TestContext, fields: object) {
  await cluster.mirroring(t, {}, { kubeconfig: await kubeconfigWith(fields) });
  const pod = await cluster.pod();
  await cluster.block(pod);
  await cluster.mirrorOn(pod);
}

async function reportWith(fields: object) {
  return run(process.execPath, [MAIN, "report", "-A", "--kubeconfig", await kubeconfigWith(fields)]);
}

for (const scheme of ["http", "socks5"] as const) {
  test(`every request goes through a proxy-url, which keeps its tunnels: ${scheme}`, async (t) => {
    const proxy = await ForwardProxy.start(cluster.plane.port, { scheme });
    t.after(() => proxy.close());
    // Nothing listens there, so a request that went round the proxy would fail.
    const address = `127.0.0.1:${await freePort()}`;
    const fields = { server: `https://${address}`, "proxy-url": proxy.url };

    const client = new Client(new Credentials({ kubeconfig: await kubeconfigWith(fields) }));
    t.after(() => client.close());
    for (let n = 0; n < 3; n++) await client.send({ verb: "get", resource: NAMESPACE, name: "default" });
    assert.deepEqual(proxy.tunnels, [address]);

    await mirrorsWith(t, fields);
    assert.deepEqual(new Set(proxy.tunnels), new Set([address]));
  });
}

test("the operator impersonates, and --request-timeout leaves its watches alone", async (t) => {
  await cluster.kubectl("create clusterrolebinding team --clusterrole=cluster-admin --group=équipe");
  const flags = ["--as=zoë", "--as-group=équipe", "--request-timeout=2s"];
  const { operator } = await cluster.mirroring(t, {}, { kubeconfig: cluster.plane.kubeconfig, flags });
  const restarts = await operator.metric("watch_restarts_total");

  await sleep(2500);
  const pod = await cluster.pod();
  await cluster.block(pod);

  await cluster.mirrorOn(pod);
  assert.equal(await operator.metric("watch_restarts_total"), restarts);
});

test("a request gives up on a proxy-url that never opens the tunnel", async (t) => {
  const proxy = net.createServer((socket) => t.after(() => socket.destroy()));
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  const kubeconfig = await kubeconfigWith({
    "proxy-url": `http://127.0.0.1:${(proxy.address() as net.AddressInfo).port}`,
  });
  const client = new Client(new Credentials({ kubeconfig }), { timeoutMs: 1000 });

  await assert.rejects(client.send({ verb: "get", resource: NAMESPACE, name: "default" }), /timed out after 1 s/);
});

test("plain HTTP under a path works, as kubectl proxy serves it", async (t) => {
  const port = await freePort();
  const flags = ["--kubeconfig", cluster.plane.kubeconfig, `--port=${port}`, "--api-prefix=/clusters/one/"];
  const proxy = start(`${cluster.plane.binaries}/kubectl`, ["proxy", "--address=127.0.0.1", ...flags]);
  t.after(() => stop(proxy));
  const server = `http://127.0.0.1:${port}/clusters/one`;
  await eventually(async () => assert.match(await (await fetch(`${server}/version`)).text(), /gitVersion/));

  await mirrorsWith(t, { server });
});

test("the server's certificate must be from the kubeconfig's authority, and for its name", async () => {
  const stranger = btoa(rootCertificates[0] ?? "");
  const cases: [object, RegExp?][] = [
    [{ "tls-server-name": "kubernetes.default" }],
    [{ "tls-server-name": "other.invalid" }, /does not match/],
    [{ "certificate-authority": undefined, "certificate-authority-data": stranger }, /self.signed/],
    [{ "certificate-authority": undefined, "insecure-skip-tls-verify": true }],
  ];
  for (const [fields, refusal] of cases) {
    const { code, stderr } = await reportWith(fields);
    assert.equal(code, refusal ? 1 : 0, stderr);
    if (refusal) assert.match(stderr, refusal);
  }
});

test("an authority's file that is empty or cut short is not taken for a whole one", async () => {
  const [file, whole] = [`${cluster.plane.folder}/partial.crt`, cluster.plane.tls.cert];
  for (const text of ["", whole.slice(0, 200), `${whole}\n${whole.slice(0, 200)}`]) {
    writeFileSync(file, text);
    const { stderr } = await reportWith({ "certificate-authority": file });
    assert.match(stderr, /^error: .*the certificate authority is empty, cut short or not PEM/);
  }
});
