/** The package as a user gets it: installed outside the checkout, with nothing of the checkout's to lean on. */
import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { parse } from "yaml";
import { OperatorProcess } from "../../scripts/lib/operator.ts";
import { output, ROOT, scratchFolder } from "../../scripts/lib/processes.ts";
import { sharedNodeParts } from "../../scripts/lib/shared-node.ts";
import { aPdb, aPod, secondsFromNow, unique, useCluster } from "../support/cluster.ts";
import { SKIP_IF_QUICK } from "../support/programs.ts";

const cluster = useCluster();

/** Under `npm test`, these would point the npm that we start back at the checkout. */
const OF_THE_CHECKOUT = /^(npm_(package|lifecycle|command|config_local_prefix)|INIT_CWD|NODE_TEST_CONTEXT)/;
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !OF_THE_CHECKOUT.test(name)));

/** The working tree without what git ignores, so that packing does not rebuild the dist/ that other tests are running. */
async function copyOfSource() {
  const folder = scratchFolder();
  const files = await output("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of files.split("\0").filter((it) => it && existsSync(path.join(ROOT, it)))) {
    cpSync(path.join(ROOT, file), path.join(folder, file));
  }
  return folder;
}

const SOURCES = {
  "npm pack": async (cwd: string) => {
    symlinkSync(path.join(ROOT, "node_modules"), path.join(cwd, "node_modules"));
    return path.join(cwd, (await output("npm", ["pack", "--silent"], { cwd, env })).trim());
  },
  "a git URL": async (cwd: string) => {
    const settings = ["user.name=Test", "user.email=test@example.invalid", "commit.gpgsign=false"];
    for (const command of ["init --quiet --template=", "add .", "commit --quiet --message=Package"]) {
      await output("git", [...settings.flatMap((setting) => ["-c", setting]), ...command.split(" ")], { cwd });
    }
    return `git+${pathToFileURL(cwd).href}`;
  },
};

for (const [from, prepare] of Object.entries(SOURCES)) {
  const skip = from === "a git URL" && SKIP_IF_QUICK;
  test(`installed from ${from}, every command runs, as a kubectl plugin too`, { skip }, async (t) => {
    const [source, cwd] = [await prepare(await copyOfSource()), scratchFolder()];
    await output("npm", ["install", "--prefix", cwd, "--prefer-offline", "--no-audit", "--no-fund", source], {
      cwd,
      env,
    });
    const bin = path.join(cwd, "node_modules", ".bin");
    const kubectl = (...args: string[]) =>
      output(path.join(cluster.plane.binaries, "kubectl"), args, {
        cwd,
        env: {
          HOME: cwd,
          PATH: [bin, path.dirname(process.execPath)].join(path.delimiter),
          KUBECONFIG: cluster.plane.kubeconfig,
        },
      });

    await kubectl("apply", "-f", "node_modules/event-mirror/manifests/policies/karpenter.yaml");
    const operator = new OperatorProcess(
      await cluster.plane.operatorKubeconfig(),
      [],
      [path.join(bin, "event-mirror")],
    );
    t.after(() => operator.stop());
    const pod = await cluster.pod();
    await cluster.block(pod);
    const { message = "" } = await cluster.mirrorOn(pod);

    const report = await kubectl("event-mirror", "report", "-n", pod.metadata.namespace ?? "");
    assert.ok(report.includes("Pod/web") && report.includes(message), report);
    assert.match(await kubectl("event-mirror", "report", "--help"), /^Usage: kubectl event-mirror report/);

    const { namespace = "" } = pod.metadata;
    assert.match(await kubectl("event-mirror", "-n", namespace, "explain"), /^Would be mirrored\n.*\n.* Pod\/web /);
    const node = { apiVersion: "v1", kind: "Node", metadata: { name: unique("node") }, spec: { unschedulable: true } };
    await cluster.api.create(node);
    const holds = await kubectl("event-mirror", "holds", "--by=node", "--node", node.metadata.name);
    assert.match(holds, new RegExp(`^${node.metadata.name} +Cordoned `, "m"));

    // What kubectl's completion scripts ask when Tab is pressed.
    assert.match(await kubectl("__complete", "event-mirror", "ho"), /^holds\t.*\n:4\n$/);
    assert.equal(await kubectl("__complete", "event-mirror", "holds", "-o", "y"), "yaml\n:4\n");
    assert.equal(await kubectl("__complete", "event-mirror", "holds", "--output=y"), "yaml\n:4\n");
    assert.equal(await kubectl("__complete", "event-mirror", "holds", "-f", ""), ":0\n");
  });
}

