import assert from "node:assert/strict";
import { test } from "node:test";
import { decide } from "../../../src/mirror/decide.ts";
import { CASES, decisionsFor, noticesOf, outcomesFor, policyOf, sourceOf, textsFor } from "../../support/decide.ts";

const sorted = (targets: object[]) => targets.map((target) => JSON.stringify(target)).sort();

for (const { id, event, spec, targets } of CASES) {
  test(`case ${id}`, () => {
    const found = noticesOf(event.message, spec, event).map(({ target }) => target);
    assert.deepEqual(sorted(found), sorted(targets));
  });
}

const PRESET_OF: Record<string, string> = {
  karpenter: "karpenter",
  autoscaler: "cluster-autoscaler",
  nth: "kubectl-drain",
};

test("each emitter's preset gets its cases right without help from generic", () => {
  const cases = CASES.filter(({ id }) => id.replace(/-.*/, "") in PRESET_OF);
  assert.ok(cases.length > 50);
  for (const { id, event, spec, targets } of cases) {
    const alone = { ...spec, find: { presets: [PRESET_OF[id.replace(/-.*/, "")]] } };
    assert.deepEqual(sorted(noticesOf(event.message, alone, event).map(({ target }) => target)), sorted(targets), id);
  }
});

/** The wordings that the cases leave out. Each names a/x. */
const WORDINGS = {
  karpenter: [
    ["Pod", "Failed to drain node, pod a/x has do-not-evict annotation"],
    ["PodDisruptionBudget", "pdb a/x prevents pod evictions"],
    ["Pod", "Cannot deprovision machine due to pod a/x has do not evict annotation"],
    ["PodDisruptionBudget", 'Cannot deprovision NodeClaim: PDB "a/x" prevents pod evictions'],
    ["Pod", 'Cannot disrupt Node: Pod "a/x" has do not evict annotation'],
    ["Pod", "Cannot disrupt NodeClaim: not all pods would schedule, a/x => no instance type "],
    ["Pod", "Failed to drain node, eviction does not support multiple PDBs (Pod=a/x)"],
    ["PodDisruptionBudget", "Can't drain node, PDB a/x is blocking evictions"],
    ["PodDisruptionBudget", 'can\'t drain node, PDB "a/x" is blocking evictions'],
  ],
  "cluster-autoscaler": [
    ["Pod", "errors: [failed to forcefully delete unevicted pod a/x (last error: no)]"],
    ["Pod", "returned error: job for a/x is not available: err: not found"],
    ["Pod", "returned error: replication controller for a/x has too few replicas spec: 1 min: 2"],
    ["Pod", "returned error: daemonset for a/x is not present, err: not found"],
    ["Pod", "returned error: error when trying to get daemonset for a/x , err: timeout"],
    ["Pod", "returned error: statefulset for a/x is not available: err: not found"],
  ],
  "kubectl-drain": [
    ["Pod", 'error when waiting for pod "x" in namespace "a" to terminate: global timeout reached: 2m0s'],
    ["Pod", "cannot delete Pods that declare no controller (use --force to override): a/x"],
    ["Pod", "Draining failed: cannot evict all pods: cannot evict pod a/x: timed out"],
  ],
  generic: [
    ...[
      "pod a/x",
      "POD=a/x",
      "Pods: [a/x]",
      'pod: "a/x".',
      "(pod='a/x')",
      "Pod/a/x",
      "on pod a/x...",
      '{"pod":"a/x"}',
    ].map((text) => ["Pod", text]),
    ...["pdb a/x", "PDBs a/x", "poddisruptionbudgets/a/x", "PodDisruptionBudget(s)=[a/x]"].map((text) => [
      "PodDisruptionBudget",
      text,
    ]),
  ],
};

for (const [preset, wordings] of Object.entries(WORDINGS)) {
  test(`${preset} knows the rest of its wordings`, () => {
    for (const [kind, text = ""] of wordings) {
      const found = noticesOf(text, { find: { presets: [preset] } }).map(
        ({ target }) => `${target.kind} ${target.namespace}/${target.name}`,
      );
      assert.deepEqual(found, [`${kind} a/x`], text);
    }
  });
}

