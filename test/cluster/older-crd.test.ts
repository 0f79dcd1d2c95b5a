/** An older CRD prunes the fields that it does not know, and a policy without them mirrors more than it should. */
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, test, type TestContext } from "node:test";
import { parse, stringify } from "yaml";
import { collectionPath, type KubeObject } from "../../scripts/lib/api.ts";
import { MAIN } from "../../scripts/lib/operator.ts";
import { output, scratchFolder } from "../../scripts/lib/processes.ts";
import { aPolicy, eventually, useCluster } from "../support/cluster.ts";
import { fixtureLines } from "../support/decide.ts";
import { CHART, Helm } from "../support/helm.ts";
import { helmProgram } from "../support/programs.ts";

const CRD = parse(readFileSync("crds/eventmirrorpolicies.yaml", "utf8"));
const [FIRST_CRD] = fixtureLines<typeof CRD>("format-1/install");
const [SECOND_CRD] = fixtureLines<typeof CRD>("crd-a007743");
const READY_MADE = readdirSync("manifests/policies").map((file) => path.parse(file).name);
const HOLDS = "manifests/policies/node-holds.yaml";
const WITH_HOLDS = { policies: { readyMade: ["karpenter", "node-holds"] } };
const WHEN = { source: { when: "event.reason == 'None'" } };

const cluster = useCluster({ install: false, speed: 3 });
const get = async (what: string) => JSON.parse(await cluster.kubectl(`get ${what} -o json`));
const specOf = async (name: string) => (await get(`emp ${name}`)).spec;
const policyNames = async () => (await cluster.kubectl("get emp -o name")).match(/(?<=\/).+/g) ?? [];
const readiness = (name: string, reason: string) => cluster.readiness(aPolicy(name), reason);
const launch = (t: TestContext) => cluster.launch(t, { kubeconfig: cluster.plane.kubeconfig });
const specSchemaOf = (crd: typeof CRD) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec;

/** A CRD is served a moment after it is stored. */
function served(spec: object, isKnown = true) {
  const probe = () => cluster.kubectl("create --dry-run=server -f -", JSON.stringify(aPolicy("probe", spec)));
  return eventually(async () => (isKnown ? probe() : assert.rejects(probe(), /unknown field/)));
}

async function withCrd(t: TestContext, crd: object) {
  await cluster.api.create(crd as KubeObject);
  t.after(() => cluster.kubectl(`delete crd ${CRD.metadata.name}`));
  await served({});
}

async function replaceCrd(crd: typeof CRD) {
  await cluster.api.patch(CRD, { spec: { versions: crd.spec.versions } });
  await served({ holds: {} }, "holds" in specSchemaOf(crd).properties);
}

test("kubectl refuses to let a field be pruned, unless it is told not to validate", async (t) => {
  await withCrd(t, FIRST_CRD);

  await assert.rejects(cluster.kubectl(`apply -f ${HOLDS}`), /unknown field "spec.holds"/);
  await assert.rejects(cluster.kubectl(`create -f ${HOLDS}`), /unknown field "spec.holds"/);
  await assert.rejects(
    cluster.kubectl(`apply -f ${HOLDS} --server-side --validate=false`),
    /\.spec\.holds: field not declared in schema/,
  );
});

for (const verb of ["apply", "create"]) {
  test(`a policy that loses a field under kubectl ${verb} writes nothing until it is whole`, async (t) => {
    await withCrd(t, FIRST_CRD);
    await cluster.kubectl(`${verb} --validate=false -f ${HOLDS}`);
    await cluster.api.create(aPolicy("whole", { mirror: { reason: "Whole" } }));
    assert.equal((await specOf("node-holds")).holds, undefined);
    const mirrorsOnlyWhole = async () => {
      const pod = await cluster.pod();
      await cluster.block(pod);
      await cluster.mirrorOn(pod, { reason: "Whole" });
    };

    const operator = await launch(t);

    const { status, message } = await readiness("node-holds", "OutdatedCRD");
    assert.equal(status, "False");
    assert.match(message, /dropped spec.holds, /);
    await mirrorsOnlyWhole();
    const explained = await output(process.execPath, [
      MAIN,
      "explain",
      "--kubeconfig",
      cluster.plane.kubeconfig,
      "-ojson",
    ]);
    assert.doesNotMatch(explained, /"policy": ?"node-holds"/);

    // Neither the new CRD nor an edit brings the field back.
    await cluster.kubectl(/\(kubectl (.*?)\)/.exec(message)?.[1] ?? "");
    await served({ holds: {} });
    await cluster.api.patch(aPolicy("node-holds"), { spec: { mirror: { minInterval: "2m" } } });
    await readiness("node-holds", "OutdatedCRD");
    await mirrorsOnlyWhole();
    assert.deepEqual(
      operator.logs.filter(({ policy, outcome }) => policy === "node-holds" && outcome),
      [],
    );

    await cluster.kubectl(`apply -f ${HOLDS}`);
    assert.match((await readiness("node-holds", "Active")).message, /^Telling who holds/);
  });
}

