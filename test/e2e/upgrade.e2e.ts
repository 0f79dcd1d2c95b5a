/** The life of one installation: an earlier release, an upgrade, a rollback, and the earlier chart once more. */
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { checkOutOldRelease, OLD_COMMIT } from "../../scripts/e2e/old-release.ts";
import { ROOT } from "../../scripts/lib/processes.ts";
import { Cluster } from "./support/cluster.ts";
import { Installation } from "./support/installation.ts";
import { Tenant } from "./support/tenant.ts";

const PDB = "PodDisruptionBudget/budget";
const CRD = "crd eventmirrorpolicies.eventmirror.dev";
const overrides = { "node-holds": { holds: { after: "0s" } } };
const OLD_SPEC = { source: { reasons: ["Before"] } };
/** The earlier release has no `repeatEvery`. */
const NEW_SPEC = { source: { reasons: ["After"] }, mirror: { repeatEvery: "10m" } };
const OLD_VALUES = { policies: { overrides, custom: { changed: OLD_SPEC } } };
const NEW_VALUES = { policies: { overrides, custom: { changed: NEW_SPEC, added: NEW_SPEC, plain: OLD_SPEC } } };

const cluster = new Cluster();
const { image, oldImage = "" } = cluster.settings;
const skip = !oldImage && `set E2E_OLD_IMAGE to the image of ${OLD_COMMIT}`;

describe(`an installation of ${OLD_COMMIT}`, { skip }, async () => {
  const { drained } = await cluster.prepareNodes();
  const operator = new Installation(cluster);
  const earlier = { folder: await checkOutOldRelease(), image: oldImage };
  const current = { folder: ROOT, image };
  const [first, second, third] = ["before-upgrade", "after-upgrade", "after-rollback"].map(
    (name) => new Tenant(cluster, name),
  ) as [Tenant, Tenant, Tenant];
  const specOf = async (policy: string) => (await cluster.get(`eventmirrorpolicy ${policy}`)).spec;
  const schema = async () => (await cluster.get(CRD)).spec.versions;
  const eventsOf = async (tenant: Tenant) =>
    (await tenant.events()).map(({ metadata, reason }) => `${reason} ${metadata.name} ${metadata.uid}`).sort();

  /** Reports the tenant's PDB as Karpenter would, and waits until the operator has copied that report. */
  async function reportAsKarpenter(tenant: Tenant, count: number) {
    const { uid } = (await cluster.get(`node ${drained}`)).metadata;
    await cluster.apply({
      apiVersion: "v1",
      kind: "Event",
      metadata: { name: `${drained}.${tenant.namespace}`, namespace: "default" },
      involvedObject: { apiVersion: "v1", kind: "Node", name: drained, uid },
      source: { component: "karpenter" },
      type: "Normal",
      reason: "DisruptionBlocked",
      message: `Cannot disrupt Node: PDB "${tenant.namespace}/budget" prevents pod evictions`,
      count,
      lastTimestamp: new Date().toISOString(),
    });
    await tenant.told(PDB, "DisruptionBlocked");
  }

  /** A new leader goes through what it finds before what happens later, so this also shows that it has caught up. */
  async function holdNode(tenant: Tenant) {
    await tenant.protect({ minAvailable: 1 });
    await tenant.told(PDB, "HoldingNode");
    await tenant.told("Deployment/web", "HoldingNode");
    await reportAsKarpenter(tenant, 1);
    return eventsOf(tenant);
  }

  let toldFirst: string[], toldSecond: string[], newSchema: unknown;

  test("tells a tenant who holds a node", async () => {
    await operator.uninstallAll();
    const deployments = [first, second, third].map(async (tenant) => {
      await tenant.deploy("web", drained);
      await tenant.ready("web");
    });
    await Promise.all([operator.install(earlier, OLD_VALUES), ...deployments]);
    await cluster.kubectl(`cordon ${drained}`);
    toldFirst = await holdNode(first);
    assert.equal(toldFirst.length, 3);
  });

  test("is upgraded with its CRD, and no Event is doubled", async () => {
    const oldSchema = await schema();
    await operator.upgrade(current, NEW_VALUES);
    newSchema = await schema();
    assert.notDeepEqual(newSchema, oldSchema);
    const metadata = { name: "by-hand" };
    await cluster.apply({
      apiVersion: "eventmirror.dev/v1alpha1",
      kind: "EventMirrorPolicy",
      metadata,
      spec: NEW_SPEC,
    });
    for (const name of ["karpenter", "node-holds", "changed", "added", "plain", "by-hand"]) {
      await operator.policyIs(name, "True");
    }

    await reportAsKarpenter(first, 2);
    toldSecond = await holdNode(second);
    assert.deepEqual(await eventsOf(first), toldFirst);
    assert.deepEqual(await operator.failedProbes(), []);
  });

  test("is rolled back as docs/install.md says, and no Event is doubled", async () => {
    const keptSpecs = () => Promise.all(["added", "plain", "by-hand"].map(specOf));
    const before = await keptSpecs();
    await operator.rollBack(earlier);

    assert.deepEqual(await schema(), newSchema);
    assert.deepEqual(await specOf("changed"), await specOf("plain"));
    assert.deepEqual(await keptSpecs(), before);
    for (const name of ["added", "by-hand"]) await operator.policyIs(name, "False", "InvalidSpec");
    for (const name of ["karpenter", "node-holds", "changed", "plain"]) await operator.policyIs(name, "True");
    await cluster.kubectl('patch eventmirrorpolicy added --type=merge -p {"spec":{"mirror":{"repeatEvery":null}}}');
    await operator.policyIs("added", "True");

    await holdNode(third);
    assert.deepEqual([await eventsOf(first), await eventsOf(second)], [toldFirst, toldSecond]);
  });

  test("can be installed again with Helm 4 only with --skip-crds, so stored policies keep their fields", async () => {
    await operator.uninstallChart();
    await assert.rejects(operator.install(earlier, OLD_VALUES), /older than the cluster's.* pass --skip-crds/);
    await operator.install(earlier, OLD_VALUES, "--skip-crds");
    assert.deepEqual(await schema(), newSchema);
    assert.equal((await specOf("by-hand")).mirror.repeatEvery, "10m");
  });
});
