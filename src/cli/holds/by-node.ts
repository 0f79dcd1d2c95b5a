/** The tables of `--by node`: one line for each pool, and then what its nodes wait for. */
import truncate from "cli-truncate";
import { distinct, groupBy, type NonEmpty } from "../../api/collections.ts";
import { listed } from "../../hold/advice/words.ts";
import { adviceFor } from "../../hold/advice/message.ts";
import { describeEvidence, waitMessage } from "../../hold/advice/waits.ts";
import { deadlineOf, sinceOf } from "../../hold/assess/block.ts";
import type { Wait } from "../../hold/assess/waits.ts";
import { poolOf } from "../../hold/model/node.ts";
import { table, type Column } from "../output/layout.ts";
import { counted, number, type Screen } from "../output/terminal.ts";
import type { NodeAnswer } from "./answer.ts";
import { byHolder, holderKeyOf, holderOf, timeColumns, type Report } from "./cells.ts";
import { requestedOf } from "./idle.ts";
import { labelColumnsFor } from "./labels.ts";

/** Nodes that wait for the same thing. */
type Row = NonEmpty<NodeAnswer>;

/** Rows of held nodes past this many are summarised, unless there is only one, so that the table fits a screen. */
const HOLDER_ROWS = 10;
const CURES_SHOWN = 2;
/** Without `-o wide`, evidence is shown only under these waits, which do not say why the node is slow. */
const NEED_EVIDENCE: Wait["reason"][] = ["Unexplained", "Eviction", "Replacement", "Removal"];
const EVIDENCE_SHOWN = 3;
const EVIDENCE_WIDTH = 240;

export function* byNode(report: Report, screen: Screen): Iterable<string> {
  yield* pools(report, screen);
  const nodes = report.nodes.filter(
    ({ waits, blocks, evidence }) => report.isWide || waits.length + blocks.length + evidence.length > 0,
  );
  if (nodes.length === 0) return;

  const hasPools = nodes.some(({ pool }) => pool);
  const poolsOf = (row: Row): string => listed(distinct(row.flatMap(({ pool }) => pool ?? [])), 1);
  const columns: Column<Row>[] = [
    {
      heading: "NODE",
      text: ([{ node }, ...others]) => (others.length > 0 ? `${node.name} +${number(others.length)}` : node.name),
      style: ([{ blocks }]) => (blocks.length > 0 ? "yellow" : undefined),
    },
    ...(hasPools ? [{ heading: "POOL", text: poolsOf }] : []),
    ...labelColumnsFor<Row>(report, (row) => row.flatMap(({ blocks }) => blocks.map(({ pod }) => pod.namespace))),
    { heading: "STATE", text: (row) => distinct(row.flatMap(statesOf)).join(",") },
    ...(report.consolidation
      ? [{ heading: "REQUESTED", text: (row: Row) => requestedOf(row.flatMap(({ use }) => use ?? [])) }]
      : []),
    ...timeColumns<Row>(
      report,
      "DUE FOR",
      (row) => sinceOf(row.flatMap(({ dues }) => dues)),
      (row) => deadlineOf(row.flatMap(({ blocks }) => blocks)),
    ),
    { heading: "WAITS FOR", text: ([{ waits }]) => reasonsOf(waits) },
    { heading: "WHY, AND WHAT TO DO", text: (row) => explanationOf(row, report.isWide) },
  ];
  yield "";
  yield* table(columns, rowsOf(nodes, report), screen);
}

/** The nodes that have been due for longest come first, or with `--consolidation` the rows with most idle cores. */
function rowsOf(nodes: readonly NodeAnswer[], { nowMs, isWide, consolidation }: Report): Row[] {
  const longestFirst = nodes.toSorted((a, b) => (sinceOf(a.dues) ?? nowMs) - (sinceOf(b.dues) ?? nowMs));
  const rows = isWide ? longestFirst.map((it): Row => [it]) : folded(longestFirst);
  const idleCores = (row: Row): number => row.reduce((total, { use }) => total + (use?.idle.cpu ?? 0), 0);
  return consolidation ? rows.sort((a, b) => idleCores(b) - idleCores(a)) : rows;
}

function pools({ nodes, askedNodes }: Report, screen: Screen): Iterable<string> {
  const sizes = groupBy(askedNodes, ({ node }) => poolOf(node));
  const answers = groupBy(nodes, ({ pool }) => pool);
  const inPool = (pool: string | undefined): NodeAnswer[] => answers.get(pool) ?? [];
  const count =
    (test: (it: NodeAnswer) => boolean) =>
    (pool: string | undefined): string =>
      number(inPool(pool).filter(test).length);
  const columns: Column<string | undefined>[] = [
    { heading: "POOL", text: (pool) => pool ?? "(none)" },
    { heading: "NODES", text: (pool) => number(sizes.get(pool)?.length ?? 0) },
    { heading: "DUE", text: count(({ first }) => first.state !== "NotDue") },
    { heading: "HELD", text: count(({ blocks }) => blocks.length > 0) },
    { heading: "MOST WAIT FOR", text: (pool) => commonestWait(inPool(pool)) },
  ];
  return table(columns, [...sizes.keys()].sort(), screen);
}

