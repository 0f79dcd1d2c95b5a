/** An older CRD prunes the fields that it does not know, and a policy without them mirrors more than it should. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { describe, test, type TestContext } from "node:test";
import { aPolicy, eventually, useCluster } from "../support/cluster.ts";
import { CHART, Helm } from "../support/helm.ts";
import { helmProgram } from "../support/programs.ts";

const FIRST_CRD = JSON.parse(readFileSync("test/fixtures/format-1/install.jsonl", "utf8").split("\n")[0] ?? "");
const WITH_HOLDS = { policies: { readyMade: ["karpenter", "node-holds"] } };

const cluster = useCluster({ install: false });
const specOf = async (name: string) => JSON.parse(await cluster.kubectl(`get emp ${name} -o json`)).spec;
const policyNames = async () => (await cluster.kubectl("get emp -o name")).match(/(?<=\/).+/g) ?? [];
/** A CRD is served a moment after it is stored. */
const served = (spec: object) =>
  eventually(() => cluster.kubectl("create --dry-run=server -f -", JSON.stringify(aPolicy("probe", spec))));

async function firstCrd(t: TestContext) {
  await cluster.api.create(FIRST_CRD);
  t.after(() => cluster.kubectl(`delete crd ${FIRST_CRD.metadata.name}`));
  await served({});
}

test("the first release's CRD prunes holds, and kubectl apply refuses to let it", async (t) => {
  await firstCrd(t);
  const apply = "apply -f manifests/policies/node-holds.yaml";

  await assert.rejects(cluster.kubectl(apply), /unknown field "spec.holds"/);
  await assert.rejects(cluster.kubectl(`${apply} --server-side`), /\.spec\.holds: field not declared in schema/);

  await cluster.kubectl(`${apply} --validate=false`);
  assert.equal((await specOf("node-holds")).holds, undefined);

  await cluster.kubectl("apply -k crds");
  await served({ holds: {} });
  await cluster.kubectl(apply);
  assert.ok((await specOf("node-holds")).holds);
});

for (const major of [3, 4] as const) {
  const { file, skip } = await helmProgram(major);

  describe(`Helm ${major} over the first release's CRD`, { skip }, () => {
    const helm = (command: string, values?: object) => new Helm(file, cluster.plane.kubeconfig).run(command, values);

    /** A release with the default values, which leaves the old CRD as it is. */
    async function installed(t: TestContext) {
      t.after(() => helm("uninstall event-mirror"));
      await firstCrd(t);
      await helm(`install event-mirror ${CHART} --skip-crds`);
    }

    test("upgrades with the default policy, and refuses holds until the command that it gives is run", async (t) => {
      await installed(t);
      assert.match(await helm(`upgrade event-mirror ${CHART}`), /WARNING: the cluster's CRD is not/);

      const refusal = await helm(`upgrade event-mirror ${CHART}`, WITH_HOLDS).catch(String);

      assert.match(refusal, /would drop spec.holds from the policy "node-holds"/);
      assert.deepEqual(await policyNames(), ["karpenter"]);

      const [, apply = ""] = /helm show crds CHART \| kubectl (.*)/.exec(refusal) ?? [];
      await cluster.kubectl(apply, await helm(`show crds ${CHART}`));
      await served({ holds: {} });
      await helm(`upgrade event-mirror ${CHART}`, WITH_HOLDS);
      assert.ok((await specOf("node-holds")).holds);
    });

    test("refuses source.when", async (t) => {
      await installed(t);
      const values = { policies: { custom: { mine: { source: { when: 'event.reason == "Drain"' } } } } };

      await assert.rejects(helm(`upgrade event-mirror ${CHART}`, values), /would drop spec.source.when .* "mine"/);
    });

    test("refuses just those ready-made policies that have a field which the CRD does not know", async (t) => {
      await installed(t);

      for (const file of readdirSync("manifests/policies")) {
        const values = { policies: { readyMade: [path.parse(file).name] } };
        const byServer = await cluster.kubectl(`apply --dry-run=server -f manifests/policies/${file}`).catch(String);
        const byChart = await helm(`upgrade event-mirror ${CHART} --dry-run=server`, values).catch(String);

        assert.equal(byChart.includes("would drop"), byServer.includes("unknown field"), `${byChart}\n${byServer}`);
      }
    });

    test("refuses a first install that has holds in a custom policy", async (t) => {
      await firstCrd(t);
      const values = { policies: { custom: { mine: { holds: {} } } } };

      await assert.rejects(helm(`install event-mirror ${CHART} --skip-crds`, values), /spec.holds .* "mine"/);

      assert.deepEqual(await policyNames(), []);
    });
  });

  test(`Helm ${major} installs holds on a cluster that has no CRD`, { skip }, async (t) => {
    const helm = new Helm(file, cluster.plane.kubeconfig);
    t.after(() => helm.run("uninstall event-mirror"));
    t.after(() => cluster.kubectl(`delete crd ${FIRST_CRD.metadata.name}`));

    // Helm 4 does not wait for its CRD to be served.
    await eventually(() => helm.run(`upgrade --install event-mirror ${CHART}`, WITH_HOLDS));

    assert.ok((await specOf("node-holds")).holds);
  });
}
