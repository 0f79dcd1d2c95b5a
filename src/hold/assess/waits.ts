/** What a due node is waiting for. A holder is the commonest answer, and these are the others. advice/waits.ts words them. */
import { groupBy } from "../../api/collections.ts";
import type { NodePool } from "../model/node-pool.ts";
import { NODE_POOL_LABEL } from "../model/node.ts";
import type { Pdb } from "../model/pdb.ts";
import { isActive, type Pod } from "../model/pod.ts";
import type { Block } from "./block.ts";
import { stayOf, type Stay } from "./consolidation/stays.ts";
import type { Disruption } from "./consolidation/verdict.ts";
import { isDrainUnderWay, isDue, type Due } from "./due.ts";
import { KarpenterEvents } from "./karpenter-events.ts";
import type { AssessedNode, Assessment } from "./nodes.ts";
import { canFinish } from "./operators.ts";
import { exhaustedBudgetOf, type ExhaustedBudget } from "./pool-budget.ts";
import { isRecentMove, limitInTheWay, rollOf, type ReachedLimit, type Roll } from "./roll.ts";
import { isOverdue } from "./staying.ts";

export const WAIT_REASONS = [
  "Holders",
  "NodeDown",
  "Volumes",
  "Instance",
  "PoolLimit",
  "Replacement",
  "Protected",
  "PoolBudget",
  "Karpenter",
  "Eviction",
  "Turn",
  "Unexplained",
  "Removal",
] as const satisfies Wait["reason"][];

export type Wait =
  | { reason: "Holders"; blocks: Block[] }
  | { reason: "NodeDown"; sinceMs?: number }
  | { reason: "Volumes"; volumes: string[]; isKarpenterWaiting: boolean }
  | { reason: "Instance" }
  | { reason: "PoolLimit"; limit: ReachedLimit }
  | { reason: "Replacement" }
  | { reason: "Protected"; annotation: string }
  /** Without `disruption`, it is drift that the budget does not allow. */
  | { reason: "PoolBudget"; pool: string; exhausted: ExhaustedBudget; disruption?: Disruption }
  | { reason: "Karpenter"; message: string }
  | EvictionWait
  | TurnWait
  | RemovalWait
  | Stay;

export interface EvictionWait {
  reason: "Eviction";
  due: Due;
  /** The pods that nobody has evicted yet. */
  evictable: Pod[];
  /** Those of them that run to completion, and would lose their work. */
  working: Pod[];
  terminating: Pod[];
  /** The terminating pods that are past their grace period. */
  overdue: Pod[];
  /** The pods that came after the cordon without tolerating it, so that they cannot have come through the scheduler. */
  pinned: Pod[];
  /** The drain should have evicted every pod by now. */
  isStalled: boolean;
  webhooks: string[];
}

export interface RemovalWait {
  reason: "Removal";
  due: Due;
  /** The finished pods that Cluster API waits to see deleted. */
  awaitedPods: Pod[];
  /** The drain began so long ago that the node would normally be gone. */
  isStalled: boolean;
  webhooks: string[];
}

/** We found nothing in the node's way. That makes it the node's turn only if there is a sign that its turn will come. */
export interface TurnWait {
  reason: "Turn" | "Unexplained";
  due: Due;
  expiresMs?: number;
  /** Present for a drifted node. */
  roll?: Roll;
  /** For an underused node: what Karpenter said when it last declined to consolidate it. */
  refusal?: string;
  unchecked: { pdbs: boolean; pool: boolean; events: boolean };
  unjudgedPdbs: Pdb[];
}

/** What the waits of all nodes need from the rest of the cluster, worked out once. */
export interface Surroundings extends Assessment {
  pools: ReadonlyMap<string | undefined, { pool: NodePool; nodeCount: number; exhausted?: ExhaustedBudget }>;
  events: KarpenterEvents;
  roll: Roll;
  nodesByName: ReadonlyMap<string, AssessedNode>;
}

const STALLED_MS = 5 * 60_000;

/** The waits of every node that has a state. A due node always has at least one. */
export function waitsIn(assessment: Assessment): Map<AssessedNode, Wait[]> {
  const { cluster, nodes, nowMs } = assessment;
  const nodesByPool = groupBy(nodes, ({ node }) => node.labels[NODE_POOL_LABEL]);
  const pools = cluster.context.pools?.map((pool) => {
    const members = nodesByPool.get(pool.name) ?? [];
    return { pool, nodeCount: members.length, exhausted: exhaustedBudgetOf(pool, members, nowMs) };
  });
  const surroundings: Surroundings = {
    ...assessment,
    pools: new Map(pools?.map((it) => [it.pool.name, it])),
    events: new KarpenterEvents(cluster.context.events, nowMs),
    roll: rollOf(assessment),
    nodesByName: new Map(nodes.map((it) => [it.node.name, it])),
  };
  return new Map(nodes.map((node) => [node, waitsOf(node, surroundings)]));
}

function waitsOf(assessed: AssessedNode, surroundings: Surroundings): Wait[] {
  const [first] = assessed.dues;
  if (!first) return [];
  // `--all-nodes` adds the state NotDue to a due node too, but what it finds there does not keep the node today.
  const dues = isDue(first) ? assessed.dues.filter(isDue) : assessed.dues;
  const blocks = assessed.blocks.filter(({ due }) => dues.includes(due));
  const waits = obstaclesOf({ ...assessed, dues, blocks }, first, surroundings);
  if (!isDue(first)) {
    const stay = stayOf(assessed, surroundings);
    if (stay) return [...waits.filter(({ reason }) => reason === "Holders"), stay];
    return waits.filter(({ reason }) => reason === "Holders" || reason === "Protected");
  }
  if (waits.length > 0) return waits;
  return [
    isDrainUnderWay(first) ? nextStepOfDrain(assessed, first, surroundings) : turnOf(assessed, first, surroundings),
  ];
}

