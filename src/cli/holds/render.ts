/** The output for a terminal: the tables by namespace or by node, the cautions, and a summary. */
import { distinct, groupBy, type NonEmpty } from "../../api/collections.ts";
import { cautionMessage } from "../../hold/advice/cautions.ts";
import { figure } from "../../hold/advice/idle.ts";
import { listed, paragraphOf, qualifiedName } from "../../hold/advice/words.ts";
import type { Caution } from "../../hold/assess/cautions.ts";
import { nodeCount } from "../../hold/assess/block.ts";
import { keepsIdle } from "../../hold/assess/consolidation/underuse.ts";
import { nodesDelayedBy } from "../../hold/assess/delays.ts";
import { isDue } from "../../hold/assess/due.ts";
import { printable } from "../../message/text.ts";
import { paragraph, table, type Column } from "../output/layout.ts";
import { counted, number, type Screen } from "../output/terminal.ts";
import type { Answer } from "./answer.ts";
import { byNamespace, fixesIn } from "./by-namespace.ts";
import { byNode } from "./by-node.ts";
import type { Report } from "./cells.ts";
import { idleCoresOf } from "./idle.ts";
import { labelColumnsFor } from "./labels.ts";

const CAUTION_ROWS = 20;
const UNJUDGED_LISTED = 10;

export function* toTables(report: Report, screen: Screen): Iterable<string> {
  const { by, nodes, blocks, isWide } = report;
  if (by === "node" ? nodes.length > 0 : blocks.length > 0) {
    yield* by === "node" ? byNode(report, screen) : byNamespace(report, screen);
    yield "";
  }
  const fixes = fixesIn(report);
  if (isWide && fixes.length > 0) {
    // We never print control characters, and a command with one removed from its name would patch the wrong PDB.
    yield* [screen.paint("bold", "FIX"), ...fixes.filter((fix) => printable(fix) === fix), ""];
  }
  yield* cautionTable(report, screen);
  const hint = !isWide && fixes.length > 0 ? "For the commands that fix PDBs, add -o wide." : "";
  const doubt = unjudgedIn(report).length > 0 ? "That leaves out what could not be judged." : "";
  yield* paragraph(
    paragraphOf([
      heldSummary(report),
      idleSummary(report),
      delaySummary(report),
      doubt,
      hint,
      otherWaits(report, isWide),
      consolidationHint(report),
    ]),
    screen,
  );
}

/** A sentence for each kind of thing that was asked about and could not be judged. */
export function unjudgedIn({ unjudged, snapshot, consolidation, askedNodes }: Answer): string[] {
  const pdbs = listed(unjudged.pdbs.map(qualifiedName), UNJUDGED_LISTED);
  const nodes = listed(unjudged.nodesWithoutClaim, UNJUDGED_LISTED);
  const withoutPool = listed(unjudged.nodesWithoutPool, UNJUDGED_LISTED);
  const hasNoAutoscaler = consolidation && askedNodes.length > 0 && !askedNodes.some(({ use }) => use);
  return [
    snapshot.cluster.arePdbsUnread ? "Not judged: all PDBs. You cannot list poddisruptionbudgets." : "",
    pdbs &&
      `Not judged: PDB ${pdbs}. Until kube-controller-manager gives a PDB its status, the Eviction API refuses its pods.`,
    nodes && `Not judged: node ${nodes}. Without its NodeClaim, we cannot tell whether Karpenter wants a node gone.`,
    withoutPool &&
      `Not judged: node ${withoutPool}. Without its NodePool, we cannot tell whether a node could be consolidated.`,
    hasNoAutoscaler
      ? "Not judged: consolidation, since Karpenter runs none of these nodes. If cluster-autoscaler does, add --drainer cluster-autoscaler."
      : "",
  ].filter(Boolean);
}

/** Counts the due nodes that wait for something other than a holder, so that an empty table is not taken for an all-clear. */
export function otherWaits({ nodes, by, namespace, blocks }: Answer, isWide = false): string {
  // A delayed node waits for a budget, but it is these holders that use the budget up.
  const delayed = new Set(nodesDelayedBy(blocks));
  const isOwnView = namespace !== undefined && by !== "node";
  const count = nodes.filter(
    ({ node, first, waits, blocks }) =>
      first.state !== "NotDue" &&
      !delayed.has(node) &&
      (isOwnView ? blocks.every(({ due }) => due.state === "NotDue") : waits[0]?.reason !== "Holders"),
  ).length;
  if (count === 0) return "";
  const what = `something other than ${isOwnView ? `the pods and PDBs of ${namespace}` : "a holder"}`;
  const how = by !== "node" ? "see holds --by node" : isWide || count === 1 ? "see above" : "-o wide lists each";
  return `${counted(count, "due node waits", "due nodes wait")} for ${what}: ${how}.`;
}