function commonestWait(nodes: readonly NodeAnswer[]): string {
  const byReason = groupBy(
    nodes.flatMap(({ waits }) => waits),
    ({ reason }) => reason,
  );
  const [waits] = [...byReason.values()].sort((a, b) => b.length - a.length);
  if (!waits) return "";
  const [{ reason, what }] = waits;
  const verb = nodes.every(({ first, use }) => first.state === "NotDue" && (!use || reason === "Holders"))
    ? "would wait"
    : waits.length > 1
      ? "wait"
      : "waits";
  const various: Partial<Record<Wait["reason"], string>> = {
    Holders: "their holders",
    Turn: "their turn",
    Protected: "their own annotations",
  };
  return `${counted(waits.length, "node")} ${verb} for ${waits.every((it) => it.what === what) ? what : (various[reason] ?? what)}`;
}

/** Merges the nodes that wait for the same thing into one row. */
function folded(nodes: readonly NodeAnswer[]): Row[] {
  const rows = [...groupBy(nodes, foldKeyOf).values()];
  const held = rows.filter(([{ blocks }]) => blocks.length > 0);
  if (held.length <= HOLDER_ROWS + 1) return [...held, ...rows.filter((row) => !held.includes(row))];
  // Draining nodes come first: a held one uses up its NodePool's budget, and so delays the other nodes too.
  const isDraining = (row: Row): number => Number(row.some(({ first }) => first.state === "Draining"));
  held.sort((a, b) => isDraining(b) - isDraining(a) || b.length - a.length);
  const rest = groupBy(held.slice(HOLDER_ROWS).flat(), ({ waits }) => reasonsOf(waits));
  return [...held.slice(0, HOLDER_ROWS), ...rest.values(), ...rows.filter(([{ blocks }]) => blocks.length === 0)];
}

function foldKeyOf({ first, blocks, waits }: NodeAnswer): string {
  const things = waits.map(({ reason, what }) => (reason === "Holders" && blocks.length > 0 ? reason : what));
  // A drifted node and one that is not due can both wait for a NodePool budget, but only the first is part of the roll.
  return [first.state === "NotDue" && blocks.length === 0, ...things, ...distinct(blocks.map(holderKeyOf)).sort()].join(
    "\n",
  );
}

function explanationOf(row: Row, isWide: boolean): string | string[] {
  const [{ node, waits }] = row;
  const holders = byHolder(row.flatMap(({ blocks }) => blocks));
  if (row.some((it) => foldKeyOf(it) !== foldKeyOf(row[0]))) {
    const namespaces = distinct(holders.map(([{ holder }]) => holder.namespace));
    return `${counted(holders.length, "more holder")} in ${listed(namespaces, 3)}. For each, see holds -A, or add -o wide.`;
  }

  const shown = isWide ? holders : holders.slice(0, CURES_SHOWN);
  const cures = shown.map((blocks) => `${blocks[0].holder.namespace} ${holderOf(blocks)}: ${adviceFor(blocks)}`);
  const others = holders.slice(shown.length).map((blocks) => `${blocks[0].holder.namespace} ${holderOf(blocks)}`);
  if (others.length > 0) cures.push(`Also ${listed(others, 3)}; add -o wide.`);
  const messages = waits.flatMap((wait, at) => {
    if (wait.reason === "Holders" && holders.length > 0) return [];
    const isShared = row.every((it) => it.waits[at]?.detail === wait.detail);
    return isShared ? waitMessage(wait) : `For example, ${node.name}: ${waitMessage(wait)}`;
  });
  return [...cures, ...messages, ...evidenceOf(row, isWide)];
}

/** A folded row shows the evidence of the node that has most. */
function evidenceOf(row: Row, isWide: boolean): string[] {
  const { waits, evidence } = row.reduce((most, it) => (it.evidence.length > most.evidence.length ? it : most));
  const lines = evidence.map(describeEvidence).map(({ source, message }) => `${source}: ${message}`);
  if (isWide) return lines;
  if (waits.length > 0 && !waits.some(({ reason }) => NEED_EVIDENCE.includes(reason))) return [];
  const shown = lines.slice(0, EVIDENCE_SHOWN).map((line) => truncate(line, EVIDENCE_WIDTH));
  const hidden = row.reduce((sum, it) => sum + it.evidence.length, 0) - shown.length;
  return hidden > 0 ? [...shown, "For all the evidence, add -o wide."] : shown;
}

function reasonsOf(waits: readonly Wait[]): string {
  return waits.map(({ reason }) => reason).join(",");
}

function statesOf({ dues }: NodeAnswer): string[] {
  return dues.map(({ state }) => state).filter((state) => state !== "NotDue" || dues.length === 1);
}
