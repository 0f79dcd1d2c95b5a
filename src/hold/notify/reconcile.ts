/** The reconciler of one namespace: finds its holds, reads their owners, plans the Events, and writes them. */
import { earliest, earliestOf } from "../../api/collections.ts";
import { reportsUnderutilized, type HoldPolicy } from "../../api/policy.ts";
import { selects } from "../../api/selector.ts";
import { historiesIn } from "../../events/hold-events.ts";
import { CpuLimiter, cpuTimeMs } from "../../runtime/rate-limiter.ts";
import { namespaceKey } from "../../targets/reader.ts";
import type { Block } from "../assess/block.ts";
import { duesOf, isPressing, possibleDuesOf, type Due } from "../assess/due.ts";
import { blocksIn, nextChangeOf } from "../assess/holders.ts";
import { Tenant } from "../assess/tenant.ts";
import { blocksAwaitingStatus } from "../assess/unjudged.ts";
import type { Node } from "../model/node.ts";
import type { OwnerReader } from "../owner-reader.ts";
import { costsAfter } from "./costs.ts";
import type { DelayTracker } from "./delay-tracker.ts";
import { idleKeptBy, seriesOf, type NamespaceGauges } from "./gauges.ts";
import type { ClusterInformers } from "./informers.ts";
import { blocksIfIdle, type PackingRounds, type Round } from "./packing-rounds.ts";
import { NO_MEMORY, plan, type PolicyMemory, type Write } from "./plan.ts";
import { isAboutIdleNodes } from "./stored.ts";
import { writeAll, type Attempts, type WriteParts } from "./write.ts";

/** What the operator knows of the cluster. It exists only while some policy has `spec.holds`. */
export interface Watched {
  informers: ClusterInformers;
  owners: OwnerReader;
  delays: DelayTracker;
  packing: PackingRounds;
}

interface Assessed {
  tenant: Tenant;
  byPolicy: { policy: HoldPolicy; blocks: Block[]; possibleBlocks: Block[]; idleInDoubt: Block[]; round?: Round }[];
}

/** How soon to try again while an informer, or the list of our own Events, has not synced. */
export const NOT_SYNCED_MS = 1000;
/** No informer tells us when NodeClaims become readable again without having changed, so we poll for that. */
const UNKNOWN_CLAIMS_RECHECK_MS = 5000;
const MIN_WRITING_TURN_MS = 500;
/**
 * The share of a core that one namespace may use, after a burst. A small namespace never notices. In a very large and
 * busy one, the changes that arrive during a pause are handled together by the next reconcile.
 */
const CPU_SHARE = 0.08;
const CPU_BURST_MS = 2000;

export class NamespaceReconciler {
  /** By the policy's name. */
  readonly gauges = new Map<string, NamespaceGauges>();
  readonly #memories = new Map<string, PolicyMemory>();
  readonly #attempts: Attempts = new Map();
  readonly #namespace: string;
  readonly #parts: WriteParts;
  readonly #cpu: CpuLimiter;

  constructor(namespace: string, parts: WriteParts) {
    this.#namespace = namespace;
    this.#parts = parts;
    this.#cpu = new CpuLimiter(parts.clock, CPU_SHARE, CPU_BURST_MS, cpuTimeMs);
  }

  /** Whether the last reconcile under this policy found nothing, and left nothing to follow up. */
  isIdleUnder({ name }: HoldPolicy): boolean {
    const memory = this.#memories.get(name);
    return memory?.clocks.size === 0 && memory.targets.size === 0 && !this.gauges.get(name)?.series?.held.length;
  }

  /** Lets the next reconcile try again whatever was refused, after a change to the namespace's labels or opt-out. */
  forgetRefusals(): void {
    this.#attempts.clear();
  }