for (const [name, crd] of Object.entries({ first: FIRST_CRD, second: SECOND_CRD })) {
  test(`under the ${name} release's CRD, just the ready-made policies that lose a field stop`, async (t) => {
    await withCrd(t, crd);
    const refusals = await cluster.kubectl("create --dry-run=server -f manifests/policies").catch(String);
    // An older CRD refuses some outright: podsOnNode without reasons, and a state that its holds.states lacks.
    const invalid = ["gpu-faults", ...(crd === SECOND_CRD ? ["node-holds"] : [])];
    const errors = await cluster.kubectl("create --validate=false -f manifests/policies").catch(String);
    assert.deepEqual(errors.match(/(?<=")[-\w]+(?=" is invalid)/g), invalid);
    await launch(t);

    for (const policy of READY_MADE.filter((name) => !invalid.includes(name))) {
      const status = await eventually(async () => (await get(`emp ${policy}`)).status ?? assert.fail("no status"));
      assert.equal(status.conditions[0].reason === "OutdatedCRD", refusals.includes(`/${policy}.yaml`), policy);
    }
  });
}

test("a policy sent just after the CRD is whole, though an open watch still prunes it", async (t) => {
  await withCrd(t, FIRST_CRD);
  await (await launch(t)).ready();
  const policy = parse(readFileSync(HOLDS, "utf8"));

  await cluster.api.patch(CRD, { spec: { versions: CRD.spec.versions } });
  await eventually(() => cluster.api.request("POST", `${collectionPath(policy)}?fieldValidation=Strict`, policy));

  assert.match((await readiness("node-holds", "Active")).message, /^Telling who holds/);
  assert.doesNotMatch(
    await cluster.kubectl(
      `get events --field-selector=involvedObject.uid=${(await get("emp node-holds")).metadata.uid}`,
    ),
    /OutdatedCRD/,
  );
});

test("a CRD that is rolled back stops the policies that it prunes, however they were sent", async (t) => {
  await withCrd(t, CRD);
  const ways = { apply: "apply", create: "create", "server-side": "apply --server-side" };
  for (const [name, command] of Object.entries(ways)) {
    const metadata = { name, annotations: { "eventmirror.dev/fields": "spec.source.when" } };
    await cluster.kubectl(`${command} -f -`, JSON.stringify({ ...aPolicy(name, WHEN), metadata }));
  }

  await replaceCrd(FIRST_CRD);
  await launch(t);

  for (const name of Object.keys(ways)) await readiness(name, "OutdatedCRD");
  // Writing the status has stored them without the field, so today's CRD does not bring it back.
  await replaceCrd(CRD);
  for (const name of Object.keys(ways)) {
    await cluster.api.patch(aPolicy(name), { spec: { dryRun: true } });
    await readiness(name, "OutdatedCRD");
  }

  // The message's advice for a field that was removed on purpose.
  await cluster.kubectl("annotate emp apply eventmirror.dev/fields-");
  await readiness("apply", "DryRun");
});

