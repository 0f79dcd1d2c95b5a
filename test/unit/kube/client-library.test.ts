/**
 * Why we have code of our own beside @kubernetes/client-node: a test for each reason. When one fails after an upgrade,
 * the library has fixed it, and the file that its title names may shrink or go. The reasons that take an API server
 * are in test/cluster/connecting.test.ts.
 */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import type https from "node:https";
import path from "node:path";
import { test } from "node:test";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { OpenIDConnectAuth } from "@kubernetes/client-node/dist/oidc_auth.js";
import { freePort, scratchFolder } from "../../../scripts/lib/processes.ts";
import { EXPIRED } from "../../support/issuer.ts";

const SERVER = `https://127.0.0.1:${await freePort()}`;

function textOf(user: object, cluster: object = {}) {
  return JSON.stringify({
    "current-context": "work",
    contexts: [{ name: "work", context: { cluster: "work", user: "me" } }],
    clusters: [{ name: "work", cluster: { server: SERVER, ...cluster } }],
    users: [{ name: "me", user }],
  });
}

function loaded(text: string) {
  const config = new KubeConfig();
  config.loadFromString(text);
  return config;
}

async function optionsOf(config: KubeConfig) {
  const options: https.RequestOptions & { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options);
  return options;
}

/** A plugin whose token is what this shell word expands to. */
const pluginPrinting = (word: string) => ({
  exec: { command: "sh", args: ["-c", `printf '{"status":{"token":"%s"}}' "${word}"`], provideClusterInfo: true },
});

test("kubeconfig.ts: its loader refuses a file for a broken entry that is not in use", () => {
  assert.throws(() => loaded("clusters: [{name: unused, cluster: {}}]"), /server is missing/);
});

test("kubeconfig.ts: it refuses a name that two files define, where the first should win", () => {
  assert.throws(() => loaded(textOf({})).mergeConfig(loaded(textOf({}))), /Duplicate cluster/);
});

test("kubeconfig.ts: in a pod, it takes an API server on port 8080 for plain HTTP", () => {
  Object.assign(process.env, { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: "8080" });
  const config = new KubeConfig();
  config.loadFromCluster(scratchFolder());
  assert.equal(config.getCurrentCluster()?.server, "http://127.0.0.1:8080");
});

test("user.ts: it drops the groups and the uid to impersonate", async () => {
  const { headers } = await optionsOf(loaded(textOf({ as: "dana", "as-groups": ["shop"], "as-uid": "7" })));
  assert.deepEqual(headers, { "Impersonate-User": "dana" });
});

test("user.ts: it does not read a kubeconfig's tokenFile", async () => {
  const tokenFile = path.join(scratchFolder(), "token");
  writeFileSync(tokenFile, "secret");
  assert.deepEqual((await optionsOf(loaded(textOf({ tokenFile })))).headers, {});
});

test("credentials.ts: it sends the token to an http:// server", async () => {
  const cluster = { server: SERVER.replace("https", "http"), "insecure-skip-tls-verify": true };
  const { headers } = await optionsOf(loaded(textOf({ token: "secret" }, cluster)));
  assert.equal(headers.Authorization, "Bearer secret");
});

test("proxy.ts: it ignores HTTPS_PROXY", async () => {
  process.env.HTTPS_PROXY = SERVER;
  const { agent } = await optionsOf(loaded(textOf({}, { server: "https://cluster.invalid" })));
  assert.equal(agent?.constructor.name, "Agent");
});

test("exec-plugin.ts: it tells a plugin nothing of the cluster or of a terminal", async () => {
  const { headers } = await optionsOf(loaded(textOf(pluginPrinting("${KUBERNETES_EXEC_INFO:-nothing}"))));
  assert.equal(headers.Authorization, "Bearer nothing");
});

test("exec-plugin.ts: it runs a plugin for every request, if the credential names no expiry", async () => {
  const config = loaded(textOf(pluginPrinting("$$")));
  assert.notDeepEqual((await optionsOf(config)).headers, (await optionsOf(config)).headers);
});

test("kuberc.ts: it runs a plugin that the kuberc forbids", async () => {
  process.env.KUBERC = path.join(scratchFolder(), "kuberc");
  const kuberc = { apiVersion: "kubectl.config.k8s.io/v1beta1", kind: "Preference", credentialPluginPolicy: "DenyAll" };
  writeFileSync(process.env.KUBERC, JSON.stringify(kuberc));
  assert.equal((await optionsOf(loaded(textOf(pluginPrinting("ran"))))).headers.Authorization, "Bearer ran");
});

const oidc = () => ({
  name: "oidc",
  config: {
    "idp-issuer-url": SERVER,
    "client-id": "kubectl",
    "id-token": EXPIRED.replace("SECRET", ""),
    "refresh-token": "first",
  },
});

test("oidc.ts: its renewal fails before it asks the issuer", async () => {
  await assert.rejects(optionsOf(loaded(textOf({ "auth-provider": oidc() }))), /must be an instance of URL/);
});

test("oidc.ts: given a client that works, it leaves the spent refresh token in the kubeconfig", async () => {
  const file = path.join(scratchFolder(), "config");
  writeFileSync(file, textOf({ "auth-provider": oidc() }));
  const userNow = () => {
    const config = new KubeConfig();
    config.loadFromFile(file);
    return config.getCurrentUser() ?? assert.fail("no user");
  };
  const user = userNow();
  const client = { refresh: () => Promise.resolve({ id_token: "new", refresh_token: "second", expires_at: 60 }) };

  await new OpenIDConnectAuth().applyAuthentication(user, { headers: {} }, client);

  assert.deepEqual(
    [user, userNow()].map(({ authProvider }) => authProvider.config["refresh-token"]),
    ["second", "first"],
  );
});
