import { selects } from "../api/selector.ts";
import { groupBy } from "../api/collections.ts";
import type { Budget, Pod } from "./objects.ts";

/** Finds a pod's budgets without trying them all: each is filed under the rarest label that it requires. */
export class BudgetIndex {
  readonly #byLabel: Map<string, Budget[]>;

  constructor(budgets: readonly Budget[]) {
    const required = ({ namespace, selector }: Budget): string[] => labelKeys(namespace, selector.matchLabels);
    const uses = groupBy(budgets.flatMap(required), (key) => key);
    const rarest = (a: string, b: string): string => ((uses.get(b)?.length ?? 0) < (uses.get(a)?.length ?? 0) ? b : a);
    this.#byLabel = groupBy(budgets, (budget) => {
      const keys = required(budget);
      return keys.length > 0 ? keys.reduce(rarest) : budget.namespace;
    });
  }

  /** By name. */
  selecting(pod: Pod): Budget[] {
    return [pod.namespace, ...labelKeys(pod.namespace, pod.labels)]
      .flatMap((key) => this.#byLabel.get(key) ?? [])
      .filter(({ selector }) => selects(selector, pod.labels))
      .filter(
        ({ selector }) => !pod.hasMoreLabels || (selector.matchExpressions ?? []).every(({ key }) => key in pod.labels),
      )
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}

function labelKeys(namespace: string, labels: Readonly<Record<string, string>> = {}): string[] {
  return Object.entries(labels).map(([key, value]) => `${namespace} ${key}=${value}`);
}
