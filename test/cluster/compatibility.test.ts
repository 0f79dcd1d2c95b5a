/**
 * What users of earlier releases rely on, as recorded in test/fixtures/format-1 to format-3. Additions pass; a removal
 * or a change fails. Each cluster has the recorded CRD and RBAC, as it would after a new image alone was rolled out.
 */
import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { before, describe, test, type TestContext } from "node:test";
import { parse } from "yaml";
import { collectionPath, type KubeEvent, type KubeObject } from "../../scripts/lib/api.ts";
import { aNode } from "../../scripts/lib/nodes.ts";
import { MAIN, type LogLine, type OperatorProcess } from "../../scripts/lib/operator.ts";
import { run, scratchFolder } from "../../scripts/lib/processes.ts";
import { OUTCOMES } from "../../src/api/outcomes.ts";
import { aPolicy, eventually, outcomeOf, useCluster } from "../support/cluster.ts";
import { CHART, Helm, objectsIn } from "../support/helm.ts";
import { fixtureLines } from "../support/decide.ts";
import { holdsOn } from "../support/holds.ts";
import { helmProgram } from "../support/programs.ts";
import { Recording } from "../support/recording.ts";

const fixture = (name: string) => `test/fixtures/format-1/${name}`;
const read = (file: string) => readFileSync(file, "utf8");
const recorded = <T = KubeObject>(name: string): T[] =>
  read(fixture(`${name}.jsonl`))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

const NAMES: {
  recordedAt: string;
  flags: Record<string, { names: string[]; env?: string; default?: string }[]>;
  outcomes: string[];
  metrics: Record<string, { type: string; labels: string[] }>;
  queueStates: string[];
  series: string[];
} = JSON.parse(read(fixture("names.json")));
const { file: helmFile, skip: withoutHelm } = await helmProgram(3);

/**
 * Where `actual` lacks or changes something of `expected`. It may have more fields and items, in any order. An empty
 * list must stay empty, since that often means "all".
 */
function differences(actual: unknown, expected: unknown, at = ""): string[] {
  if (Array.isArray(expected) && Array.isArray(actual) && actual.length > 0) {
    if (expected.length === 0) return [`${at} was empty, and is ${JSON.stringify(actual)}`];
    return expected.flatMap((item, index) => {
      const candidates = actual.map((candidate) => differences(candidate, item, `${at}[${index}]`));
      return candidates.reduce((nearest, other) => (other.length < nearest.length ? other : nearest));
    });
  }
  if (expected && actual && typeof expected === "object" && typeof actual === "object") {
    return Object.entries(expected).flatMap(([key, value]) =>
      differences((actual as Record<string, unknown>)[key], value, `${at}.${key}`),
    );
  }
  return actual === expected ? [] : [`${at} was ${JSON.stringify(expected)}, and is ${JSON.stringify(actual)}`];
}

function assertKeeps(actual: unknown, expected: unknown, what = "") {
  assert.deepEqual(differences(actual, expected, what), []);
}

/** An item may gain fields, but one more item is a change in what the program does. */
function assertSameItems(actual: unknown[], expected: unknown[]) {
  assertKeeps(actual, expected);
  assert.equal(actual.length, expected.length);
}

/** A scheduling error no longer shows what follows `=>`, which describes other tenants' NodePools. */
const reworded = <T>(value: T): T => JSON.parse(JSON.stringify(value).replace(/ => no (GPU|zone)/g, ""));

/** The recorded mirrors that have another name today, so that an upgrade writes each once more: scheduling errors, and those on a pod's owner. */
const isRenamed = ({ message = "" }: KubeEvent) => /would schedule|^Pod \S+: /.test(message);

/** Puts today's CRD and its policies in a group of their own, so that the recorded CRD stays. */
const regrouped = <T>(value: T): T => JSON.parse(JSON.stringify(value).replaceAll("eventmirror.dev", "today.test"));

/** The built program, with no cluster unless the arguments name one. */
function cli(args: string[], env: Record<string, string> = {}) {
  const KUBECONFIG = path.join(scratchFolder(), "kubeconfig");
  writeFileSync(KUBECONFIG, JSON.stringify({ apiVersion: "v1", kind: "Config" }));
  return run(process.execPath, [MAIN, ...args], { env: { KUBECONFIG, ...env } });
}

