import assert from "node:assert/strict";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { stringify } from "yaml";
import { aPod } from "../../../scripts/lib/objects.ts";
import { Faults } from "../../../src/cli/input/faults.ts";
import { readManifests, type Wanted } from "../../../src/cli/input/manifests.ts";
import { cli, explained, FOLDER, LIST, policyYaml, SAVED, saved } from "./support.ts";

const LOGS = path.join(path.dirname(SAVED), "logs");
const json = JSON.stringify;
const clean = cli(["explain", "-f", SAVED]);

for (const sample of [...readdirSync(LOGS), "."]) {
  test(`logs/${sample} gives its two mirrors`, async () => {
    const { code, stderr, items } = await explained(["-f", path.join(LOGS, sample)]);
    assert.equal(code, 0, stderr);
    assert.deepEqual(
      items.map(({ outcome, target }) => `${outcome} ${target?.namespace}/${target?.name}`),
      ["DryRun shop/web-1", "DryRun data/db-0"],
    );
  });
}

const audit = { kind: "Event", apiVersion: "audit.k8s.io/v1", objectRef: { name: "a", apiVersion: "v1" } };

const WRAPPERS: Record<string, (event: object) => string> = {
  "an audit log": (event) => `${json({ ...audit, requestObject: event, responseObject: event })}\n`,
  "an audit webhook's batch": (event) =>
    json({ ...audit, kind: "EventList", metadata: {}, items: [{ verb: "get" }, { responseObject: event }] }),
  "Fluent Bit": (event) => `[0] kube.log: [1767607200.1, ${json({ log: `${json({ event })}\n`, stream: "stdout" })}]\n`,
  Loki: (event) => json({ data: { result: [{ values: [["1", json({ log: `I0105 sink.go:5] ${json(event)}` })]] }] } }),
  CloudWatch: (event) => `${json({ events: [{ timestamp: 1, message: json(event) }] }, null, 4)}\n`,
  "a container runtime's prefix": (event) => `2026-01-05T10:00:00Z stdout F ${json(event)}\n`,
  "a prefix that reads as YAML": (event) => `[pod/a] got kind: Event: ${json(event)} in 3ms\n`,
  "a line with two objects": (event) => `I0105 a.go:1] "saw" sink={"name":"a"} event=${json(event)} tags={a}\n`,
  logfmt: (event) => `level=info msg="an event" event=${json(json(event))}\n`,
  "a quoted message with words before it": (event) => `level=info msg=${json(`saw "it": ${json(event)}`)}\n`,
  "indented JSON behind kubectl's prefix and time": (event) =>
    `${json(event, null, 2).replace(/^/gm, "[pod/a/b] 2026-01-05T10:00:00.123Z ")}\n`,
  "an audit entry with a patch": (event) =>
    `${json({ ...audit, requestObject: { involvedObject: { resourceVersion: "2" } }, responseObject: event })}\n`,
  "a wrapper with a kind, metadata and items": (event) => `${json({ kind: "log", metadata: {}, items: [], event })}\n`,
  "gcloud's YAML": (event) => `---\n${stringify({ insertId: "a", jsonPayload: event })}`,
};

for (const [wrapper, wrap] of Object.entries(WRAPPERS)) {
  test(`Events are found in ${wrapper}`, async () => {
    assert.deepEqual(await cli("explain -f -", LIST.items.map(wrap).join("")), await clean);
  });
}

test("lines that hold no Event are counted in one note, and are no error", async () => {
  const others = [
    "Warning: old client",
    'config: {"unclosed": true',
    "ready",
    '{"level":"info","kind":"Event","msg":"watching"}',
    'retrying: {"error":{"kind":"Status","metadata":{},"message":"too old"}}',
    json({ ...audit, responseObject: { kind: "Pod", metadata: {} } }),
  ];
  const log = LIST.items.map((event, at) => `${others[at]}\n\n${json(event)}\n`).join("");
  const stderr = "note: standard input: passed over 6 lines with no Events\n";
  assert.deepEqual(await cli("explain -f -", log), { ...(await clean), stderr });
});

