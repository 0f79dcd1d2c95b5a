/** The counters of what one namespace has cost under one policy. Each stays after the holds that started it have ended. */
import { distinct } from "../../api/collections.ts";
import { nodeCount, type Block } from "../assess/block.ts";
import { nodesDelayedBy } from "../assess/delays.ts";
import { isPressing } from "../assess/due.ts";
import type { Resources } from "../model/resources.ts";

export interface Costs {
  /** Node-seconds. The two start together, so that a query can add them up. */
  nodes?: { held: Cost; delayed: Cost };
  /** By resource, such as core-seconds for `cpu`. */
  idle: ReadonlyMap<string, Cost>;
}

/** A counter that stood at `seconds` at `atMs`, and has grown by `perSecond` since. */
interface Cost {
  seconds: number;
  perSecond: number;
  atMs: number;
}

/** Undefined if the namespace has never cost anything. `idle` is its present share of idle resources. */
export function costsAfter(
  before: Costs | undefined,
  blocks: readonly Block[],
  idle: Resources,
  nowMs: number,
): Costs | undefined {
  const continued = (cost: Cost | undefined, perSecond = 0): Cost => ({
    seconds: cost ? secondsAt(cost, nowMs) : 0,
    perSecond,
    atMs: nowMs,
  });
  const pressing = blocks.filter(({ due }) => isPressing(due));
  const countsNodes = before?.nodes !== undefined || pressing.length > 0;
  const resources = distinct([...(before?.idle.keys() ?? []), ...Object.keys(idle)]);
  if (!countsNodes && resources.length === 0) return undefined;

  const held = continued(before?.nodes?.held, nodeCount(pressing.filter(({ due }) => due.state !== "Expiring")));
  const delayed = continued(before?.nodes?.delayed, nodesDelayedBy(blocks).length);
  return {
    nodes: countsNodes ? { held, delayed } : undefined,
    idle: new Map(resources.map((name) => [name, continued(before?.idle.get(name), idle[name])])),
  };
}

export function secondsAt({ seconds, perSecond, atMs }: Cost, nowMs: number): number {
  return seconds + (perSecond * Math.max(nowMs - atMs, 0)) / 1000;
}
