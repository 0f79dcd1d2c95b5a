/** Holds for programs, and for people. */
import { groupBy } from "../../api/collections.ts";
import { PDB, POD } from "../../api/kinds.ts";
import { formatTime } from "../../api/source.ts";
import { earliestOf, type Due } from "../../hold/due.ts";
import type { Block } from "../../hold/rules.ts";
import { cureOf, holdingSentence, mostUrgent, nodeCount, whyOf, type Blocks } from "../../hold/sentence.ts";
import { age } from "../output/age.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import { counted, number, type Screen } from "../output/terminal.ts";
import type { Question, Snapshot } from "./snapshot.ts";

export interface Report extends Question {
  snapshot: Snapshot;
  dues: ReadonlyMap<string, Due[]>;
  blocks: readonly Block[];
  by: "namespace" | "node";
  isWide: boolean;
}

const HOLDERS_NAMED = 5;

const sinceOf = (blocks: readonly Block[]): number | undefined => earliestOf(blocks, ({ sinceMs }) => sinceMs);
const deadlineOf = (blocks: readonly Block[]): number | undefined => earliestOf(blocks, ({ deadlineMs }) => deadlineMs);
const timeOf = (ms: number | undefined): string | undefined => (ms === undefined ? undefined : formatTime(ms));
const distinct = (values: readonly string[]): string[] => [...new Set(values)];

/** One for each node and holder. */
function holdsIn(blocks: readonly Block[]): Blocks[] {
  const holds = groupBy(blocks, ({ due, holder }) => [due.node, holder.namespace, holder.kind, holder.name].join(" "));
  return [...holds].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, hold]) => hold);
}

export function toItems(blocks: readonly Block[]): object[] {
  return holdsIn(blocks).map((hold) => {
    const { due, holder, cause } = hold.find((block) => block.cause === "BudgetsOverlap") ?? hold[0];
    const { kind, namespace, name, uid } = holder;
    return {
      node: due.node,
      state: due.state,
      holder: { apiVersion: (kind === "Pod" ? POD : PDB).apiVersion, kind, namespace, name, uid },
      cause,
      pods: hold.map(({ pod }) => pod.name).sort(),
      since: timeOf(sinceOf(hold)),
      deadline: timeOf(deadlineOf(hold)),
      message: holdingSentence(hold),
    };
  });
}

export function* toTables(report: Report, screen: Screen): Iterable<string> {
  const { blocks, dues, by, namespace } = report;
  if (by === "node" ? dues.size > 0 : blocks.length > 0) {
    yield* by === "node" ? byNode(report, screen) : byNamespace(report, screen);
    yield "";
  }
  const nodes = counted(dues.size, report.allNodes ? "node" : "due node");
  const where = namespace ? ` in namespace ${namespace}` : "";
  const tenants = namespace
    ? `namespace ${namespace}`
    : counted(distinct(blocks.map(({ pod }) => pod.namespace)).length, "namespace");
  const held = nodeCount(blocks);
  const summary =
    dues.size === 0
      ? "No node is draining, drifted, cordoned or expiring. To see who would hold one, add --all-nodes."
      : held === 0
        ? `Nothing${where} holds ${dues.size === 1 ? "the" : "any of the"} ${nodes}.`
        : `${number(held)} of ${nodes} ${report.allNodes ? "would be" : held === 1 ? "is" : "are"} held, by ${tenants}.`;
  yield* paragraph(summary, screen);
}

function* byNamespace(report: Report, screen: Screen): Iterable<string> {
  const tenants = ranked(groupBy(report.blocks, ({ pod }) => pod.namespace).values());
  const namespace: Column<Blocks>[] = [{ heading: "NAMESPACE", text: ([{ pod }]) => pod.namespace }];
  const labels = report.labelColumns.map((key): Column<Blocks> => ({
    heading: key.slice(key.lastIndexOf("/") + 1).toUpperCase(),
    text: ([{ pod }]) => report.snapshot.namespaceLabels.get(pod.namespace)?.[key] ?? "",
  }));
  const nodes: Column<Blocks> = { heading: "NODES", text: (blocks) => number(nodeCount(blocks)) };
  const times = timeColumns<Blocks>(report, "HELD FOR", sinceOf, deadlineOf);

  if (!report.namespace) {
    const causes: Column<Blocks> = {
      heading: "CAUSES",
      text: (blocks) =>
        distinct(blocks.map(({ cause }) => cause))
          .sort()
          .join(", "),
    };
    yield* table([...namespace, ...labels, nodes, ...times, causes], tenants, screen);
    yield "";
  }
  const node: Column<Blocks> = { heading: "NODE", text: ([{ due }]) => due.node };
  const columns: Column<Blocks>[] = [
    ...(report.namespace ? labels : namespace),
    { heading: "HOLDER", text: holderOf, style: () => "yellow" },
    report.isWide ? node : nodes,
    { heading: "STATE", text: (blocks) => distinct(blocks.map(({ due }) => due.state)).join(",") },
    ...times,
    ...(report.isWide ? wideColumns() : []),
    { heading: "WHAT TO DO", text: adviceFor },
  ];
  yield* table(
    columns,
    tenants.flatMap((blocks) => (report.isWide ? holdsIn(blocks) : ranked(byHolder(blocks)))),
    screen,
  );
}

