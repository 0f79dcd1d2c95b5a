/** The metrics that one policy has for one namespace. They cover holds of any age, and ignore opt-outs. */
import { earliestOf, groupBy } from "../../api/collections.ts";
import type { HoldGauges } from "../../api/reporter.ts";
import { deadlineOf, nodeCount, sinceOf, workloadOf, type Block, type Blocks } from "../assess/block.ts";
import { keepsIdle, shareOf } from "../assess/consolidation/underuse.ts";
import { nodesDelayedBy } from "../assess/delays.ts";
import { isPressing } from "../assess/due.ts";
import { sum, type Resources } from "../model/resources.ts";
import type { TimedBlock } from "./clocks.ts";
import type { Costs } from "./costs.ts";
import type { Round } from "./packing-rounds.ts";

export interface NamespaceGauges {
  /** The nodes that have to go and that the namespace holds or may hold, even if the policy does not select the namespace. */
  heldNodes?: ReadonlySet<string>;
  series?: Series;
  costs?: Costs;
}

type Series = Pick<HoldGauges, "held" | "holders" | "delayed" | "idle">;
type Holder = Series["holders"][number];

/** The most `holder_*` series for one policy and namespace, so that a tenant cannot decide how many we export. */
const HOLDER_SERIES = 20;
/** The states whose series give way to all others. */
const RANKS: Partial<Record<string, number>> = { Underutilized: 2, NotDue: 3 };

/** A healthy drain uses up a PDB again and again, each time for less than this. The Prometheus alert waits as long. */
const USED_UP_MS = 5 * 60_000;

export function seriesOf(
  policy: string,
  namespace: string,
  blocks: readonly TimedBlock[],
  idle: Resources = {},
): Series {
  const held = Array.from(
    groupBy(blocks, ({ due }) => due.state),
    ([state, inState]) => ({
      labels: { policy, namespace, state },
      nodes: nodeCount(inState),
      // Alerts go by the age of a hold, and idle capacity must raise none, in our rules or in a user's own.
      sinceMs: state === "Underutilized" ? undefined : sinceOf(inState),
      deadlineMs: deadlineOf(inState),
    }),
  );

  const byHolder = groupBy(blocks, (block) => {
    const { kind, name } = workloadOf(block);
    return `${kind}\n${name}\n${block.due.state}\n${block.cause}`;
  });
  const holders = Array.from(byHolder, ([key, some]) => {
    const [{ due, cause }] = some;
    const { kind, name } = workloadOf(some[0]);
    const labels = { policy, namespace, kind, name, state: due.state, cause };
    return { key, labels, nodes: nodeCount(some), ...(isPressing(due) ? timesOf(some) : {}) };
  });
  holders.sort((a, b) => b.nodes - a.nodes || (a.key < b.key ? -1 : 1));
  // The series that alerts depend on come first, so that larger holders and less pressing ones cannot push them past the limit.
  const urgent = mostUrgent(holders);
  const rank = (holder: Holder): number => RANKS[holder.labels.state] ?? (urgent.has(holder) ? 0 : 1);
  holders.sort((a, b) => rank(a) - rank(b));

  const delayedNodes = nodesDelayedBy(blocks).length;
  return {
    held,
    holders: holders.slice(0, HOLDER_SERIES),
    delayed: delayedNodes > 0 ? [{ labels: { policy, namespace }, nodes: delayedNodes }] : [],
    idle: Object.entries(idle).map(([resource, amount]) => ({ labels: { policy, namespace, resource }, amount })),
  };
}

/** One namespace's share of the idle resources on the underused nodes that its blocks keep. */
export function idleKeptBy(blocks: readonly Block[], round: Round | undefined): Resources {
  const idleByNode = new Map(blocks.filter(keepsIdle).map(({ due }) => [due.node.name, due.underuse?.idle ?? {}]));
  return sum(Array.from(idleByNode, ([node, idle]) => shareOf(idle, Math.max(round?.get(node)?.namespaces ?? 0, 1))));
}

/**
 * The deadline of a used-up PDB is exported only once the hold has outlasted a healthy drain, or the deadline is near.
 * The alert cannot apply that delay itself, because a Datadog monitor compares one metric with one threshold.
 */
function timesOf(blocks: Blocks<TimedBlock>): Pick<Holder, "sinceMs" | "deadline"> {
  const sinceMs = sinceOf(blocks);
  const atMs = deadlineOf(blocks);
  if (atMs === undefined) return { sinceMs };
  const heldFromMs = earliestOf(blocks, (block) => block.sinceMs && block.sinceMs + (block.pausedMs ?? 0));
  const waitEndsMs = Math.min((heldFromMs ?? Infinity) + USED_UP_MS, atMs - USED_UP_MS);
  return { sinceMs, deadline: { atMs, shownFromMs: blocks[0].cause === "BudgetUsedUp" ? waitEndsMs : 0 } };
}

/** For each state, the oldest holder and the one with the earliest deadline. Used-up PDBs are ranked separately. */
function mostUrgent(holders: readonly Holder[]): Set<Holder | undefined> {
  const groups = groupBy(holders, ({ labels }) => `${labels.state} ${labels.cause === "BudgetUsedUp"}`);
  const first = (group: readonly Holder[], timeOf: (holder: Holder) => number | undefined): Holder | undefined => {
    const firstMs = earliestOf(group, timeOf);
    return firstMs === undefined ? undefined : group.find((holder) => timeOf(holder) === firstMs);
  };
  return new Set(
    [...groups.values()].flatMap((group) => [
      first(group, (it) => it.sinceMs),
      first(group, (it) => it.deadline?.atMs),
    ]),
  );
}