test("a log's line is no Event for having one of its fields, nor an error for not being UTF-8", async () => {
  const others = [
    '{"apiVersion":"v1","msg":"a"}',
    '{"involvedObject":{"name":"a"},"msg":"a"}',
    "kind: Config",
    "caf\xe9",
  ];
  const events = LIST.items.map((event) => `2026-01-05T10:00:00Z ${json(event)}`);
  const stderr = "note: standard input: passed over 4 lines with no Events\n";
  const log = Buffer.from([...others, ...events].join("\n"), "latin1");
  assert.deepEqual(await cli("explain -f -", log), { ...(await clean), stderr });
});

test("a comma after the last item, as deleting one by hand leaves, changes nothing", async () => {
  const items = LIST.items.map((event) => `${json(event)},\n`).join("");
  for (const text of [`[${items}]`, `{"items": [${items}],\n}\n`, `[${items}]\n[]`]) {
    const { code, stdout } = await cli("explain -f -", text);
    assert.deepEqual({ code, stdout }, { code: 0, stdout: (await clean).stdout });
  }
});

test("an Event is one by its shape, even with no kind and no names", async () => {
  for (const fields of [
    { involvedObject: {}, message: "pod shop/web" },
    { regarding: {}, note: "pod shop/web" },
  ]) {
    const { items } = await explained("-f -", json([{ metadata: {}, ...fields }]));
    assert.equal(items[0]?.target?.name, "web");
  }
});

const schema = { metadata: { type: "object" }, involvedObject: { type: "object" }, reason: { type: "string" } };
const cutPods = '{"kind":"PodList","apiVersion":"v1","metadata":{},"items":[{"metadata":{"name":"a [truncated 9 chars]';

for (const [what, line] of Object.entries({
  "an exporter's debug line": json({
    level: "debug",
    reason: "A",
    involvedObject: "node-1",
    message: "Received event",
  }),
  "a CRD's schema in an audit log": json({ ...audit, requestObject: { spec: { properties: schema } } }),
  "a PodList that klog cut": `I0105 10:00:00.1 1 request.go:1] Response Body: ${cutPods}`,
  "a PodList that was cut and then quoted": json({ log: cutPods }),
  "Karpenter's own line with a reason, cut": '[karpenter] {"Node":{"name":"node-1"},"reason":"drifted","pods":"a lo',
  "a line that quotes a cut answer with a reason": json({ msg: 'got {"details":{"id":1},"reason":"quota exce...' }),
  "prose that quotes a field": '[info] key "metadata": not found, nor "involvedObject": sorry',
  "an error that quotes two objects": json({ error: 'applying {"metadata":{}} to {"apiVersion":"v1"}: denied' }),
  "words after a line's JSON": '{"level":"info"} took 3ms',
  "a line that closes, and is not quite JSON": '{"level":"info","ratio":NaN}',
})) {
  test(`${what} is passed over, first or last`, async () => {
    const log = [line, ...LIST.items.map((event) => json(event)), line].join("\n");
    const stderr = "note: standard input: passed over 2 lines with no Events\n";
    assert.deepEqual(await cli("explain -f -", log), { ...(await clean), stderr });
  });
}

for (const [config, prefix] of [
  ["spec: loaded", "Jan  5 10:00:00 host app[1]: "],
  ["spec: loaded", "info: got "],
  ["routes:\n  - kind: Node", "exporter-abc exporter "],
  ["kind: Config\nmetadata:\n  name: a", "2026/01/05 10:00:00 "],
]) {
  test(`YAML that a program printed does not hide the Events behind "${prefix}"`, async () => {
    const log = [config, ...LIST.items.map((event) => `${prefix}${json(event)}`)].join("\n");
    const { code, stdout } = await cli("explain -f -", log);
    assert.deepEqual({ code, stdout }, { code: 0, stdout: (await clean).stdout });
  });
}

test("an Event in YAML whose message quotes another is no log", async () => {
  const event = { ...LIST.items[0], message: `pod a/b sent ${json(LIST.items[2])}` };
  for (const value of [event, [{ message: "", ...(event as object) }]]) {
    const { code, items } = await explained("-f -", stringify(value, { lineWidth: 0 }));
    assert.deepEqual([code, items[0]?.source.name], [0, "node-1.a1"]);
  }
});

