import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { MAIN } from "../../../scripts/lib/operator.ts";
import { run } from "../../../scripts/lib/processes.ts";
import { PROGRAM_VERSION } from "../../../src/api/version.ts";
import { buildProgram } from "../../../src/cli/program.ts";
import { clusterOptions } from "../../../src/cli/cluster-flags.ts";
import { forCommander } from "../../../src/cli/command-line.ts";
import { cli, FOLDER, policyYaml, SAVED, saved } from "./support.ts";

for (const command of ["", "explain", "validate", "report", "run"]) {
  test(`${command} --help has examples`.trim(), async () => {
    const { code, stdout } = await cli(`${command} --help`.trim());
    assert.equal(code, 0);
    assert.match(stdout, new RegExp(`Examples:\n.*\n  event-mirror ${command}`));
  });
}

test("version and --version print the package's version", async () => {
  for (const command of ["--version", "version", "--context prod version --client", "-n shop version"]) {
    assert.deepEqual(await cli(command), { code: 0, stdout: `${PROGRAM_VERSION}\n`, stderr: "" });
  }
});

/** The flags that the command would be given. */
function flagsOf(line: string) {
  const program = buildProgram();
  let flags: Record<string, unknown> = {};
  for (const command of program.commands) command.action(() => void (flags = command.opts()));
  program.parse(forCommander(program, line.split(" ")), { from: "user" });
  return flags;
}

for (const line of [
  "holds -n=shop -o=json",
  "holds -nshop -ojson",
  "holds --namespace=shop --output=json",
  "-n shop -o json holds",
  "-nshop holds -o=json",
  "-n other holds -n shop -o json",
  "--all-namespaces=false -n=shop holds -ojson",
]) {
  test(`"${line}" is read as kubectl would`, () => {
    assert.deepEqual(flagsOf(line), { namespace: "shop", output: "json", by: "namespace" });
  });
}

test("switches may be joined, and a value is never taken for a command or a flag", () => {
  for (const line of ["-Ao json report", "-A report -o json", "report -Ao=json", "report -A=true -ojson"]) {
    assert.deepEqual(flagsOf(line), { allNamespaces: true, output: "json" }, line);
  }
  assert.deepEqual(flagsOf("--context run -f -o=json explain -f=a=b -fn=c"), {
    context: "run",
    filename: ["-o=json", "a=b", "n=c"],
    output: "table",
  });
});

test("every connection flag means the same before a command as after it", () => {
  for (const command of ["holds", "explain", "report", "run"]) {
    for (const option of clusterOptions()) {
      const flag = `${option.long}${option.required ? " 5s" : ""}`;
      assert.deepEqual(flagsOf(`${flag} ${command}`), flagsOf(`${command} ${flag}`));
      assert.notDeepEqual(flagsOf(`${flag} ${command}`), flagsOf(command));
    }
  }
});

test("a switch before the command does not take the command's argument", async () => {
  const { code, stdout } = await cli("--insecure-skip-tls-verify validate -", policyYaml(""));
  assert.deepEqual({ code, stdout }, { code: 0, stdout: "standard input: policy example is valid\n" });
});

test("--help wins over an unknown flag, and -- may come before the command", async () => {
  for (const command of [
    "--help --bogus",
    "--bogus --help",
    "-- validate -",
    "-- validate -f -",
    "-n shop -- validate -",
  ]) {
    const { code, stderr } = await cli(command, policyYaml(""));
    assert.equal(code, 0, stderr);
  }
});

test("-n may come before a command that asks no cluster", async () => {
  for (const command of ["validate -", "completion bash"]) {
    const { code, stderr } = await cli(`-n shop ${command}`, policyYaml(""));
    assert.equal(code, 0, stderr);
  }
});

test("run still reads its variables, and a flag before it overrides one", (t) => {
  Object.assign(process.env, { EVENT_MIRROR_CONTEXT: "variable", EVENT_MIRROR_KUBECONFIG: "variable" });
  t.after(() => {
    delete process.env.EVENT_MIRROR_CONTEXT;
    delete process.env.EVENT_MIRROR_KUBECONFIG;
  });
  const { context, kubeconfig } = flagsOf("--context flag run");
  assert.deepEqual({ context, kubeconfig }, { context: "flag", kubeconfig: "variable" });
});

test("-o yaml holds what -o json does", async () => {
  for (const command of [["explain", "-f", SAVED], ["validate", "-f", "-"], ["version"]]) {
    const printed = async (format: string) => (await cli([...command, format], policyYaml("", "'no'"))).stdout;
    assert.deepEqual(parse(await printed("-o=yaml"), { version: "1.1" }), JSON.parse(await printed("-o=json")));
  }
});

for (const [command, expected] of [
  ["explain --polcy x", /Did you mean --policy\?/],
  ["reprot", /Did you mean report\?/],
  ["explain events.json", /-f events\.json/],
  ["explain -o name", /table, wide, json, yaml/],
  ["--context prod reprot", /Did you mean report\?/],
  ["--contxt prod holds", /unknown option '--contxt'\n.*Did you mean --context\?/],
  ["-nshop -v 6 explain", /unknown option '-v'/],
  ["--contxt prod", /unknown option '--contxt'/],
  ["--bogus", /unknown option '--bogus'/],
  ["-nshop reprot", /Did you mean report\?/],
  ["--context prod", /^Usage: event-mirror/],
  ["-n shop run", /unknown option '-n'/],
  ["-A report -n=shop", /cannot be used with/],
  ["explain --all-namespaces=perhaps", /--all-namespaces=perhaps/],
  ["completion csh", /bash, zsh, fish/],
  ["explain -f - --policy -", /Standard input can be read only once/],
  ["report -A -n shop", /cannot be used with/],
  ["report -n ../x", /Give a namespace's name/],
  ["report", /No kubeconfig/],
  ["validate", /missing required argument/],
] as const) {
  test(`"${command}" is wrong usage, and is told why`, async () => {
    const { code, stdout, stderr } = await cli(command);
    assert.match(stderr, expected);
    assert.deepEqual({ code, stdout }, { code: 2, stdout: "" });
  });
}

test("a slow reader of standard error gets every line", async () => {
  // More than a pipe holds.
  const policies = Array.from({ length: 50 }, (_, n) => policyYaml(`spec:\n  ? ${"x".repeat(2000)}\n  : 1`, `p${n}`));
  const files = policies.map((policy, n) => saved(`long-${n}.yaml`, policy));
  const command = ['"$@" 2>&1 >/dev/null | (sleep 3; cat)', "sh", process.execPath, MAIN, "validate", ...files];
  const { stdout } = await run("sh", ["-c", ...command], { cwd: FOLDER });
  assert.ok(stdout.length > 65_536, `${stdout.length}`);
  assert.equal(stdout, (await cli(["validate", ...files])).stderr);
});
