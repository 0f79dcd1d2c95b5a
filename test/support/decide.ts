/** Plain values for the pure code. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { anEvent } from "../../scripts/lib/objects.ts";
import { eventSchema, toSource } from "../../src/api/source.ts";
import { compilePolicy, parseSpec } from "../../src/policy/compile.ts";
import { decide } from "../../src/mirror/decide.ts";

export const NOW = Date.parse("2026-03-01T12:00:00Z");

/** `FUZZ_RUNS` and `FUZZ_SEED` make a long run of the same properties. */
export const SEEDED = { seed: Number(process.env.FUZZ_SEED ?? 2026), numRuns: Number(process.env.FUZZ_RUNS ?? 300) };

export function at(seconds: number) {
  return new Date(NOW + seconds * 1000).toISOString();
}

export function policyOf(spec: object = {}) {
  const parsed = parseSpec(spec);
  const compiled = parsed.ok ? compilePolicy("test", parsed.value) : parsed;
  assert.ok(compiled.ok, JSON.stringify(compiled));
  return compiled.value;
}

export function sourceOf(message: string, fields: object = {}) {
  return toSource(eventSchema.parse(anEvent(message, { firstTimestamp: at(0), lastTimestamp: at(0), ...fields })), NOW);
}

/** The namespaces that exist for `decisionsFor`, beside those that a finder sees. */
export const isNamespace = (word: string) => ["shop", "ml", "data", "secret", "sh", "io", "aks"].includes(word);

export function decisionsFor(message: string, spec: object = {}, fields: object = {}) {
  return decide(sourceOf(message, fields), policyOf(spec), { nowMs: NOW, isNamespace });
}

export function noticesOf(...args: Parameters<typeof decisionsFor>) {
  return decisionsFor(...args).filter((decision) => decision.action === "deliver");
}

/** What each target reads, by `namespace/name`. */
export function textsFor(...args: Parameters<typeof decisionsFor>) {
  return Object.fromEntries(
    noticesOf(...args).map(({ target, wording }) => [`${target.namespace}/${target.name}`, wording.text]),
  );
}

export function outcomesFor(...args: Parameters<typeof decisionsFor>) {
  return decisionsFor(...args).map((decision) => (decision.action === "skip" ? decision.outcome : decision.action));
}

export interface Case {
  id: string;
  event: {
    message: string;
    reason: string;
    metadata: { namespace: string };
    involvedObject: { kind: string; name: string };
  };
  spec: { source?: object; find?: object; target?: object };
  targets: { apiVersion: string; kind: string; namespace: string; name: string }[];
  concernsPodsOnNode?: boolean;
  namesWithoutNamespace?: string[];
}

export function fixtureLines<T>(name: string): T[] {
  return readFileSync(new URL(`../fixtures/${name}.jsonl`, import.meta.url), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export const CASES = fixtureLines<Case>("cases");
