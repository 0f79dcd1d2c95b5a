/** Our list of waits will never be complete, so each due node also gets the remarks that may explain it. */
import { groupBy } from "../../api/collections.ts";
import { isInitialized, NODE_POOL_LABEL } from "../model/node.ts";
import { ABOUT_DISRUPTION, subjectOf, type EventRemark, type Remark } from "../model/remarks.ts";
import { isDue } from "./due.ts";
import { saysNotInitialized, subjectsOf } from "./karpenter-events.ts";
import type { AssessedNode, Assessment } from "./nodes.ts";

const RECENT_MS = 15 * 60_000;
/** The most Events that we give about one node, about its pool, and about failed launches. */
const EVENTS_KEPT = 8;

/**
 * The likeliest explanations first: Warnings, other Events, conditions, and annotations. A node that is not due has
 * evidence only if a tool warns that it failed to remove the node, which may leave no mark on the Node itself.
 */
export function evidenceIn({ cluster, nodes, nowMs }: Assessment): Map<AssessedNode, Remark[]> {
  const { events = [], remarks = [] } = cluster.context;
  const recent = events.filter(({ atMs }) => nowMs - atMs <= RECENT_MS);
  const eventsBySubject = new Map(
    Array.from(
      groupBy(recent, ({ subject }) => subject),
      ([subject, about]) => [subject, latestOfEachReason(about)],
    ),
  );
  const remarksBySubject = groupBy(remarks, ({ subject }) => subject);
  const launchWarnings = latestOfEachReason(warningsOfFailedLaunches(recent, events, nodes));
  const [unlaunched] = cluster.unlaunchedClaims().sort((a, b) => a.createdMs - b.createdMs);

  const evidenceOf = ({ node, claim, dues }: AssessedNode): Remark[] => {
    const own = subjectsOf(node, claim);
    const ownEvents = own.flatMap((subject) => eventsBySubject.get(subject) ?? []);
    if (!dues.some(isDue) && !ownEvents.some(warnsOfFailedRemoval)) return [];
    const isDrifted = dues.some(({ state }) => state === "Drifted");
    const pool = subjectOf("NodePool", node.labels[NODE_POOL_LABEL] ?? "");
    const launch = isDrifted && unlaunched ? [subjectOf("NodeClaim", unlaunched.name)] : [];
    const said = [
      ...latestOfEachReason(ownEvents).filter((event) => !(isInitialized(node) && saysNotInitialized(event))),
      ...(eventsBySubject.get(pool) ?? []),
      ...(isDrifted ? launchWarnings : []),
    ];
    return [
      ...said.sort(byImportance),
      ...[...own, pool, ...launch].flatMap((subject) => remarksBySubject.get(subject) ?? []),
    ];
  };
  return new Map(nodes.map((node) => [node, evidenceOf(node)]));
}

function warnsOfFailedRemoval({ isWarning, isInDefault, reason }: EventRemark): boolean {
  return isWarning && isInDefault && ABOUT_DISRUPTION.test(reason);
}

/**
 * Karpenter deletes a NodeClaim that fails to launch, and also one whose Node has gone. It reports on the second kind
 * through both the NodeClaim and the Node, so a reason that any Node has is not about a launch.
 */
function warningsOfFailedLaunches(
  recent: readonly EventRemark[],
  all: readonly EventRemark[],
  nodes: readonly AssessedNode[],
): EventRemark[] {
  const withNode = new Set(nodes.flatMap(({ node, claim }) => subjectsOf(node, claim)));
  const isAbout = (kind: "Node" | "NodeClaim", { subject }: EventRemark): boolean =>
    subject.startsWith(subjectOf(kind, ""));
  const reasonsOfNodes = new Set(all.filter((it) => isAbout("Node", it)).map(({ label }) => label));
  return recent.filter(
    (it) => it.isWarning && isAbout("NodeClaim", it) && !withNode.has(it.subject) && !reasonsOfNodes.has(it.label),
  );
}

function latestOfEachReason(events: readonly EventRemark[]): EventRemark[] {
  const latestFirst = events.toSorted((a, b) => b.atMs - a.atMs);
  // An Event from a tenant's namespace must not hide the real one.
  const byReason = groupBy(latestFirst, ({ reason, isInDefault }) => `${String(isInDefault)} ${reason}`);
  return Array.from(byReason.values(), ([latest]) => latest)
    .sort(byImportance)
    .slice(0, EVENTS_KEPT);
}

function byImportance(a: EventRemark, b: EventRemark): number {
  return Number(b.isInDefault) - Number(a.isInDefault) || Number(b.isWarning) - Number(a.isWarning) || b.atMs - a.atMs;
}