test("a Status of success is no error", async () => {
  const log = [{ kind: "Status", metadata: {}, status: "Success" }, ...LIST.items].map((it) => json(it));
  assert.deepEqual(await cli("explain -f -", log.join("\n")), await clean);
});

test("holds refuses a cut Pod behind a prefix", async () => {
  const { code, stderr } = await cli("holds -f -", `I0105 a.go:1] ${cutPods}\n`);
  assert.equal(code, 2);
  assert.match(stderr, /^error: standard input:1: is not valid JSON: an object is cut short/);
});

test("what pods logged does not spoil a cluster-info dump, and Events that they logged count", async () => {
  const [logged, ...items] = LIST.items;
  const dump = [
    json({ kind: "EventList", items }, null, 4),
    "==== START logs for container a of pod kube-system/a ====",
    "---\napiVersion: v1\nbroken: [",
    '{"kind":"Status","metadata":{},"message":"forbidden"}',
    'body: {"kind":"Pod","metadata":{"name":"a" [truncated 400 chars]',
    json({ event: logged }),
    "==== END logs for container a of pod kube-system/a ====",
  ];
  const { code, stdout, stderr } = await cli("explain -f -", dump.join("\n"));
  assert.equal(code, 0, stderr);
  assert.match(stdout, /6 Events would give 2 mirrors/);
});

test("holds finds a cluster's objects behind a log's prefix, and counts the other lines", async () => {
  const node = { kind: "Node", metadata: { name: "a" }, spec: { unschedulable: true } };
  const owner = { apiVersion: "v1", kind: "Pod", name: "a-reference" };
  const log = [node, { owner }, aPod("shop", "web", { node: "a" })].map((it) => `I0105 a.go:1] ${json(it)}\n`);
  const { code, stdout, stderr } = await cli("holds -f -", log.join(""));
  assert.equal(code, 0);
  assert.match(stdout, /^No pod or PDB holds the 1 due node\./);
  assert.match(stderr, /^note: standard input: passed over 1 line with no Nodes or Pods\n/);
});

test("an empty List is an answer, and no error", async () => {
  for (const empty of ['{"kind":"List","items":[]}', "kind: List\nitems: []\n", "[]\n", "[\n]\n"]) {
    const { code, stdout } = await cli("explain -o json -f -", empty);
    assert.deepEqual({ code, stdout }, { code: 0, stdout: "[]\n" });
  }
});

test("a folder of Events is searched to its depth, and only as a whole must hold one", async () => {
  mkdirSync(path.join(FOLDER, "dump/default"), { recursive: true });
  saved("dump/nodes.json", { kind: "NodeList", items: [{ metadata: { name: "a" } }] });
  saved("dump/.DS_Store", "\0\0\0\0");
  saved("dump/default/logs.txt", "");
  symlinkSync("gone", path.join(FOLDER, "dump/latest"));
  saved("dump/default/events.json", LIST);
  assert.deepEqual(await cli("explain -f dump"), await clean);
});

test("a folder of policies means the files that kubectl would apply", async () => {
  mkdirSync(path.join(FOLDER, "policies/old"), { recursive: true });
  saved("policies/b.yml", policyYaml("", "b"));
  saved("policies/a.yaml", policyYaml("", "a"));
  saved("policies/kustomization.yaml", "kind: Kustomization\n");
  saved("policies/notes.txt", "Ask first.");
  saved("policies/old/c.yaml", policyYaml("spec: 5", "c"));
  const stdout = "policies/a.yaml: policy a is valid\npolicies/b.yml: policy b is valid\n";
  assert.deepEqual(await cli("validate policies"), { code: 0, stdout, stderr: "" });
  assert.deepEqual(
    await explained(["-f", SAVED, "--policy", "policies"]).then(
      ({ items }) => new Set(items.map(({ policy }) => policy)),
    ),
    new Set(["a", "b"]),
  );
});

test("among policies, what is no manifest is an error", async () => {
  const { code, stderr } = await cli("validate -", `${policyYaml("spec:")}---\n  dryRun: true\n`);
  assert.equal(code, 2);
  assert.match(stderr, /^error: standard input:7: is not a Kubernetes object/);
});

