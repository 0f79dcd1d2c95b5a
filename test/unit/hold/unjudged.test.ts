/** What `holds -f` could not read or judge is never an all-clear, and does not keep it from answering for the rest. */
import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { aNode } from "../../../scripts/lib/nodes.ts";
import { aPolicy } from "../../../scripts/lib/objects.ts";
import { scratchFolder } from "../../../scripts/lib/processes.ts";
import { parseSpec } from "../../../src/policy/compile.ts";
import { inProcess } from "../../support/in-process.ts";
import { inPool } from "./pool-support.ts";
import { budget, CORDONED, itemsOf, nodesIn, owner, pod, run, type Hold } from "./support.ts";

const BUNDLE = "test/fixtures/bundles/must-gather";

test("a PDB with no status blames nobody, and fails the check only if it selects a pod that has to go", async () => {
  for (const status of [undefined, {}, { disruptionsAllowed: 1, observedGeneration: 1 }]) {
    const unjudged = { ...budget(), status };
    const { code, stdout, stderr } = await run("--exit-code", CORDONED, pod(), unjudged);
    assert.match(stderr, /^warning: Not judged: PDB shop\/web\./m);
    assert.match(stdout, /leaves out what could not be judged/);
    assert.equal(code, 1);
  }
  const unjudged = { ...budget({}, {}, { name: "new" }), status: undefined };
  const other = pod({ namespace: "other" });
  for (const [flags, objects, code] of [
    ["", [CORDONED, pod()], 0],
    ["--exit-code", [aNode("n"), pod()], 0],
    ["--exit-code --all-nodes", [aNode("n"), pod()], 1],
    ["--exit-code", [CORDONED, pod({ labels: {} })], 0],
    ["--exit-code -n other", [CORDONED, pod(), other], 0],
    ["--exit-code", [CORDONED, pod(), budget()], 3],
  ] as const) {
    assert.equal((await run(flags, ...objects, unjudged)).code, code, flags);
  }
  const [node] = await nodesIn("", ...inPool("n"), pod(), unjudged);
  assert.match(node?.waitingFor[0]?.message ?? "", /no status yet on the PDB shop\/new/);
});

test("one node without its NodeClaim is not judged, and the others are", async () => {
  const objects = [inPool("orphan")[0], ...inPool("n"), pod()];
  const { code, stdout, stderr } = await run("--by node --exit-code", ...objects);
  assert.match(stdout, /\nn +general +Drifted/);
  assert.match(stderr, /^warning: Not judged: node orphan\./m);
  assert.equal(code, 1);
  assert.equal((await run("--exit-code --node n", ...objects)).code, 0);
  assert.equal((await run("--exit-code", ...objects, budget())).code, 3);
});

test("a namespace that the files know nothing of is an error, and an empty one is not", async () => {
  const objects = [CORDONED, pod(), budget(), { apiVersion: "v1", kind: "Namespace", metadata: { name: "empty" } }];
  const { code, stdout, stderr } = await run("-n shpo", ...objects);
  assert.match(stderr, /^error: There is no namespace shpo/);
  assert.deepEqual([code, stdout], [2, ""]);
  assert.equal((await run("-n empty --exit-code", ...objects)).code, 0);
});

test("-L shows in every view", async () => {
  const shop = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels: { team: "pay", tier: "1" } } };
  const objects = [CORDONED, pod(), budget(), shop];
  for (const view of ["-A", "-n shop", "--by node", "--by node -o wide"]) {
    assert.match((await run(`-L team ${view}`, ...objects)).stdout, /TEAM.*\n.*\bpay /, view);
  }
  const holds = [...(await itemsOf("-L team", ...objects)), (await nodesIn("-L team", ...objects))[0]?.holds[0]];
  for (const hold of holds) assert.deepEqual((hold as { namespaceLabels?: object }).namespaceLabels, { team: "pay" });
});

test("an item names the pod's top owner, and a note says if that could not be read", async () => {
  const objects = [CORDONED, pod(owner("StatefulSet")), budget()];
  const { stdout, stderr } = await run("-o json", ...objects);
  assert.deepEqual(JSON.parse(stdout)[0].owner, { kind: "StatefulSet", name: "o" });
  assert.match(stderr, /owners were not checked/);
  const metadata = { namespace: "shop", name: "o", uid: "uid-of-StatefulSet" };
  const saved = await run("", ...objects, { apiVersion: "apps/v1", kind: "StatefulSet", metadata });
  assert.doesNotMatch(saved.stderr, /owners/);
});

test("a must-gather is read without its logs and other files, but a damaged file of objects is an error", async () => {
  const holdsOf = (folder: string) => inProcess(`holds -f ${folder} --at 2026-03-04T12:00:00Z -o json --exit-code`, "");
  const { code, stdout, stderr } = await holdsOf(BUNDLE);
  assert.deepEqual(
    (JSON.parse(stdout) as Hold[]).map(({ node, holder }) => [node, holder.namespace, holder.name]),
    [["node-1", "db", "stats-clickhouse-0"]],
  );
  assert.deepEqual(stderr.match(/skipped.*/g), ["skipped 2 logs and files of other kinds, such as current.log"]);
  assert.equal(code, 3);

  const folder = scratchFolder();
  cpSync(BUNDLE, folder, { recursive: true });
  const uncordoned = JSON.stringify(aNode("node-1"));
  for (const [name, content] of Object.entries({
    "audit.log.gz": "\x1f\0\0",
    "z.log": uncordoned,
    "z.html": `<script>\n${uncordoned}</script>`,
    "etcd.json": '{"members": [',
    "config.yaml": "apiVersion: v1\nkind: ConfigMap\n\tdata: {{",
    timestamp: "2026-03-04 12:00:00",
  })) {
    writeFileSync(path.join(folder, name), content);
  }
  const cluttered = await holdsOf(folder);
  assert.deepEqual([cluttered.code, cluttered.stdout], [code, stdout], cluttered.stderr);

  const refusal = JSON.stringify({ kind: "Status", status: "Failure", message: "forbidden" });
  for (const damaged of [JSON.stringify(budget()).slice(0, 90), '{"apiVersion":"v1","items":[{', refusal, "\0\0"]) {
    writeFileSync(path.join(folder, "pdb.json"), damaged);
    assert.equal((await holdsOf(folder)).code, 2, damaged);
  }
});

test("validate refuses a holds policy whose kinds can tell nobody, which the operator still opens", async () => {
  const specOf = (kinds: string[]) => ({ holds: {}, target: { kinds, owner: "Top" } });
  const validate = (kinds: string[]) => inProcess("validate -", JSON.stringify(aPolicy("p", specOf(kinds))));
  const { code, stderr } = await validate(["Deployment.apps"]);
  assert.match(stderr, /spec.target.kinds: must list Pod or PodDisruptionBudget/);
  assert.equal(code, 2);
  for (const kind of ["Pod", "PodDisruptionBudget.policy"]) assert.equal((await validate(["Service", kind])).code, 0);
  assert.ok(parseSpec(specOf(["Deployment.apps"])).ok);
});