test("look-alikes are not references", () => {
  for (const text of [
    "a/x",
    "my-pod a/x",
    "tripod a/x",
    "x.pod a/x",
    "ns/pod a/x",
    "pod kubernetes.io/hostname",
    "pod 10.176.1.0/24",
    "pod a/x/log",
    "pod a/x_y",
    "pod A/X",
    "pod /x",
    "Service a/x",
  ]) {
    assert.deepEqual(outcomesFor(text), ["NoTargetNamed"], text);
  }
});

test("Karpenter's sentence in the tail of another text is no target for its preset", () => {
  for (const text of ['denied: Pdb "a/x" prevents pod evictions', "denied: not all pods would schedule, a/x => no"]) {
    assert.deepEqual(outcomesFor(text, { find: { presets: ["karpenter"] } }), ["NoTargetNamed"]);
  }
});

test("generic reads a plural's list, and any kind in target.kinds", () => {
  assert.deepEqual(textsFor("stuck pods: a/x, b/y and c/z"), {
    "a/x": "stuck pods: a/x",
    "b/y": "stuck pods: b/y",
    "c/z": "stuck pods: c/z",
  });
  assert.deepEqual(Object.keys(textsFor("IP for Service a/x has leaked", { target: { kinds: ["svc"] } })), ["a/x"]);
});

test("generic takes every item of a list that a kind's word leads into", () => {
  for (const text of [
    "Waiting for following pods to finish: [a/x b/y]",
    "pods a/x (2Gi), b/y (1/2 ready)",
    "pods a/x (1/2 ready) or b/y",
    "pods still running [a/x | b/y] for now",
    "2 pod(s) could not be evicted: “a/x”, “b/y”",
    "pods are pending: 0/3 nodes fit pods a/x, b/y",
  ]) {
    assert.deepEqual(Object.keys(textsFor(text, { find: { presets: ["generic"] } })), ["a/x", "b/y"], text);
  }
  assert.deepEqual(
    noticesOf("pods held by pdb: a/x").map(({ target }) => target.kind),
    ["PodDisruptionBudget"],
  );
  for (const text of ["pods without image: a/x", "pod to finish: a/x"]) {
    assert.deepEqual(outcomesFor(text), ["NoTargetNamed"], text);
  }
});

test("a pod that would schedule against a starting node is not at fault, whatever the next one is", () => {
  for (const node of ["a non-initialized node n", "uninitialized nodeclaim/c", "uninitialized nodeclaim/c, node/n"]) {
    const text = `Cannot disrupt Node: not all pods would schedule, a/x => would schedule against ${node} b/y => no zone `;
    assert.deepEqual(outcomesFor(text), ["NotAtFault", "deliver"]);
    assert.deepEqual(textsFor(text), { "b/y": "Cannot disrupt Node: not all pods would schedule, b/y" });
  }
});

test("a bare name asks for the pods on the node, and only where there is a node", () => {
  for (const text of ['error when evicting pod "x": timeout', "pod annotated as not safe to evict present: x"]) {
    assert.deepEqual(outcomesFor(text), ["search"]);
    assert.deepEqual(outcomesFor(text, {}, { involvedObject: { kind: "PersistentVolume", name: "pv" } }), [
      "NoTargetNamed",
    ]);
  }
});

