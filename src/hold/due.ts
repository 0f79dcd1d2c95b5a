/** When a node is due: when someone wants it gone. Time is an argument. */
import type { DUE_STATES } from "../api/policy-schema.ts";
import type { NodeClaim, Node } from "./objects.ts";

export type State = (typeof DUE_STATES)[number] | "NotDue";

export interface Due {
  node: string;
  state: State;
  /** Unknown for a cordon that has no taint. */
  sinceMs?: number;
  /** Whose rules say who holds it. With `none`, nobody does. */
  rules: "eviction" | "karpenter-choice" | "karpenter-drain" | "none";
  /** When Karpenter's drain began or will begin, and when it stops waiting. */
  drain?: { startMs: number; endMs?: number };
}

/** In the order in which a holder takes them. Empty if the node is not due. */
export function duesOf(node: Node, claim: NodeClaim | undefined, nowMs: number, expiringWithinMs: number): Due[] {
  const { name } = node;
  const deletedMs = earliest(node.deletedMs, claim?.deletedMs);
  if (deletedMs !== undefined && (claim || node.isKarpenters)) {
    const drain = { startMs: deletedMs, endMs: claim?.terminatesMs };
    return [{ node: name, state: "Draining", sinceMs: deletedMs, rules: "karpenter-drain", drain }];
  }
  const drainingMs = earliest(deletedMs, node.scaledDownMs);
  if (drainingMs !== undefined) return [{ node: name, state: "Draining", sinceMs: drainingMs, rules: "eviction" }];

  const dues: Due[] = [];
  if (claim?.driftedMs !== undefined) {
    // With a grace period, drift goes ahead whoever objects. With the annotation, the node's own owner wants it kept.
    const rules = claim.graceMs !== undefined || node.doNotDisrupt ? "none" : "karpenter-choice";
    dues.push({ node: name, state: "Drifted", sinceMs: claim.driftedMs, rules });
  }
  if (node.cordon) dues.push({ node: name, state: "Cordoned", sinceMs: node.cordon.sinceMs, rules: "eviction" });
  if (claim?.expiresMs !== undefined && claim.expiresMs - expiringWithinMs < nowMs) {
    const { createdMs, expiresMs, graceMs } = claim;
    const drain = { startMs: expiresMs, endMs: graceMs === undefined ? undefined : expiresMs + graceMs };
    const sinceMs = Math.max(createdMs, expiresMs - expiringWithinMs);
    dues.push({ node: name, state: "Expiring", sinceMs, rules: "karpenter-drain", drain });
  }
  return dues;
}

/** How to judge a node that nobody wants gone yet, as before an upgrade. */
export function notDue(node: Node, claim: NodeClaim | undefined): Due {
  return { node: node.name, state: "NotDue", rules: claim ? "karpenter-choice" : "eviction" };
}

export function earliest(...times: (number | undefined)[]): number | undefined {
  return earliestOf(times, (ms) => ms);
}

export function earliestOf<T>(items: Iterable<T>, timeOf: (item: T) => number | undefined): number | undefined {
  let least = Infinity;
  for (const item of items) least = Math.min(least, timeOf(item) ?? Infinity);
  return least === Infinity ? undefined : least;
}