test("any kind can be wanted: items take it from their List, and a reference is not the object", async () => {
  const pods = { apiVersion: "v1", items: [{ metadata: { name: "in-yaml" } }], kind: "PodList" };
  const log = `==== START logs for a ====\n${json({ owner: { apiVersion: "v1", kind: "Pod", name: "a-reference" } })}\n`;
  const yamlDump = path.join(FOLDER, saved("dump.yaml", `${stringify(pods)}${log}==== END logs for a ====\n`));
  const [faults, found] = [new Faults(), [] as string[]];
  const wanted: Wanted = {
    noun: "nodes",
    command: "",
    matches: ({ kind, metadata }) => (kind === "Pod" || kind === "Node") && Boolean(metadata),
    take: ({ object: { apiVersion, kind, metadata } }) => {
      found.push([apiVersion, kind, (metadata as { name: string }).name].join(" "));
    },
  };
  await readManifests([path.join(LOGS, "cluster-info-dump.txt"), yamlDump], wanted, faults);
  assert.deepEqual(found, ["v1 Node node-1", "v1 Pod dns-1", "v1 Pod tool-1", "v1 Pod in-yaml"]);
  assert.equal(faults.errors, 0);
});

const STDERR = [
  "E0105 10:00:00.123456   4242 memcache.go:287] couldn't get resource list for metrics.k8s.io/v1beta1: unable",
  "Warning: v1 Endpoints is deprecated: use discovery.k8s.io/v1",
  "2026-01-05T10:00:00Z refreshed the token",
  "No resources found in shop namespace.",
];

for (const line of STDERR) {
  test(`YAML is read wherever "${line.slice(0, 20)}" stands in it`, async () => {
    const documents = LIST.items.map((event) => stringify(event));
    for (const text of [
      `${line}\n${documents.join("---\n")}`,
      documents.map((document) => `${document}${line}\n`).join("---\n"),
      documents.map((document) => `${line}\n${document}`).join(""),
      stringify(LIST).replace("items:\n", `items:\n${line}\n`),
    ]) {
      const { code, stdout, stderr } = await cli("explain -f -", text);
      assert.deepEqual({ code, stdout }, { code: 0, stdout: (await clean).stdout }, stderr);
      assert.match(stderr, /^note: standard input: passed over \d lines? with no Events\n$/);
    }
  });
}

test("a line of a log in a budget's file is no all-clear", async () => {
  mkdirSync(path.join(FOLDER, "held"));
  const pod = aPod("shop", "web", { node: "a" });
  const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  saved("held/node.json", { kind: "Node", metadata: { name: "a" }, spec: { unschedulable: true } });
  saved("held/pod.json", { ...pod, status });
  const conditions = [{ type: "DisruptionAllowed", status: "False", reason: "InsufficientPods" }];
  const budget = stringify({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { namespace: "shop", name: "web" },
    spec: { maxUnavailable: 0, selector: {} },
    status: { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1, conditions },
  });
  for (const [text, expected] of [
    [budget, 3],
    [`${STDERR[0]}\n${budget}`, 3],
    [`${STDERR[0]}\nUnable to connect\n${budget}`, 2],
    [budget.replace(/^(?=.)/gm, "2026-01-05T10:00:00Z "), 2],
  ] as const) {
    saved("held/pdb.yaml", text);
    assert.equal((await cli("holds -f held --exit-code")).code, expected, text);
  }
});

test("a line of a log is read the same however long it is", async () => {
  const [first, ...rest] = LIST.items.map((event) => json(event));
  const logWith = (pad: string) => [
    `{"a":"${pad}"} took 3ms`,
    `{"a":"${pad}","b":NaN}`,
    `{"b":NaN,"a":"${pad}"}`,
    `{} ${pad} ${first}`,
    ...rest,
    "",
  ];
  for (const length of [1, 40_000, 65_536 - 18, 100_000, 300_000]) {
    const { code, stdout, stderr } = await cli([
      "explain",
      "-f",
      saved("long", logWith("x".repeat(length)).join("\n")),
    ]);
    assert.deepEqual({ code, stdout }, { code: 0, stdout: (await clean).stdout }, stderr);
  }
});
