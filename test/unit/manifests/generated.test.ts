import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { LineCounter, parseDocument, type Scalar, type YAMLMap } from "yaml";
import { run } from "../../../scripts/lib/processes.ts";

test("no generated file is stale", async () => {
  const { code, stderr } = await run(process.execPath, ["--import", "tsx", "scripts/generate.ts", "--check"]);

  assert.equal(code, 0, stderr);
});

test("values.yaml has every value of the chart, each under a comment", () => {
  const schema = JSON.parse(readFileSync("manifests/chart/values.schema.json", "utf8"));
  const lines = new LineCounter();
  const text = readFileSync("manifests/chart/values.yaml", "utf8");
  const values = parseDocument(text, { lineCounter: lines });

  const unexplained = (properties: Record<string, { properties?: never }>, path: string[]): string[] =>
    Object.entries(properties).flatMap(([name, field]) => {
      const parent = values.getIn(path) as YAMLMap<Scalar>;
      const start = parent.items.find(({ key }) => key.value === name)?.key.range?.[0];
      if (start && /^ *#/.test(text.split("\n")[lines.linePos(start).line - 2] ?? "")) return [];
      return start !== undefined && field.properties
        ? unexplained(field.properties, [...path, name])
        : [[...path, name].join(".")];
    });

  // These two are for a parent chart.
  assert.deepEqual(unexplained(schema.properties, []), ["global", "enabled"]);
});
