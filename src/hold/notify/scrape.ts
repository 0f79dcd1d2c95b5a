/** Collects the metrics about holds for one scrape: each namespace's series, and the counts of due and unheld nodes. */
import { distinct, earliestOf, groupBy } from "../../api/collections.ts";
import type { HoldPolicy } from "../../api/policy.ts";
import type { HoldGauges } from "../../api/reporter.ts";
import type { Labels } from "../../api/selector.ts";
import { isDue } from "../assess/due.ts";
import { dueNodesIn } from "../assess/nodes.ts";
import type { Node } from "../model/node.ts";
import { secondsAt } from "./costs.ts";
import type { NamespaceGauges } from "./gauges.ts";
import type { ClusterInformers } from "./informers.ts";

export interface ScrapeFacts {
  policies: readonly HoldPolicy[];
  informers?: ClusterInformers;
  /** The nodes that wait behind each draining node, by its name. */
  delays: ReadonlyMap<string, readonly Node[]>;
  /** Each namespace's gauges, by the policy's name. */
  namespaces: ReadonlyMap<string, { gauges: ReadonlyMap<string, NamespaceGauges> }>;
  labelsOf: (namespace: string) => Labels;
  nowMs: number;
}

export class Scraper {
  /** By policy and due node: the last scrape at which the node was held or delayed. It counts as unheld only from then. */
  #lastHeldMs = new Map<string, number>();

  scrape(facts: ScrapeFacts): HoldGauges {
    const gauges: HoldGauges = {
      ...this.#countNodes(facts),
      held: [],
      holders: [],
      delayed: [],
      idle: [],
      costs: [],
      idleCosts: [],
      namespaces: [],
    };
    for (const [namespace, { gauges: byPolicy }] of facts.namespaces) {
      for (const [policy, { series, costs }] of byPolicy) {
        gauges.held.push(...(series?.held ?? []));
        gauges.holders.push(...(series?.holders ?? []));
        gauges.delayed.push(...(series?.delayed ?? []));
        gauges.idle.push(...(series?.idle ?? []));
        if (costs?.nodes) {
          gauges.costs.push({
            labels: { policy, namespace },
            heldSeconds: secondsAt(costs.nodes.held, facts.nowMs),
            delayedSeconds: secondsAt(costs.nodes.delayed, facts.nowMs),
          });
        }
        for (const [resource, cost] of costs?.idle ?? []) {
          gauges.idleCosts.push({ labels: { policy, namespace, resource }, seconds: secondsAt(cost, facts.nowMs) });
        }
      }
      const hasSeries = [...byPolicy.values()].some(({ series, costs }) => costs ?? series?.held.length);
      if (hasSeries) gauges.namespaces.push({ namespace, labels: facts.labelsOf(namespace) });
    }
    return gauges;
  }

  #countNodes({ policies, informers, delays, namespaces, nowMs }: ScrapeFacts): Pick<HoldGauges, "due" | "unheld"> {
    const counts: Pick<HoldGauges, "due" | "unheld"> = { due: [], unheld: [] };
    const before = this.#lastHeldMs;
    this.#lastHeldMs = new Map();
    if (!informers) return counts;

    for (const { name: policy, holds } of policies) {
      /** One answer for each pod on the node. It is undefined if the pod's namespace has not been reconciled yet. */
      const answersFor = (nodeName: string): (boolean | undefined)[] =>
        Array.from(informers.cluster.podsOn(nodeName), ({ namespace }) =>
          namespaces.get(namespace)?.gauges.get(policy)?.heldNodes?.has(nodeName),
        );
      const mayBeHeld = (nodeName: string): boolean => answersFor(nodeName).some((answer) => answer !== false);
      const queues = distinct([...delays].filter(([draining]) => mayBeHeld(draining)).map(([, waiting]) => waiting));
      const delayed = new Set(queues.flat().map(({ name }) => name));

      const dues = dueNodesIn(informers.cluster, holds, nowMs).flatMap((it) => it.dues.filter(isDue));
      for (const [state, inState] of groupBy(dues, (due) => due.state)) {
        const unheldSince: number[] = [];
        let isComplete = informers.isCurrent;
        for (const { node, sinceMs = nowMs } of inState) {
          const answers = answersFor(node.name);
          const waitsForTenant = answers.includes(true) || delayed.has(node.name);
          const key = `${policy} ${node.name}`;
          const lastHeldMs = waitsForTenant ? nowMs : before.get(key);
          if (lastHeldMs !== undefined) this.#lastHeldMs.set(key, lastHeldMs);
          if (waitsForTenant) continue;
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
