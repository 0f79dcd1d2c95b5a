/** Each kubeconfig is tried on the real kubectl and on us. The API server's audit log says who came. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import { after, before, describe, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import tls from "node:tls";
import { stringify } from "yaml";
import { ForwardProxy, type ForwardProxyOptions } from "../../scripts/lib/forward-proxy.ts";
import { MAIN } from "../../scripts/lib/operator.ts";
import { exitCodeOf, freePort, run, scratchFolder, start } from "../../scripts/lib/processes.ts";
import { Credentials } from "../../src/kube/credentials.ts";
import { eventually, useCluster } from "../support/cluster.ts";
import { EXPIRED, Issuer } from "../support/issuer.ts";
import { onTerminal, opensslProgram, scriptProgram } from "../support/programs.ts";

const openssl = opensslProgram();
const folder = scratchFolder();
const file = (name: string) => path.join(folder, name);
const read = (name: string) => readFileSync(file(name), "utf8");

function write(text: string, name: string = randomUUID()) {
  writeFileSync(file(name), text, { mode: 0o700 });
  return file(name);
}

function certify(name: string, issuer?: string, ...extensions: string[]) {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt`;
  const words = [
    ...request.split(" "),
    ...["-config", write("[req]\ndistinguished_name=none\n[none]"), "-subj", `/CN=${name}/O=system:masters`],
    ...(issuer ? ["-CA", `${issuer}.crt`, "-CAkey", `${issuer}.key`] : []),
    ...extensions.flatMap((extension) => ["-addext", extension]),
  ];
  execFileSync(openssl.file, words, { cwd: folder, stdio: "pipe" });
}

if (!openssl.skip) {
  certify("root", undefined, "basicConstraints=critical,CA:TRUE");
  certify("intermediate", "root", "basicConstraints=critical,CA:TRUE");
  certify("server", "intermediate", "subjectAltName=IP:127.0.0.1,IP:::1");
  certify("carol", "root");
}
const companyTls = () => ({ cert: read("server.crt") + read("intermediate.crt"), key: read("server.key") });

const issuer = new Issuer();
if (!openssl.skip) await issuer.listen(companyTls());
after(() => issuer.close());

const rules = [{ level: "Metadata", omitStages: ["RequestReceived"], resources: [{ resources: ["events"] }] }];
const cluster = useCluster({
  install: false,
  flags: [
    `--audit-policy-file=${write(JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules }))}`,
    `--audit-log-path=${file("audit.log")}`,
    ...(openssl.skip ? [] : [`--client-ca-file=${file("root.crt")}`, ...issuer.apiServerFlags(file("root.crt"))]),
  ],
});

const ROBOT = "system:serviceaccount:default:robot";
const tokens = { admin: "", robot: "" };

interface Setup {
  /** Over a cluster that works. */
  cluster?: object;
  /** In place of the admin's token. */
  user?: object;
  /** Makes the files in KUBECONFIG from the one that would be there. */
  files?: (config: ReturnType<typeof configOf>) => (object | string)[];
  flags?: string[];
  env?: Record<string, string>;
  proxy?: ForwardProxy;
  /** Runs the program on a terminal, and types this. */
  typed?: string;
}

function configOf(setup: Setup) {
  const server = `https://127.0.0.1:${cluster.plane.port}`;
  const fields = { server, "certificate-authority": `${cluster.plane.folder}/apiserver.crt`, ...setup.cluster };
  return {
    "current-context": "work",
    contexts: [{ name: "work", context: { cluster: "work", user: "me" } }] as object[],
    clusters: [{ name: "work", cluster: fields }] as object[],
    users: [{ name: "me", user: setup.user ?? { token: tokens.admin } }] as object[],
  };
}

