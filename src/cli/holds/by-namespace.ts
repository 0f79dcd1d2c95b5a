/** The default tables: the namespaces ranked by what they hold, and then each holder. */
import { distinct, groupBy } from "../../api/collections.ts";
import { causeOf, deadlineOf, holdsIn, nodeCount, sinceOf, type Blocks } from "../../hold/assess/block.ts";
import { nodesDelayedBy } from "../../hold/assess/delays.ts";
import { fixFor } from "../../hold/advice/fields.ts";
import { adviceFor } from "../../hold/advice/message.ts";
import { table, type Column } from "../output/layout.ts";
import { number, type Screen } from "../output/terminal.ts";
import { byHolder, holderOf, timeColumns, type Report } from "./cells.ts";
import { idleColumns, idleCoresOf, idleTotals } from "./idle.ts";
import { labelColumnsFor } from "./labels.ts";

export function* byNamespace(report: Report, screen: Screen): Iterable<string> {
  const tenants = ranked(groupBy(report.blocks, ({ pod }) => pod.namespace).values(), report);
  const namespace: Column<Blocks>[] = [{ heading: "NAMESPACE", text: ([{ pod }]) => pod.namespace }];
  const labels = labelColumnsFor<Blocks>(report, ([{ pod }]) => [pod.namespace]);
  const nodes: Column<Blocks> = { heading: "NODES", text: (blocks) => number(nodeCount(blocks)) };
  const delayed: Column<Blocks>[] = report.blocks.some(({ due }) => due.delayed)
    ? [{ heading: "DELAYED", text: (blocks) => number(nodesDelayedBy(blocks).length) }]
    : [];
  const idle = idleColumns(report);
  const times = timeColumns<Blocks>(report, "HELD FOR", sinceOf, deadlineOf);

  if (!report.namespace) {
    const causes = (blocks: Blocks): string[] => distinct(blocks.map(({ cause }) => cause)).sort();
    const last: Column<Blocks> = { heading: "CAUSES", text: (blocks) => causes(blocks).join(", ") };
    yield* idleTotals(report, screen);
    yield* table([...namespace, ...labels, nodes, ...delayed, ...idle, ...times, last], tenants, screen);
    yield "";
  }
  const node: Column<Blocks> = { heading: "NODE", text: ([{ due }]) => due.node.name };
  const wide: Column<Blocks>[] = [
    { heading: "CAUSE", text: causeOf },
    { heading: "PODS", text: (blocks) => blocks.map(({ pod }) => pod.name).join(",") },
  ];
  const columns: Column<Blocks>[] = [
    ...(report.namespace ? labels : namespace),
    { heading: "HOLDER", text: holderOf, style: () => "yellow" },
    report.isWide ? node : nodes,
    ...delayed,
    ...(report.isWide || report.namespace ? idle : idle.slice(0, 1)),
    { heading: "STATE", text: (blocks) => distinct(blocks.map(({ due }) => due.state)).join(",") },
    ...times,
    ...(report.isWide ? wide : []),
    { heading: "WHAT TO DO", text: adviceFor },
  ];
  const rows = tenants.flatMap((blocks) => (report.isWide ? holdsIn(blocks) : ranked(byHolder(blocks), report)));
  yield* table(columns, rows, screen);
}

/** The kubectl commands that would free nodes. They are printed outside the tables, unwrapped, so that they can be pasted. */
export function fixesIn({ blocks }: Report): string[] {
  return distinct(holdsIn(blocks).flatMap((hold) => fixFor(hold) ?? []));
}

/** By idle cores, which only `--consolidation` finds, then by nodes held plus nodes delayed, and then by age. */
function ranked(groups: Iterable<Blocks>, report: Report): Blocks[] {
  return Array.from(groups, (blocks) => ({
    blocks,
    cores: idleCoresOf(blocks, report),
    nodes: nodeCount(blocks) + nodesDelayedBy(blocks).length,
    sinceMs: sinceOf(blocks) ?? Number.MAX_VALUE,
  }))
    .sort(
      (a, b) =>
        b.cores - a.cores ||
        b.nodes - a.nodes ||
        a.sinceMs - b.sinceMs ||
        a.blocks[0].holder.name.localeCompare(b.blocks[0].holder.name),
    )
    .map(({ blocks }) => blocks);
}
