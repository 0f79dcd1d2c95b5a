import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { decide } from "../../../src/mirror/decide.ts";
import { stateOf } from "../../../src/mirror/merge.ts";
import { eventName } from "../../../src/events/name.ts";
import { NOW, outcomesFor, policyOf, SEEDED, noticesOf, sourceOf, textsFor } from "../../support/decide.ts";

const DRAIN = "There was a problem while trying to cordon and drain the node: ";
const AUTOSCALER = "Failed to drain node /n, due to following errors: ";

/** Each emitter's list: how it prints one entry, and how it prints them all. */
const LISTS: Record<string, [(ns: string, name: string) => string, (entries: string[]) => string, string]> = {
  karpenter: [
    (ns, name) => `${ns}/${name}`,
    (all) =>
      `Not all pods would schedule, ${all.map((pod) => `${pod} => no zone (for ${pod}`).join(" ")}  and 0 other(s)`,
    "Not all pods would schedule, ",
  ],
  evictions: [
    (ns, name) => `failed to evict pod ${ns}/${name} within allowed timeout (last error: no)`,
    (all) => `${AUTOSCALER}[${all.join(" ")}]`,
    AUTOSCALER,
  ],
  reschedule: [
    (ns, name) => `${ns}/${name}`,
    (all) => `Scale-down: pods to reschedule: ${all.join(",")}`,
    "Scale-down: pods to reschedule: ",
  ],
  drain: [
    (ns, name) => `error when evicting pods/"${name}" -n "${ns}": timeout`,
    (all) => DRAIN + (all.length > 1 ? `[${all.join(", ")}]` : all.join("")),
    DRAIN,
  ],
  refusal: [
    (ns, name) => `${ns}/${name}`,
    (all) => `${DRAIN}cannot delete Pods with local storage (use --x): ${all.join(", ")}`,
    `${DRAIN}cannot delete Pods with local storage (use --x): `,
  ],
};

for (const [name, [entry, list, leadIn]] of Object.entries(LISTS)) {
  test(`${name}: each pod reads the lead-in and its own entry, whatever else is listed and in any order`, () => {
    const pods = [
      ["a", "x"],
      ["a", "y"],
      ["b", "x"],
      ["c", "z.1"],
    ] as const;
    fc.assert(
      fc.property(fc.shuffledSubarray([...pods], { minLength: 1 }), (listed) => {
        const expected = Object.fromEntries(listed.map(([ns, pod]) => [`${ns}/${pod}`, leadIn + entry(ns, pod)]));
        assert.deepEqual(textsFor(list(listed.map(([ns, pod]) => entry(ns, pod)))), expected);
      }),
      SEEDED,
    );
  });
}

test("a drain's mixed errors are told apart", () => {
  const text = `${DRAIN}[cannot delete bare Pods: a/x, b/y, error when evicting pods/"z" -n "c": no, cannot delete other Pods: d/w]`;
  assert.deepEqual(textsFor(text), {
    "a/x": `${DRAIN}cannot delete bare Pods: a/x`,
    "b/y": `${DRAIN}cannot delete bare Pods: b/y`,
    "c/z": `${DRAIN}error when evicting pods/"z" -n "c": no`,
    "d/w": `${DRAIN}cannot delete other Pods: d/w`,
  });
});

test("the multiple-PDB sentence stays whole", () => {
  const text = "Eviction does not support multiple PDBs (PodDisruptionBudget(s)=[a/x a/y])";
  assert.deepEqual(textsFor(text), { "a/x": text, "a/y": text });
});

test("any other text keeps its lead-in and this namespace's parts", () => {
  assert.deepEqual(textsFor("Stuck: pod a/x is slow; pdb b/y is full; pod a/z is fine"), {
    "a/x": "Stuck: pod a/x is slow; pod a/z is fine",
    "a/z": "Stuck: pod a/x is slow; pod a/z is fine",
    "b/y": "Stuck: pdb b/y is full",
  });
});

test("references count for the cut whichever finder chose the target", () => {
  const related = { kind: "Pod", namespace: "a", name: "x" };
  const spec = {
    find: { presets: [], patterns: [{ kind: "Service", regex: "svc (?P<name>\\w+) in (?P<namespace>\\w+)" }] },
  };
  for (const foreign of [
    "pdb b/y",
    "svc y in b",
    "Deployment b/y",
    "b/y is not replicated",
    'error when evicting pod "y"',
    "b/y => no",
  ]) {
    assert.deepEqual(
      textsFor(`Blocked by ${foreign} for now`, spec, { related }),
      { "a/x": "Blocked by [...]" },
      foreign,
    );
  }
  assert.deepEqual(
    textsFor("Widget b/y needs pod a/x", {}, { related: { kind: "Widget", namespace: "b", name: "y" } }),
    { "a/x": "Widget [...] pod a/x" },
  );
  assert.deepEqual(textsFor("pod a/x, b/y failed"), { "a/x": "pod a/x" });
});

test("a subject in another namespace gives only its kind", () => {
  const about = (namespace: string) => ({
    involvedObject: { apiVersion: "v1", kind: "ConfigMap", namespace, name: "status" },
  });
  const shown = (fields: object) =>
    noticesOf("pod a/x", {}, fields)
      .map(stateOf)
      .map(({ message, subject }) => [message, subject.name]);

  assert.deepEqual(shown(about("b")), [["pod a/x [ConfigMap]", ""]]);
  assert.deepEqual(shown(about("a")), [["pod a/x [ConfigMap status]", "status"]]);
  assert.deepEqual(shown({ involvedObject: { kind: "Node", namespace: "b", name: "n" } }), [["pod a/x [Node n]", "n"]]);
});

test("podsOnNode yields nothing for a text that names an object, unless the template leaves the text out", () => {
  const spec = { source: { reasons: ["DisruptionBlocked"] }, find: { presets: [], podsOnNode: {} } };
  assert.deepEqual(outcomesFor("all pods go", spec), ["search"]);
  assert.deepEqual(outcomesFor("pod a/x stays", spec), ["TextNamesObject"]);
  assert.deepEqual(outcomesFor("pod a/x stays", { ...spec, mirror: { message: "{{reason}}" } }), ["search"]);
});

test("a template is filled once, so an Event's text stays text", () => {
  const mirror = {
    message: "{{ reason }} on {{target.kind}} {{target.namespace}}/{{target.name}}: {{message}}",
    type: "Warning",
    reason: "Mine",
  };
  const [notice] = noticesOf("{{target.name}} $& pod a/x", { mirror });
  assert.equal(notice?.wording.text, "DisruptionBlocked on Pod a/x: {{target.name}} $& pod a/x");
  assert.deepEqual([notice?.wording.type, notice?.wording.reason], ["Warning", "Mine"]);
});

/** Every name holds its tenant's mark, so that a leak shows whatever form it takes. */
const TENANTS = ["qqa", "qqb", "qqc"];
const FORMS: ((ns: string, name: string) => string)[] = [
  ...Object.values(LISTS)
    .map(
      ([entry, list]) =>
        (ns: string, name: string) =>
          list([entry(ns, name)]),
    )
    .filter((_, at) => at !== 2),
  (ns, name) => `pod ${ns}/${name}`,
  (ns, name) => `(PodDisruptionBudget=[${ns}/${name}])`,
  (ns, name) => `Pdb "${ns}/${name}" prevents pod evictions`,
  (ns, name) => `Pod\n${ns}/${name}`,
  (ns, name) => `Service ${ns}/${name}`,
  (ns, name) => `${ns}/${name} => no`,
  (ns, name) => `job for ${ns}/${name} is not available`,
  (ns, name) => `error when waiting for pod "${name}" in namespace "${ns}" to terminate`,
  (_, name) => `error when evicting pod "${name}"`,
  (ns, name) => `victim:${name} in:${ns}`,
];
const reference = fc
  .tuple(fc.constantFrom(...FORMS), fc.constantFrom(...TENANTS), fc.constantFrom("-1", "-2", `-${"n".repeat(240)}.x`))
  .map(([form, tenant, suffix]) => form(`${tenant}-ns`, tenant + suffix));
const filler = fc.oneof(
  fc.constantFrom(
    "pod",
    "pods [",
    "]",
    ",",
    "and 3 other(s)",
    "cannot delete it:",
    "Node",
    "=>",
    '"',
    "{{message}}",
    "é😀".repeat(150),
    "\u001b[0m",
  ),
  fc.string({ unit: "binary", maxLength: 12 }),
);
const text = fc.array(fc.oneof(reference, filler), { maxLength: 12 }).map((pieces) => pieces.join(" "));
const template = fc.array(
  fc.constantFrom("{{message}}", "{{reason}}", "{{target.name}}", "} ", "\n", "é".repeat(100)),
  { minLength: 1, maxLength: 6 },
);

test("no mirror holds another namespace's reference, and every mirror's name and size are valid", () => {
  const patterns = [{ regex: "victim:(?P<name>\\S+) in:(?P<namespace>\\S+)" }];
  let checked = 0;
  fc.assert(
    fc.property(text, text, template, fc.constantFrom(...TENANTS), (message, field, pieces, tenant) => {
      const policy = policyOf({ find: { patterns }, mirror: { message: pieces.join("") } });
      const source = sourceOf(message, {
        reason: field,
        type: field,
        source: { component: field },
        involvedObject: { kind: "Node", name: field, uid: field, apiVersion: field },
        related: { kind: "Pod", namespace: `${tenant}-ns`, name: `${tenant}-related` },
      });
      const decisions = decide(source, policy, { nowMs: NOW, isNamespace: (word) => word.endsWith("-ns") });
      assert.ok(decisions.length > 0);

      for (const notice of decisions.filter((decision) => decision.action === "deliver")) {
        const state = stateOf(notice);
        const { target, wording } = notice;
        const name = eventName({ name: target.name, uid: "uid" }, wording.identity);
        const others = TENANTS.filter((other) => !target.namespace.startsWith(other));
        assert.doesNotMatch(JSON.stringify([name, state, wording]), new RegExp(`(${others.join("|")})-`));

        assert.match(name, /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/);
        assert.ok(name.length <= 253);
        assert.ok(Buffer.byteLength(wording.text) <= 700 && Buffer.byteLength(state.message) <= 1024);
        assert.doesNotMatch(
          state.message + wording.reason + wording.component + wording.type,
          /[\p{Cc}\p{Surrogate}]/u,
        );
        checked++;
      }
    }),
    SEEDED,
  );
  assert.ok(checked >= SEEDED.numRuns);
});

test("a text is cut between characters", () => {
  assert.deepEqual(textsFor(`pod a/x ${"😀".repeat(200)}`), { "a/x": `pod a/x ${"😀".repeat(173)}` });
  assert.deepEqual(textsFor(`pod a/xy ${"😀".repeat(200)}`), { "a/xy": `pod a/xy ${"😀".repeat(172)}` });
});

test("generic tells the items of a list apart, however they are spaced or written", () => {
  assert.deepEqual(textsFor("evicted pod/a/x, pod/b/y pdb/c/z"), {
    "a/x": "evicted pod/a/x",
    "b/y": "evicted pod/b/y",
    "c/z": "evicted pdb/c/z",
  });
  for (const list of ["pods:\n  a/x\n  b/y", "pods: a/x,\n b/y", "pods: a/x, machine/db, b/y"]) {
    const texts = textsFor(list);
    assert.match(texts["a/x"] ?? "", /^pods: +a\/x$/);
    assert.match(texts["b/y"] ?? "", /^pods: +b\/y$/);
  }
  assert.deepEqual(textsFor("pod a/x, node/n is full"), { "a/x": "pod a/x, node/n is full" });
});

test("each item of a bracketed list reads the lead-in, itself and the tail, however the list shrinks", () => {
  const text = (pods: string[]) =>
    `drain blocked by non-interrupt pods [${pods.join(", ")}] for package [tuning:1.0.0] from [nodewright:base]`;
  fc.assert(
    fc.property(fc.shuffledSubarray(["data/db", "ml/train", "ml/eval", "shop/web"], { minLength: 1 }), (pods) => {
      assert.deepEqual(textsFor(text(pods)), Object.fromEntries(pods.map((pod) => [pod, text([pod])])));
    }),
    SEEDED,
  );
  assert.deepEqual(textsFor('pods ["a/x" (2Gi), "b/y" (3Gi) and 2 more] wait for secret/plans to end'), {
    "a/x": 'pods ["a/x" (2Gi)] wait for [...]',
    "b/y": 'pods ["b/y" (3Gi)] wait for [...]',
  });
});

test("generic reads lists with remarks, counts, a node's name or bullets", () => {
  const lists: [string, (...items: string[]) => string, (pod: string) => string][] = [
    ["angles", (...all) => `pods ${all.join(", ")}`, (pod) => `<${pod}>`],
    ["values", (...all) => `pods ${all.join(", ")}`, (pod) => `${pod}: 2Gi`],
    ["brackets", (...all) => `pods ${all.join(", ")}`, (pod) => `${pod} [2Gi]`],
    ["a node in a remark", (...all) => `pods ${all.join(", ")}`, (pod) => `${pod} (2Gi, node/x)`],
    ["a count", (...all) => `pods remaining (2): ${all.join(", ")}`, String],
    ["a node", (...all) => `Waiting for 2 pods on node ip-10-0-0-1.ec2.internal: [${all.join(" ")}]`, String],
    ["bullets", (...all) => `pods:${all.join("")}`, (pod) => `\n- ${pod}`],
    ["stars", (...all) => `pods to finish:${all.join("")}`, (pod) => `\n* ${pod}`],
  ];
  const pods = ["shop/web", "ml/train", "data/db"];
  for (const [name, list, item] of lists) {
    const expected = Object.fromEntries(pods.map((pod) => [pod, list(item(pod)).replace("\n", " ")]));
    assert.deepEqual(textsFor(list(...pods.map(item))), expected, name);
  }
});

test("generic does not take the next clause for an item", () => {
  for (const text of [
    "pods shop/web: failed, ml/train is fine",
    "pods shop/web: failed, ml/train: not to blame",
    "pods shop/web - ml/train is fine",
    "pods shop/web (see secret/plans), ml/train",
    "pod shop/web: 2Gi, ml/train: 3Gi",
    "pod shop/web cannot list pods on node n-1: i/o timeout",
    "pod shop/web and pods on node n-1 need pvc: ml/train",
  ]) {
    assert.deepEqual(Object.keys(textsFor(text)), ["shop/web"], text);
  }
});

test("cleaning never turns a sender into a trusted one", () => {
  const senderOf = (component: string) => noticesOf("pod a/x", {}, { source: { component } })[0]?.wording.component;
  assert.deepEqual(["karpenter ", "karpenter\0", "karpenter pod b/y"].map(senderOf), ["unknown", "unknown", "unknown"]);
  assert.deepEqual(["virtual kubelet", "node/pod-controller"].map(senderOf), [
    "virtual kubelet",
    "node/pod-controller",
  ]);
});

test("a reason too long to read whole is left out", () => {
  const reason = `pod b/${"y".repeat(200)} ${"x ".repeat(400)} pod a/x c/z => no`;
  assert.equal(noticesOf("pod a/x", {}, { reason })[0]?.wording.reason, "Unknown");
});

test("a mirror bears the sender that the policy admitted", () => {
  const fields = { source: { component: "eks-auto-mode/compute" }, reportingComponent: "draino" };
  const senderUnder = (components: string[]) =>
    noticesOf("pod a/x", { source: { components } }, fields)[0]?.wording.component;
  assert.equal(senderUnder(["draino"]), "draino");
  assert.equal(senderUnder(["draino", "eks-auto-mode/compute"]), "eks-auto-mode/compute");
  assert.equal(senderUnder([]), "eks-auto-mode/compute");
});
