import assert from "node:assert/strict";
import { test } from "node:test";
import { consolidationOf, trialsIn } from "./consolidation-support.ts";

const judged = (file: string) =>
  trialsIn(file).map(({ items, ...trial }) => {
    const use = consolidationOf(items, Date.parse(trial.at)).useOf(trial.node);
    assert.ok(use, trial.name);
    return { ...trial, reason: use.verdict.reason };
  });
const sampled = judged("consolidation.jsonl.gz");
const edges = judged("consolidation-edges.jsonl.gz");

const missedIn = (trials: typeof sampled) =>
  trials.filter(({ then, reason }) => then === "deleted" && reason !== "Underutilized").map(({ name }) => name);

test("no node that Karpenter kept or replaced is Underutilized", () => {
  const kept = [...sampled, ...edges].filter(({ then }) => then !== "deleted");
  assert.ok(kept.length > 140);
  assert.deepEqual(
    kept.filter(({ reason }) => reason === "Underutilized"),
    [],
  );
});

test("every node that Karpenter deleted from the random clusters is Underutilized", () => {
  assert.equal(sampled.filter(({ then }) => then === "deleted").length, 31);
  assert.deepEqual(missedIn(sampled), []);
});

test("each staged trial gets its reason", () => {
  const staged = sampled.filter(({ waitingFor }) => waitingFor);
  assert.equal(staged.length, 11);
  for (const { name, waitingFor, reason } of staged) {
    assert.equal(reason, waitingFor === "Holders" ? "Underutilized" : waitingFor, name);
  }
});

test("of the edge cases that Karpenter deleted, only those are missed in which we choose to say less", () => {
  assert.deepEqual(missedIn(edges).sort(), [
    // Karpenter ignores matchFields, which left the pod Pending.
    "affinity-matchfields-excludes-destination",
    "affinity-matchfields-own-node",
    // It drops a preference or a term for which no pool could launch a node, and keeps only the heaviest preference.
    "affinity-preferred-heaviest-met",
    "affinity-preferred-impossible",
    "affinity-preferred-pool-over-limit",
    "affinity-terms-first-impossible",
    // This depends on prices.
    "balanced-policy-worth-it",
    // It deletes a node that it counts as empty without packing it, which left the pod Pending.
    "costless-pod-does-not-fit",
    // The only room is on a node that is itself due.
    "destination-drifted",
    // It ignores a sidecar's host port, which left the pod Pending.
    "host-port-in-sidecar",
    "pool-not-ready-beside-ready",
    "taint-prefer-no-schedule-everywhere",
  ]);
});
