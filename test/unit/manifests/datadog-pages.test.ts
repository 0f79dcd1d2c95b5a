/** Whom the tenants' monitors page: the operator's own scrapes, read as the annotations and the queries say. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test, type TestContext } from "node:test";
import { parse } from "yaml";
import type { Block } from "../../../src/hold/assess/block.ts";
import { seriesOf } from "../../../src/hold/notify/gauges.ts";
import { Metrics } from "../../../src/telemetry/metrics.ts";

const { annotations } = parse(readFileSync("manifests/datadog/annotations.yaml", "utf8")).spec.template.metadata;
const [instance] = JSON.parse(annotations["ad.datadoghq.com/event-mirror.checks"]).openmetrics.instances;
const msAt = (minute: number) => Date.UTC(2026, 0, 1) + minute * 60_000;

/** Times are in minutes. */
function hold(name: string, cause: string, state: string, since: number, deadline?: number) {
  return {
    holder: { kind: "PodDisruptionBudget", name },
    due: { state, node: { name: "a" } },
    cause,
    sinceMs: msAt(since),
    deadlineMs: deadline && msAt(deadline),
  } as Block;
}

/** Scrapes once a minute for half an hour, and lists each page and each recovery with its minute. */
async function pages(t: TestContext, monitor: string, blocksAt: (minute: number) => Block[]) {
  const { query } = JSON.parse(readFileSync(`manifests/datadog/${monitor}-monitor.json`, "utf8"));
  const [, window, metric, scope, by, threshold] = query.match(/last_(\d+)m.*?\.(\w+)\{(.*?)\} by \{(.*?)\} > (.*)/);
  const [source] = instance.metrics
    .flatMap(Object.entries)
    .find(([, to]: [string, { name?: string }]) => to.name === metric);
  const metrics = new Metrics();
  const now = t.mock.method(Date, "now");
  const lastOver = new Map<string, { name?: string; minute: number }>();
  const log: string[] = [];

  for (let minute = 0; minute < 30; minute++) {
    now.mock.mockImplementation(() => msAt(minute));
    const series = seriesOf("all", "shop", blocksAt(minute));
    const holds = { ...series, due: [], unheld: [], costs: [], idleCosts: [], namespaces: [] };
    await metrics.render({ policies: [], holds } as never, Date.now());
    const gauge = await metrics.registry.getSingleMetric(`event_mirror_${source}`)?.get();

    for (const { labels, value } of gauge?.values ?? []) {
      const tags = Object.entries(labels).map(([key, it]) =>
        `${instance.rename_labels[key] ?? key}:${it}`.toLowerCase(),
      );
      if (tags.some((tag) => scope.split(",").includes(`!${tag}`))) continue;
      if (msAt(minute) / 1000 - value <= Number(threshold)) continue;
      const group = tags.filter((tag) => by.split(",").includes(tag.split(":")[0])).join();
      if (!lastOver.has(group)) log.push(`${minute} page ${labels.name}`);
      lastOver.set(group, { name: String(labels.name), minute });
    }
    for (const [group, last] of lastOver) {
      if (minute - last.minute < Number(window)) continue;
      log.push(`${minute} resolve ${last.name}`);
      lastOver.delete(group);
    }
  }
  return log;
}

test("a long hold pages its holder, and not the budgets that a drain uses up beside it", async (t) => {
  const blocksAt = (minute: number) => [
    ...(minute < 10 ? [hold("stuck", "BudgetNeverAllows", "Draining", -238)] : []),
    hold(`brief-${minute}`, "BudgetUsedUp", "Draining", minute),
  ];

  assert.deepEqual(await pages(t, "long-hold", blocksAt), ["3 page stuck", "14 resolve stuck"]);
});

test("a used-up budget pages once it has lasted five minutes, or has five minutes left", async (t) => {
  const blocksAt = (minute: number) => [
    hold("short-grace", "BudgetUsedUp", "Draining", 0, 2),
    hold("never-allows", "BudgetNeverAllows", "Draining", 0, 50),
    hold("lasting", "BudgetUsedUp", "Draining", 0, 50),
    hold("healthy", "BudgetUsedUp", "Draining", minute - (minute % 4), 50),
    hold("far-off", "BudgetNeverAllows", "Draining", 0, 600),
  ];

  assert.deepEqual(await pages(t, "deadline-near", blocksAt), [
    "0 page never-allows",
    "0 page short-grace",
    "5 page lasting",
  ]);
});

test("a deadline pages once, though an Expiring node starts to drain and its holds start anew", async (t) => {
  const blocksAt = (minute: number) =>
    ["BudgetNeverAllows", "BudgetUsedUp"].map((cause) =>
      minute < 10 ? hold(cause, cause, "Expiring", -60, 50) : hold(cause, cause, "Draining", 10, 50),
    );

  assert.deepEqual(await pages(t, "deadline-near", blocksAt), ["0 page BudgetNeverAllows", "0 page BudgetUsedUp"]);
});

test("the bound on holders leaves in the oldest and the one with the first deadline", async (t) => {
  const blocksAt = () => [
    ...Array.from({ length: 25 }, (_, at) => hold(`crowd-${at}`, "BudgetNeverAllows", "Draining", 0, 600)),
    hold("oldest", "BudgetNeverAllows", "Draining", -300),
    hold("soonest", "BudgetNeverAllows", "Draining", 0, 50),
  ];

  assert.deepEqual(await pages(t, "long-hold", blocksAt), ["0 page oldest"]);
  assert.deepEqual(await pages(t, "deadline-near", blocksAt), ["0 page soonest"]);
});