async function jsonOf(...args: string[]): Promise<unknown[]> {
  const { code, stdout, stderr } = await cli([...args, "-o", "json"]);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

describe("with no cluster", () => {
  test("validate accepts the policies", async () => {
    const { code, stderr } = await cli(["validate", fixture("policies.jsonl"), fixture("chart-full.jsonl")]);
    assert.equal(code, 0, stderr);
  });

  test("explain -f prints the same items", async () => {
    const items = await jsonOf("explain", "-f", fixture("sources.jsonl"), "--policy", fixture("policies.jsonl"));
    assertSameItems(items, reworded(recorded("explain-file")));
  });

  test("every flag is there, with its default", async () => {
    for (const [command, flags] of Object.entries(NAMES.flags)) {
      const entries = (await cli([command, "--help"])).stdout.split(/\n\s*\n|\n {1,6}(?=-)/);
      const offered = entries.map((entry) => ({
        names: entry.split(/ {2}/)[0]?.match(/(?<!\S)--?[\w-]+/g),
        default: /default:\s+"?([\w.:]+)"?[,)]/.exec(entry)?.[1],
      }));
      const expected = flags.map(({ names, default: value }) => ({ names, ...(value && { default: value }) }));
      assertKeeps(offered, expected, command);
    }
  });

  test("every variable is read", async () => {
    for (const { env = "" } of NAMES.flags.run ?? assert.fail()) {
      const { code, stderr } = await cli(["run"], { [env]: "not a value" });
      assert.ok(code === 2 && stderr.includes("not a value"), `${env}: ${stderr}`);
    }
  });

  // The cluster below brings most of them about. The rest need a fault or a huge Event.
  test("the program still has every outcome's name", () => {
    assert.deepEqual(
      NAMES.outcomes.filter((outcome) => !OUTCOMES.some((known) => known === outcome)),
      [],
    );
  });
});

