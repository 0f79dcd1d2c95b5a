/** Whether an autoscaler would remove a node but for its holders, and if not, why the node stays. */
import { getOrCompute, groupBy } from "../../../api/collections.ts";
import type { ClusterView } from "../../model/cluster.ts";
import type { NodePool } from "../../model/node-pool.ts";
import { DO_NOT_DISRUPT, SCALE_DOWN_DISABLED, type Node } from "../../model/node.ts";
import { subtract, sum, type Resources } from "../../model/resources.ts";
import { isSchedulable, type Scope } from "../due.ts";
import { exhaustedBudgetOf } from "../pool-budget.ts";
import { hostsOf, needsNode, requestsOf, type Host } from "./hosts.ts";
import { Packing } from "./packing.ts";
import type { Amounts, Disruption, NodeUse, Verdict } from "./verdict.ts";

/** The resources under which device plugins offer whole GPUs or slices of them, as opposed to their memory. */
const GPU = /\/gpu$|^nvidia\.com\/(mig-|gpu\.shared$)|^gpu\.intel\.com\/(i915|xe)$/;
/** The default of cluster-autoscaler's `--scale-down-utilization-threshold`, and of its counterpart for GPUs. */
const UTILIZATION_THRESHOLD = 0.5;

type Options = Pick<Scope, "drainer" | "expiringWithinMs">;

/**
 * The constructor reads the whole cluster, and nothing reads it again. So a caller can ask about any nodes in any order,
 * and yield in between. Each node is judged alone: not all that are `Underutilized` could go together.
 */
export class Consolidation {
  readonly #nowMs: number;
  readonly #drainer: Options["drainer"];
  readonly #hosts: Map<string, Host>;
  readonly #hostsByPool: Map<NodePool | undefined, Host[]>;
  readonly #packing: Packing;
  readonly #budgetVerdicts = new Map<string, Verdict[]>();

  constructor(cluster: ClusterView, { drainer, expiringWithinMs }: Options, nowMs: number) {
    const hosts = hostsOf(cluster);
    this.#nowMs = nowMs;
    this.#drainer = drainer;
    this.#hosts = new Map(hosts.map((host) => [host.node.name, host]));
    this.#hostsByPool = groupBy(hosts, ({ pool }) => pool);
    this.#packing = new Packing(cluster, hosts, nowMs, expiringWithinMs);
  }

  /** Undefined if there was no such node, or if we know of no autoscaler that runs it. */
  useOf(nodeName: string): NodeUse | undefined {
    const host = this.#hosts.get(nodeName);
    const autoscaler = host && this.#autoscalerOf(host);
    if (!host || !autoscaler) return undefined;
    const { node, claim, pods } = host;
    const requests = sum(pods.map(requestsOf));
    const requested = amountsOf(requests, node);
    const idle = amountsOf(subtract(node.allocatable, requests), node);

    let verdict: Verdict;
    if (!isSchedulable(node, claim) || claim?.driftedMs !== undefined) verdict = { reason: "AlreadyDue" };
    else if (autoscaler === "karpenter") verdict = this.#karpenterVerdict(host);
    else verdict = this.#clusterAutoscalerVerdict(host, requested, idle);
    return { autoscaler, verdict, allocatable: amountsOf(node.allocatable, node), requested, idle };
  }

  #autoscalerOf({ node, claim }: Host): NodeUse["autoscaler"] | undefined {
    if (claim || node.isKarpenterNode) return "karpenter";
    const isNamed = this.#drainer === "cluster-autoscaler" && !("node-role.kubernetes.io/control-plane" in node.labels);
    return isNamed || node.deletionCandidate ? "cluster-autoscaler" : undefined;
  }

  #karpenterVerdict(host: Host): Verdict {
    const { node, claim, pool } = host;
    if (node.doNotDisrupt) return { reason: "Protected", annotation: DO_NOT_DISRUPT };
    if (!claim) return { reason: "Undecided", cause: "NoNodeClaim" };
    if (!pool) return { reason: "Undecided", cause: "NoNodePool" };
    if (claim.isChosen) return { reason: "Undecided", cause: "Chosen" };

    const { name, consolidationPolicy: policy, consolidateAfterMs } = pool;
    const pods = host.pods.filter(needsNode);
    const isEmpty = pods.length === 0;
    if (pool.replicas !== undefined) return { reason: "PoolPolicy", pool: name, policy: "Static" };
    if (consolidateAfterMs === undefined) return { reason: "PoolPolicy", pool: name, policy: "Never" };
    if (policy === "WhenEmpty" && !isEmpty) return { reason: "PoolPolicy", pool: name, policy };

    const mayCountAsEmpty = pods.every(({ template }) => template.scheduling.mayBeCostless);
    const [overBudget] = [
      ...(isEmpty ? [] : this.#overBudget(pool, "Underutilized")),
      ...(mayCountAsEmpty ? this.#overBudget(pool, "Empty") : []),
    ];
    if (overBudget) return overBudget;
    if (!claim.isConsolidatable) return { reason: "ConsolidateAfter", pool: name, consolidateAfterMs };

    const obstacle = this.#packing.obstacleFor(host);
    if (obstacle) return obstacle;
    if (!isEmpty && pool.isUnready) return { reason: "Undecided", cause: "PoolNotReady", pool: name };
    if (!isEmpty && policy !== "WhenEmptyOrUnderutilized") {
      return { reason: "Undecided", cause: "UnknownPolicy", pool: name, policy };
    }
    return { reason: "Underutilized", shownBy: "Packing" };
  }

  /** One verdict if the pool's budgets allow no disruption of this kind, and otherwise none. */
  #overBudget(pool: NodePool, disruption: Disruption): Verdict[] {
    return getOrCompute(this.#budgetVerdicts, `${pool.name} ${disruption}`, () => {
      const budget = exhaustedBudgetOf(pool, this.#hostsByPool.get(pool) ?? [], this.#nowMs, disruption);
      return budget ? [{ reason: "PoolBudget", pool: pool.name, disruption, budget }] : [];
    });
  }

  #clusterAutoscalerVerdict(host: Host, requested: Amounts, idle: Amounts): Verdict {
    const { scaleDownDisabled, deletionCandidate } = host.node;
    if (scaleDownDisabled) return { reason: "Protected", annotation: SCALE_DOWN_DISABLED };
    if (deletionCandidate) return { reason: "Underutilized", shownBy: "Taint", sinceMs: deletionCandidate.sinceMs };
    for (const [resource, amount] of Object.entries(requested)) {
      const total = amount + (idle[resource] ?? 0);
      if (amount >= total * UTILIZATION_THRESHOLD) return { reason: "Needed", cause: "HalfRequested", resource };
    }
    return this.#packing.obstacleFor(host) ?? { reason: "Underutilized", shownBy: "Packing" };
  }
}

function amountsOf(resources: Resources, { allocatable }: Node): Amounts {
  const amountOf = (name: string): number => Math.max(resources[name] ?? 0, 0);
  const gpus = Object.keys(allocatable).filter((name) => GPU.test(name) && allocatable[name]);
  return {
    cpu: amountOf("cpu") / 1000,
    memory: amountOf("memory"),
    ...Object.fromEntries(gpus.map((name) => [name, amountOf(name)])),
  };
}