/** Builds the executable, and returns a folder outside the checkout that has it, its link for completion, and kubectl. */
async function installExecutable() {
  const [cwd, bin] = [await copyOfSource(), scratchFolder()];
  symlinkSync(path.join(ROOT, "node_modules"), path.join(cwd, "node_modules"));
  // As `npm run executable` does, except that this never reinstalls the node_modules that other tests are using.
  await output(process.execPath, ["--import=tsx", "scripts/executable.ts"], { cwd, env });
  renameSync(path.join(cwd, "release", "kubectl-event_mirror"), path.join(bin, "kubectl-event_mirror"));
  symlinkSync("kubectl-event_mirror", path.join(bin, "kubectl_complete-event_mirror"));
  symlinkSync(path.join(cluster.plane.binaries, "kubectl"), path.join(bin, "kubectl"));
  return bin;
}

/** The administrator's kubeconfig, with the token behind an exec plugin. */
function kubeconfigWithLoginPlugin(folder: string) {
  const { token } = parse(readFileSync(cluster.plane.kubeconfig, "utf8")).users[0].user;
  const apiVersion = "client.authentication.k8s.io/v1";
  const credential = JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token } });
  writeFileSync(path.join(folder, "log-in"), `#!/bin/sh\necho '${credential}'\n`, { mode: 0o755 });
  return cluster.plane.writeKubeconfig({ user: { exec: { apiVersion, command: "log-in", interactiveMode: "Never" } } });
}

async function heldNode() {
  const [node, namespace] = [unique("node"), await cluster.tenant()];
  await cluster.api.create({ apiVersion: "v1", kind: "Node", metadata: { name: node }, spec: { unschedulable: true } });
  await cluster.api.create(aPod(namespace, "web", { node, labels: { app: "web" } }));
  await cluster.api.create(aPdb(namespace, "web"));
  const patchStatus = (kind: string, status: object) =>
    cluster.kubectl(
      `patch ${kind} web -n ${namespace} --subresource=status --type=merge -p ${JSON.stringify({ status })}`,
    );
  await patchStatus("pod", { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
  const counts = { observedGeneration: 1, expectedPods: 1, currentHealthy: 1, desiredHealthy: 1 };
  const refusal = { type: "DisruptionAllowed", status: "False", reason: "InsufficientPods", message: "" };
  await patchStatus("pdb", { ...counts, conditions: [{ ...refusal, lastTransitionTime: secondsFromNow(0) }] });
  return { node, namespace };
}

const withoutExecutable = SKIP_IF_QUICK || (sharedNodeParts().length > 0 && "this Node loads shared libraries");

test("the executable works with no Node on the PATH", { skip: withoutExecutable }, async (t) => {
  const [bin, { node, namespace }] = await Promise.all([installExecutable(), heldNode()]);
  const KUBECONFIG = kubeconfigWithLoginPlugin(bin);
  const options = { cwd: bin, env: { HOME: bin, PATH: bin, KUBECONFIG } };
  const kubectl = (...args: string[]) => output("kubectl", args, options);

  await t.test("it answers kubectl event-mirror holds, through a login plugin", async () => {
    assert.match(await kubectl("event-mirror", "holds", "-n", namespace), /pdb\/web +1 +Cordoned /);
    assert.match(await kubectl("event-mirror", "holds", "--help"), /^Usage: kubectl event-mirror holds/);
    await assert.rejects(kubectl("event-mirror", "holds", "-n", namespace, "--exit-code"), /exited with 3/);
  });

  await t.test("it completes commands, and names from the cluster", async () => {
    assert.match(await kubectl("__complete", "event-mirror", "ho"), /^holds\t.*\n:4\n$/);
    assert.equal(await kubectl("__complete", "event-mirror", "holds", "-n", namespace), `${namespace}\n:4\n`);
  });

  await t.test("it runs the operator", async (t) => {
    // The policy of the other tests would write a second mirror.
    await cluster.kubectl("delete emp --all");
    await cluster.mirroring(t, {}, { command: [path.join(bin, "kubectl-event_mirror")] });
    const pod = await cluster.pod();
    await cluster.block(pod);
    await cluster.mirrorOn(pod);
  });

  await t.test("the k9s plugin shows the holds of a node and of a namespace", async () => {
    const { plugins } = parse(readFileSync("manifests/k9s/event-mirror.yaml", "utf8"));
    const rows = { [node]: "event-mirror-node", [namespace]: "event-mirror-namespace", all: "event-mirror-namespace" };
    for (const [NAME, plugin] of Object.entries(rows)) {
      const variables: Record<string, string> = { NAME, KUBECONFIG, CONTEXT: "local" };
      const args = plugins[plugin].args.map((arg: string) =>
        arg.replace(/\$([A-Z]+)/g, (_, name: string) => variables[name] ?? assert.fail(`k9s has no ${name}`)),
      );
      const screen = await output("/bin/sh", args, { cwd: bin, env: { HOME: bin, PATH: bin }, input: "\n" });
      assert.match(screen, /pdb\/web/, NAME);
    }
  });
});
