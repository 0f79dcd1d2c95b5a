/** The ways in that need no `helm install`: a kustomize overlay, a rendered chart, and the files of a release. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test, type TestContext } from "node:test";
import { controlPlaneBinaries, kubernetesVersion } from "../../scripts/lib/binaries.ts";
import { ROOT, run, scratchFolder } from "../../scripts/lib/processes.ts";
import { PROGRAM_VERSION } from "../../src/api/version.ts";
import { anEvent, eventually, useCluster } from "../support/cluster.ts";
import { Helm, objectsIn } from "../support/helm.ts";
import { helmProgram } from "../support/programs.ts";

const cluster = useCluster();
const { file: helmFile, skip: withoutHelm } = await helmProgram(3);
const withoutGuard = kubernetesVersion().startsWith("1.29") && "ValidatingAdmissionPolicy is v1 from Kubernetes 1.30";

const asList = (items: object[]) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
const podOf = (objects: ReturnType<typeof objectsIn>) =>
  objects.find(({ kind }) => kind === "Deployment").spec.template;

/** Builds an overlay that lies outside the repository, with no flag. */
async function overlay(fields: object = {}) {
  const folder = realpathSync(scratchFolder());
  const manifests = path.relative(folder, path.join(ROOT, "manifests"));
  const kustomization = {
    resources: [manifests, `${manifests}/forgery-guard`],
    components: [`${manifests}/datadog`],
    images: [{ name: "event-mirror", newName: "example.invalid/em", newTag: "v2" }],
    ...fields,
  };
  writeFileSync(path.join(folder, "kustomization.yaml"), JSON.stringify(kustomization));
  return objectsIn(await cluster.kubectl(`kustomize ${folder}`));
}

function removeGuardAfter(t: TestContext) {
  t.after(async () => {
    await cluster.kubectl("delete -f manifests/forgery-guard.yaml --ignore-not-found");
    await eventually(() => cluster.api.create(anEvent("")));
  });
}

test("an overlay adds the forgery guard and the Datadog annotations", { skip: withoutGuard }, async (t) => {
  removeGuardAfter(t);

  await cluster.kubectl("apply -f -", asList(await overlay()));

  const { metadata, spec } = podOf([
    JSON.parse(await cluster.kubectl("get deploy event-mirror -n event-mirror -o json")),
  ]);
  const patch = objectsIn(readFileSync("manifests/datadog/annotations.yaml", "utf8"));
  assert.deepEqual(metadata.annotations, podOf(patch).metadata.annotations);
  assert.equal(spec.containers[0].image, "example.invalid/em:v2");
  await eventually(() => assert.rejects(cluster.api.create(anEvent("forged")), /may not write Events/));
});

test("an overlay can move the operator and say whom the guard trusts", { skip: withoutGuard }, async (t) => {
  removeGuardAfter(t);
  t.after(() => cluster.plane.install());
  const operator = "system:serviceaccount:moved:event-mirror";
  const patch = [
    { op: "replace", path: "/spec/matchConditions/0/expression", value: `request.userInfo.username != '${operator}'` },
    { op: "replace", path: "/spec/variables/0/expression", value: "{'mine': ['my-user']}" },
  ];
  const patches = [{ target: { kind: "ValidatingAdmissionPolicy" }, patch: JSON.stringify(patch) }];

  await cluster.kubectl("apply -f -", asList(await overlay({ namespace: "moved", patches })));

  const event = () => anEvent("hello", { source: { component: "mine" } });
  await eventually(() => assert.rejects(cluster.api.create(event()), /may not write Events/));
  assert.match(await cluster.kubectl(`create -f - --as=${operator}`, JSON.stringify(event())), /created/);
});

test("the rendered chart, once applied, differs from what is stored in nothing", { skip: withoutHelm }, async (t) => {
  if (!withoutGuard) removeGuardAfter(t);
  t.after(() => cluster.plane.install());
  const readyMade = readdirSync("manifests/policies").map((file) => path.basename(file, ".yaml"));
  const objects = await new Helm(helmFile).render({
    policies: { readyMade, overrides: { karpenter: { dryRun: true, source: { reasons: [], maxAge: null } } } },
    commonLabels: { team: "platform" },
    extraEnv: [{ name: "EVENT_MIRROR_QPS", value: "50" }],
    forgeryGuard: { enabled: !withoutGuard, actions: ["Warn", "Audit"] },
    networkPolicy: { enabled: true, metricsFrom: [{ podSelector: {} }] },
  });
  assert.equal(objects[0].kind, "CustomResourceDefinition");
  const list = asList(objects);

  await cluster.kubectl("apply -f -", list);

  // Defaults may add to a map. In a custom resource's list they would be a lasting difference, as a list is one value.
  const asGiven = (stored: Record<string, never>, given: unknown): unknown =>
    given?.constructor === Object
      ? Object.fromEntries(Object.entries(given).map(([key, value]) => [key, asGiven(stored[key] as never, value)]))
      : stored;
  const { items } = JSON.parse(await cluster.kubectl("get -o json -f -", list));
  for (const [at, object] of objects.entries()) {
    if (object.kind === "EventMirrorPolicy") assert.deepEqual(asGiven(items[at], object), object);
  }
  assert.equal(await cluster.kubectl("diff -f -", list), "");
  // This reports a conflict where a default was added to a field that is compared as one value.
  assert.equal(await cluster.kubectl("diff --server-side --field-manager=gitops -f -", list), "");
});

async function release(step: string, variables: Record<string, string> = {}) {
  const PATH = [path.dirname(helmFile), await controlPlaneBinaries(), process.env.PATH].join(path.delimiter);
  const OUT = scratchFolder();
  const names = { REGISTRY: "example.invalid", REPOSITORY: "Acme/Mirror", TAG: `v${PROGRAM_VERSION}` };
  return {
    OUT,
    ...(await run("scripts/release.sh", [step], { env: { PATH, HOME: OUT, OUT, ...names, ...variables } })),
  };
}

test("a release's chart and install.yaml name its image, and install.yaml applies", { skip: withoutHelm }, async () => {
  const image = `example.invalid/acme/mirror:${PROGRAM_VERSION}`;

  const { OUT, code, stderr } = await release("package");

  assert.equal(code, 0, stderr);
  const chart = await new Helm(helmFile).run(
    `template ${OUT}/event-mirror-${PROGRAM_VERSION}.tgz --kube-version=1.34.0`,
  );
  assert.equal(podOf(objectsIn(chart)).spec.containers[0].image, image);
  const plain = await cluster.kubectl("kustomize manifests");
  assert.equal(readFileSync(`${OUT}/install.yaml`, "utf8"), plain.replace(/(?<=image: ).*/, image));
  await cluster.kubectl(`apply -f ${OUT}/install.yaml`);
});

test("a tag that is not the version releases nothing", async () => {
  const { OUT, code, stderr } = await release("package", { TAG: "v99.0.0" });

  assert.match(`${code} ${stderr}`, /^2 error: the tag is v99.0.0, and the version is /);
  assert.deepEqual(readdirSync(OUT), []);
});
