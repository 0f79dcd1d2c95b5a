import assert from "node:assert/strict";
import { mkdirSync, truncateSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { stringify } from "yaml";
import { LIMITS } from "../../../src/api/limits.ts";
import { cli, explained, FOLDER, LIST, policyYaml, SAVED, saved } from "./support.ts";

const [first, , last] = LIST.items.map((item) => JSON.stringify(item));
const aliasBomb = Array.from("bcdefghij", (key, at) => `${key}: &${key} [${`*${"abcdefghi"[at]},`.repeat(9)}]`);
const TABLE = /^error: bad: contains no Events.*not as a table: kubectl get events -A -o json\n$/;

const REFUSED: Record<string, [string | Buffer, RegExp]> = {
  "an empty file": ["\n", /^error: bad: is empty/],
  "kubectl's table": ["LAST SEEN   TYPE     REASON\n5m          Normal   NodeReady\n", TABLE],
  "kubectl's table of all namespaces": ["NAMESPACE   LAST SEEN   TYPE\ndefault     5m          Normal\n", TABLE],
  "kubectl's table without headings": ["default   5m (x3 over 9m)   Warning   Rebooted   Node/a   x\n", TABLE],
  "kubectl describe": ["Name:             node-1.a1\nNamespace:        default\n", TABLE],
  "the API server's error": [
    '{"kind":"Status","metadata":{},"message":"Unauthorized"}',
    /bad:1: is an error .*: Unauthorized/,
  ],
  "other manifests alone": [
    "kind: Deployment\nmetadata: {name: a}\n",
    /^error: bad: contains no Events, only Deployment/,
  ],
  prose: ["No resources found in default namespace.\n", TABLE],
  "a log with no Event": ['{"level":"info"}\nstarted\n', TABLE],
  "YAML with no-break spaces": ["apiVersion:\u00a0v1\nkind: Event\n", /^error: bad:1: .*no-break spaces/],
  "a Helm template": ["kind: Event\n{{- if .Values.a }}\nreason: A\n", /^error: bad:2: .*Helm template/],
  CSV: [`time,message\n1,"${first?.replaceAll('"', '""')}"\n`, /^error: bad:2: .* CSV/],
  "a compressed file": [gzipSync("{}"), /is compressed, unpack it/],
  "UTF-16 with no byte-order mark": [Buffer.from("{}", "utf16le"), /or in UTF-16 with a byte-order mark/],
  "a binary file": [Buffer.from("PK\x03\x04\0\0"), /is not text/],
  "an alias bomb": [["kind: &a [x, x]", ...aliasBomb].join("\n"), /^error: bad:1: is not valid YAML: Excessive alias/],
  "a List inside itself": ["&list\nitems: [*list]", TABLE],
  "endless nesting": [`spec: ${"[".repeat(20_000)}`, /^error: bad:1: is not valid YAML/],
  "endless nesting in JSON": ['{"metadata":'.repeat(100_000), /^error: bad:1: is not valid JSON/],
  "one huge YAML object": [`spec: ${"x".repeat(9 << 20)}`, /over the limit of 8 MiB .* for one YAML object/],
  "megabytes of brackets": [`spec: ${"[".repeat(5 << 20)}`, /over the limit of .* 500000 values for one YAML object/],
};

for (const [what, [content, expected]] of Object.entries(REFUSED)) {
  test(`${what} is refused with its cause`, async () => {
    const { code, stdout, stderr } = await cli(["explain", "-f", saved("bad", content)]);
    assert.match(stderr, expected);
    assert.doesNotMatch(stderr, /\n\s+at /);
    assert.deepEqual({ code, stdout }, { code: 2, stdout: "" });
  });
}

test("a missing file, an empty folder and a file past the limit are each named", async () => {
  truncateSync(path.join(FOLDER, saved("huge", "")), LIMITS.otherFileBytes + 1);
  mkdirSync(path.join(FOLDER, "empty"));
  const { code, stderr } = await cli("validate missing empty huge");
  assert.equal(code, 2);
  assert.match(stderr, /^error: missing: there is no such file\nerror: empty: is a folder.*\nerror: huge: .*256 MiB/);
});

test("JSON has a limit of its own, and a file past it is refused by its size", async () => {
  const file = path.join(FOLDER, saved("huge.json", '{"items": ['));
  truncateSync(file, LIMITS.jsonFileBytes + 1);
  assert.match((await cli("holds -f huge.json")).stderr, /^error: huge.json: is over the limit of 4 GiB of JSON/);
});

test("a byte that is not UTF-8 is a warning in an Event, and an error in a policy", async () => {
  const events = await explained("-f -", Buffer.from(`${first}\n${last?.replace("{", '{"by":"caf\xe9",')}`, "latin1"));
  assert.match(events.stderr, /^warning: standard input:2: .*save it as UTF-8/m);
  assert.deepEqual([events.code, events.items.length], [0, 2]);
  const policy = await cli("validate -", Buffer.from(policyYaml("spec: {mirror: {message: caf\xe9}}"), "latin1"));
  assert.match(policy.stderr, /^error: standard input:5: .*save it as UTF-8/);
  assert.equal(policy.code, 2);
});

test("standard input is held to the limit too", async () => {
  const { code, stderr } = await cli("explain -f -", Buffer.alloc(LIMITS.otherFileBytes + 1, " "));
  assert.equal(code, 2);
  assert.match(stderr, /standard input: is over the limit of 256 MiB/);
});

const yamlItem = (json = "") => stringify([JSON.parse(json)]);

const ONE_BAD_ITEM: Record<string, [string | Buffer, string]> = {
  "a wrong field in a JSON List": [
    `{"items": [\n${first},\n{"metadata": {}, "involvedObject": {"name": "a"},\n"count": "many"},\n${last}]}`,
    "bad:4: item 2: count: must be a number, not a string",
  ],
  "a wrong field of events.k8s.io": [
    `${first}\n{"metadata": {}, "regarding": {"kind": "Node"}, "note": []}\n${last}`,
    "bad:2: note: must be a string, not a list",
  ],
  "a wrong time": [
    `${first}\n{"metadata": {}, "involvedObject": {"name": "a"}, "lastTimestamp": "noon"}\n${last}`,
    "bad:2: lastTimestamp: must be a time",
  ],
  "broken JSON in a List": [
    `{"items": [\n ${first},\n {"reason":\n oops},\n {}\n]}\n${last}`,
    "bad:4: is not valid JSON, so the rest of the value was not read: oops},",
  ],
  "a line cut in a string": [
    `${first}\n{"metadata": {"na\n${last}\n`,
    "bad:2: the JSON that starts here is not closed",
  ],
  "a line cut after a comma": [`${first}\n{"a": 1,\n${last}\n`, "bad:2: the JSON that starts here is not closed"],
  "a line cut before any field that shows an Event": [
    `${first}\n{"count":1,"message":"Pod\n${last}\n`,
    "bad:2: the JSON that starts here is not closed",
  ],
  "a line cut in a word": [`${first}\n{"action":nu\n${last}\n`, "bad:2: the JSON that starts here is not closed"],
  "an Event with no kind, cut in its metadata behind a prefix": [
    `${first}\nb {"metadata":{"name":"node-1.18a2b3c4d5e6f708","names\n${last}\n`,
    "bad:2: is not valid JSON: an object is cut short",
  ],
  "an exporter's Event with a generated name, cut in its message behind a prefix": [
    `${first}\nb {"metadata":{"name":"drain-x7k2p"},"reason":"Blocked","message":"pod a/\n${last}\n`,
    "bad:2: is not valid JSON: an object is cut short",
  ],
  "a failure with no message": [
    `${first}\n{"kind":"Status","status":"Failure"}\n${last}`,
    "bad:2: is an error that the API server sent: Failure",
  ],
  "a List cut short": [`{"items": [${first},${last},{"meta`, "bad:1: the JSON that starts here is not closed"],
  "a comma too many": [`{"items": [${first},${last}]\n,,}`, "bad:2: is not valid JSON"],
  "an item that is no object": [
    `{"kind": "List", "items": [${first},\n5,${last}]}`,
    "bad:2: item 2: is not a Kubernetes object",
  ],
  "a line cut behind a prefix": [
    `a ${first}\nb ${first?.slice(0, 80)}\nc ${last}\n`,
    "bad:2: is not valid JSON: an object is cut short",
  ],
  "a last line cut before its Event": [
    `${first}\n${last}\n{"verb":"ADD`,
    "bad:3: the JSON that starts here is not closed",
  ],
  "a line that has lost its start": [`${first?.slice(5)}\n${first}\n${last}\n`, "bad:1: is not valid JSON"],
  "an Event cut short in a string": [
    `${first}\n${JSON.stringify({ log: first?.slice(0, 80) })}\n${last}\n`,
    "bad:2: is not valid JSON: an object is cut short",
  ],
  "a wrong field in a wrapped Event": [
    `${first}\n{"event":\n{"metadata": {"name": "a"}, "involvedObject": 7}}\n${last}`,
    "bad:3: involvedObject: must be a map",
  ],
  "a YAML Event cut before its kind": [
    `${first}${last}\n---\napiVersion: v1\ncount: 1\n`,
    "bad:3: is not a Kubernetes object",
  ],
  "the error that ends a watch": [
    `${first}\n${last}\n{"type":"ERROR","object":{"kind":"Status","metadata":{},"message":"too old"}}`,
    "bad:3: is an error that the API server sent: too old",
  ],
  "broken YAML in a List": [
    `items:\n- a: b\n  c: d: e\n${yamlItem(first)}${yamlItem(last)}kind: List\n`,
    "bad:3: item 1: is not valid YAML",
  ],
  "a wrong field in a YAML List": [
    `items:\n- kind: Event\n  metadata: {}\n  involvedObject:\n    name: 7\n${yamlItem(first)}${yamlItem(last)}`,
    "bad:5: item 1: involvedObject.name: must be a string, not a number; quote it",
  ],
  "a dump cut in a pod's log": [
    `${first}\n${last}\n==== START logs for a ====\nstarted\n`,
    "bad:3: the log that starts here has no end",
  ],
  "a wrong field behind text of several bytes a character": [
    `[{"a": "é😀\\ud83d\\ude00\\ud83d\\n\\u00e9"}, ${first},\n{"metadata": {},\n"involvedObject": 7, "reason": "A", "kind": "Event"},${last}]`,
    "bad:3: item 3: involvedObject: must be a map",
  ],
  "a YAML List cut between two items": [
    `apiVersion: v1\nitems:\n${yamlItem(first)}${yamlItem(last)}`,
    "bad:1: is not a Kubernetes object, since it has no kind; was it cut short?",
  ],
  "an Event with no metadata": [
    `${first}\n{"involvedObject": {"name": "a"}, "reason": "A"}\n${last}`,
    "bad:2: metadata: is required",
  ],
  "an Event cut short in a pod's log": [
    `${first}\n==== START logs for a ====\n{"involvedObject":{"na\n${last}\n==== END logs for a ====\n`,
    "bad:3: is not valid JSON: an object is cut short",
  ],
};

for (const [what, [content, expected]] of Object.entries(ONE_BAD_ITEM)) {
  test(`${what} is placed, and hides nothing else`, async () => {
    const { code, stderr, items } = await explained(["-f", saved("bad", content)]);
    const errors = stderr.split("\n").filter((line) => line.startsWith("error: "));
    assert.deepEqual(
      errors.map((error) => error.slice(0, 7 + expected.length)),
      [`error: ${expected}`],
    );
    assert.deepEqual(
      items.map(({ target }) => target?.name),
      ["driver", "checkout"],
    );
    assert.equal(code, 2);
  });
}

test("a flood of bad items is counted, not listed", async () => {
  const { stderr } = await cli("explain -f -", '{"kind": "Event", "metadata": {}}\n'.repeat(5000));
  assert.match(stderr, /:50: involvedObject: is required\nerror: and 4,950 more\n$/);
});

test("every mistake in a policy is told at once, with its line, and the next policy is still checked", async () => {
  const spec = [
    "spec:",
    "  reasons: [A]",
    "  source:",
    "    namespace: [a]",
    "    maxAge: 5",
    "  mirror:",
    "    reason: no",
  ];
  const file = saved("p.yaml", `${policyYaml(spec.join("\n"))}---\n${policyYaml("spec: {}", "good")}`);
  assert.deepEqual(await cli(["validate", file]), {
    code: 2,
    stdout: "p.yaml: policy good is valid\n",
    stderr: [
      "error: p.yaml:6: spec.reasons: is not a field; did you mean spec.source.reasons?",
      "error: p.yaml:8: spec.source.namespace: is not a field; did you mean namespaces?",
      "error: p.yaml:9: spec.source.maxAge: must be a string, not a number; quote it",
      "error: p.yaml:11: spec.mirror.reason: must be a string, not a boolean; quote it\n",
    ].join("\n"),
  });
});

test("what a cluster would accept but the author cannot have meant is a warning", async () => {
  const spec = "spec:\n  find:\n    podsOnNode:\n  target: {}\n  target:\n    kinds: [Deploymnet]";
  const { code, stderr } = await cli("validate -", policyYaml(spec));
  assert.equal(code, 0);
  assert.match(stderr, /warning: standard input:7: spec.find.podsOnNode: has no value, and so is off/);
  assert.match(stderr, /warning: standard input:9: target is given twice/);
  assert.match(stderr, /warning: standard input:10: .*Deploymnet is not built in.*did you mean Deployment\?/);
});

test("a wildcard is a warning wherever the schema lets one through", async () => {
  const spec = [
    "spec:",
    "  source:",
    '    components: ["karp*", karpenter.sh/controller]',
    '    reasons: [Drained, "Failed.*", "A|B", "!Ready", "^Spot"]',
    "  find:",
    '    podsOnNode: {annotations: {"example.com/*": a, team: "*", tier: gold}}',
  ];
  const { code, stderr } = await cli("validate -", policyYaml(spec.join("\n")));
  assert.equal(code, 0);
  assert.match(stderr, /^warning: standard input:7: spec.source.components\[0\]: there are no wildcards/m);
  assert.deepEqual(
    Array.from(stderr.matchAll(/so "(.*)" matches only itself/g), ([, text]) => text),
    ["Failed.*", "A|B", "!Ready", "^Spot", "karp*", "example.com/*", "*"],
  );
});

test("a resource may end in a wildcard, and any other is a warning", async () => {
  const spec = 'spec: {source: {reasons: [Xid]}, find: {podsOnNode: {resources: ["nvidia.com/mig-*", "*/gpu"]}}}';
  const { stderr } = await cli("validate -", policyYaml(spec));
  assert.match(stderr, /^warning: .*resources\[1\]: "\*\/gpu" matches no resource.*\n$/);
});

test("a check that finds no policy fails, and explain does not fall back to the default", async () => {
  for (const command of ["validate", `explain -f ${SAVED} --policy`]) {
    assert.deepEqual(await cli(`${command} -`, "kind: Service\n"), {
      code: 2,
      stdout: "",
      stderr: "error: standard input: contains no EventMirrorPolicy, only Service\n",
    });
  }
});