/** Everything that is known to be in the node's way. */
function obstaclesOf(assessed: AssessedNode, first: Due, { nowMs, pools, events }: Surroundings): Wait[] {
  const { node, claim, dues, pods, blocks } = assessed;
  const waits: Wait[] = [];
  if (blocks.length > 0) waits.push({ reason: "Holders", blocks });

  const drain = dues.find(isDrainUnderWay);
  const isEmptied = drain !== undefined && podsToDrain(pods, drain, nowMs).length === 0;
  // A reboot leaves the volumes attached.
  const volumes = drain?.isReboot ? [] : (node.attachedVolumes ?? []);
  if (node.down && drain && (!isEmptied || volumes.length > 0)) {
    waits.push({ reason: "NodeDown", sinceMs: node.down.sinceMs });
  }
  const needsNoVolume = isEmptied && !pods.some((pod) => pod.template.hasClaim && !pod.isFinished);
  if (claim ? claim.awaitsVolumes : volumes.length > 0 && needsNoVolume) {
    waits.push({ reason: "Volumes", volumes, isKarpenterWaiting: claim !== undefined });
  }
  if (claim?.isInstanceTerminating) waits.push({ reason: "Instance" });

  const isDrifted = first.state === "Drifted";
  const inPool = isDrifted ? pools.get(node.labels[NODE_POOL_LABEL]) : undefined;
  const limit = inPool && limitInTheWay(inPool.pool, inPool.nodeCount, claim);
  if (limit) waits.push({ reason: "PoolLimit", limit });
  else if (claim?.isChosen && first.state !== "Draining") waits.push({ reason: "Replacement" });

  const annotation = dues.map(({ drainer }) => drainer.protectedBy).find(Boolean);
  if (annotation) waits.push({ reason: "Protected", annotation });
  if (inPool?.exhausted && !claim?.isChosen) {
    waits.push({ reason: "PoolBudget", pool: inPool.pool.name, exhausted: inPool.exhausted });
  }

  const blockedRepair = claim?.isChosen ? undefined : dues.find((due) => due.blockedRepair)?.blockedRepair;
  const objection = blockedRepair?.event ?? (isDrifted ? events.objectionTo(node, claim) : undefined);
  if (objection) waits.push({ reason: "Karpenter", message: objection.message });
  return waits;
}

/** For a drifted, expiring or underused node with nothing known in its way. */
function turnOf({ node, claim, dues, unjudgedPdbs }: AssessedNode, due: Due, surroundings: Surroundings): TurnWait {
  const { cluster, nowMs, pools, roll, events } = surroundings;
  const isDrifted = due.state === "Drifted";
  return {
    reason: !isDrifted || roll.isMoving || isRecentMove(due.sinceMs, nowMs) ? "Turn" : "Unexplained",
    due,
    expiresMs: dues.find(({ state }) => state === "Expiring")?.drain?.startMs,
    roll: isDrifted ? roll : undefined,
    refusal: due.underuse && events.refusalToConsolidate(node, claim)?.message,
    unchecked: {
      pdbs: cluster.arePdbsUnread,
      pool: isDrifted && !pools.has(node.labels[NODE_POOL_LABEL]),
      events: isDrifted && !cluster.context.events,
    },
    unjudgedPdbs,
  };
}

/** For a draining or cordoned node with nothing known in its way: the step that has to happen next. */
function nextStepOfDrain({ node, pods }: AssessedNode, due: Due, { cluster, nowMs, tenants }: Surroundings): Wait {
  const isLate = nowMs - (due.sinceMs ?? 0) > STALLED_MS;
  const { webhooks = [] } = cluster.context;
  const remaining = podsToDrain(pods, due, nowMs);
  if (remaining.length === 0) {
    const awaitedPods = pods.filter((pod) => pod.isFinished && due.drainer.awaitsCompletion(pod));
    return { reason: "Removal", due, awaitedPods, isStalled: isLate && awaitedPods.length === 0, webhooks };
  }
  const evictable = remaining.filter(isActive);
  return {
    reason: "Eviction",
    due,
    evictable,
    working: evictable.filter((pod) => {
      const tenant = tenants.get(pod.namespace);
      return tenant && canFinish(pod, tenant);
    }),
    terminating: remaining.filter((pod) => !isActive(pod)),
    overdue: remaining.filter((pod) => isOverdue(pod, nowMs)),
    pinned: remaining.filter((pod) => bypassedCordon(pod, node.cordon?.sinceMs)),
    isStalled: evictable.length > 0 && isLate,
    webhooks,
  };
}

function bypassedCordon({ createdMs, template, controller }: Pod, cordonedMs = Infinity): boolean {
  return createdMs > cordonedMs && !template.toleratesCordon && controller?.kind !== "DaemonSet";
}

/** The pods that the drainer still has to evict, or is waiting to see disappear. */
function podsToDrain(pods: readonly Pod[], { drainer }: Due, nowMs: number): Pod[] {
  return pods.filter(
    (pod) => !pod.isFinished && drainer.evicts(pod) && (drainer.waitsPastGracePeriod || !isOverdue(pod, nowMs)),
  );
}
