/** What a new leader, which remembers nothing, makes of a warning whose target has no block just now. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { running } from "../../../scripts/lib/nodes.ts";
import { isHoldPolicy } from "../../../src/api/policy.ts";
import { decide } from "../../../src/hold/decide.ts";
import { historiesIn, holdEvent } from "../../../src/hold/events.ts";
import { toBudget } from "../../../src/hold/objects/budget.ts";
import { toPod } from "../../../src/hold/objects/pod.ts";
import { Tenant } from "../../../src/hold/tenant.ts";
import { policyOf } from "../../support/decide.ts";
import { budget, pod } from "./support.ts";

function replicaOf(hash: string, hashLabel: string) {
  const ownerReferences = [
    { apiVersion: "apps/v1", kind: "ReplicaSet", name: `web-${hash}`, uid: hash, controller: true },
  ];
  const labels = { app: "web", [hashLabel]: hash };
  return toPod(pod({ name: `web-${hash}-x`, labels, ownerReferences }, running(600)));
}

function reasonsFor(apiVersion: string, kind: string, revisions: string[], minutesAgo: number) {
  const [policy, nowMs] = [policyOf({ holds: { allNodes: true }, target: { owner: "Top" } }), Date.now()];
  assert.ok(isHoldPolicy(policy));
  const lastMs = nowMs - minutesAgo * 60_000;
  const warning = holdEvent(
    policy.name,
    { apiVersion, kind, namespace: "shop", name: "web", uid: "owner" },
    { reason: "WouldHoldNode", type: "Normal", text: "It would hold a node." },
    { count: 1, firstMs: lastMs, lastMs },
  );
  const hashLabel = `${kind === "Rollout" ? "rollouts-" : ""}pod-template-hash`;
  const tenant = new Tenant({
    ...{ pods: revisions.map((hash) => replicaOf(hash, hashLabel)), nowMs },
    budgets: [toBudget(budget({ pods: 2, desired: 1 }))],
    ...{ replicasOf: () => undefined, isSchedulable: () => true },
  });
  const { writes } = decide({
    ...{ policy, tenant, audience: new Map(), histories: historiesIn([warning], nowMs), memories: new Map() },
    owners: { mayOwn: () => false },
  });
  return writes.map(({ event }) => event.reason);
}

for (const [apiVersion, kind] of [
  ["apps/v1", "Deployment"],
  ["argoproj.io/v1alpha1", "Rollout"],
] as const) {
  test(`a ${kind}'s warning does not end in a rollout, however long, and ends after it`, () => {
    for (const minutesAgo of [10, 59]) {
      assert.deepEqual(reasonsFor(apiVersion, kind, ["old", "new"], minutesAgo), []);
      assert.deepEqual(reasonsFor(apiVersion, kind, ["new"], minutesAgo), ["HoldEnded"]);
    }
  });
}

test("a budget's warning ends though another budget's pods are in a rollout", () => {
  assert.deepEqual(reasonsFor("policy/v1", "PodDisruptionBudget", ["old", "new"], 10), ["HoldEnded"]);
});