  /** Drops what belongs to the policies that are no longer active. A suspended policy keeps its counters. */
  keepOnly(active: readonly HoldPolicy[], policyExists: (name: string) => boolean): void {
    for (const [name, { costs }] of this.gauges) {
      if (active.some((policy) => policy.name === name)) continue;
      this.#memories.delete(name);
      if (policyExists(name)) this.gauges.set(name, { costs: costsAfter(costs, [], {}, this.#parts.clock.wallTime()) });
      else this.gauges.delete(name);
    }
  }

  /** Returns how soon to reconcile again, if at all. */
  async reconcile(policies: readonly HoldPolicy[], watched: Watched): Promise<number | undefined> {
    const { informers, owners } = watched;
    const { clock, events } = this.#parts;
    const namespace = this.#namespace;
    if (this.#cpu.waitMs() > 0) return this.#cpu.waitMs();
    const startedAt = clock.now();

    // If this fails we must not write, but the gauges are still brought up to date before the error is thrown.
    const unconfirmed = await events.confirmHolds(namespace).catch((error: unknown) => error as Error);
    const selecting = await this.#policiesSelecting(policies);
    let assessed = this.#cpu.measure(() => this.#assess(policies, watched));
    const needOwners = assessed.byPolicy.flatMap((it) => [...it.blocks, ...it.possibleBlocks, ...it.idleInDoubt]);
    // This is taken before the reads, because a hold that begins during them has had no owner read yet.
    const { pods, nowMs } = assessed.tenant;
    const nextChangeMs = earliestOf(pods, (pod) => nextChangeOf(pod, nowMs));
    const { hasRead, againInMs } = await this.#cpu.measure(() => owners.read(namespace, needOwners));
    if (hasRead) assessed = this.#cpu.measure(() => this.#assess(policies, watched));
    if (!informers.isCurrent) return NOT_SYNCED_MS;

    const knowsOwnEvents = events.holds.hasSynced && !unconfirmed;
    const planningStartedAt = clock.now();
    const { writes, wakeAtMs } = this.#cpu.measure(() => this.#plan(assessed, selecting, owners, knowsOwnEvents));
    if (unconfirmed) throw unconfirmed;
    if (!knowsOwnEvents) return NOT_SYNCED_MS;

    // A namespace that is expensive to plan gets a longer turn, so that it spends most of its time writing.
    const endsAt = clock.now() + Math.max(MIN_WRITING_TURN_MS, (clock.now() - planningStartedAt) / CPU_SHARE);
    const writeAgainInMs = await writeAll(writes, this.#attempts, this.#parts, { startedAt, endsAt });
    const nextMs = earliest(wakeAtMs, nextChangeMs);
    return earliest(nextMs && nextMs - clock.wallTime(), writeAgainInMs, againInMs);
  }

  /** The policies whose `target.namespaceSelector` matches. The others export no series for this namespace. */
  async #policiesSelecting(policies: readonly HoldPolicy[]): Promise<readonly HoldPolicy[]> {
    const { objects, clock } = this.#parts;
    if (policies.every(({ spec }) => Object.keys(spec.target.namespaceSelector).length === 0)) return policies;
    const live = await objects.get(namespaceKey(this.#namespace), clock.now());
    return policies.filter(({ spec }) => !live || selects(spec.target.namespaceSelector, live.labels));
  }

  #assess(policies: readonly HoldPolicy[], { informers, delays, packing }: Watched): Assessed {
    const { cluster } = informers;
    const tenant = new Tenant(cluster, this.#namespace, this.#parts.clock.wallTime());
    const hasUnknownClaims = tenant.pods.some(({ nodeName }) => {
      const node = cluster.nodes.get(nodeName);
      return node && informers.isClaimUnknown(node);
    });
    const delayed = delays.current();
    const toldOfIdle = [...this.#parts.events.holds.in(this.#namespace)].filter(isAboutIdleNodes);

    const byPolicy = policies.map((policy) => {
      const round = packing.latestFor(policy);
      const duesOfNode = (node: Node): Due[] =>
        duesOf(node, cluster.claimOf(node), policy.holds, tenant.nowMs, {
          underuse: round?.get(node.name)?.underuse,
          delayed: delayed.get(node.name),
        });
      const isInDoubt = ({ name }: Node): boolean => !round || (round.has(name) && !round.get(name)?.underuse);
      const mayEndIdleHold = reportsUnderutilized(policy) && toldOfIdle.some((event) => event.policy === policy.name);
      return {
        policy,
        round,
        blocks: blocksIn(tenant, duesOfNode),
        possibleBlocks: [
          ...(hasUnknownClaims
            ? blocksIn(tenant, (node) => (informers.isClaimUnknown(node) ? possibleDuesOf(node, policy.holds) : []))
            : []),
          ...blocksAwaitingStatus(tenant, duesOfNode),
        ],
        idleInDoubt: mayEndIdleHold ? blocksIfIdle(tenant, policy.holds, isInDoubt) : [],
      };
    });
    return { tenant, byPolicy };
  }

  #plan(
    { tenant, byPolicy }: Assessed,
    selecting: readonly HoldPolicy[],
    owners: OwnerReader,
    knowsOwnEvents: boolean,
  ): { writes: Write[]; wakeAtMs?: number } {
    const { nowMs } = tenant;
    const stored = [...this.#parts.events.holds.in(this.#namespace)];
    const isAwaitingRead = (block: Block): boolean => owners.isAwaitingRead(block);
    let wakeAtMs: number | undefined;

    const writes = byPolicy.flatMap(({ round, ...found }) => {
      const { policy, blocks, possibleBlocks } = found;
      const { name } = policy;
      const histories = historiesIn(
        stored.filter((event) => event.policy === name),
        nowMs,
      );
      const facts = { ...found, tenant, hasPacked: round !== undefined, isAwaitingRead, histories };
      const planned = plan(facts, this.#memories.get(name) ?? NO_MEMORY);
      // Without our own Events, the start times that the plan gave the holds could be wrong, so they are not kept.
      if (knowsOwnEvents) this.#memories.set(name, planned.memory);

      const counted = selecting.includes(policy) ? planned.blocks : [];
      const idle = idleKeptBy(counted, round);
      this.gauges.set(name, {
        heldNodes: new Set(
          [...blocks, ...possibleBlocks].filter(({ due }) => isPressing(due)).map(({ due }) => due.node.name),
        ),
        series: seriesOf(name, this.#namespace, counted, idle),
        costs: costsAfter(this.gauges.get(name)?.costs, counted, idle, nowMs),
      });
      const recheckAtMs = possibleBlocks.length > 0 ? nowMs + UNKNOWN_CLAIMS_RECHECK_MS : undefined;
      wakeAtMs = earliest(wakeAtMs, planned.wakeAtMs, recheckAtMs);
      return planned.writes;
    });
    return { writes, wakeAtMs };
  }
}