test("a policy admits by every field of source", () => {
  const admits = (source: object, fields: object = {}) => decisionsFor("pod a/x", { source }, fields).length > 0;
  const about = (kind: string, namespace: string, storedIn = namespace) => ({
    metadata: { namespace: storedIn, name: "e" },
    involvedObject: { apiVersion: "apps/v1", kind, namespace, name: "s" },
  });

  assert.ok(
    admits({ reasons: ["Other", "DisruptionBlocked"], components: ["karpenter"], types: ["Normal"], kinds: ["Node"] }),
  );
  assert.ok(admits({ components: ["kyverno"] }, { source: undefined, reportingComponent: "kyverno" }));
  assert.ok(admits({}, about("Deployment", "default")));
  assert.ok(admits({}, about("Node", "kube-system")));
  assert.ok(admits({ kinds: ["Deployment.apps"] }, about("Deployment", "kube-system")));
  for (const source of [
    { reasons: ["Other"] },
    { components: ["kubelet"] },
    { types: ["Warning"] },
    { kinds: ["NodeClaim"] },
    { namespaces: ["other"] },
  ]) {
    assert.ok(!admits(source), JSON.stringify(source));
  }
  assert.ok(!admits({}, about("Pod", "default")));
  assert.ok(!admits({}, about("Deployment", "kube-system")));
  assert.ok(!admits({}, { reportingComponent: "event-mirror" }));
  assert.ok(
    !admits({}, { metadata: { namespace: "default", labels: { "app.kubernetes.io/managed-by": "event-mirror" } } }),
  );
});

test("a subject is never its own target, and related can be turned off", () => {
  const pod = { kind: "Pod", namespace: "a", name: "x" };
  assert.deepEqual(outcomesFor("pod a/x", { source: { kinds: ["Pod"] } }, { involvedObject: pod, related: pod }), [
    "NoTargetNamed",
  ]);
  assert.deepEqual(outcomesFor("", { find: { related: false } }, { related: pod }), ["NoTargetNamed"]);
  assert.deepEqual(outcomesFor("", {}, { related: { ...pod, apiVersion: "other.io/v1" } }), ["KindNotSelected"]);
});

test("the limits are exact", () => {
  const pods = (count: number) => Array.from({ length: count }, (_, n) => `pod a/p${n}`).join(" ");
  assert.equal(noticesOf(pods(1000)).length, 1000);
  assert.deepEqual(outcomesFor(pods(1001)), ["TooManyTargets"]);
  assert.deepEqual(outcomesFor("pod a/x ".padEnd(256 * 1024, "x")), ["deliver"]);
  assert.deepEqual(outcomesFor("pod a/x é".padEnd(256 * 1024, "x")), ["TooLarge"]);
  assert.deepEqual(outcomesFor("x".repeat(2000), { find: { patterns: [{ regex: "(?P<name>x)" }] } }), [
    "TooManyTargets",
  ]);
});

test("a pattern that takes quadratic time is stopped, and works again on the next text", () => {
  const regex = "evict (?P<namespace>[a-z0-9-]+)/(?P<name>[a-z0-9-]+)(.*timeout)?";
  const policy = policyOf({ find: { presets: [], patterns: [{ regex }] } });
  const outcomes = (message: string) =>
    decide(sourceOf(message), policy).map((it) => (it.action === "skip" ? it.outcome : it.action));
  assert.deepEqual(outcomes(`evict a/x ${"y".repeat(240)} `.repeat(999)), ["PatternTooSlow"]);
  assert.deepEqual(outcomes(`evict a/x ${"y".repeat(1000)}`), ["deliver"]);
});

test("source.kinds may be spelt as kubectl spells them, with or without a cluster that serves the kind", () => {
  const admits = (kind: string, involvedObject: object) =>
    decisionsFor("pod a/x", { source: { kinds: [kind] } }, { involvedObject }).length > 0;
  const [node, claim] = [
    { apiVersion: "v1", kind: "Node" },
    { apiVersion: "karpenter.sh/v1", kind: "NodeClaim" },
  ];
  for (const kind of ["nodes", "no", "NODE", "nodes.v1"])
    assert.deepEqual([admits(kind, node), admits(kind, claim)], [true, false], kind);
  for (const kind of ["nodeclaims", "nodeclaims.karpenter.sh"])
    assert.deepEqual([admits(kind, node), admits(kind, claim)], [false, true], kind);
  assert.ok(!admits("nodeclaims.other.io", claim));
});
