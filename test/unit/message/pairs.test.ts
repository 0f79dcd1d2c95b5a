/** What no finder understands. `shop`, `ml`, `data`, `secret`, `sh`, `io` and `aks` are namespaces here. */
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { decide } from "../../../src/mirror/decide.ts";
import { noticesOf, outcomesFor, policyOf, SEEDED, sourceOf, textsFor } from "../../support/decide.ts";

const asked = (message: string, spec: object = {}, fields: object = {}) =>
  decide(sourceOf(message, fields), policyOf(spec)).flatMap((it) => (it.action === "ask" ? it.words : []));

test("a bare pair in a namespace that exists is kept from other tenants, and what is left is whole", () => {
  for (const [text = "", expected] of [
    ["pods shop/web (2Gi), secret/plans (3Gi)", "pods shop/web (2Gi)"],
    ["evict pod shop/web or secret/plans", "evict pod shop/web"],
    ["evict pod shop/web | secret/plans", "evict pod shop/web"],
    ["pod shop/web -> secret/plans", "pod shop/web"],
    ["secret/plans blocks pod shop/web", "pod shop/web"],
    ["pod shop/web waits (for pvc secret/plans)", "pod shop/web waits (for pvc [...])"],
    ["pod “shop/web” and “secret/plans”", "pod “shop/web”"],
    ['pods "shop/web", "secret/plans"', 'pods "shop/web"'],
    ["pod shop/web:\\nsecret/plans", "pod shop/web"],
    ["pod shop/web failed.secret/Plans", "pod shop/web failed."],
    ["pod shop/web: GET /api/v1/namespaces/secret/pods/plans", "pod shop/web: GET /api/v1/namespaces/[...]"],
    ["waiting for pods [shop/web secret/plans]", "waiting for pods [shop/web]"],
    ["waiting for pods [secret/plans shop/web]", "waiting for pods [shop/web]"],
    ["slow: secret/plans (like pod shop/web)", "slow: pod shop/web"],
  ]) {
    assert.equal(textsFor(text)["shop/web"], expected, text);
  }
});

test("a cut inside a sentence is marked, and quotes are closed", () => {
  for (const [text = "", expected] of [
    ["pod shop/web conflicts with pvc ml/x", "pod shop/web conflicts with pvc [...]"],
    ["pod shop/web could not be evicted because ml/x is full", "pod shop/web could not be evicted because [...]"],
    ['error: "pod shop/web is held by ml/x"', 'error: "pod shop/web is held by [...]"'],
    ["error: 'pod shop/web can't go, ml/x can'", "error: 'pod shop/web can't go'"],
    ['pod shop/web is held by "ml/x"', "pod shop/web is held by [...]"],
    ["pod shop/web is held by \\u003cml/x\\u003e", "pod shop/web is held by [...]"],
    ["pod shop/web is held by: ml/x", "pod shop/web is held by: [...]"],
    ["pod shop/web->ml/x", "pod shop/web"],
    ["pvc ml/x blocks pod shop/web", "pvc [...] pod shop/web"],
    ["pvc ml/x, pod shop/web", "pvc [...] pod shop/web"],
    ['ml/x said "no" to "it, and pod shop/web" too', "pod shop/web too"],
    [
      "pod shop/web is repelled by taint (taint=ml/gpu=true:NoSchedule); no room",
      "pod shop/web is repelled by taint (taint=[...])",
    ],
    ["pod shop/web needs pod ml/x; pod shop/api is fine", "pod shop/web needs [...] pod shop/api is fine"],
    ["blocked by pod ml/x, pod shop/web", "blocked by pod shop/web"],
    ["pod shop/web is stuck (pdb ml/x)", "pod shop/web is stuck"],
    ["pod shop/web failed: ml/x is full", "pod shop/web failed"],
    ['{"pod":"shop/web","pdb":"ml/x"}', '{"pod":"shop/web"}'],
  ]) {
    assert.equal(textsFor(text)["shop/web"], expected, text);
  }
});

test("a pair is seen through escapes, colours and quotes", () => {
  for (const pair of [
    "\\u003csecret/plans\\u003e",
    "\\u0022secret/plans\\u0022",
    "\\u0022secret\\u0022/\\u0022plans\\u0022",
    "\\x3csecret/plans",
    "\x1b[1msecret/plans",
    "x\x1b[msecret\x1b[0m/plans",
    "\\u001b[1;31msecret/plans",
    'secret/"plans"',
    '"secret"/"plans"',
    '\\"secret\\"/\\"plans\\"',
    "secret\\/plans",
    "secret%2Fplans",
    "%22secret%2fplans%22",
    "namespaces%2Fsecret%2Fplans",
    "Pod-secret/plans",
  ]) {
    const text = textsFor(`pod shop/web is held by ${pair}`)["shop/web"] ?? "";
    assert.match(text, /^pod shop\/web is held by/, pair);
    assert.doesNotMatch(text, /secret|plans/, pair);
  }
});

test("what only looks like a pair stays", () => {
  for (const text of [
    "pod shop/web: 0/3 nodes run linux/amd64",
    "pod shop/web, 0/3 nodes are available",
    "pods shop/web linux/amd64",
    "pod shop/web has karpenter.sh/do-not-disrupt and kubernetes.io/hostname in 10.0.0.0/8",
    "pod shop/web: see https://aka.ms/aks/scheduledevents.",
    "pod shop/web has karpenter.sh\\/do-not-disrupt",
    "pod shop/web is like not-secret/plans",
  ]) {
    assert.deepEqual(textsFor(text), { "shop/web": text });
  }
});

