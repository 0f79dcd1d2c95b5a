/** The kubectl that the cluster tests compare us with is older than `credentialPluginPolicy`, so these follow its source. */
import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { MAIN } from "../../../scripts/lib/operator.ts";
import { freePort, run, scratchFolder } from "../../../scripts/lib/processes.ts";
import { Credentials } from "../../../src/kube/credentials.ts";

const HEAD = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n";
const DENY = `${HEAD}credentialPluginPolicy: DenyAll`;
const allowing = (list: string) => `${HEAD}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: ${list}`;

/** A home with a plugin `company-login` on the PATH, and a namesake that is not. */
function home(kuberc?: string, command = "company-login") {
  const folder = scratchFolder();
  const write = (name: string, text: string) => {
    mkdirSync(path.dirname(`${folder}/${name}`), { recursive: true });
    writeFileSync(`${folder}/${name}`, text.replaceAll("~", folder), { mode: 0o700 });
    return `${folder}/${name}`;
  };
  for (const place of ["bin", "other"])
    write(`${place}/company-login`, `#!/bin/sh\n: > ~/ran\necho '{"status":{"token":"t"}}'`);
  write(".kube/config", JSON.stringify({ users: [{ name: "me", user: { exec: { command } } }] }));
  if (kuberc !== undefined) write(".kube/kuberc", kuberc);

  Object.assign(process.env, { HOME: folder, PATH: `${folder}/bin`, KUBECONFIG: "", KUBERC: "", KUBECTL_KUBERC: "" });
  const login = (flags = {}) => new Credentials({ server: "https://127.0.0.1:1", user: "me", ...flags }).get();
  return { write, login, ran: () => existsSync(`${folder}/ran`) };
}

test("a plugin runs if the kuberc allows it, by its name or its path", async () => {
  for (const [kuberc, command] of [
    [undefined],
    ["# nothing yet\n"],
    [`${HEAD}aliases: [{name: g, command: get}]`],
    [`${HEAD}credentialPluginPolicy: AllowAll\n---\n${DENY}`],
    [allowing("[{command: aws}, {command: company-login}]")],
    [allowing("[{name: company-login}]"), "~/bin/company-login"],
    [allowing('[{command: "~/bin/company-login"}]')],
    [allowing('[{command: "~/other/company-login"}]'), "../other/company-login"],
  ]) {
    assert.equal((await home(kuberc, command).login()).headers.authorization, "Bearer t", kuberc);
  }
});

test("a plugin does not run if the kuberc forbids it, or cannot be read", async () => {
  for (const [kuberc, reason, command] of [
    [DENY, /may not run: .*kuberc has credentialPluginPolicy DenyAll/],
    [`\uFEFF${DENY.replaceAll("\n", "\r\n")}`, /DenyAll/],
    [`kind: Other\n---\n${DENY}`, /DenyAll/],
    [allowing("[{command: aws}]"), /not in the credentialPluginAllowlist of/],
    [allowing("[{command: company-login}]"), /other.company-login may not run/, "~/other/company-login"],
    [allowing('[{command: "~/other/company-login"}]'), /bin.company-login may not run/],
    [allowing("[]"), /cannot be read: credentialPluginAllowlist/],
    [allowing("[{}]"), /needs a command/],
    [allowing('[{command: "~/other/../bin/company-login"}]'), /needs a command/],
    [allowing("[{name: aws, command: company-login}]"), /name and command differ/],
    [`${HEAD}credentialPluginPolicy: Allowlist`, /need each other/],
    [`${HEAD}credentialPluginAllowlist: [{command: company-login}]`, /need each other/],
    [`${HEAD}credentialPluginPolicy: denyall`, /cannot be read: credentialPluginPolicy/],
    [`${DENY}\n  ]: [`, /bad YAML at line/],
    ["credentialPluginPolicy: DenyAll", /contains no Preference/],
  ] as [string, RegExp, string?][]) {
    const { login, ran } = home(kuberc, command);
    await assert.rejects(login(), reason, kuberc);
    assert.equal(ran(), false, kuberc);
  }
});

test("--kuberc comes before KUBERC, which comes before the usual file and can turn it off", async () => {
  const { write, login } = home(DENY);
  const [open, closed] = [write("open", HEAD), write("closed", DENY)];
  for (const KUBERC of [open, "off"]) {
    process.env.KUBERC = KUBERC;
    await login();
    await assert.rejects(login({ kuberc: closed }), /closed has credentialPluginPolicy DenyAll/);
  }
  process.env.KUBERC = `${open}-gone`;
  await assert.rejects(login(), /open-gone cannot be read: ENOENT/);
  process.env.KUBECTL_KUBERC = "false";
  await login();
});

test("the commands and the operator obey it", async () => {
  const { write, ran } = home();
  const flags = [`--server=https://127.0.0.1:${await freePort()}`, "--user=me", `--kuberc=${write("closed", DENY)}`];
  for (const command of ["holds", "run"]) {
    const { code, stderr } = await run(process.execPath, [MAIN, command, ...flags]);
    assert.match(stderr, /credentialPluginPolicy DenyAll/);
    assert.deepEqual([code, ran()], [2, false]);
  }
});