function heldSummary(report: Report): string {
  const { blocks, namespace, allNodes, consolidation, askedNodes, snapshot } = report;
  const nodes = report.nodes.filter(({ first }) => allNodes || isDue(first));
  const isNarrowed = askedNodes.length < snapshot.cluster.nodes.size;
  if (askedNodes.length === 0) return isNarrowed ? "No node matches." : "There are no nodes.";
  if (nodes.length === 0) {
    if (consolidation) return `We found no ${isNarrowed ? "chosen " : ""}node that is due or could be consolidated.`;
    return `No ${isNarrowed ? "chosen " : ""}node is draining, drifted, cordoned or expiring. To see who would hold one, add --all-nodes.`;
  }
  const judged = counted(nodes.length, allNodes ? "node" : "due node");
  const held = nodeCount(blocks);
  if (held === 0) {
    const where = namespace ? ` in namespace ${namespace}` : "";
    const hint = namespace && !allNodes ? " To see who would hold one, add --all-nodes." : "";
    return `No pod or PDB${where} ${allNodes ? "would hold" : "holds"} ${nodes.length === 1 ? "the" : "any of the"} ${judged}.${hint}`;
  }
  const tenants = namespace
    ? `namespace ${namespace}`
    : counted(distinct(blocks.map(({ pod }) => pod.namespace)).length, "namespace");
  return `${number(held)} of ${judged} ${allNodes ? "would be" : held === 1 ? "is" : "are"} held, by ${tenants}.`;
}

function idleSummary(report: Report): string {
  const blocks = report.blocks.filter(keepsIdle);
  if (blocks.length === 0) return "";
  const nodes = counted(nodeCount(blocks), "underused node");
  return `That keeps ${figure(idleCoresOf(blocks, report))} cores idle on ${nodes}.`;
}

function delaySummary({ blocks }: Report): string {
  const count = nodesDelayedBy(blocks).length;
  return count > 0 ? `Held nodes use up a NodePool's budget, which delays ${counted(count, "node")}.` : "";
}

function consolidationHint({ consolidation, by, blocks, nodes, askedNodes }: Report): string {
  if (consolidation) {
    const doOthersStay = by !== "node" && nodes.some(({ first, use }) => use && !isDue(first));
    return doOthersStay ? "To see why the other nodes stay, add --by node." : "";
  }
  const isEmptyOnKarpenter = blocks.length === 0 && askedNodes.some(({ claim }) => claim);
  return isEmptyOnKarpenter ? "To see who keeps underused nodes from being removed, add --consolidation." : "";
}

function* cautionTable(report: Report, screen: Screen): Iterable<string> {
  const { nodes, isWide } = report;
  const cautions = nodes.flatMap((it) => it.cautions);
  // Pods of one controller with the same caution share a row.
  const keyOf = (it: Caution): unknown =>
    !isWide && it.object?.kind === "Pod"
      ? [cautionMessage(it), it.object.namespace, it.object.controller?.uid].join()
      : it;
  const rows = [...groupBy(cautions, keyOf).values()];
  if (rows.length === 0) return;
  const columns: Column<NonEmpty<Caution>>[] = [
    { heading: "CAUTION", text: ([{ reason }]) => reason, style: () => "yellow" },
    { heading: "NAMESPACE", text: ([{ object }]) => object?.namespace ?? "" },
    ...labelColumnsFor<NonEmpty<Caution>>(report, ([{ object }]) => (object ? [object.namespace] : [])),
    {
      heading: "OBJECT",
      text: ([{ object }, ...others]) =>
        object
          ? `${object.kind === "Pod" ? "pod" : "pdb"}/${object.name}${others.length > 0 ? ` +${number(others.length)}` : ""}`
          : "",
    },
    { heading: "WHAT WILL HAPPEN", text: ([first]) => cautionMessage(first) },
  ];
  // The rarest reasons first, so that the rows of a common one cannot push them off the table.
  const ordered = [...groupBy(rows, ([{ reason }]) => reason).values()].sort((a, b) => a.length - b.length).flat();
  const shown = isWide ? ordered : ordered.slice(0, CAUTION_ROWS);
  yield* table(columns, shown, screen);
  if (shown.length < rows.length) yield `And ${number(rows.length - shown.length)} more; add -o wide.`;
  yield "";
}
