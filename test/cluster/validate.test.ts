/** `validate` must give the verdict that kubectl, the API server and the operator give between them. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { aPolicy, eventually, useCluster } from "../support/cluster.ts";
import { CASES } from "../support/decide.ts";
import { cli, policyYaml } from "../unit/cli/support.ts";

const cluster = useCluster();

const spec = (text: string) => policyYaml(`spec: ${text}`);
const kinds = (list: string) => spec(`{target: {kinds: [${list}]}}`);
const regex = (text: string, kind = "Pod") => spec(`{find: {patterns: [{kind: ${kind}, regex: '${text}'}]}}`);
const shipped = readdirSync("manifests/policies").filter((file) => file.endsWith(".yaml"));
const ofCases = new Map(CASES.map(({ id, spec }) => [JSON.stringify(spec), id]));

const GOOD: Record<string, string> = {
  ...Object.fromEntries(shipped.map((file) => [file, readFileSync(`manifests/policies/${file}`, "utf8")])),
  ...Object.fromEntries(Array.from(ofCases, ([json, id]) => [id, JSON.stringify(aPolicy("case", JSON.parse(json)))])),
  "podsOnNode with when in place of reasons": spec("{source: {when: 'event.count > 1'}, find: {podsOnNode: {}}}"),
  "an empty list of subjectRefs": spec("{find: {subjectRefs: []}}"),
  "no spec": policyYaml(""),
  "a null spec": spec(""),
  "null fields": spec("{suspend: null, source: {reasons: null, maxAge: ~}, find: {podsOnNode: null}, mirror: null}"),
  "a null label": spec("{target: {selector: {matchLabels: {a: null}}}}"),
  "a name of 63 characters": policyYaml("", "a".repeat(63)),
  "a namespace, which is ignored": policyYaml("  namespace: shop"),
  "a status": policyYaml("status: {observedGeneration: 3}"),
  "YAML 1.1 booleans": spec("{suspend: no, dryRun: On, find: {related: y}}"),
  "strings that look like dates and numbers": spec("{source: {reasons: [2026-03-01, 1:30, e2, 'no']}}"),
  "an anchor and a merge": spec("{target: {selector: &a {matchLabels: {a: b}}, namespaceSelector: {<<: *a}}}"),
  "a field given twice": spec("{dryRun: 5, dryRun: true}"),
  "kinds as kubectl spells them": kinds("svc, deployments.v1.apps, Role, endpoints, ControllerRevision.apps"),
  "a cluster-scoped target while suspended": spec("{suspend: true, target: {kinds: [Node]}}"),
};

const BAD: Record<string, string> = {
  "a name of 64 characters": policyYaml("", "a".repeat(64)),
  "a name in capitals": policyYaml("", "Example"),
  "no name": policyYaml("", ""),
  "a wrong version": spec("{}").replace("v1alpha1", "v1"),
  "a wrong group": spec("{}").replace("eventmirror.dev", "eventmirror.io"),
  "a wrong kind": spec("{}").replace("EventMirrorPolicy", "EventMirrorPolicies"),
  "an unknown field at the top": policyYaml("specs: {}"),
  "an unknown field in metadata": policyYaml("  lables: {a: b}"),
  "an unknown field in the spec": spec("{source: {reason: [A]}}"),
  "an unknown field in a list's item": spec("{find: {patterns: [{regex: '(?P<name>a)', knd: Pod}]}}"),
  "a label that is no label": policyYaml("  labels: {a: b c}"),
  "an annotation that is no string": policyYaml("  annotations: {a: yes}"),
  "an annotation's key that is no key": policyYaml("  annotations: {a b: c}"),
  "a null in a list": spec("{source: {reasons: [null]}}"),
  "a YAML 1.1 boolean for a string": spec("{source: {reasons: [no]}}"),
  "a YAML 1.1 number for a string": spec("{source: {reasons: [1_000]}}"),
  "a quoted boolean": spec("{suspend: 'true'}"),
  "a list for the spec": spec("[]"),
  "no source namespace": spec("{source: {namespaces: []}}"),
  "a wildcard namespace": spec("{source: {namespaces: ['*']}}"),
  "a duration in days": spec("{source: {maxAge: 1d}}"),
  "a maxAge of zero": spec("{source: {maxAge: 0s}}"),
  "an unknown preset": spec("{find: {presets: [karpentr]}}"),
  "podsOnNode without reasons": spec("{find: {podsOnNode: {}}}"),
  "subjectRefs without kinds": spec("{find: {subjectRefs: [spec.claimRef]}}"),
  "a JSONPath in subjectRefs": spec("{source: {kinds: [pv]}, find: {subjectRefs: ['.spec.refs[0]']}}"),
  "a repeatEvery of zero": spec("{mirror: {repeatEvery: 0s}}"),
  "repeatEvery with holds": spec("{holds: {}, mirror: {repeatEvery: 30m}}"),
  "a bare holds": spec("{holds: null}"),
  "an unknown placeholder": spec("{mirror: {message: '{{node}}'}}"),
  "In without values": spec("{target: {selector: {matchExpressions: [{key: a, operator: In}]}}}"),
  "a selector's key that is no key": spec("{target: {selector: {matchLabels: {a b: c}}}}"),
  "a pattern without a name": regex("pod (.+)"),
  "a lookahead, which RE2 lacks": regex("(?=a)(?P<name>a)"),
  "an unclosed group": regex("(?P<name>a"),
  "a bare name of another kind than Pod": regex("(?P<name>a)", "Service"),
  "33 patterns": spec(`{find: {patterns: [${"{regex: '(?P<name>a)'},".repeat(33)}]}}`),
  "Secret as a target": kinds("secrets"),
  "Node as a target": kinds("Pod, Node"),
  "StorageClass as a target": kinds("storageclasses.storage.k8s.io"),
  "ClusterRole as a target": kinds("ClusterRole"),
  "a kind in the wrong group": kinds("Deployment.batch"),
};

/** Forbidden is a verdict on the operator's rights, and not on the policy. */
const SOUND = ["Active", "DryRun", "Suspended", "Forbidden"];

