/** The "roll" is Karpenter's replacement of the drifted nodes. It has one queue for the whole cluster. */
import { byName } from "../../api/collections.ts";
import type { NodePool } from "../model/node-pool.ts";
import type { NodeClaim } from "../model/node.ts";
import { amountOf } from "../model/quantity.ts";
import { saysDriftedNodeDrains } from "./karpenter-events.ts";
import type { Assessment } from "./nodes.ts";

/** A roll in which nothing has happened for this long is not moving. */
export const MOVING_MS = 30 * 60_000;
/** A launch normally gives a NodeClaim its providerID within seconds. */
const LAUNCH_MS = 60_000;

export interface Roll {
  /** In the last `MOVING_MS`, some drifted node was chosen or began to drain. */
  isMoving: boolean;
  /** These two faults stop drift in every pool. */
  unlaunched: NodeClaim[];
  exceeded: ReachedLimit[];
}

/** One of a NodePool's `spec.limits` that leaves no room for a replacement. */
export interface ReachedLimit {
  pool: string;
  resource: string;
  limit: string;
  used: string;
}

export function rollOf({ cluster, nodes, nowMs }: Assessment): Roll {
  const { pools = [], events = [] } = cluster.context;
  const moves = [
    ...nodes.flatMap(({ node, claim }) =>
      claim?.driftedMs === undefined ? [] : [claim.chosenMs, claim.deletedMs, node.deletedMs],
    ),
    ...events.filter(saysDriftedNodeDrains).map(({ atMs }) => atMs),
  ];
  return {
    isMoving: moves.some((ms) => isRecentMove(ms, nowMs)),
    unlaunched: cluster
      .unlaunchedClaims()
      .filter(({ createdMs }) => nowMs - createdMs > LAUNCH_MS)
      .sort(byName),
    exceeded: pools.flatMap((pool) => exceededLimitOf(pool) ?? []),
  };
}

export function isRecentMove(ms: number | undefined, nowMs: number): boolean {
  return ms !== undefined && nowMs - ms < MOVING_MS;
}

/** The limit that keeps a pool from starting a replacement for this NodeClaim. */
export function limitInTheWay(
  pool: NodePool,
  nodeCount: number,
  claim: NodeClaim | undefined,
): ReachedLimit | undefined {
  const exceeded = exceededLimitOf(pool);
  const { name, replicas, limits, resources } = pool;
  if (exceeded || replicas === undefined || limits.nodes === undefined) return exceeded;
  // A pool with `replicas` that has room for one more node uses it for the replacement of the node that it chose.
  if (claim?.isChosen && replicas < amountOf(limits.nodes)) return undefined;
  const used = Math.max(nodeCount, amountOf(resources.nodes ?? "0"));
  const isFull = used >= amountOf(limits.nodes);
  return isFull ? { pool: name, resource: "nodes", limit: limits.nodes, used: String(used) } : undefined;
}

function exceededLimitOf({ name, limits, resources }: NodePool): ReachedLimit | undefined {
  return Object.entries(limits)
    .map(([resource, limit = ""]) => ({ pool: name, resource, limit, used: resources[resource] ?? "0" }))
    .find(({ limit, used }) => amountOf(used) > amountOf(limit));
}
