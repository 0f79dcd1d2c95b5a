/** What a due node is waiting for. A holder is the commonest answer, and these are the others. advice/waits.ts words them. */
import { groupBy } from "../../api/collections.ts";
import type { Context, KarpenterObjection } from "../model/context.ts";
import { NODE_POOL_LABEL } from "../model/node.ts";
import { isActive, type Pod } from "../model/pod.ts";
import type { Block } from "./block.ts";
import { isDrainUnderWay, isDue, type Due } from "./due.ts";
import type { AssessedNode, Assessment } from "./nodes.ts";
import { exhaustedBudgetOf, type ExhaustedBudget } from "./pool-budget.ts";
import { isOverdue } from "./staying.ts";

export const WAIT_REASONS = [
  "Holders",
  "NodeDown",
  "Volumes",
  "Instance",
  "Replacement",
  "Protected",
  "PoolBudget",
  "Karpenter",
  "Eviction",
  "Turn",
  "Removal",
] as const satisfies Wait["reason"][];

export type Wait =
  | { reason: "Holders"; blocks: Block[] }
  | { reason: "NodeDown"; sinceMs?: number }
  | { reason: "Volumes"; volumes: string[]; isKarpenterWaiting: boolean }
  | { reason: "Instance" }
  | { reason: "Replacement" }
  | { reason: "Protected"; annotation: string }
  | { reason: "PoolBudget"; pool: string; exhausted: ExhaustedBudget }
  | { reason: "Karpenter"; message: string }
  | EvictionWait
  | { reason: "Turn"; due: Due; expiresMs?: number; uncheckedPool: boolean; uncheckedEvents: boolean }
  | { reason: "Removal"; due: Due; awaitedPods: Pod[] };

export interface EvictionWait {
  reason: "Eviction";
  due: Due;
  /** The pods that nobody has evicted yet. */
  evictable: Pod[];
  terminating: Pod[];
  /** The terminating pods that are past their grace period. */
  overdue: Pod[];
  /** The drain should have evicted every pod by now. */
  isStalled: boolean;
  webhooks: string[];
}

/** What the waits of all nodes need from the rest of the cluster, worked out once. */
interface Surroundings {
  context: Context;
  nowMs: number;
  exhaustedByPool: ReadonlyMap<string, ExhaustedBudget | undefined>;
  objectionsBySubject: ReadonlyMap<string, KarpenterObjection[]>;
}

const RECENT_OBJECTION_MS = 10 * 60_000;
const STALLED_MS = 5 * 60_000;

/** The waits of every node that has a state. A due node always has at least one. */
export function waitsIn({ cluster: { context }, nodes, nowMs }: Assessment): Map<AssessedNode, Wait[]> {
  const nodesByPool = groupBy(nodes, ({ node }) => node.labels[NODE_POOL_LABEL]);
  const surroundings: Surroundings = {
    context,
    nowMs,
    exhaustedByPool: new Map(
      context.pools?.map((pool) => [pool.name, exhaustedBudgetOf(pool, nodesByPool.get(pool.name) ?? [], nowMs)]),
    ),
    objectionsBySubject: groupBy(context.events ?? [], ({ subject }) => subject),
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
  return waits.length > 0 || !isDue(first) ? waits : [nextStepOf(assessed, first, surroundings)];
}

/** Everything that is known to be in the node's way. */
function obstaclesOf(assessed: AssessedNode, first: Due, surroundings: Surroundings): Wait[] {
  const { node, claim, dues, pods, blocks } = assessed;
  const waits: Wait[] = [];
  if (blocks.length > 0) waits.push({ reason: "Holders", blocks });
  if (node.down && dues.some(isDrainUnderWay)) waits.push({ reason: "NodeDown", sinceMs: node.down.sinceMs });

  const volumes = node.attachedVolumes ?? [];
  const needsNoVolume =
    podsToDrain(pods, first, surroundings.nowMs).length === 0 &&
    !pods.some((pod) => pod.template.hasClaim && !pod.isFinished);
  if (claim ? claim.awaitsVolumes : isDrainUnderWay(first) && volumes.length > 0 && needsNoVolume) {
    waits.push({ reason: "Volumes", volumes, isKarpenterWaiting: claim !== undefined });
  }
  if (claim?.isInstanceTerminating) waits.push({ reason: "Instance" });
  if (claim?.isChosen && isDue(first) && first.state !== "Draining") waits.push({ reason: "Replacement" });

  const annotation = dues.map(({ drainer }) => drainer.protectedBy).find(Boolean);
  if (annotation) waits.push({ reason: "Protected", annotation });
  if (first.state !== "Drifted") return waits;

  const pool = node.labels[NODE_POOL_LABEL] ?? "";
  const exhausted = surroundings.exhaustedByPool.get(pool);
  if (exhausted && !claim?.isChosen) waits.push({ reason: "PoolBudget", pool, exhausted });

  const [objection] = [`Node/${node.name}`, `NodeClaim/${claim?.name ?? ""}`]
    .flatMap((subject) => surroundings.objectionsBySubject.get(subject) ?? [])
    .filter(({ lastMs }) => surroundings.nowMs - lastMs <= RECENT_OBJECTION_MS)
    .sort((a, b) => b.lastMs - a.lastMs);
  if (objection) waits.push({ reason: "Karpenter", message: objection.message });
  return waits;
}

/** For a due node with nothing known in its way: the step that has to happen next. */
function nextStepOf({ node, dues, pods }: AssessedNode, due: Due, { context, nowMs }: Surroundings): Wait {
  if (!isDrainUnderWay(due)) {
    const isDrifted = due.state === "Drifted";
    return {
      reason: "Turn",
      due,
      expiresMs: dues.find(({ state }) => state === "Expiring")?.drain?.startMs,
      uncheckedPool: isDrifted && !context.pools?.some(({ name }) => name === node.labels[NODE_POOL_LABEL]),
      uncheckedEvents: isDrifted && !context.events,
    };
  }

  const remaining = podsToDrain(pods, due, nowMs);
  if (remaining.length === 0) {
    const awaitedPods = pods.filter((pod) => pod.isFinished && due.drainer.awaitsCompletion(pod));
    return { reason: "Removal", due, awaitedPods };
  }
  const evictable = remaining.filter(isActive);
  return {
    reason: "Eviction",
    due,
    evictable,
    terminating: remaining.filter((pod) => !isActive(pod)),
    overdue: remaining.filter((pod) => isOverdue(pod, nowMs)),
    isStalled: evictable.length > 0 && nowMs - (due.sinceMs ?? 0) > STALLED_MS,
    webhooks: context.webhooks ?? [],
  };
}

/** The pods that the drainer still has to evict, or is waiting to see disappear. */
function podsToDrain(pods: readonly Pod[], { drainer }: Due, nowMs: number): Pod[] {
  return pods.filter(
    (pod) => !pod.isFinished && drainer.evicts(pod) && (drainer.waitsPastGracePeriod || !isOverdue(pod, nowMs)),
  );
}
