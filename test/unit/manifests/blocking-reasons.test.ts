import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { BLOCKING_REASON } from "../../../src/cli/report-blocks.ts";

const read = (file: string) => readFileSync(`manifests/${file}`, "utf8");

test("the alert, the dashboards, the monitor and report agree on which reasons are a block", () => {
  const alternatives = /reason=~"([^"]+)"/.exec(read("prometheus/alerts.yaml"))?.[1] ?? assert.fail("no reasons");
  const reasons = alternatives.split("|");
  const inDatadog = readdirSync("manifests/datadog").flatMap((file) =>
    Array.from(read(`datadog/${file}`).matchAll(/reason IN \(([^)]+)\)/g), ([, list]) => list),
  );

  assert.ok(read("prometheus/grafana-dashboard.json").includes(`"${alternatives}"`));
  assert.deepEqual(new Set(inDatadog), new Set([reasons.join(",").toLowerCase()]));
  for (const reason of reasons) assert.match(reason, BLOCKING_REASON);
  for (const reason of ["SpotInterrupted", "Unconsolidatable"]) assert.doesNotMatch(reason, BLOCKING_REASON);
});

test("NVSentinel's waits are blocks", () => {
  const alerted = /reason=~"([^"]+)"/.exec(read("prometheus/alerts.yaml"))?.[1]?.split("|") ?? [];
  for (const reason of ["AwaitingPodCompletion", "WaitingBeforeForceDelete"]) {
    assert.match(reason, BLOCKING_REASON);
    assert.ok(alerted.includes(reason), reason);
  }
});
