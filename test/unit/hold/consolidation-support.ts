import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { SAVED_KINDS, SavedObjects } from "../../../src/cli/holds/saved-objects.ts";
import { Consolidation } from "../../../src/hold/assess/consolidation/consolidation.ts";

export interface Trial {
  name: string;
  at: string;
  node: string;
  then: "deleted" | "replaced" | "stayed";
  waitingFor?: string;
  items: { kind: string }[];
}

export function trialsIn(file: string) {
  const lines = gunzipSync(readFileSync(new URL(`../../fixtures/${file}`, import.meta.url))).toString();
  return lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line) as Trial);
}

export function consolidationOf(items: { kind: string }[], nowMs: number, drainer?: "cluster-autoscaler") {
  const saved = new SavedObjects(nowMs);
  for (const item of items) if (item.kind in SAVED_KINDS) saved.add(item);
  return new Consolidation(saved.toSnapshot().cluster, { drainer, expiringWithinMs: 86_400_000 }, nowMs);
}
