/**
 * Finds the Underutilized nodes. Whether a node's pods fit elsewhere depends on the whole cluster, so this runs in rounds
 * about a minute apart, and not on each change. Who holds those nodes is still worked out on each change.
 */
import { isDeepStrictEqual } from "node:util";
import { getOrCompute } from "../../api/collections.ts";
import { reportsUnderutilized, type HoldPolicy } from "../../api/policy.ts";
import type { Reporter } from "../../api/reporter.ts";
import { repeat, type Clock } from "../../runtime/clock.ts";
import { CpuLimiter, cpuTimeMs } from "../../runtime/rate-limiter.ts";
import type { Runnable } from "../../runtime/runnable.ts";
import type { Block } from "../assess/block.ts";
import { Consolidation } from "../assess/consolidation/consolidation.ts";
import { underuseOf, type Underuse } from "../assess/consolidation/underuse.ts";
import type { NodeUse } from "../assess/consolidation/verdict.ts";
import { duesOf, type Scope } from "../assess/due.ts";
import { blocksIn } from "../assess/holders.ts";
import { Tenant } from "../assess/tenant.ts";
import type { ClusterView } from "../model/cluster.ts";
import type { Node } from "../model/node.ts";
import type { ClusterInformers } from "./informers.ts";
import { SHORT_GAP_MS } from "./state.ts";

/** What the latest round says about a node that is Underutilized, or may still be. */
export interface Judgement {
  /** Absent if the node is in doubt: we could not judge it, or it was Underutilized only a short while ago. */
  underuse?: Underuse;
  /** How many namespaces hold the node, and so share its idle resources. */
  namespaces: number;
}

/** By the node's name. */
export type Round = ReadonlyMap<string, Judgement>;

export interface PackingParts {
  informers: Pick<ClusterInformers, "isCurrent" | "clusterWithPools">;
  clock: Clock;
  reporter: Reporter;
  onNodeChange: (nodeName: string) => void;
  /** Called after the first round for a policy, which lifts the doubt from most nodes. */
  onFirstRound: () => void;
}

/** The policies that have the same `drainer` and `expiringWithin` get the same answers, so they share their rounds. */
interface Series {
  options: Pick<Scope, "drainer" | "expiringWithinMs">;
  latest?: Round;
  /** By node, the monotonic time until which it stays in doubt if it is not found to be Underutilized. */
  doubtEndsAt: Map<string, number>;
  nextAt: number;
}

const ROUND_EVERY_MS = 60_000;
const POLL_MS = 500;
const CPU_SHARE = 1 / 4;
const CPU_BURST_MS = 100;
const NOTHING = { cpu: 0, memory: 0 };

export class PackingRounds implements Runnable {
  readonly #parts: PackingParts;
  readonly #cpu: CpuLimiter;
  #series = new Map<string, Series>();
  #cpuMsUsed = 0;

  constructor(parts: PackingParts) {
    this.#parts = parts;
    this.#cpu = new CpuLimiter(parts.clock, CPU_SHARE, CPU_BURST_MS);
  }

  /** Nothing is packed unless one of these policies lists the state. */
  follow(policies: readonly HoldPolicy[]): void {
    this.#series = new Map(
      policies.filter(reportsUnderutilized).map(({ holds: { drainer, expiringWithinMs } }) => {
        const options = { drainer, expiringWithinMs };
        return [keyOf(options), this.#series.get(keyOf(options)) ?? { options, doubtEndsAt: new Map(), nextAt: 0 }];
      }),
    );
  }

  /** Undefined until the first round has ended, and for a policy that does not list the state. */
  latestFor(policy: HoldPolicy): Round | undefined {
    return reportsUnderutilized(policy) ? this.#series.get(keyOf(policy.holds))?.latest : undefined;
  }