/** Lists the Events of a new namespace's name. */
async function attempt(program: "kubectl" | "event-mirror", setup: Setup) {
  const namespace = randomUUID();
  const files = (setup.files ?? ((config) => [config]))(configOf(setup));
  const KUBECONFIG = files.map((it) => write(typeof it === "string" ? it : JSON.stringify(it))).join(path.delimiter);
  const notes = write("");
  const env = { PATH: process.env.PATH, HOME: folder, KUBECONFIG, NOTES: notes, ...setup.env };
  const words = [
    ...(program === "kubectl"
      ? [`${cluster.plane.binaries}/kubectl`, "get", "--raw", `/api/v1/namespaces/${namespace}/events`]
      : [process.execPath, MAIN, "report", "-n", namespace]),
    ...(setup.flags ?? []),
  ];
  const { code, stdout, stderr } = await (setup.typed === undefined
    ? run(words[0] ?? "", words.slice(1), { env })
    : onTerminal(words, { env, input: setup.typed }));

  const audited = () => {
    const line = read("audit.log")
      .split("\n")
      .find((entry) => entry.includes(namespace));
    const { user, impersonatedUser } = JSON.parse(line ?? assert.fail("no request came"));
    return impersonatedUser ?? user;
  };
  const result = {
    user: code === 0 ? await eventually(audited) : undefined,
    tunnels: [...new Set(setup.proxy?.tunnels.splice(0))],
    /** What the exec plugin was told, each time that it ran. */
    told: readFileSync(notes, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  };
  return { result, printed: stdout + stderr };
}

async function both(setup: Setup) {
  const [theirs, ours] = [await attempt("kubectl", setup), await attempt("event-mirror", setup)];
  const report = `kubectl: ${theirs.printed}\nevent-mirror: ${ours.printed}`;
  assert.deepEqual(ours.result, theirs.result, `${report}\n${JSON.stringify([theirs.result, ours.result])}`);
  for (const secret of ["SECRET", ...Object.values(tokens)]) assert.ok(!ours.printed.includes(secret), ours.printed);
  assert.doesNotMatch(ours.printed, /Warning/);
  return { ...ours.result, printed: [theirs.printed, ours.printed] as const, report };
}

async function connects(setup: Setup, username = "admin") {
  const result = await both(setup);
  assert.equal(result.user?.username, username, result.report);
  return result;
}

async function refuses(setup: Setup, ourReason: RegExp) {
  const result = await both(setup);
  assert.equal(result.user, undefined);
  assert.match(result.printed[1], ourReason);
  return result;
}

describe("as kubectl does", () => {
  before(async () => {
    tokens.admin = JSON.parse(readFileSync(cluster.plane.kubeconfig, "utf8")).users[0].user.token;
    await cluster.kubectl("create serviceaccount robot");
    await cluster.kubectl(`create clusterrolebinding all --clusterrole=cluster-admin --user=${ROBOT} --user=zoë`);
    tokens.robot = await cluster.plane.tokenFor("default", "robot");
  });

  describe("files", () => {
    test("broken entries that are not in use do no harm", async () => {
      await connects({
        files: (config) => {
          config.contexts.unshift({ name: "no-cluster", context: { user: "gone" } }, { name: "empty", context: null });
          config.clusters.unshift({ name: "no-server", cluster: { "certificate-authority": "/no/such/file" } });
          config.users.unshift({ name: "no-command", user: { exec: {} } }, { name: "empty" });
          return [config];
        },
      });
    });

    test("a file may hold only comments, or nulls", async () => {
      await connects({ files: (config) => ["# Managed by IT\n", "", "clusters: null\nusers: null\n---\n", config] });
    });

    test("the first file to define a name wins", async () => {
      const users = [{ name: "me", user: { token: tokens.robot } }];
      await connects({ files: (config) => [{ users }, config] }, ROBOT);
    });

    test("anchors and merge keys are read", async () => {
      const users = `users:\n- {name: base, user: &base {token: ${tokens.robot}}}\n- {name: me, user: {<<: *base}}`;
      await connects({ files: (config) => [users, config] }, ROBOT);
    });

    test("paths start from the file's folder, and a token file comes before a token", async () => {
      write(cluster.plane.tls.cert, "cluster.crt");
      write(`${tokens.robot}\n`, "token");
      const user = { token: tokens.admin, tokenFile: "token" };
      await connects({ cluster: { "certificate-authority": "cluster.crt" }, user }, ROBOT);
      await connects({ user: { ...user, tokenFile: "gone" } });
    });

    test("a fault is named, and the file is not quoted", async () => {
      await refuses({ files: () => ["users:\n- user: {token: SECRET\n  ]"] }, /bad YAML at line \d/);
      await refuses({ files: () => ["users:\n- user: {token: *SECRET}"] }, /bad YAML/);
      await refuses({ user: { token: ["SECRET"] } }, /user "me": token: .*expected string/);
      await refuses({ user: { tokenFile: write("") } }, /token file .* is empty/);
    });
  });

  describe("certificates", openssl, () => {
    /** A load balancer before the API server, with a certificate from the company's intermediate authority. */
    async function balancer(t: TestContext, host = "127.0.0.1") {
      const server = tls.createServer(companyTls(), (client) => {
        const upstream = tls.connect({ host: "127.0.0.1", port: cluster.plane.port, ca: cluster.plane.tls.cert });
        client.on("error", () => upstream.destroy()).pipe(upstream);
        upstream.on("error", () => client.destroy()).pipe(client);
      });
      await once(server.listen(0, host), "listening");
      t.after(() => server.close());
      return (server.address() as net.AddressInfo).port;
    }

    test("the authority may be an intermediate, or the server's own certificate", async (t) => {
      const server = `https://127.0.0.1:${await balancer(t)}`;
      for (const name of ["intermediate.crt", "server.crt"])
        await connects({ cluster: { server, "certificate-authority": name } });
      await refuses({ cluster: { server, "certificate-authority": "carol.crt" } }, /issuer certificate/);
    });

    const skip = process.platform === "darwin" && "on macOS, kubectl reads only the keychain";
    test("SSL_CERT_FILE and SSL_CERT_DIR serve where the kubeconfig names no authority", { skip }, async (t) => {
      const server = `https://127.0.0.1:${await balancer(t)}`;
      const bare = { server, "certificate-authority": undefined };
      mkdirSync(file("trusted"));
      write(read("root.crt"), "trusted/company.pem");

      await refuses({ cluster: bare }, /issuer certificate/);
      await connects({ cluster: bare, env: { SSL_CERT_FILE: file("root.crt") } });
      await connects({ cluster: bare, env: { SSL_CERT_DIR: `/no/such/folder:${file("trusted")}` } });
      await refuses({ cluster: { server }, env: { SSL_CERT_FILE: file("root.crt") } }, /issuer certificate/);
    });

    test("a client certificate may come from files, data, flags or a plugin", async () => {
      const [cert, key] = [read("carol.crt"), read("carol.key")];
      await connects({ user: { "client-certificate": "carol.crt", "client-key": "carol.key" } }, "carol");
      await connects({ user: { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) } }, "carol");
      const flags = [`--client-certificate=${file("carol.crt")}`, `--client-key=${file("carol.key")}`];
      await connects({ user: {}, flags }, "carol");
      await connects({ user: plugin(printing({ clientCertificateData: cert, clientKeyData: key })) }, "carol");
      await refuses({ user: { "client-certificate": "carol.crt" } }, /has no key/);
    });

    test("an IPv6 address is checked against the certificate, through a proxy too", async (t) => {
      const authority = { "certificate-authority": "root.crt" };
      await connects({ cluster: { ...authority, server: `https://[::1]:${await balancer(t, "::1")}` } });
      for (const scheme of ["http", "socks5"] as const) {
        const proxy = await proxyFor(t, { scheme, host: "::1" }, await balancer(t));
        const address = `[::1]:${await freePort()}`;
        const fields = { ...authority, server: `https://${address}`, "proxy-url": proxy.url };
        assert.deepEqual((await connects({ cluster: fields, proxy })).tunnels, [address]);
      }
    });

    test("an https:// proxy is checked against the cluster's authority", async (t) => {
      const proxy = await proxyFor(t, { scheme: "https", tls: companyTls() });
      const fields = {
        "proxy-url": proxy.url,
        "certificate-authority": write(cluster.plane.tls.cert + read("root.crt")),
      };
      assert.equal((await connects({ cluster: fields, proxy })).tunnels.length, 1);
      await refuses({ cluster: { "proxy-url": proxy.url }, proxy }, /no tunnel through the proxy .*issuer/);
    });
  });

  describe("proxies", () => {
    /** Go sends nothing for loopback to the environment's proxy. 0.0.0.0 leads there too, and is not exempt. */
    const unspecified = () => ({ server: `https://0.0.0.0:${cluster.plane.port}`, "tls-server-name": "kubernetes" });

    test("HTTPS_PROXY is used, unless NO_PROXY lists the server or it is on loopback", async (t) => {
      const proxy = await proxyFor(t);
      const HTTPS_PROXY = proxy.url;
      for (const [env, isProxied] of [
        [{ HTTPS_PROXY }, true],
        [{ https_proxy: new URL(proxy.url).host }, true],
        [{ HTTP_PROXY: proxy.url }, false],
        [{ HTTPS_PROXY, NO_PROXY: "example.com, 0.0.0.0/8" }, false],
        [{ HTTPS_PROXY, no_proxy: `0.0.0.0:${cluster.plane.port}` }, false],
        [{ HTTPS_PROXY, NO_PROXY: "0.0.0.0:1,10.0.0.0/8" }, true],
      ] as const) {
        const { tunnels } = await connects({ cluster: unspecified(), env, proxy });
        assert.deepEqual(tunnels, isProxied ? [`0.0.0.0:${cluster.plane.port}`] : [], JSON.stringify(env));
      }
      assert.deepEqual((await connects({ env: { HTTPS_PROXY }, proxy })).tunnels, []);
    });

    test("proxy-url comes before the environment", async (t) => {
      const proxy = await proxyFor(t);
      const env = { HTTPS_PROXY: `http://127.0.0.1:${await freePort()}`, NO_PROXY: "*" };
      const { tunnels } = await connects({ cluster: { ...unspecified(), "proxy-url": proxy.url }, env, proxy });
      assert.equal(tunnels.length, 1);
    });

    for (const scheme of ["http", "socks5"] as const) {
      test(`${scheme}: the proxy gets its password and the server's name`, async (t) => {
        const proxy = await proxyFor(t, { scheme, credentials: "me:SECRET@1" });
        const address = `localhost:${await freePort()}`;
        const via = (password: string) => ({
          cluster: {
            server: `https://${address}`,
            "tls-server-name": "kubernetes",
            "proxy-url": proxy.url.replace("//", `//me:${password}@`),
          },
          proxy,
        });
        assert.deepEqual((await connects(via("SECRET%401"))).tunnels, [address]);
        await refuses(via("SECRET"), /Cannot reach the API server.*(answered 407|Authentication failed)/);
      });

      test(`${scheme}: the certificate must be for the server, not for the proxy`, async (t) => {
        const proxy = await proxyFor(t, { scheme });
        const fields = { server: `https://127.0.0.2:${await freePort()}`, "proxy-url": proxy.url };
        await refuses({ cluster: fields, proxy }, /127.0.0.2 is not in the cert's list/);
        await connects({ cluster: { ...fields, "tls-server-name": "kubernetes.default" }, proxy });
      });
    }

    test("a proxy-url that is none is named, without its password", async () => {
      for (const url of ["ftp://me:SECRET@127.0.0.1:1", "http://me:SECRET%@127.0.0.1:1"])
        await refuses({ cluster: { "proxy-url": url } }, /proxy-url must be an http/);
    });
  });

  describe("impersonation", () => {
    test("as, as-groups, as-uid and as-user-extra", async () => {
      const [groups, extra] = [["a, b", "équipe"], { "example.com/why": ["INC-1", "100%"] }];
      const user = { token: tokens.admin, as: "zoë", "as-groups": groups, "as-uid": "7", "as-user-extra": extra };
      const seen = (await connects({ user }, "zoë")).user;
      assert.deepEqual(seen, { username: "zoë", uid: "7", groups: [...groups, "system:authenticated"], extra });
    });

    test("--as, --as-group and --as-uid replace the kubeconfig's", async () => {
      const user = { token: tokens.admin, as: "other", "as-groups": ["others"] };
      const flags = ["--as", "dana", "--as-group", "a,b", "--as-group=system:masters", "--as-uid=8"];
      const seen = (await connects({ user, flags }, "dana")).user;
      assert.deepEqual([seen.uid, seen.groups], ["8", ["a,b", "system:masters", "system:authenticated"]]);
    });

    test("one gets the rights of the user, and a group needs a user", async () => {
      await refuses({ flags: ["--as=nobody"] }, /User "nobody" cannot list/);
      await refuses({ flags: ["--as-group=system:masters"] }, /only with a user. Pass --as/);
    });
  });

  describe("flags", () => {
    test("--cluster and --user choose entries, with no context", async () => {
      const files: Setup["files"] = ({ clusters }) => [
        { clusters, users: [{ name: "robot", user: { token: tokens.robot } }] },
      ];
      await connects({ files, flags: ["--cluster=work", "--user=robot"] }, ROBOT);
      await refuses({ flags: ["--user=gone"] }, /no user "gone"/);
      await refuses({ flags: ["--cluster=gone"] }, /a cluster "gone"/);
    });

    test("--server and --token need no kubeconfig", async () => {
      const withFlags = (...more: string[]) => ({
        files: () => [],
        flags: ["-s", `https://127.0.0.1:${cluster.plane.port}`, "--token", tokens.robot, ...more],
      });
      const authority = `--certificate-authority=${cluster.plane.folder}/apiserver.crt`;
      await connects(withFlags(authority), ROBOT);
      await connects(withFlags("--insecure-skip-tls-verify"), ROBOT);
      await refuses(withFlags("--insecure-skip-tls-verify=false"), /self.signed/);
      await refuses(withFlags(authority, "--tls-server-name=other.invalid"), /does not match/);
    });

    test("a host:port is http://, and gets no credentials however they are given", async (t) => {
      const seen: (string | undefined)[] = [];
      const plain = http.createServer(({ headers }, response) => {
        seen.push(headers.authorization);
        response.writeHead(401).end();
      });
      await once(plain.listen(0, "127.0.0.1"), "listening");
      t.after(() => plain.close());
      const address = `127.0.0.1:${(plain.address() as net.AddressInfo).port}`;

      for (const setup of [
        { cluster: { server: `http://${address}` } },
        { cluster: { server: address }, user: plugin(printing({ token: tokens.robot })) },
        { flags: ["--server", address, "--token", tokens.robot, "--insecure-skip-tls-verify"] },
      ]) {
        const { told } = await refuses(setup, /401. No credentials are sent to an http:.. server/);
        assert.deepEqual([seen.splice(0), told], [[undefined, undefined], []]);
      }
      await refuses({ flags: ["--server", `${address}/path`] }, /--server needs an https:/);
    });

    test("--request-timeout takes seconds or a duration, and 0 for none", async (t) => {
      for (const time of ["0", "60", "1m30.5s"]) await connects({ flags: ["--request-timeout", time] });
      await refuses({ flags: ["--request-timeout=1.5"] }, /Give whole seconds, or a duration/);

      const silent = net.createServer((socket) => t.after(() => socket.on("error", () => undefined).destroy()));
      await once(silent.listen(0, "127.0.0.1"), "listening");
      t.after(() => silent.close());
      const server = `https://127.0.0.1:${(silent.address() as net.AddressInfo).port}`;
      await refuses({ cluster: { server }, flags: ["--request-timeout=1"] }, /timed out after 1 s/);
    });
  });

  describe("exec plugins", () => {
    const asRobot = () => printing({ token: tokens.robot });

    test("a plugin gets its arguments and variables, and is told of the cluster if it asks", async (t) => {
      const script = `[ "$1,$2,$PROFILE" = "a b,,work" ] && ${asRobot()}`;
      const fields = { args: ["a b", ""], env: [{ name: "PROFILE", value: "work" }] };
      const plain = await connects({ user: plugin(script, fields) }, ROBOT);
      assert.deepEqual(plain.told, [{ apiVersion: V1, kind: "ExecCredential", spec: { interactive: false } }]);

      const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "work" } }];
      const more = { extensions, "tls-server-name": "kubernetes", "proxy-url": (await proxyFor(t)).url };
      const user = plugin(asRobot(), { provideClusterInfo: true });
      const { told } = await connects({ cluster: more, user }, ROBOT);
      assert.deepEqual(told[0].spec.cluster.config, { audience: "work" });
      assert.equal(atob(told[0].spec.cluster["certificate-authority-data"]), cluster.plane.tls.cert);
      await connects({ user }, ROBOT);
    });

    test("what it prints to standard error is shown", async () => {
      const { printed } = await connects({ user: plugin(`echo Enter ABCD-1234 >&2; ${asRobot()}`) }, ROBOT);
      for (const text of printed) assert.match(text, /Enter ABCD-1234/);
      await refuses({ user: plugin("echo Log in first >&2; exit 3") }, /Log in first\n.*failed with exit code 3/);
    });

    const { skip } = scriptProgram();
    test("it reads from a terminal, if its interactiveMode allows", { skip }, async () => {
      const asking = `printf "MFA code: " >&2; read code; [ "$code" = 123456 ] && ${asRobot()}`;
      for (const interactiveMode of ["IfAvailable", "Always"]) {
        const { told } = await connects({ user: plugin(asking, { interactiveMode }), typed: "123456\n" }, ROBOT);
        assert.equal(told[0].spec.interactive, true);
      }
      await refuses({ user: plugin(asking, { interactiveMode: "Never" }), typed: "123456\n" }, /exit code 1/);
      const direct = plugin(asking.replace("read code", "read code </dev/tty"), { interactiveMode: "Never" });
      await connects({ user: direct, typed: "123456\n" }, ROBOT);
      await refuses({ user: plugin(asking, { interactiveMode: "Always" }) }, /standard input is not a terminal/);
    });

    test("one that is not installed shows its installHint", async () => {
      const user = plugin("", { command: "company-login", installHint: "Install it with:\n  brew install company" });
      const { printed } = await refuses({ user }, /company-login is not installed/);
      for (const text of printed) assert.match(text, /Install it with:\s+brew install company/);
    });

    test("an answer with no credential is refused, and not quoted", async () => {
      await refuses({ user: plugin("echo SECRET") }, /printed no ExecCredential/);
      await refuses({ user: plugin(printing({})) }, /neither a token nor a client certificate/);
    });

    test("it is sought on our PATH, and not on one that it is given", async () => {
      const [ours, its] = [scratchFolder(), scratchFolder()];
      writeFileSync(`${ours}/company-login`, `#!/bin/sh\n${asRobot()}`, { mode: 0o700 });
      writeFileSync(`${its}/company-login`, `#!/bin/sh\n${printing({ token: tokens.admin })}`, { mode: 0o700 });
      const user = plugin("", {
        command: "company-login",
        env: [{ name: "PATH", value: `${its}:${process.env.PATH}` }],
      });
      await connects({ user, env: { PATH: ours } }, ROBOT);
    });

    test("a token spares the plugin", async () => {
      assert.deepEqual((await connects({ user: plugin(asRobot()), flags: ["--token", tokens.admin] })).told, []);
    });
  });

  describe("auth providers", () => {
    const oidc = (token: string) => {
      const config = { "idp-issuer-url": "https://127.0.0.1:1", "client-id": "kubectl", "id-token": token };
      return { "auth-provider": { name: "oidc", config } };
    };

    // The API server asks an issuer for its keys some seconds after it has started.
    before(async () => {
      if (openssl.skip) return;
      const { use } = login();
      await eventually(
        async () => assert.equal((await use("kubectl")).result.user?.username, "oidc:dana"),
        60_000,
        1000,
      );
    });

    test("oidc's id-token is used until it expires", async () => {
      await connects({ user: oidc(tokens.robot) }, ROBOT);
      await refuses({ user: oidc(EXPIRED) }, /"oidc" has no current id-token.*Log in again/);
    });

    /** Each use of the kubeconfig finds its id-token expired, as after a night. */
    function login({ secret = "", methods = [] as string[], asJson = false } = {}) {
      issuer.reset({ secret, methods });
      const config = {
        "idp-issuer-url": `${issuer.url}/`,
        "idp-certificate-authority": file("root.crt"),
        "client-id": "kubectl",
        "client-secret": secret,
        "refresh-token": issuer.refreshToken,
      };
      const users = [{ name: "me", user: { "auth-provider": { name: "oidc", config } } }];
      const kubeconfig = write(asJson ? JSON.stringify({ users }) : `# Mine\npin: 0123\n${stringify({ users })}`);
      const text = () => readFileSync(kubeconfig, "utf8");
      const use = (program: "kubectl" | "event-mirror") => {
        writeFileSync(kubeconfig, text().replace(issuer.idToken, EXPIRED));
        const rest = write(JSON.stringify(configOf({})));
        return attempt(program, { env: { KUBECONFIG: [write(""), kubeconfig, rest].join(path.delimiter) } });
      };
      return { kubeconfig, text, use };
    }

    for (const [name, options] of Object.entries({
      "a public client": { asJson: true },
      "a secret in the header": { secret: "SECRET 1" },
      "a secret in the form": { secret: "SECRET 2", methods: ["client_secret_post"] },
    })) {
      test(`oidc's id-token is renewed, and kubectl stays logged in: ${name}`, openssl, async () => {
        const { text, use } = login(options);
        for (const [turn, program] of (["event-mirror", "kubectl", "event-mirror"] as const).entries()) {
          const { result, printed } = await use(program);
          assert.deepEqual([result.user?.username, issuer.renewals], ["oidc:dana", turn + 1], printed);
          if (turn > 0) continue;
          if ("asJson" in options) assert.ok(JSON.parse(text()));
          else assert.match(text(), /^# Mine\npin: 0123\n/);
        }
      });
    }

    test(
      "a refresh token is not spent if the next cannot be saved, and a refusal says what to do",
      openssl,
      async () => {
        const { kubeconfig, text, use } = login();
        const before = text();
        writeFileSync(`${kubeconfig}.lock`, "");
        assert.match((await use("event-mirror")).printed, /cannot be saved: EEXIST.*\.lock/);
        rmSync(`${kubeconfig}.lock`);

        issuer.refreshToken = "revoked";
        const { printed } = await use("event-mirror");

        assert.match(printed, /did not renew the id-token: invalid_grant. Log in again/);
        assert.doesNotMatch(printed, /SECRET/);
        assert.deepEqual([issuer.renewals, text()], [0, before]);
      },
    );

    const reportFlags = (kubeconfig: string) => [
      ...[MAIN, "report", "--kubeconfig", kubeconfig, "--user=me", "--insecure-skip-tls-verify"],
      `--server=https://127.0.0.1:${cluster.plane.port}`,
    ];

    for (const [name, quirk] of Object.entries({
      "claims that fail validation": { claims: { iss: "https://elsewhere.example", aud: "other", sub: undefined } },
      "no id_token": { fields: { id_token: undefined } },
      "a malformed id_token, and no access_token": { fields: { id_token: "junk", access_token: undefined } },
      "a discovery document behind a redirect": { redirects: true },
    })) {
      test(`the next refresh token is saved from an issuer with ${name}`, openssl, async () => {
        const { kubeconfig, text } = login();
        Object.assign(issuer, quirk);
        await run(process.execPath, reportFlags(kubeconfig));
        assert.ok(issuer.renewals > 0 && text().includes(issuer.refreshToken));
      });
    }

    test("a refresh token is not spent if the kubeconfig cannot take the next", openssl, async () => {
      const { kubeconfig, text } = login();
      const original = text();
      writeFileSync(kubeconfig, `t: &t ${issuer.refreshToken}\n${original.replace(issuer.refreshToken, "*t")}`);
      assert.match((await run(process.execPath, reportFlags(kubeconfig))).stderr, /cannot be saved: .* YAML alias/);

      // root may write any file.
      if (process.getuid?.() !== 0) {
        writeFileSync(kubeconfig, original);
        chmodSync(kubeconfig, 0o400);
        assert.match((await run(process.execPath, reportFlags(kubeconfig))).stderr, /cannot be saved: EACCES/);
      }
      assert.equal(issuer.renewals, 0);
    });

    test("the next refresh token is saved though kubectl's lock appears during the renewal", openssl, async () => {
      const { kubeconfig, text } = login();
      issuer.beforeAnswer = () => writeFileSync(`${kubeconfig}.lock`, "");
      const { code, stderr } = await run(process.execPath, reportFlags(kubeconfig));
      assert.equal(code, 0, stderr);
      assert.ok(issuer.renewals === 1 && text().includes(issuer.refreshToken));
    });

    test("processes that start together renew one refresh token once, past a killed one's lock", openssl, async () => {
      const { kubeconfig } = login();
      writeFileSync(`${kubeconfig}.event-mirror.lock`, "");
      utimesSync(`${kubeconfig}.event-mirror.lock`, 0, 0);
      issuer.beforeAnswer = () => sleep(1000);
      const results = await Promise.all([1, 2].map(() => run(process.execPath, reportFlags(kubeconfig))));
      for (const { code, stderr } of results) assert.equal(code, 0, stderr);
      assert.deepEqual([issuer.renewals, issuer.refusals], [1, 0]);
    });

    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      test(`${signal} ends the command only once the next refresh token is saved`, openssl, async () => {
        const { kubeconfig, text } = login();
        const child = start(process.execPath, reportFlags(kubeconfig));
        issuer.beforeAnswer = () => child.kill(signal) && sleep(300);
        await exitCodeOf(child);
        assert.equal(child.signalCode, signal);
        assert.ok(issuer.renewals === 1 && text().includes(issuer.refreshToken));
      });
    }

    test("a program that runs for long renews each token that expires", openssl, async () => {
      const { kubeconfig } = login();
      issuer.lifetimeSeconds = 11;
      const credentials = new Credentials({
        kubeconfig,
        user: "me",
        server: `https://127.0.0.1:${cluster.plane.port}`,
      });
      await eventually(async () => {
        const { authorization } = (await credentials.get()).headers;
        assert.ok(issuer.renewals >= 2);
        assert.equal(authorization, `Bearer ${issuer.idToken}`);
      });
    });

    const removed = (name: string, config: object) => ({
      user: { "auth-provider": { name, config: { "access-token": tokens.admin, ...config } } },
    });

    test("the removed ones are refused by name", async () => {
      const expired = { expiry: "2020-01-01T00:00:00Z" };
      await refuses(removed("gcp", expired), /"gcp" is not supported. Use gke-gcloud-auth-plugin/);
      await refuses(removed("azure", { "expires-on": "1577836800" }), /"azure" is not supported. Use kubelogin/);
    });

    test("unlike kubectl, we still use a current token that a removed one has left", async () => {
      const { result } = await attempt("event-mirror", removed("gcp", { expiry: "2999-01-01T00:00:00Z" }));
      assert.equal(result.user?.username, "admin");
    });
  });
});

async function proxyFor(t: TestContext, options?: ForwardProxyOptions, port = cluster.plane.port) {
  const proxy = await ForwardProxy.start(port, options);
  t.after(() => proxy.close());
  return proxy;
}

const V1 = "client.authentication.k8s.io/v1";

function printing(status: object) {
  return `cat ${write(JSON.stringify({ apiVersion: V1, kind: "ExecCredential", status }))}`;
}

/** A user whose plugin lies beside the kubeconfig. */
function plugin(script: string, fields: object = {}) {
  const command = write(`#!/bin/sh\nprintf '%s\\n' "$KUBERNETES_EXEC_INFO" >> "$NOTES"\n${script}`);
  return {
    exec: { apiVersion: V1, interactiveMode: "IfAvailable", command: `./${path.basename(command)}`, ...fields },
  };
}
