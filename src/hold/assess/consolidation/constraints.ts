/** Matches label requirements and tolerations as the scheduler does. */
import type { Labels } from "../../../api/selector.ts";
import type { Node, Taint } from "../../model/node.ts";
import { NODE_NAME, type Requirement, type Scheduling, type Toleration } from "../../model/scheduling.ts";

/** Whether the node's labels and taints allow the pod. Karpenter treats `PreferNoSchedule` like any other taint. */
export function allows(node: Node, { nodeRequirements = [], tolerations = [] }: Scheduling): boolean {
  for (const requirement of nodeRequirements) {
    const value = requirement.key === NODE_NAME ? node.name : labelOf(node.labels, requirement.key);
    if (!isMet(requirement, value)) return false;
  }
  for (const taint of node.taints) {
    if (!tolerations.some((toleration) => tolerates(toleration, taint))) return false;
  }
  return true;
}

export function matches(selector: readonly Requirement[], labels: Labels): boolean {
  return selector.every((it) => isMet(it, labelOf(labels, it.key)));
}

function labelOf(labels: Labels, key: string): string | undefined {
  // A key such as `constructor` finds a function that every object inherits.
  const value: unknown = labels[key];
  return typeof value === "string" ? value : undefined;
}

function isMet({ operator, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  switch (operator) {
    case "In":
      return values?.includes(value) ?? false;
    case "NotIn":
      return !values?.includes(value);
    case "Exists":
      return true;
    case "DoesNotExist":
      return false;
    case "Gt":
      return /^-?\d+$/.test(value) && Number(value) > Number(values?.[0]);
    case "Lt":
      return /^-?\d+$/.test(value) && Number(value) < Number(values?.[0]);
  }
}

function tolerates({ key, operator, value, effect }: Toleration, taint: Taint): boolean {
  if ((key && key !== taint.key) || (effect && effect !== taint.effect)) return false;
  return operator === "Exists" || ((!operator || operator === "Equal") && (value ?? "") === taint.value);
}