async function verdictOfCluster(policy: string) {
  const applied = await cluster.plane
    .kubectl(["apply", "-o", "name", "-f", "-"], policy)
    .catch((error: unknown) => error);
  if (typeof applied !== "string") return { sound: false, why: String(applied) };

  const stored = aPolicy(applied.trim().replace(/.*\//, ""));
  const { reason, message } = await eventually(async () => {
    const { status } = await cluster.api.get(stored);
    const [condition] = (status as { conditions: [{ reason: string; message: string }] }).conditions;
    return condition;
  });
  await cluster.api.delete(stored);
  return { sound: SOUND.includes(reason), why: `${reason}: ${message}` };
}

test("validate and the cluster agree", async (t) => {
  await (await cluster.launch(t)).ready();
  for (const [sound, policies] of [
    [true, GOOD],
    [false, BAD],
  ] as const) {
    for (const [name, policy] of Object.entries(policies)) {
      await t.test(`${sound ? "good" : "bad"}: ${name}`, async () => {
        const [verdict, { code, stderr }] = await Promise.all([verdictOfCluster(policy), cli("validate -", policy)]);
        assert.equal(verdict.sound, sound, `the cluster says ${verdict.why}`);
        assert.equal(code, sound ? 0 : 2, stderr);
      });
    }
  }
});

// Not in the table, because a recent `kubectl apply` drops the null before the API server can see it.
test("an unknown field is refused even when it is null", async () => {
  const policy = spec("{sorce: null}");
  await assert.rejects(cluster.kubectl("create -f -", policy), /unknown field "spec.sorce"/);
  assert.match((await cli("validate -", policy)).stderr, /^error: .*spec.sorce: is not a field; did you mean source/);
});

test("a bare holds never becomes a policy that mirrors, however it is applied", async (t) => {
  await (await cluster.launch(t)).ready();
  const policy = aPolicy("bare");
  for (const command of ["create", "apply", "apply --server-side"]) {
    await cluster.kubectl(`${command} -f -`, policyYaml("spec:\n  holds:\n", "bare"));
    await cluster.readiness(policy, "InvalidSpec", /^spec.holds: has no value; write holds: {}/);

    await cluster.kubectl(`${command.replace("create", "replace")} -f -`, policyYaml("spec:\n  holds: {}\n", "bare"));
    await cluster.readiness(policy, "Active", /^Telling who holds/);
    await cluster.api.delete(policy);
  }
});

test("validate warns of an interval that outlasts an Event", async () => {
  for (const field of ["holds: {remindEvery", "mirror: {repeatEvery"]) {
    const { code, stderr } = await cli("validate -", spec(`{${field}: 60m}}`));
    assert.equal(code, 0);
    assert.match(stderr, /^warning: .*Every: an Event expires an hour after/);
    assert.equal((await cli("validate -", spec(`{${field}: 59m}}`))).stderr, "");
  }
});
