import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { ObjectSerializer } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/models/ObjectSerializer.js";
import { parse } from "yaml";
import { HOLD_REASONS } from "../../../src/api/mirror.ts";

const MODELS = {
  "long-hold-monitor": "Monitor",
  "deadline-near-monitor": "Monitor",
  "long-wait-monitor": "Monitor",
  "tenant-dashboard": "Dashboard",
  "platform-dashboard": "Dashboard",
  "long-block-monitor": "Monitor",
};
const textOf = (name: string) => readFileSync(`manifests/datadog/${name}.json`, "utf8");

/** The client forgives much, for the sake of newer servers: it sets aside what it does not know. We forgive nothing. */
function faultsIn(value: unknown, at = ""): string[] {
  if (typeof value !== "object" || value === null) return [];
  if ("_data" in value) return [`${at} fits no model`];
  return Object.entries(value).flatMap(([key, inner]) =>
    key === "additionalProperties"
      ? Object.keys(inner).map((field) => `${at}.${field} is unknown`)
      : faultsIn(inner, `${at}.${key}`),
  );
}

function check(text: string, model: string) {
  assert.deepEqual(faultsIn(ObjectSerializer.deserialize(JSON.parse(text), model)), []);
}

function valuesOf(text: string, key: string) {
  const values: string[] = [];
  JSON.parse(text, (name, value) => {
    if (name === key && typeof value === "string") values.push(value);
    return value;
  });
  return values;
}

for (const [name, model] of Object.entries(MODELS)) {
  test(`${name}.json is a ${model} to Datadog's own client`, () => check(textOf(name), model));
}

test("that check refuses a wrong field, type or word, and a missing field", () => {
  for (const [name, right, wrong] of [
    ["tenant-dashboard", '"event_stream"', '"events_stream"'],
    ["tenant-dashboard", '"query_string"', '"query_text"'],
    ["tenant-dashboard", '"prefix"', '"prefx"'],
    ["platform-dashboard", '"show_legend"', '"legend"'],
    ["platform-dashboard", '"layout_type": "ordered",', ""],
    ["long-block-monitor", '"query alert"', '"metrics alert"'],
    ["long-block-monitor", '"critical": 14400', '"critical": "high"'],
  ] as const) {
    assert.throws(() => check(textOf(name).replace(right, wrong), MODELS[name]), wrong || `without ${right}`);
  }
});

test("every query reads a metric that the annotations collect", () => {
  const { annotations } = parse(readFileSync("manifests/datadog/annotations.yaml", "utf8")).spec.template.metadata;
  const [instance] = JSON.parse(annotations["ad.datadoghq.com/event-mirror.checks"]).openmetrics.instances;
  const collected = instance.metrics.map(
    (entry: string | Record<string, { name: string }>) =>
      `${instance.namespace}.${typeof entry === "string" ? entry : Object.values(entry)[0]?.name}`,
  );

  const queries = Object.keys(MODELS).flatMap((name) => valuesOf(textOf(name), "query"));

  // The agent adds .count to a counter, and .count and .sum to a histogram.
  const used = queries.flatMap((query) =>
    Array.from(query.matchAll(/:([\w.]+?)(\.count|\.sum)?\{/g), ([, name]) => name),
  );
  assert.deepEqual(new Set(used), new Set(collected));
});

test("every query of the tenant dashboard is held to the kube_namespace variable", () => {
  const text = textOf("tenant-dashboard");
  const queries = [...valuesOf(text, "query"), ...valuesOf(text, "query_string")];

  assert.ok(valuesOf(text, "prefix").includes("kube_namespace"));
  assert.deepEqual(new Set(queries.map((query) => query.includes("$kube_namespace"))), new Set([true]));
});

test("the tenant's dashboard lists our own Events apart from the copies", () => {
  const [own = "", copies = ""] = valuesOf(textOf("tenant-dashboard"), "query_string");

  for (const reason of HOLD_REASONS) assert.ok(own.includes(`"${reason}"`) && copies.includes(` -"${reason}"`), reason);
  assert.doesNotMatch(own, /DisruptionBlocked|reporting_controller/);
});

test("a monitor's query and options have one threshold", () => {
  for (const name of Object.keys(MODELS).filter((name) => name.endsWith("-monitor"))) {
    const { query, options } = JSON.parse(textOf(name));

    assert.ok(query.endsWith(` > ${options.thresholds.critical}`), name);
  }
});

test("a monitor compares one metric with one threshold, and waits for no full window", () => {
  for (const name of Object.keys(MODELS).filter((name) => name.endsWith("-monitor"))) {
    const { query, options } = JSON.parse(textOf(name));

    assert.match(query, /^max\(last_\d+m\):max:[\w.]+\{[^{}]+\} by \{[\w,]+\} > -?\d+$/);
    assert.equal(options.require_full_window, false, name);
  }
});

test("no query takes a forecast for a hold", () => {
  const queries = Object.keys(MODELS).flatMap((name) => valuesOf(textOf(name), "query"));
  const scopes = queries.flatMap((query) => query.match(/\.(held_nodes|hold_seconds|holder_\w+)\{.*?\}/g) ?? []);

  assert.ok(scopes.length > 0);
  for (const scope of scopes) assert.match(scope, /state:notdue|,state:underutilized/);
});

test("a monitor's text uses only the tags that it is grouped by", () => {
  for (const file of Object.keys(MODELS).filter((name) => name.endsWith("-monitor"))) {
    const { name, message, query } = JSON.parse(textOf(file));
    const groups = query.match(/(?<= by \{)[^}]+/g).flatMap((tags: string) => tags.split(","));

    for (const [, tag] of `${name} ${message}`.matchAll(/\{\{(\w+)\.name/g))
      assert.ok(groups.includes(tag), `${file}: ${tag}`);
  }
});

test("no query adds up nodes, since one node can count under several states, policies and namespaces", () => {
  const queries = Object.keys(MODELS).flatMap((name) => valuesOf(textOf(name), "query"));
  const ofNodes = queries.filter((query) => /\.\w+_nodes/.test(query) && !query.includes("(last_"));

  assert.equal(ofNodes.length, 11);
  for (const query of ofNodes) assert.match(query, /^max:.* by \{kube_cluster_name,.*(state|kube_namespace),policy\}$/);
});