function wideColumns(): Column<Blocks>[] {
  return [
    { heading: "CAUSE", text: (blocks) => mostUrgent(blocks).cause },
    { heading: "PODS", text: (blocks) => blocks.map(({ pod }) => pod.name).join(",") },
  ];
}

function byNode(report: Report, screen: Screen): Iterable<string> {
  const blocksByNode = groupBy(report.blocks, ({ due }) => due.node);
  const on = ([due]: Due[]): Block[] => blocksByNode.get(due?.node ?? "") ?? [];
  const dueSince = (dues: Due[]): number | undefined => earliestOf(dues, ({ sinceMs }) => sinceMs);
  const pinned = new Set(report.snapshot.nodes.filter((node) => node.doNotDisrupt).map(({ name }) => name));
  const heldBy = (dues: Due[]): string => {
    const names = byHolder(on(dues))
      .map((blocks) => `${blocks[0].pod.namespace}: ${holderOf(blocks)}`)
      .sort();
    const shown = report.isWide ? names : names.slice(0, HOLDERS_NAMED);
    if (shown.length === 0 && !report.namespace && pinned.has(dues[0]?.node ?? ""))
      return "no tenant; the node itself is marked do-not-disrupt";
    if (shown.length < names.length) shown.push(`${names.length - shown.length} more`);
    return shown.join(", ") || (report.namespace ? `nothing in ${report.namespace}` : "no tenant");
  };
  const columns: Column<Due[]>[] = [
    { heading: "NODE", text: ([due]) => due?.node ?? "", style: (dues) => (on(dues).length > 0 ? "yellow" : "green") },
    { heading: "STATE", text: (dues) => dues.map(({ state }) => state).join(",") },
    ...timeColumns<Due[]>(report, "DUE FOR", dueSince, (dues) => deadlineOf(on(dues))),
    { heading: "HELD BY", text: heldBy },
  ];
  const rows = [...report.dues.values()].sort((a, b) => (dueSince(a) ?? report.nowMs) - (dueSince(b) ?? report.nowMs));
  return table(columns, rows, screen);
}

function timeColumns<Row>(
  { nowMs, isWide }: Report,
  heading: string,
  since: (row: Row) => number | undefined,
  deadline: (row: Row) => number | undefined,
): Column<Row>[] {
  const left = (ms: number | undefined): string =>
    ms === undefined ? "" : isWide ? formatTime(ms) : ms > nowMs ? `in ${age(ms - nowMs)}` : "now";
  const ago = (ms: number | undefined): string => (ms === undefined ? "" : age(nowMs - ms));
  return [
    { heading, text: (row) => ago(since(row)) },
    {
      heading: "DEADLINE",
      text: (row) => left(deadline(row)),
      style: (row) => (deadline(row) === undefined ? undefined : "red"),
    },
  ];
}

/** A budget is one row, and so are the annotated pods of one controller. */
function byHolder(blocks: readonly Block[]): Blocks[] {
  return [
    ...groupBy(blocks, ({ holder }) => (holder.kind === "Pod" ? holder.controller?.uid : undefined) ?? holder).values(),
  ];
}

function holderOf(blocks: Blocks): string {
  const [{ holder }] = blocks;
  if (holder.kind !== "Pod") return `pdb/${holder.name}`;
  const { kind = "", name = "" } = holder.controller ?? {};
  return blocks.length === 1 ? `pod/${holder.name}` : `${number(blocks.length)} pods of ${kind.toLowerCase()}/${name}`;
}

function adviceFor(blocks: Blocks): string {
  const lead = mostUrgent(blocks);
  const why = lead.holder.kind === "Pod" ? "marked do-not-disrupt" : whyOf(lead);
  const cure = cureOf(lead.holder.kind === "Pod" ? blocks : [lead]).replace(" before then", " in time");
  return `${why.charAt(0).toUpperCase()}${why.slice(1)}. ${cure}`;
}

/** The most nodes first, then the longest. */
function ranked(groups: Iterable<Blocks>): Blocks[] {
  return Array.from(groups, (blocks) => ({
    blocks,
    nodes: nodeCount(blocks),
    sinceMs: sinceOf(blocks) ?? Number.MAX_VALUE,
  }))
    .sort(
      (a, b) =>
        b.nodes - a.nodes || a.sinceMs - b.sinceMs || a.blocks[0].holder.name.localeCompare(b.blocks[0].holder.name),
    )
    .map(({ blocks }) => blocks);
}
