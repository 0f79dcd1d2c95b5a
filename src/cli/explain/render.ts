/** Renders the findings of `explain` as JSON or as tables. */
import { groupBy, type NonEmpty } from "../../api/collections.ts";
import type { Target } from "../../api/live-object.ts";
import type { MirrorState } from "../../api/mirror.ts";
import type { Outcome } from "../../api/outcomes.ts";
import { merge, stateOf } from "../../mirror/merge.ts";
import type { Notice, Skip } from "../../mirror/notice.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import { counted, number, type Screen } from "../output/terminal.ts";
import { tally, type Finding, type Findings } from "./findings.ts";

/** Findings that share a table row, such as Karpenter's two Events for a Node and its NodeClaim. */
type Group<T> = NonEmpty<T>;

/** A row that gives only a count of Events. */
interface Sum {
  label: string;
  policy: string;
  why: string;
  values: Map<string, number>;
}

/** Most Events about Nodes end in one of these outcomes, so they are only counted unless -o wide is given. */
const ROUTINE: readonly Outcome[] = ["NoTargetNamed", "TooOld"];
const EXAMPLES = 5;

export function toJson(finding: Finding): object {
  const { source, policy, target } = finding;
  const origin = { source: { namespace: source.namespace, name: source.name }, policy: policy.name };
  return finding.action === "deliver"
    ? { ...origin, outcome: "DryRun", target, message: stateOf(finding).message }
    : { ...origin, outcome: finding.outcome, target, why: finding.why };
}

export function* toTables(findings: Findings, isWide: boolean, screen: Screen): Iterable<string> {
  const { all } = findings;
  const notices = all.filter((finding) => finding.action === "deliver");
  const skips = all.filter((finding) => finding.action === "skip");
  const mirrors = grouped(notices, ({ target, wording }) => [...keyOf(target), wording.identity]);
  const refusals = grouped(
    skips.filter(({ outcome }) => isWide || !ROUTINE.includes(outcome)),
    ({ outcome, target, policy, why = "", source }) => [
      outcome,
      ...keyOf(target),
      policy.name,
      why,
      isWide ? source.name : "",
    ],
  );

  function* section<Row>(title: string, columns: Column<Row>[], rows: Row[]): Iterable<string> {
    if (rows.length === 0) return;
    yield screen.paint("bold", title);
    yield* table(columns, rows, screen);
    yield "";
  }
  yield* section("Would be mirrored", MIRROR_COLUMNS.toSpliced(-1, 0, ...(isWide ? WIDE_COLUMNS : [])), mirrors);
  yield* section("Skipped", SKIP_COLUMNS, refusals);
  yield* section("Routine skips", SUM_COLUMNS, sumsOf(isWide ? [] : skips, findings));

  const namespaces = new Set(notices.map(({ target }) => target.namespace));
  const where = findings.namespace ? `namespace ${findings.namespace}` : counted(namespaces.size, "namespace");
  const result = `${counted(mirrors.length, "mirror")} in ${where}`;
  yield* paragraph(`${counted(findings.events, "Event")} would give ${result}. Nothing was written.`, screen);
  for (const note of findings.notes) yield* paragraph(note, screen, "dim");
}

const MIRROR_COLUMNS: Column<Group<Notice>>[] = [
  { heading: "NAMESPACE", text: ([{ target }]) => target.namespace },
  { heading: "OBJECT", text: ([{ target }]) => `${target.kind}/${target.name}`, style: () => "green" },
  { heading: "REASON", text: ([{ wording }]) => wording.reason },
  { heading: "POLICY", text: (group) => [...new Set(group.map(({ policy }) => policy.name))].join(",") },
  { heading: "MESSAGE", text: (group) => merged(group).message },
];

const WIDE_COLUMNS: Column<Group<Notice>>[] = [
  { heading: "COUNT", text: (group) => number(merged(group).count) },
  { heading: "TYPE", text: ([{ wording }]) => wording.type },
  { heading: "FROM", text: ([{ wording }]) => wording.component },
  { heading: "SOURCES", text: (group) => [...new Set(sourcesOf(group))].join(",") },
];

const SKIP_COLUMNS: Column<Group<Skip>>[] = [
  { heading: "OUTCOME", text: ([{ outcome }]) => outcome, style: () => "yellow" },
  { heading: "NAMESPACE", text: ([{ target }]) => target?.namespace ?? "" },
  { heading: "OBJECT", text: ([{ target }]) => (target ? `${target.kind}/${target.name}` : "") },
  { heading: "POLICY", text: ([{ policy }]) => policy.name },
  {
    heading: "WHY",
    text: (group) => {
      const [[{ why = "" }], [source]] = [group, sourcesOf(group)];
      const others = group.length > 1 ? ` and ${number(group.length - 1)} more` : "";
      return source ? `${why} (Event ${source}${others})` : why;
    },
  },
];

const SUM_COLUMNS: Column<Sum>[] = [
  { heading: "EVENTS", text: ({ values }) => number([...values.values()].reduce((sum, count) => sum + count, 0)) },
  { heading: "OUTCOME", text: ({ label }) => label },
  { heading: "POLICY", text: ({ policy }) => policy },
  { heading: "WHY", text: ({ why, values }) => why + examplesOf(values) },
];

function sumsOf(skips: readonly Skip[], findings: Findings): Sum[] {
  const routine = skips.filter(({ outcome }) => ROUTINE.includes(outcome));
  const sums = grouped(routine, ({ outcome, policy }) => [policy.name, outcome]).map((group): Sum => {
    const [{ outcome, policy, why = "" }] = group;
    const values = new Map<string, number>();
    for (const skip of group) tally(values, findings.reasonOf(skip));
    return { label: outcome, policy: policy.name, why, values };
  });
  for (const { policy, field, values } of findings.exclusions) {
    sums.push({ label: "not a source", policy, why: `kept out by ${field}`, values });
  }
  if (findings.ours > 0) {
    const why = "written by event-mirror, which never mirrors its own";
    sums.push({ label: "not a source", policy: "", why, values: new Map([["", findings.ours]]) });
  }
  return sums;
}

/** The commonest values, as in ` (NodeReady 12, Starting 3)`. */
function examplesOf(values: ReadonlyMap<string, number>): string {
  const ranked = [...values].filter(([value]) => value !== "").sort(([, a], [, b]) => b - a);
  const examples = ranked.slice(0, EXAMPLES).map(([value, count]) => `${value.slice(0, 128)} ${number(count)}`);
  if (ranked.length > EXAMPLES) examples.push(counted(ranked.length - EXAMPLES, "other"));
  return examples.length > 0 ? ` (${examples.join(", ")})` : "";
}

/** The names of the source Events, except those that are hidden under -n. */
function sourcesOf(group: readonly Finding[]): string[] {
  return group.flatMap(({ source }) => (source.name ? [`${source.namespace}/${source.name}`] : []));
}

function merged([first, ...others]: Group<Notice>): MirrorState {
  return others.reduce((state, notice) => merge(state, stateOf(notice), 0), stateOf(first));
}

function keyOf(target: Target | undefined): string[] {
  return target ? [target.namespace, target.kind, target.name, target.apiVersion] : [];
}

/** Groups the items by key, and sorts the groups by key. */
function grouped<T>(items: readonly T[], partsOf: (item: T) => string[]): Group<T>[] {
  const groups = groupBy(items, (item) => partsOf(item).join("\0"));
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, group]) => group);
}