/** Stands in for the Job controller and the kubelet: runs the chart's hook as its own ServiceAccount. */
async function runHook() {
  const name = "event-mirror-update-crd";
  const job = await eventually(() => get(`job ${name}`), 60_000, 200);
  const { serviceAccountName, containers } = job.spec.template.spec;
  const namespace = await cluster.tenant({ labels: { "pod-security.kubernetes.io/enforce": "restricted" } });
  await cluster.api.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace, name },
    spec: job.spec.template.spec,
  });
  assert.notEqual(job.spec.template.metadata.labels["app.kubernetes.io/name"], "event-mirror");
  const token = await cluster.plane.tokenFor("default", serviceAccountName);
  const args = containers[0].args.map((arg: string) => arg.replaceAll("$$", "$"));
  const env = { KUBECONFIG: cluster.plane.writeKubeconfig({ user: { token } }) };
  await eventually(() => output(process.execPath, [MAIN, ...args], { env }));
  const now = new Date().toISOString();
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
  const status = { startTime: now, completionTime: now, succeeded: 1, conditions };
  await cluster.kubectl(`patch job ${name} --subresource=status --type=merge -p ${JSON.stringify({ status })}`);
}

function chartWith(crd: object) {
  const chart = path.join(scratchFolder(), "chart");
  cpSync(CHART, chart, { recursive: true });
  writeFileSync(path.join(chart, "crds", "eventmirrorpolicies.yaml"), stringify(crd, { version: "1.1" }));
  return chart;
}

/** The objects that the first release's chart gave, with this CRD. */
function olderChart(crd: object) {
  const chart = scratchFolder();
  const objects = fixtureLines<object>("format-1/chart-plain").map((object) => JSON.stringify(object));
  const files = {
    "Chart.yaml": "{apiVersion: v2, name: event-mirror, version: 0.1.0}",
    "crds/crd.yaml": JSON.stringify(crd),
    "objects.txt": objects.join("\n---\n").replaceAll('"namespace":"event-mirror"', '"namespace":"default"'),
    "templates/objects.yaml": '{{ .Files.Get "objects.txt" }}',
  };
  for (const folder of ["crds", "templates"]) mkdirSync(path.join(chart, folder));
  for (const [file, text] of Object.entries(files)) writeFileSync(path.join(chart, file), text);
  return chart;
}