test("podsOnNode shows nobody a text with a bare pair of a tenant's", () => {
  const spec = { source: { reasons: ["DisruptionBlocked"] }, find: { presets: [], podsOnNode: {} } };
  assert.deepEqual(outcomesFor("stuck: [ml/train data/db]", spec), ["TextNamesObject"]);
  assert.deepEqual(outcomesFor("0/3 nodes", spec), ["search"]);
});

test("nothing is worded until the namespaces are known, and only what matters is asked", () => {
  assert.deepEqual(asked("pod a/x needs b/y, c/z and a/w"), ["b", "c"]);
  assert.deepEqual(asked("pod a/x", {}, { reason: "b/y" }), ["b"]);
  assert.deepEqual(asked('Pod has "karpenter.sh/do-not-disrupt" annotation (Pod=a/x)'), []);
  assert.deepEqual(asked("b/y names no target"), []);
  assert.deepEqual(asked("pod a/x needs b/y", { mirror: { message: "{{reason}}" } }), []);
});

test("past the limit on questions, a pair is taken for another tenant's", () => {
  const pairs = Array.from({ length: 17 }, (_, n) => `w${n}/x`);
  const text = `pod shop/web needs ${pairs.join(" ")}`;
  assert.equal(asked(text).length, 16);
  assert.equal(textsFor(text)["shop/web"], text.replace("w16/x", "[...]"));
});

test("past the limit on pairs, nobody reads the rest of the text", () => {
  const textWith = (pairs: number) =>
    textsFor(`Stuck: ${"ml/x ".repeat(pairs)}pod shop/web needs secret/plans`)["shop/web"];
  assert.equal(textWith(4095), "Stuck: pod shop/web needs [...]");
  assert.doesNotMatch(textWith(4096) ?? assert.fail(), /web|plans/);
});

test("a sender that the policy lists keeps its name, whatever namespaces there are", () => {
  const senderUnder = (source: object) =>
    noticesOf("pod a/x", { source }, { source: { component: "ml/pod-controller" } })[0]?.wording.component;
  assert.deepEqual([{ components: ["ml/pod-controller"] }, {}].map(senderUnder), ["ml/pod-controller", "unknown"]);
});

test("of two tenants named in any filler, neither reads the other's name, or half a bracket of a cut text", () => {
  const name = fc.constantFrom("shop/qqshop-1", "shop/qqshop.2", "ml/qqml-1", "ml/qqml.2");
  const filler = fc.oneof(
    fc.constantFrom(
      ...'pod |pods |pods to finish: [|pdb=|pvc | or | and |, |[|]|(|)|“|”|"|/|.| (2Gi), | => |0/3 |\\n'.split("|"),
      " | ",
      "Not all pods would schedule, ",
      "cannot delete Pods: ",
      "failed to evict pod ",
      "pods to reschedule: ",
      "Waiting for following pods to finish: [x] in namespace: [",
    ),
    fc.string({ unit: "binary", maxLength: 6 }),
    fc.string({ maxLength: 6 }),
  );
  // Glued to a letter, a digit or a hyphen, a name would be another name.
  const gap = fc.array(filler, { maxLength: 3 }).map((pieces) => pieces.join("").replace(/(?<=^|[-a-z0-9])$/i, " "));
  const text = fc.array(fc.tuple(gap, name), { minLength: 2, maxLength: 6 }).map((pieces) => pieces.flat().join(""));

  fc.assert(
    fc.property(text, fc.constantFrom("shop", "ml"), (message, namespace) => {
      const notices = noticesOf(message, {}, { related: { kind: "Pod", namespace, name: "reader" }, reason: message });
      assert.ok(notices.length > 0);
      for (const { target, wording } of notices.filter((it) => ["shop", "ml"].includes(it.target.namespace))) {
        assert.doesNotMatch(JSON.stringify(wording), target.namespace === "shop" ? /qqml/ : /qqshop/);
        if (target.name !== "reader" || !message.includes(namespace === "shop" ? "qqml" : "qqshop")) continue;
        assert.equal(wording.text.split("[").length, wording.text.split("]").length, wording.text);
      }
    }),
    SEEDED,
  );
});

test("a kind's word and a hyphen do not hide a namespace", () => {
  for (const word of ["pod", "pods", "pdb", "pvc", "deployment", "ns", "evict-pod", "pod-"]) {
    const texts = textsFor(`pod shop/a waits for ${word}-secret/plans`);
    assert.deepEqual(texts, { "shop/a": "pod shop/a waits for [...]" }, word);
  }
  assert.equal(textsFor("pod shop/a waits for pod-b/y; pod b/z")["shop/a"], "pod shop/a waits for [...]");
  const long = "n".repeat(63);
  assert.deepEqual(asked(`pod a/x needs pod-b/y and deployment-${long}/z`), ["pod-b", long, "b"]);
});

test("a hyphenated word stays if it hides no namespace, or is the reader's own", () => {
  for (const text of ["pod shop/a waits for pod-identity/agent", "pod shop/a waits for pod-shop/b"]) {
    assert.deepEqual(textsFor(text), { "shop/a": text });
  }
  const text = "pod pod-secret/a waits for pod-secret/plans";
  assert.deepEqual(textsFor(text), { "pod-secret/a": text });
});