describe("the chart", { skip: withoutHelm }, () => {
  const values = JSON.parse(read(fixture("chart-values.json")));

  /** Rules may be regrouped, so each right stands alone. JSON inside a string is compared as data. */
  function comparable(objects: KubeObject[]) {
    const plain: KubeObject[] = JSON.parse(JSON.stringify(objects), (_, value) => {
      if (typeof value === "string" && /^\{\s*"/.test(value)) return JSON.parse(value);
      if (!Array.isArray(value) || !value[0]?.verbs) return value;
      return (value as Record<string, string[]>[]).flatMap(({ apiGroups = [], resources = [], verbs = [], ...rest }) =>
        apiGroups.flatMap((group) =>
          resources.flatMap((resource) => verbs.map((verb) => ({ right: `${verb} ${resource}.${group}`, ...rest }))),
        ),
      );
    });
    return Object.fromEntries(plain.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
  }

  /** Holds need more memory, and have more series. */
  const withHoldsRequest = <T>(value: T): T =>
    JSON.parse(
      JSON.stringify(value)
        .replace(/(?<=max_returned_metrics\W+)20000/, "50000")
        .replace('"requests":{"cpu":"150m","memory":"128Mi"}', '"requests":{"cpu":"150m","memory":"192Mi"}'),
    );

  test("has every value, with its default", async () => {
    assertKeeps(parse(await new Helm(helmFile).run(`show values ${CHART}`)), withHoldsRequest(values.defaults));
  });

  for (const name of ["plain", "full"]) {
    test(`renders the same objects from the ${name} values`, async () => {
      const rendered = await new Helm(helmFile).render(values[name]);
      const expected = comparable(withHoldsRequest(recorded(`chart-${name}`)));
      // The recorded text gave advice that does not fit every cause.
      delete (expected["EventMirrorPolicy/karpenter-warnings"]?.spec as { mirror: { message?: string } } | undefined)
        ?.mirror.message;
      assertKeeps(comparable(rendered), expected);
      // The full recording has only what differs from the plain one, and neither has the CRD.
      const known = { ...comparable(recorded("chart-plain")), ...expected };
      assert.deepEqual(
        Object.keys(comparable(rendered)).filter((key) => !(key in known)),
        [
          "CustomResourceDefinition/eventmirrorpolicies.eventmirror.dev",
          ...(name === "plain" ? ["EventMirrorPolicy/node-holds"] : []),
        ],
      );
    });
  }

  test("renders the same with the recorded defaults in place of its own, as --reuse-values has it", async () => {
    const helm = new Helm(helmFile);
    const chart = path.join(scratchFolder(), "chart");
    cpSync(CHART, chart, { recursive: true });
    writeFileSync(path.join(chart, "values.yaml"), JSON.stringify(values.defaults));
    const render = async (folder: string) =>
      objectsIn(await helm.run(`template event-mirror ${folder} --kube-version=1.34.0`, values.full));

    assert.deepEqual(await render(chart), await render(CHART));
  });
});

describe("under the recorded CRD and RBAC", () => {
  const cluster = useCluster({ install: false });
  const asAdmin = () => ["--kubeconfig", cluster.plane.kubeconfig];
  const recording = new Recording();
  const { replay } = recording;

  before(async () => {
    await cluster.kubectl(`create -f ${fixture("install.jsonl")}`);
    await recording.createTargets(cluster.api, recorded("targets"), recorded("mirrors"));
  });

  /** The recorded policies and sources. With `stored`, also the statuses and mirrors that the first release left. */
  async function seed(t: TestContext, { stored }: { stored: boolean }) {
    for (const namespace of ["default", "shop", "ml"])
      await cluster.api.request("DELETE", `/api/v1/namespaces/${namespace}/events`);
    recording.startAt(NAMES.recordedAt);
    for (const { metadata, spec, status } of replay(recorded("policies"))) {
      const policy = await eventually(() => cluster.policy(t, spec as object, metadata.name));
      if (stored) await cluster.api.patch(policy, { status }, "status");
    }
    await cluster.api.createAll(replay([...recorded("sources"), ...(stored ? recorded("mirrors") : [])]));
  }

  /** Waits until each source has, for each policy and target, the outcome that `explain` was recorded to foresee. */
  async function settled(operator: OperatorProcess, asWritten: RegExp) {
    const keyOf = ({ source, policy, target }: LogLine) =>
      [source?.name, policy, target?.kind, target?.namespace, target?.name].join(" ");
    await eventually(async () => {
      for (const item of recorded<LogLine>("explain-cluster")) {
        const isWritten = item.outcome === "DryRun" && item.policy !== "dry-run";
        const outcomes = operator.logs.flatMap((line) => (keyOf(line) === keyOf(item) ? (line.outcome ?? []) : []));
        assert.ok(
          outcomes.some((outcome) => (isWritten ? asWritten.test(outcome) : outcome === item.outcome)),
          `${keyOf(item)} ended in [${outcomes.join()}], not ${isWritten ? asWritten : item.outcome}`,
        );
      }
      assert.equal(await operator.metric("queue_depth"), 0);
    });
  }

  test("no stored mirror is rewritten, and only the renamed ones are written a second time", async (t) => {
    await seed(t, { stored: true });
    const stored = await cluster.api.mirrors();
    assert.equal(stored.length, recorded("mirrors").length);

    const operator = await cluster.launch(t, { flags: ["--leader-elect"] });
    await settled(operator, /^(Mirrored|Unchanged)$/);
    // SIGTERM lets a write that is under way land.
    assert.equal(await operator.stop(), 0);

    const now = await cluster.api.mirrors();
    const isStored = ({ metadata }: KubeEvent) => stored.some((it) => it.metadata.uid === metadata.uid);
    const messages = (mirrors: KubeEvent[]) => mirrors.map(({ message }) => message).sort();
    const renamed = reworded(stored.filter(isRenamed));
    assert.deepEqual(now.filter(isStored), stored);
    assert.deepEqual(messages(now.filter((mirror) => !isStored(mirror))), messages(renamed));
    assert.equal(operator.logs.filter(({ outcome }) => outcome === "Mirrored").length, renamed.length);
  });

  test("a repeat goes to the stored mirror", async (t) => {
    await seed(t, { stored: true });
    await settled(await cluster.launch(t), /^(Mirrored|Unchanged)$/);
    const stored = await cluster.api.mirrors();

    const source = recorded("sources").find(({ metadata }) => metadata.name === "twin-claim") ?? assert.fail();
    await cluster.api.patch(source, { count: 99 });

    await eventually(async () => assert.ok((await cluster.api.mirrors()).some(({ count }) => count === 99)));
    const uids = (mirrors: KubeEvent[]) => mirrors.map(({ metadata }) => metadata.uid);
    assert.deepEqual(uids(await cluster.api.mirrors()), uids(stored));
  });

  test("the same sources give the same mirrors and statuses", async (t) => {
    await seed(t, { stored: false });

    await settled(await cluster.launch(t), /^(Mirrored|Unchanged)$/);

    const expected = reworded(replay(recorded<KubeEvent>("mirrors")));
    for (const { metadata } of expected.filter(isRenamed)) Reflect.deleteProperty(metadata, "name");
    assertSameItems(await cluster.api.mirrors(), expected);
    for (const policy of recorded("policies")) {
      // Any time and any wording will do.
      const essence = (status: unknown) =>
        JSON.parse(JSON.stringify(status ?? {}), (key, value) => (/Time$|^message$/.test(key) ? "given" : value));
      await eventually(async () =>
        assertKeeps(essence((await cluster.api.get(policy)).status), essence(policy.status), policy.metadata.name),
      );
    }
  });

  test("run takes every flag, and serves the same routes and metrics", async (t) => {
    await seed(t, { stored: false });
    const proxy = await cluster.proxy(t);
    const flags = "--context=local --leader-elect=true --leader-election-namespace=event-mirror --qps=0 --burst=50";
    const operator = await cluster.launch(t, { proxy, flags: [...flags.split(" "), "--resync-interval=1h30m"] });
    await settled(operator, /^(Mirrored|Unchanged)$/);
    // So that the count of restarts has a series.
    proxy.cut();

    const samplesIn = (lines: string[]) =>
      lines.map((line) => ({
        name: /^\w+/.exec(line)?.[0].replace(/_bucket$/, ""),
        labels: Object.fromEntries(Array.from(line.matchAll(/(\w+)="(.*?)"/g), ([, key, value]) => [key, value])),
        value: line.split(" ").at(-1),
      }));
    await eventually(async () => {
      const text = await operator.metrics();
      const samples = samplesIn(text.split("\n"));
      for (const [name, expected] of Object.entries(NAMES.metrics)) {
        const type = new RegExp(`^# TYPE ${name} (\\w+)`, "m").exec(text)?.[1];
        const labels = samples.flatMap((sample) => (sample.name === name ? Object.keys(sample.labels) : []));
        assert.deepEqual({ type, labels: expected.labels.filter((label) => labels.includes(label)) }, expected, name);
      }
      assertKeeps(samples, [
        ...samplesIn(NAMES.series),
        ...NAMES.queueStates.map((state) => ({ name: "event_mirror_queue_depth", labels: { state } })),
        { name: "event_mirror_outcomes_total", labels: { policy: "karpenter", outcome: "Mirrored" } },
      ]);
      assert.deepEqual([await operator.probe("healthz"), await operator.probe("readyz")], [200, 200]);
    });
    assert.match(await cluster.kubectl("get leases -n event-mirror -o name"), /\/event-mirror$/m);
  });

  test("explain and report print the same items", async (t) => {
    await seed(t, { stored: true });

    assertSameItems(await jsonOf("explain", ...asAdmin()), reworded(recorded("explain-cluster")));
    const report = replay(recorded<{ mirror: { namespace: string } }>("report"));
    assertSameItems(await jsonOf("report", "-A", ...asAdmin()), report);
    assertSameItems(
      await jsonOf("report", "-n", "shop", ...asAdmin()),
      report.filter(({ mirror }) => mirror.namespace === "shop"),
    );
  });

  test("today's CRD stores the policies as they were, with the same defaults", async () => {
    const crd = await cluster.api.create(regrouped(parse(read("crds/eventmirrorpolicies.yaml"))));
    assertKeeps(crd.spec.names, (recorded("install")[0]?.spec as { names: object }).names);
    const store = (policy: KubeObject) =>
      eventually(() =>
        cluster.api.request("POST", `${collectionPath(policy)}?dryRun=All&fieldValidation=Strict`, policy),
      );

    for (const policy of recorded("policies"))
      assertKeeps((await store(regrouped(policy))).spec, policy.spec, policy.metadata.name);
    const { spec } = recorded("policies").find(({ metadata }) => metadata.name === "suspended") ?? assert.fail();
    assertKeeps((await store(regrouped(aPolicy("defaults", { suspend: true })))).spec, spec, "defaults");
  });
});

for (const [format, crdFiles] of Object.entries({ "format-2": ["crd-a007743"], "format-3": [] })) {
  describe(`under the CRD and RBAC of ${format}`, () => {
    const cluster = useCluster({ install: false });
    const { caughtUp, holdsOf } = holdsOn(cluster);
    const lines = <T = KubeObject>(name: string) => fixtureLines<T>(`${format}/${name}`);
    const recording = new Recording();

    before(async () => {
      for (const name of [...crdFiles, `${format}/install`])
        await cluster.kubectl(`create -f test/fixtures/${name}.jsonl`);
      const events = lines<KubeEvent>("events");
      recording.startAt(events.find(({ reason }) => reason === "HoldEnded")?.lastTimestamp ?? "");
      await recording.createTargets(cluster.api, lines("targets"), events);
      for (const object of recording.replay([...lines("targets"), ...lines("policies")])) {
        if (object.kind === "EventMirrorPolicy") await eventually(() => cluster.api.create(object));
        if (object.status) await cluster.api.patch(object, { status: object.status }, "status");
      }
      await cluster.api.createAll(recording.replay([...lines("sources"), ...events]));
    });

    test("its policies run, no Event is doubled, only a standing hold is rewritten, and each end is told once", async (t) => {
      const inShop = () => cluster.api.mirrors("shop");
      const ends = async () =>
        (await inShop())
          .filter(({ reason }) => reason === "HoldEnded")
          .map(({ involvedObject: { kind, name }, count }) => `${kind} ${name} x${count}`)
          .sort();
      const isStanding = ({ reason, involvedObject }: KubeEvent) =>
        reason === "WouldHoldNode" || (reason === "HoldingNode" && involvedObject.name === "checkout");
      const stored = await inShop();
      const pdbs = (...names: string[]) => names.map((name) => `PodDisruptionBudget ${name} x1`);

      // This hold ends during the upgrade.
      await cluster.api.delete(aNode("node-search"));
      const operator = await cluster.launch(t, { flags: ["--leader-elect"] });

      for (const source of lines("sources")) await outcomeOf(operator, source, "Unchanged");
      await eventually(async () => assert.deepEqual(await ends(), pdbs("cart", "search")));
      await holdsOf(operator, "shop", stored.some(({ reason }) => reason === "WouldHoldNode") ? 2 : 1);
      for (const policy of lines("policies")) {
        await cluster.readiness(policy, "Active");
        assert.deepEqual((await cluster.api.get(policy)).spec, policy.spec);
      }

      await cluster.api.delete(aNode("node-checkout"));
      const allEnds = ["Deployment checkout x1", ...pdbs("cart", "checkout", "search")];
      await eventually(async () => assert.deepEqual(await ends(), allEnds));
      await caughtUp();
      assert.deepEqual(await ends(), allEnds);
      assert.equal((await inShop()).length, stored.length + 3);
      for (const was of stored) {
        const now = await cluster.api.get(was);
        // Today's wording may replace a standing hold's text, which counts as one more sighting of the same Event.
        const { message, count = 0, lastTimestamp } = now;
        const metadata = { ...now.metadata, uid: was.metadata.uid, labels: was.metadata.labels };
        assert.deepEqual(now, isStanding(was) ? { ...was, metadata, message, count, lastTimestamp } : was);
        assert.ok(count >= (was.count ?? 0));
      }
    });

    test("today's CRD stores its policies as they were", async () => {
      await cluster.api.create(regrouped(parse(read("crds/eventmirrorpolicies.yaml"))));
      for (const policy of regrouped(lines("policies"))) {
        const path = `${collectionPath(policy)}?dryRun=All&fieldValidation=Strict`;
        const { spec } = await eventually(() => cluster.api.request("POST", path, policy));
        assertKeeps(spec, policy.spec, policy.metadata.name);
      }
    });
  });
}
