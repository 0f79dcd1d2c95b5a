/** Who holds in one namespace under each policy, by what the informers know. */
import { groupBy } from "../api/collections.ts";
import type { HoldPolicy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import { systemClock, sleep, type Clock } from "../runtime/clock.ts";
import type { Block } from "./block.ts";
import { isSchedulable, policyDuesOf, unsureDuesOf } from "./due.ts";
import type { ClusterView } from "./informers.ts";
import type { Replicas } from "./replicas.ts";
import { blocksOn } from "./rules.ts";
import { Tenant } from "./tenant.ts";

export interface JudgeParts {
  cluster: ClusterView;
  replicas: Replicas;
  clock: Clock;
  reporter: Reporter;
}

export interface Judgement {
  policy: HoldPolicy;
  blocks: Block[];
  /** What may hold a Karpenter node while its NodeClaim cannot be read. It is not told, and it does not end. */
  unsure: Block[];
}

export interface Judged {
  tenant: Tenant;
  /** In the order of the policies. */
  judgements: Judgement[];
}

const TIME_SLICE_MS = 10;

/** Which controllers to read follows from who holds, so a read that brings news means judging again. */
export async function judgeNamespace(
  namespace: string,
  policies: readonly HoldPolicy[],
  parts: JudgeParts,
): Promise<Judged> {
  const first = await judgeOnce(namespace, policies, parts);
  const blocks = first.judgements.flatMap((it) => it.blocks);
  const hasNews = await parts.replicas.refresh(blocks, (error) => {
    parts.reporter.error("replicas", error, namespace);
  });
  return hasNews ? judgeOnce(namespace, policies, parts) : first;
}

/** However large a namespace is and however often it changes, it gets a third of the event loop. Returns the slice's start. */
export async function rest(clock: Clock, startedAt: number): Promise<number> {
  const elapsedMs = clock.now() - startedAt;
  if (elapsedMs <= TIME_SLICE_MS) return startedAt;
  await sleep(clock, 2 * elapsedMs);
  return clock.now();
}

async function judgeOnce(
  namespace: string,
  policies: readonly HoldPolicy[],
  { cluster, replicas, clock }: JudgeParts,
): Promise<Judged> {
  let startedAt = clock.now();
  const nowMs = systemClock.wallTime();
  const tenant = new Tenant({
    pods: [...cluster.podsIn(namespace)],
    budgets: [...cluster.budgetsIn(namespace)],
    replicasOf: replicas.of,
    isSchedulable(name): boolean {
      const node = cluster.nodes.get(name);
      return node !== undefined && isSchedulable(node, cluster.claimOf(name));
    },
    nowMs,
  });

  const judgements = policies.map((policy): Judgement => ({ policy, blocks: [], unsure: [] }));
  for (const [name, pods] of groupBy(tenant.facts.pods, ({ nodeName }) => nodeName)) {
    const node = cluster.nodes.get(name);
    if (!node) continue;
    for (const { policy, blocks, unsure } of judgements) {
      blocks.push(...blocksOn(policyDuesOf(policy, node, cluster.claimOf(name), nowMs), pods, tenant));
      if (cluster.isClaimUnreadable(node)) unsure.push(...blocksOn(unsureDuesOf(policy, node), pods, tenant));
    }
    startedAt = await rest(clock, startedAt);
  }
  return { tenant, judgements };
}
