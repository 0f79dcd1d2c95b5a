import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { scratchFolder } from "../../../scripts/lib/processes.ts";
import { Credentials } from "../../../src/kube/credentials.ts";

async function headersFor(cluster: object, server?: string) {
  const kubeconfig = path.join(scratchFolder(), "config");
  const config = { clusters: [{ name: "work", cluster }], users: [{ name: "me", user: { token: "secret" } }] };
  writeFileSync(kubeconfig, JSON.stringify(config));
  return (await new Credentials({ kubeconfig, cluster: "work", user: "me", server }).get()).headers;
}

test("no credential goes in the clear through a proxy, or to another server than its own", async () => {
  const [proxy, withToken] = [{ "proxy-url": "http://127.0.0.1:1" }, { authorization: "Bearer secret" }];
  assert.deepEqual(await headersFor({ server: "http://127.0.0.1:2", ...proxy }), {});
  assert.deepEqual(await headersFor({ server: "https://127.0.0.1:2" }, "http://127.0.0.1:3"), {});
  assert.deepEqual(await headersFor({ server: "https://127.0.0.1:2", ...proxy }), withToken);
  assert.deepEqual(await headersFor({ server: "http://127.0.0.1:2" }), withToken);
});
