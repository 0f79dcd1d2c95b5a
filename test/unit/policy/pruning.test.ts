import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import { READY_REASONS } from "../../../src/api/conditions.ts";
import { FIELDS_ANNOTATION } from "../../../src/api/names.ts";
import { specSchema, statusSchema } from "../../../src/api/policy-schema.ts";
import { lostFields, PRUNABLE_FIELDS, prunableFieldsIn } from "../../../src/policy/pruning.ts";
import { fixtureLines } from "../../support/decide.ts";

function lost(stored: object, listed: string) {
  const annotations = { [FIELDS_ANNOTATION]: listed };
  const metadata = { name: "p", uid: "u", resourceVersion: "1", generation: 1, annotations };
  return lostFields({ metadata, spec: specSchema.parse(stored) });
}

test("each ready-made policy lists the fields that an older CRD could prune", () => {
  for (const file of readdirSync("manifests/policies")) {
    const { metadata, spec } = parse(readFileSync(`manifests/policies/${file}`, "utf8"));
    assert.equal(metadata.annotations?.[FIELDS_ANNOTATION] ?? "", prunableFieldsIn(spec).join(" "), file);
  }
});

test("the prunable fields are exactly those that a released CRD lacks", () => {
  interface Schema {
    properties?: Record<string, Schema>;
    items?: Schema;
  }
  const missing = (today: Schema, older: Schema, path: string): string[] =>
    Object.entries((today.items ?? today).properties ?? {}).flatMap(([key, field]) => {
      const was = (older.items ?? older).properties?.[key];
      return was ? missing(field, was, `${path}.${key}`) : [`${path}.${key}`];
    });
  const crd = parse(readFileSync("crds/eventmirrorpolicies.yaml", "utf8"));
  const specOf = (it: typeof crd) => it.spec.versions[0].schema.openAPIV3Schema.properties.spec;

  const fields = ["format-1/install", "crd-a007743", "format-3/install"].flatMap((name) =>
    missing(specOf(crd), specOf(fixtureLines(name)[0]), "spec"),
  );

  assert.deepEqual(new Set(fields), new Set(PRUNABLE_FIELDS));
});

test("a listed field is lost if it is not stored, and a lost parent stands for its children", () => {
  assert.deepEqual(lost({ holds: { allNodes: false } }, "spec.holds spec.holds.allNodes"), []);
  assert.deepEqual(lost({ holds: {} }, "spec.holds spec.holds.allNodes"), ["spec.holds.allNodes"]);
  assert.deepEqual(lost({}, "spec.holds, spec.holds.allNodes"), ["spec.holds"]);
});

test("a listed field that every CRD has, or that our schema lacks, stops nothing", () => {
  assert.deepEqual(lost({}, "spec.mirror.reason spec.novelty"), []);
});

test("the CRD describes every reason", () => {
  const { description = "" } = statusSchema.shape.conditions.unwrap().element.shape.reason;
  for (const reason of Object.keys(READY_REASONS)) assert.ok(description.includes(reason), reason);
});