for (const major of [3, 4] as const) {
  const { file, skip } = await helmProgram(major);

  describe(`Helm ${major}`, { skip }, () => {
    const helm = (command: string, values?: object) => new Helm(file, cluster.plane.kubeconfig).run(command, values);
    const withHook = async (command: string, values?: object) =>
      (await Promise.all([helm(command, values), runHook()]))[0];
    const storedSchema = async () => specSchemaOf(await get(`crd ${CRD.metadata.name}`));

    async function installed(t: TestContext, crd: object, chart = olderChart(crd)) {
      t.after(() => helm("uninstall event-mirror --ignore-not-found"));
      t.after(() => cluster.kubectl(`delete crd ${CRD.metadata.name}`));
      // Other tests put an older CRD in place. Before Kubernetes 1.30 there is no guard to delete.
      t.after(() => cluster.kubectl("delete validatingadmissionpolicybinding event-mirror-crd-guard").catch(String));
      // Helm 4 does not wait for its CRD to be served.
      await eventually(() => helm(`upgrade --install event-mirror ${chart}`), 60_000);
    }

    for (const [name, crd] of Object.entries({ first: FIRST_CRD, second: SECOND_CRD })) {
      test(`an upgrade from the ${name} release brings the CRD, which outlasts a rollback and an uninstall`, async (t) => {
        await installed(t, crd);
        const older = await cluster.api.create(aPolicy("older", { dryRun: true }));

        const notes = await withHook(`upgrade event-mirror ${CHART}`, {
          ...WITH_HOLDS,
          networkPolicy: { enabled: true },
        });

        assert.doesNotMatch(notes, /WARNING/);
        assert.deepEqual(await storedSchema(), specSchemaOf(CRD));
        assert.ok((await specOf("node-holds")).holds);
        const left = await cluster.kubectl("get jobs,sa,netpol,clusterroles,clusterrolebindings -o name");
        assert.doesNotMatch(left, /update-crd/);
        assert.doesNotMatch(await helm(`upgrade event-mirror ${CHART} --dry-run=server`), /update-crd/);

        const newer = await cluster.api.create(aPolicy("newer", WHEN));
        await helm("rollback event-mirror 1");
        await helm("uninstall event-mirror");

        assert.deepEqual(await storedSchema(), specSchemaOf(CRD));
        for (const policy of [older, newer]) assert.deepEqual(await cluster.api.get(policy), policy);
      });
    }

    test("the hook pulls its image as the operator does, and asks for no sidecar", async (t) => {
      await installed(t, SECOND_CRD);
      const [name, imagePullSecrets] = [`mine-${major}`, [{ name: "registry" }]];
      const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name }, imagePullSecrets };
      await cluster.kubectl("create -f -", JSON.stringify(account));

      const rendered = await helm(`upgrade event-mirror ${CHART} --dry-run=server -o json`, {
        serviceAccount: { create: false, name },
        podLabels: { "sidecar.istio.io/inject": "true" },
        podAnnotations: { "vault.hashicorp.com/agent-inject": "true" },
      });

      const hooks = JSON.parse(rendered).hooks.map(({ manifest }: { manifest: string }) => parse(manifest));
      const hook = (kind: string) => hooks.find((it: KubeObject) => it.kind === kind);
      assert.deepEqual(hook("ServiceAccount").imagePullSecrets, imagePullSecrets);
      const { metadata, spec } = hook("Job").spec.template;
      assert.deepEqual(metadata.annotations, { "linkerd.io/inject": "disabled" });
      assert.equal(metadata.labels["sidecar.istio.io/inject"], "false");
      // The image of that version has no such command.
      assert.doesNotMatch(spec.containers[0].image, /:0\.1\.0$/);
    });

    test("an install brings the CRD that an earlier release left", async (t) => {
      await installed(t, FIRST_CRD);
      await helm("uninstall event-mirror");

      // Helm 4 updates crds/ itself when it installs.
      await (major === 3 ? withHook : helm)(`install event-mirror ${CHART}`, { policies: { custom: { mine: WHEN } } });

      assert.equal((await specOf("mine")).source.when, WHEN.source.when);
    });

    test("an older chart that is installed after an uninstall takes no field from a stored policy", async (t) => {
      const guards = "validatingadmissionpolicies";
      if (!(await cluster.kubectl("api-resources -o name")).includes(guards)) return t.skip("needs Kubernetes 1.30");
      await installed(t, CRD, CHART);
      const policy = await cluster.api.create(aPolicy("newer", WHEN));
      await helm("uninstall event-mirror");
      const install = `install event-mirror ${olderChart(FIRST_CRD)}`;
      // An admission policy takes effect a moment after it is stored.
      const apply = "apply --server-side --force-conflicts --field-manager=helm --dry-run=server -f -";
      await eventually(() => assert.rejects(cluster.kubectl(apply, JSON.stringify(FIRST_CRD)), /CRD is older/));

      // Helm 3 leaves an existing CRD alone.
      if (major === 4) await assert.rejects(helm(install), /This CRD is older .* pass --skip-crds/);
      await helm(major === 4 ? `${install} --skip-crds` : install);

      assert.deepEqual(await storedSchema(), specSchemaOf(CRD));
      assert.deepEqual(await cluster.api.get(policy), policy);
    });

    test("a rollback restores the custom policies of that revision, and leaves later ones as they are", async (t) => {
      await installed(t, CRD, CHART);
      await helm(`upgrade event-mirror ${CHART}`, { policies: { custom: { earlier: { dryRun: true } } } });
      await helm(`upgrade event-mirror ${CHART}`, { policies: { custom: { earlier: WHEN, later: WHEN } } });

      await helm("rollback event-mirror");

      const { dryRun, source } = await specOf("earlier");
      assert.deepEqual([dryRun, source.when], [true, undefined]);
      assert.equal((await specOf("later")).source.when, WHEN.source.when);
    });

    test("a field to come is brought along, and an older chart does not take it away", async (t) => {
      await installed(t, CRD, CHART);
      const crd = structuredClone(CRD);
      const { properties } = specSchemaOf(crd);
      properties.novelty = { type: "string" };
      properties.find.properties.patterns.items.properties.flags = { type: "string" };
      const newer = chartWith(crd);
      const mine = {
        novelty: "",
        find: { patterns: ["a", "b"].map((it) => ({ regex: `(?P<name>${it})`, flags: "i" })) },
      };
      const upgradeByHand = (policies: object) =>
        helm(`upgrade event-mirror ${newer}`, { crd: { update: false }, policies });

      await assert.rejects(
        upgradeByHand({ custom: { mine } }),
        /would drop spec.find.patterns\[\].flags and spec.novelty from/,
      );
      await assert.rejects(
        upgradeByHand({ overrides: { karpenter: { novelty: "yes" } } }),
        /would drop spec.novelty from the policy "karpenter"/,
      );
      await withHook(`upgrade event-mirror ${newer}`, { policies: { custom: { mine } } });
      const notes = await helm(`upgrade event-mirror ${CHART} --reset-values`);

      assert.match(notes, /has fields that this chart's lacks/);
      const { novelty, find } = await specOf("mine");
      assert.deepEqual([novelty, find.patterns[1].flags], ["", "i"]);
    });

    test("with crd.update off, it refuses a field that would be pruned until the command that it gives is run", async (t) => {
      await installed(t, FIRST_CRD);
      const upgrade = (values: object, flags = "") =>
        helm(`upgrade event-mirror ${CHART}${flags}`, { crd: { update: false }, ...values });
      assert.match(await upgrade({ policies: { readyMade: ["related"] } }), /WARNING: the cluster's CRD is not/);
      await assert.rejects(
        upgrade({ policies: { readyMade: [], custom: { mine: WHEN } } }),
        /would drop spec.source.when .* "mine"/,
      );
      const byServer = await cluster.kubectl("apply --dry-run=server -f manifests/policies").catch(String);
      const whole = READY_MADE.filter((name) => !byServer.includes(`/${name}.yaml`));
      await upgrade({ policies: { readyMade: whole } }, " --dry-run=server");

      const refusal = await upgrade(WITH_HOLDS).catch(String);

      assert.match(refusal, /would drop spec.mirror.repeatEvery from the policy "karpenter"/);
      assert.deepEqual(await policyNames(), ["related"]);

      const [, apply = ""] = /helm show crds CHART \| kubectl (.*)/.exec(refusal) ?? [];
      await cluster.kubectl(apply, await helm(`show crds ${CHART}`));
      await served({ holds: {} });
      assert.doesNotMatch(await upgrade(WITH_HOLDS), /WARNING/);
      assert.ok((await specOf("node-holds")).holds);
    });

    test("with crd.update off, it names a state that the CRD would refuse", async (t) => {
      await installed(t, SECOND_CRD);

      await assert.rejects(
        helm(`upgrade event-mirror ${CHART}`, { crd: { update: false }, policies: { readyMade: ["node-holds"] } }),
        /would refuse the state Underutilized in the policy "node-holds"/,
      );
    });

    test("a rendered chart has no hook, and its policies stop if they are pruned", async (t) => {
      await withCrd(t, FIRST_CRD);
      const objects = await new Helm(file).render({
        policies: { ...WITH_HOLDS.policies, custom: { mine: WHEN, whole: {} } },
      });
      assert.doesNotMatch(JSON.stringify(objects), /helm.sh\/hook/);
      const items = objects.filter(({ kind }) => kind === "EventMirrorPolicy");

      await cluster.kubectl("create --validate=false -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
      await launch(t);

      await readiness("whole", "Active");
      for (const name of ["karpenter", "node-holds", "mine"]) await readiness(name, "OutdatedCRD");
    });

    test("an upgrade with --no-hooks lets no pruned policy run", async (t) => {
      await installed(t, FIRST_CRD);
      const upgrade = helm(`upgrade event-mirror ${CHART} --no-hooks`, WITH_HOLDS);
      // Helm 4 applies on the server's side.
      if (major === 4) return assert.rejects(upgrade, /holds: field not declared/);
      await upgrade;
      await launch(t);

      await readiness("node-holds", "OutdatedCRD");
    });

    test("holds install on a cluster that has no CRD", async (t) => {
      t.after(() => helm("uninstall event-mirror"));
      t.after(() => cluster.kubectl(`delete crd ${CRD.metadata.name}`));

      await eventually(() => helm(`upgrade --install event-mirror ${CHART}`, WITH_HOLDS), 60_000);

      assert.ok((await specOf("node-holds")).holds);
    });
  });
}
