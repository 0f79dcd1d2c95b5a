import assert from "node:assert/strict";
import { test } from "node:test";
import { describeProblem } from "../../../src/api/policy.ts";
import { decide } from "../../../src/mirror/decide.ts";
import { compilePolicy, parseSpec } from "../../../src/policy/compile.ts";
import { decisionsFor, outcomesFor, policyOf, sourceOf } from "../../support/decide.ts";

const outcome = (when: string, fields: object = {}, message = "pod a/x") =>
  outcomesFor(message, { source: { when } }, fields)[0] ?? "not a source";

function problemsOf(spec: object) {
  const parsed = parseSpec(spec);
  const compiled = parsed.ok ? compilePolicy("test", parsed.value) : parsed;
  return compiled.ok ? "" : compiled.problems.map(describeProblem).join();
}

test("when narrows the sources by any field of the Event", () => {
  const fields = {
    metadata: { namespace: "default", name: "e", annotations: { zone: "b" } },
    source: { component: "karpenter", host: "n-1" },
    action: "Drain",
    count: 3,
  };
  for (const when of [
    "event.message.contains('a/x') && event.involvedObject.kind == 'Node'",
    "event.count > 2 && event.action == 'Drain' && event.source.host == 'n-1'",
    "event.metadata.annotations['zone'] in ['a', 'b'] && !('zone' in event.metadata.labels)",
    "event.metadata.labels[?'team'].orValue('none') == 'none'",
    "timestamp(event.lastTimestamp) - timestamp(event.firstTimestamp) < duration('1m')",
    "event.message.matches('(?i)^POD [[:alpha:]]') && matches(event.reason, event.reason)",
  ]) {
    assert.deepEqual([outcome(when, fields), outcome(`!(${when})`, fields)], ["deliver", "not a source"], when);
  }
});

test("the message keeps the prefix of a combined Event", () => {
  const when = "event.message.startsWith('(combined')";
  assert.equal(outcome(when, {}, "(combined from similar events): pod a/x"), "deliver");
});

test("an absent text reads as empty, and has still tells that it is absent", () => {
  assert.equal(outcome("event.action == '' && event.related.name == '' && event.series.count == 0"), "deliver");
  const when = "has(event.related) && has(event.related.name) && has(event.count) && !has(event.eventTime)";
  assert.equal(outcome(when), "not a source");
  assert.equal(outcome(when, { related: { name: "n" }, eventTime: null }), "deliver");
});

test("an expression that does not compile is refused, with the position", () => {
  for (const [when, expected] of [
    ["event.reason ==", /line 1, column 16/],
    ["true &&\n  evnt.reason == ''", /evnt, at line 2, column 3/],
    ["event.mesage == ''", /mesage, at line 1, column \d/],
    ["event.message", /must give a bool, and gives string/],
    ["event.count.matches('1')", /matches takes strings, at line 1/],
    ["event.message.matches('(?=a)')", /not an RE2 expression.*column 23/],
    ["event.message.matches('(a{1000}){5}')", /the pattern /],
    [`'${"a".repeat(1024)}' == ''`, /1024 characters/],
  ] as const) {
    assert.match(problemsOf({ source: { when } }), /^spec\.source\.when: /, when);
    assert.match(problemsOf({ source: { when } }), expected);
  }
  assert.match(problemsOf({ holds: {}, source: { when: "true" } }), /leave source out/);
});

test("an expression that fails on an Event says where", () => {
  const [decision] = decisionsFor("pod a/x", { source: { when: "event.metadata.labels['team'] == 'a'" } });
  assert.ok(decision?.action === "skip" && decision.outcome === "ExpressionFailed");
  assert.match(decision.why ?? "", /^source\.when: No such key: team, at line 1/);
});

test("matches does not backtrack", () => {
  assert.equal(outcome("event.message.matches('(a+)+$')", {}, `${"a".repeat(200)}!`), "not a source");
});

test("a slow expression is stopped, and works again on the next Event", () => {
  const when = "event.message.split(' ').all(a, event.message.split(' ').all(b, a + b != 'no'))";
  const policy = policyOf({ source: { when } });
  const outcomes = (message: string) =>
    decide(sourceOf(message), policy).map((it) => (it.action === "skip" ? it.why : it.action));
  assert.deepEqual(outcomes(`pod a/x ${"y ".repeat(100_000)}`), ["source.when: took over the limit of 250 ms"]);
  assert.deepEqual(outcomes("pod a/x"), ["deliver"]);
});

test("policies with the same expression run it once for a source", (t) => {
  const policies = ["true", "true", "!false"].map((when) => ({
    ...policyOf({ source: { when } }),
    when: t.mock.fn(() => true),
  }));
  const source = sourceOf("pod a/x");
  for (const policy of policies) decide(source, policy);
  assert.deepEqual(
    policies.map(({ when }) => when.mock.callCount()),
    [1, 0, 1],
  );
});