  run(signal: AbortSignal): Promise<void> {
    const { informers, clock, reporter } = this.#parts;
    return repeat(clock, POLL_MS, signal, async () => {
      for (const series of this.#series.values()) {
        if (!informers.isCurrent || clock.now() < series.nextAt) continue;
        series.nextAt = clock.now() + ROUND_EVERY_MS;
        await this.#runRound(series, signal).catch((error: unknown) => {
          if (!signal.aborted) reporter.error("consolidation", error);
        });
      }
    });
  }

  async #runRound(series: Series, signal: AbortSignal): Promise<void> {
    const { informers, clock, reporter } = this.#parts;
    const [cluster, nowMs, { options }] = [informers.clusterWithPools(), clock.wallTime(), series];
    this.#cpuMsUsed = 0;

    // A node that nobody could hold is of no interest, and is not packed.
    const holders = new Map<string, Set<string>>();
    for (const namespace of await this.#inTurn(signal, () => namespacesIn(cluster))) {
      const blocks = await this.#inTurn(signal, () => blocksIfIdle(new Tenant(cluster, namespace, nowMs), options));
      for (const { due } of blocks) getOrCompute(holders, due.node.name, () => new Set()).add(namespace);
    }

    const uses = new Map<string, { use?: NodeUse; namespaces: number }>();
    if (holders.size > 0) {
      const consolidation = await this.#inTurn(signal, () => new Consolidation(cluster, options, nowMs));
      for (const [name, { size }] of holders) {
        uses.set(name, { use: await this.#inTurn(signal, () => consolidation.useOf(name)), namespaces: size });
      }
    }
    this.#publish(series, uses, nowMs);
    const cpuMs = Math.round(this.#cpuMsUsed);
    reporter.log("debug", { part: "consolidation", nodes: uses.size, cpuMs }, "Checked which held nodes could go");
  }

  /**
   * A verdict can change with any pod that comes or goes anywhere. So a node stays in doubt for a while after the last
   * round that found it Underutilized, which may have been an earlier leader's. Only a verdict can lift the doubt, so it
   * lasts for as long as the node is Undecided.
   */
  #publish(series: Series, uses: ReadonlyMap<string, { use?: NodeUse; namespaces: number }>, nowMs: number): void {
    const { clock, onNodeChange, onFirstRound } = this.#parts;
    const { latest: before, doubtEndsAt } = series;
    const round = new Map<string, Judgement>();
    for (const [name, { use, namespaces }] of uses) {
      const underuse = underuseOf(use, before?.get(name)?.underuse?.sinceMs ?? nowMs);
      if (underuse) round.set(name, { underuse, namespaces });
      const isStillInDoubt = doubtEndsAt.has(name) && use?.verdict.reason === "Undecided";
      if (underuse !== undefined || !before || isStillInDoubt) doubtEndsAt.set(name, clock.now() + SHORT_GAP_MS);
    }
    for (const [name, endsAt] of doubtEndsAt) {
      if (endsAt <= clock.now()) doubtEndsAt.delete(name);
      else if (!round.has(name)) round.set(name, { namespaces: 0 });
    }

    series.latest = round;
    if (!before) onFirstRound();
    for (const name of new Set([...(before?.keys() ?? []), ...round.keys()])) {
      if (!isDeepStrictEqual(before?.get(name), round.get(name))) onNodeChange(name);
    }
  }

  /** Runs one step of a round, after any pause that lets the watches and the Lease's renewal run. */
  async #inTurn<T>(signal: AbortSignal, step: () => T): Promise<T> {
    signal.throwIfAborted();
    return this.#cpu.run(() => {
      const startMs = cpuTimeMs();
      const result = step();
      this.#cpuMsUsed += cpuTimeMs() - startMs;
      return result;
    });
  }
}

/** The blocks that a namespace would have if the nodes that `isSupposed` accepts were Underutilized. */
export function blocksIfIdle(tenant: Tenant, scope: Scope, isSupposed: (node: Node) => boolean = () => true): Block[] {
  const onlyIdle: Scope = { ...scope, states: ["Underutilized"], allNodes: false };
  return blocksIn(tenant, (node) => {
    const claim = tenant.cluster.claimOf(node);
    const autoscaler = claim || node.isKarpenterNode ? "karpenter" : "cluster-autoscaler";
    const isAutoscaled = autoscaler === "karpenter" || autoscaler === scope.drainer || node.deletionCandidate;
    if (!isAutoscaled || !isSupposed(node)) return [];
    const underuse = { autoscaler, shownBy: "Packing", idle: NOTHING, allocatable: NOTHING } as const;
    return duesOf(node, claim, onlyIdle, tenant.nowMs, { underuse });
  });
}

function namespacesIn(cluster: ClusterView): Set<string> {
  const namespaces = new Set<string>();
  for (const node of cluster.nodes.keys()) for (const { namespace } of cluster.podsOn(node)) namespaces.add(namespace);
  return namespaces;
}

function keyOf({ drainer, expiringWithinMs }: Series["options"]): string {
  return JSON.stringify([drainer, expiringWithinMs]);
}
