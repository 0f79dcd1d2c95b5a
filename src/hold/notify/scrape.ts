/** Collects the metrics about holds for one scrape: each namespace's series, and the counts of due and unheld nodes. */
import { earliestOf, groupBy } from "../../api/collections.ts";
import type { HoldPolicy } from "../../api/policy.ts";
import type { HoldGauges } from "../../api/reporter.ts";
import type { Labels } from "../../api/selector.ts";
import { isDue } from "../assess/due.ts";
import { dueNodesIn } from "../assess/nodes.ts";
import { secondsAt, type NamespaceGauges } from "./gauges.ts";
import type { ClusterInformers } from "./informers.ts";

export interface ScrapeFacts {
  policies: readonly HoldPolicy[];
  informers?: ClusterInformers;
  /** Each namespace's gauges, by the policy's name. */
  namespaces: ReadonlyMap<string, { gauges: ReadonlyMap<string, NamespaceGauges> }>;
  labelsOf: (namespace: string) => Labels;
  nowMs: number;
}

export class Scraper {
  /** By policy and due node: the last scrape at which the node had a holder. It counts as unheld only from then. */
  #lastHeldMs = new Map<string, number>();

  scrape(facts: ScrapeFacts): HoldGauges {
    const gauges: HoldGauges = { ...this.#countNodes(facts), held: [], holders: [], costs: [], namespaces: [] };
    for (const [namespace, { gauges: byPolicy }] of facts.namespaces) {
      for (const [policy, { series, cost }] of byPolicy) {
        gauges.held.push(...(series?.held ?? []));
        gauges.holders.push(...(series?.holders ?? []));
        if (cost) gauges.costs.push({ labels: { policy, namespace }, seconds: secondsAt(cost, facts.nowMs) });
      }
      const hasSeries = [...byPolicy.values()].some(({ series, cost }) => cost ?? series?.held.length);
      if (hasSeries) gauges.namespaces.push({ namespace, labels: facts.labelsOf(namespace) });
    }
    return gauges;
  }

  #countNodes({ policies, informers, namespaces, nowMs }: ScrapeFacts): Pick<HoldGauges, "due" | "unheld"> {
    const counts: Pick<HoldGauges, "due" | "unheld"> = { due: [], unheld: [] };
    const before = this.#lastHeldMs;
    this.#lastHeldMs = new Map();
    if (!informers) return counts;

    for (const { name: policy, holds } of policies) {
      const dues = dueNodesIn(informers.cluster, holds, nowMs).flatMap((it) => it.dues.filter(isDue));
      for (const [state, inState] of groupBy(dues, (due) => due.state)) {
        const unheldSince: number[] = [];
        let isComplete = informers.isCurrent;
        for (const { node, sinceMs = nowMs } of inState) {
          // One answer for each pod on the node. It is undefined if the pod's namespace has not been reconciled yet.
          const answers = Array.from(informers.cluster.podsOn(node.name), ({ namespace }) =>
            namespaces.get(namespace)?.gauges.get(policy)?.heldNodes?.has(node.name),
          );
          const key = `${policy} ${node.name}`;
          const lastHeldMs = answers.includes(true) ? nowMs : before.get(key);
          if (lastHeldMs !== undefined) this.#lastHeldMs.set(key, lastHeldMs);
          if (answers.includes(true)) continue;
          isComplete &&= !answers.includes(undefined);
          unheldSince.push(Math.max(sinceMs, lastHeldMs ?? 0));
        }

        const labels = { policy, state };
        counts.due.push({ labels, nodes: inState.length });
        if (isComplete && unheldSince.length > 0) {
          counts.unheld.push({ labels, nodes: unheldSince.length, sinceMs: earliestOf(unheldSince, (ms) => ms) });
        }
      }
    }
    return counts;
  }
}
