/** The columns and the totals that `--consolidation` adds to the tables. */
import { distinct, groupBy } from "../../api/collections.ts";
import { figure } from "../../hold/advice/idle.ts";
import { nodeCount, type Block, type Blocks } from "../../hold/assess/block.ts";
import { gpusIn, idleKeptBy, keepsIdle } from "../../hold/assess/consolidation/underuse.ts";
import type { NodeUse } from "../../hold/assess/consolidation/verdict.ts";
import { sum } from "../../hold/model/resources.ts";
import { table, type Column } from "../output/layout.ts";
import { number, type Screen } from "../output/terminal.ts";
import type { Answer } from "./answer.ts";
import { headingFor } from "./labels.ts";

const GIB = 2 ** 30;

export function idleCoresOf(blocks: readonly Block[], { idleShares }: Answer): number {
  return idleKeptBy(blocks, idleShares).cpu ?? 0;
}

/** The columns for cores, memory and, if any are idle, GPUs. Empty if nothing is kept idle. */
export function idleColumns({ blocks, idleShares }: Answer): Column<Blocks>[] {
  if (!blocks.some(keepsIdle)) return [];
  const columns: Column<Blocks>[] = [
    { heading: "IDLE CORES", text: (row) => figure(idleKeptBy(row, idleShares).cpu) },
    { heading: "IDLE MEMORY", text: (row) => gibibytes(idleKeptBy(row, idleShares).memory) },
  ];
  if (gpusIn(idleKeptBy(blocks, idleShares)) === 0) return columns;
  return [...columns, { heading: "IDLE GPUS", text: (row) => figure(gpusIn(idleKeptBy(row, idleShares))) }];
}

/** For each label of `-L`, a table of what the namespaces with each of its values keep idle together. */
export function* idleTotals(answer: Answer, screen: Screen): Iterable<string> {
  const blocks = answer.blocks.filter(keepsIdle);
  if (blocks.length === 0) return;
  for (const key of answer.labelColumns) {
    const valueOf = ({ pod }: Block): string => answer.snapshot.namespaceLabels.get(pod.namespace)?.[key] ?? "(none)";
    const columns: Column<Blocks>[] = [
      { heading: headingFor(key), text: ([first]) => valueOf(first) },
      { heading: "UNDERUSED NODES", text: (row) => number(nodeCount(row)) },
      ...idleColumns(answer),
      {
        heading: "NAMESPACES",
        text: (row) =>
          distinct(row.map(({ pod }) => pod.namespace))
            .sort()
            .join(", "),
      },
    ];
    const rows = Array.from(groupBy(blocks, valueOf).values(), (row) => ({ row, cores: idleCoresOf(row, answer) }));
    yield* table(
      columns,
      rows.sort((a, b) => b.cores - a.cores).map(({ row }) => row),
      screen,
    );
    yield "";
  }
}

/** What is requested of some nodes together, such as `1.5/8 cores, 4/32Gi`. */
export function requestedOf(uses: readonly NodeUse[]): string {
  if (uses.length === 0) return "";
  const requested = sum(uses.map((it) => it.requested));
  const total = sum(uses.map((it) => it.allocatable));
  return [
    `${figure(requested.cpu)}/${figure(total.cpu)} cores`,
    `${figure((requested.memory ?? 0) / GIB)}/${gibibytes(total.memory)}`,
    ...(gpusIn(total) > 0 ? [`${gpusIn(requested)}/${gpusIn(total)} GPUs`] : []),
  ].join(", ");
}

function gibibytes(bytes = 0): string {
  return `${figure(bytes / GIB)}Gi`;
}
