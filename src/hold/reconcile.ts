/** One reconcile of a namespace: judge who holds, compare that with the Events that are stored, and write the difference. */
import { earliest, earliestOf } from "../api/collections.ts";
import { NAMESPACE } from "../api/kinds.ts";
import type { HoldPolicy } from "../api/policy.ts";
import { wholeSeconds } from "../api/source.ts";
import { judge } from "../targets/judge.ts";
import { systemClock } from "../runtime/clock.ts";
import { audienceOf, type Audience } from "./audience.ts";
import type { Block } from "./block.ts";
import { applyClocks, toldTimes, type Clocks } from "./clocks.ts";
import { decide, type Write } from "./decide.ts";
import { historiesIn } from "./events.ts";
import { costAfter, seriesOf, type Cost, type Series } from "./gauges.ts";
import { dealHistories, widestOf } from "./inheritance.ts";
import { judgeNamespace, rest, type JudgeParts } from "./judgement.ts";
import type { Memory } from "./memory.ts";
import { ownersOf, type DeadEnds } from "./owners.ts";
import { REPLICAS_MS } from "./replicas.ts";
import { nextChangeOf } from "./rules.ts";
import { tell, type LastTried, type TellParts } from "./tell.ts";

export interface ReconcileParts extends TellParts, JudgeParts {
  policies: readonly HoldPolicy[];
  /** Whether a policy of this name may exist, suspended or broken as it may be. */
  policyExists: (name: string) => boolean;
}

/** What is kept of a namespace between reconciles. */
export interface NamespaceState {
  /** By the policy's name. */
  policies: Map<string, PolicyState>;
  lastTried: LastTried;
  deadEnds: DeadEnds;
}

export interface PolicyState {
  /** The policy as it was at the last whole judgement. A hold that is new since then is one that we saw begin. */
  judgedBy?: HoldPolicy;
  clocks: Clocks;
  memories: ReadonlyMap<string, Memory>;
  /** The due nodes that it holds or may hold, whether or not the policy selects the namespace. */
  nodes?: ReadonlySet<string>;
  series?: Series;
  cost?: Cost;
}

export const NOT_CURRENT_MS = 1000;
/** While an end is held back by something that queues no reconcile. */
const RECHECK_MS = 5000;

/** Returns when to reconcile again, if at all. */
export async function reconcile(
  namespace: string,
  state: NamespaceState,
  parts: ReconcileParts,
): Promise<number | undefined> {
  const { cluster, events, objects, reporter, clock, policies, policyExists } = parts;
  const since = clock.now();
  // It is thrown only after the gauges are set.
  const unconfirmed = await events.confirmHolds(namespace).catch((error: unknown) => error as Error);
  const orphans = [...events.holds.in(namespace)].some(({ policy }) => !policyExists(policy));
  const widest = orphans ? widestOf(policies) : undefined;
  const { tenant, judgements } = await judgeNamespace(namespace, widest ? [...policies, widest] : policies, parts);

  // The gauges name the top owner of a pod that holds, whether or not the policy tells owners.
  const owned = judgements.flatMap(({ policy, blocks, unsure }) =>
    policy.spec.target.owner === "None" ? blocks.filter(({ holder }) => holder.kind === "Pod") : [...blocks, ...unsure],
  );
  const pods = owned.map(({ pod }) => pod);
  const owners = await ownersOf(pods, state.deadEnds, parts, (error) => {
    reporter.error("owner", error, namespace);
  });
  const needsLabels = judgements.some(({ policy }) => Object.keys(policy.spec.target.namespaceSelector).length > 0);
  const live = needsLabels
    ? await objects.get({ resource: NAMESPACE, namespace: "", name: namespace }, { since: clock.now() })
    : undefined;
  if (!cluster.isCurrent) return NOT_CURRENT_MS;

  const [startedAt, { nowMs }] = [clock.now(), tenant.facts];
  const audiences = new Map(judgements.map((it) => [it.policy, audienceOf(it.policy, it.blocks, it.unsure, owners)]));
  const selecting = policies.filter(
    (policy) => !live || judge(policy, { namespace: { ...live, optedOut: false } }) === undefined,
  );
  const stored = historiesIn(events.holds.in(namespace), nowMs);
  const heirs = selecting.filter(({ spec }) => !spec.dryRun);
  const historiesOf = dealHistories(stored, {
    heirs,
    audiences,
    holding: widest && audiences.get(widest),
    policyExists,
  });
  const writes: Write[] = [];
  const isHeldBack = judgements.some(({ policy, blocks, unsure }) => (policy === widest ? blocks : unsure).length > 0);
  let wakeAtMs = earliest(
    earliestOf(tenant.facts.pods, (pod) => nextChangeOf(pod, nowMs)),
    isHeldBack ? nowMs + RECHECK_MS : undefined,
  );

  for (const { policy, blocks, unsure } of judgements.slice(0, policies.length)) {
    const before: PolicyState = state.policies.get(policy.name) ?? { clocks: new Map(), memories: new Map() };
    const audience: Audience = audiences.get(policy) ?? new Map<never, never>();
    const histories = historiesOf(policy);
    const told = before.judgedBy === policy ? undefined : toldTimes(audience, histories);
    const clocks = applyClocks(blocks, before.clocks, (block) => (told ? told.get(block) : wholeSeconds(nowMs)));
    const counted = selecting.includes(policy) ? blocks : [];
    const nodes = new Set([...blocks, ...unsure].flatMap(({ due }) => (due.state === "NotDue" ? [] : due.node.name)));
    const gauges = {
      nodes,
      series: seriesOf(policy.name, namespace, counted, owners),
      cost: costAfter(before.cost, counted, nowMs),
    };
    // Without our own Events we know neither who was told nor since when.
    if (unconfirmed || !events.holds.hasSynced) {
      state.policies.set(policy.name, { ...before, ...gauges });
      continue;
    }

    const plan = decide({ policy, tenant, audience, histories, memories: before.memories, owners });
    const judgedBy = unsure.length === 0 && owners.retryInMs !== 0 ? policy : before.judgedBy;
    state.policies.set(policy.name, { judgedBy, clocks, memories: plan.memories, ...gauges });
    for (const write of plan.writes) writes.push(write);
    wakeAtMs = earliest(
      wakeAtMs,
      plan.wakeAtMs,
      earliestOf(blocks, (block) => recheckOf(block, nowMs)),
    );
  }
  if (unconfirmed) throw unconfirmed;
  if (!events.holds.hasSynced) return NOT_CURRENT_MS;

  const busyMs = clock.now() - startedAt;
  const writesMs = await tell(writes, state.lastTried, parts, since);
  await rest(clock, clock.now() - busyMs);
  return earliest(wakeAtMs && wakeAtMs - systemClock.wallTime(), writesMs, owners.retryInMs);
}

/** At its deadline, to see that the pod was still there; and while pods are missing, since no watch would say more. */
function recheckOf({ deadlineMs = 0, holder, tenant }: Block, nowMs: number): number | undefined {
  const isMissingPods = holder.kind !== "Pod" && tenant.coverageOf(holder).missing > 0;
  return earliest(deadlineMs > nowMs ? deadlineMs : undefined, isMissingPods ? nowMs + REPLICAS_MS : undefined);
}
