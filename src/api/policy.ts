import type { GroupKind, Resource } from "./kinds.ts";
import type { PolicySpec } from "./policy-schema.ts";
import type { Pattern, Reference } from "./reference.ts";
import type { CoreEvent } from "./source.ts";

/** One item of `target.kinds`. */
export interface TargetKind {
  spelling: string;
  kind: string;
  /** Undefined if the policy gives no group and discovery has not resolved the kind. */
  group?: string;
  /** Absent while the cluster serves no such namespaced kind. */
  resource?: Resource;
}

/** One item of `source.kinds`. */
export interface SourceKind {
  /** The kind, plural or short name as the policy has it, in lower case. */
  word: string;
  group?: string;
  /** The kind that the word stands for, if the cluster serves it. */
  kind?: string;
}

/** A valid EventMirrorPolicy, compiled. It either copies Events or reports holds, never both. */
export type Policy = MirrorPolicy | HoldPolicy;

/** What both kinds of policy have. */
interface CompiledPolicy {
  name: string;
  spec: PolicySpec;
  /** `target.kinds`, resolved against the kinds that the cluster serves. */
  kinds: readonly TargetKind[];
  minIntervalMs: number;
  /** `source.maxAge`. A failing mirror is retried for this long, or for an hour if that is longer. */
  maxAgeMs: number;
}

/** A policy without `spec.holds`. It copies Events onto the objects that they concern. */
export interface MirrorPolicy extends CompiledPolicy {
  type: "mirror";
  sourceKinds: readonly SourceKind[];
  /** `source.when`. It throws if the expression fails on the Event. */
  when?: (event: CoreEvent) => boolean;
  /** A cache key that is equal for any two policies that would find the same objects in any source Event. */
  finders: string;
  /** The `generic` preset, which knows the words for this policy's target kinds. */
  readGeneric: (text: string) => Reference[];
  patterns: readonly Pattern[];
  /** Whether `mirror.message` uses `{{message}}`. */
  showsMessage: boolean;
  /** `mirror.repeatEvery`, or 0 if every repeat is written. */
  repeatEveryMs: number;
}

/** A policy with `spec.holds`. It reads Nodes, Pods and PDBs, and tells whoever keeps a node from leaving. */
export interface HoldPolicy extends CompiledPolicy {
  type: "hold";
  holds: Pick<NonNullable<PolicySpec["holds"]>, "states" | "allNodes" | "drainer" | "nodeSelector"> &
    Record<"afterMs" | "underutilizedAfterMs" | "expiringWithinMs" | "remindEveryMs", number>;
}

export function isMirrorPolicy(policy: Policy): policy is MirrorPolicy {
  return policy.type === "mirror";
}

export function isHoldPolicy(policy: Policy): policy is HoldPolicy {
  return policy.type === "hold";
}

/** Only such a policy makes the operator check which nodes could be consolidated. */
export function reportsUnderutilized(policy: Policy): boolean {
  return isHoldPolicy(policy) && policy.holds.states.includes("Underutilized");
}

/** The label keys that these policies' selectors use. The cache of targets keeps these and drops the others. */
export function labelKeysOf(policies: readonly Policy[], field?: "selector" | "namespaceSelector"): string[] {
  const selectors = policies.flatMap(({ spec: { target } }) =>
    field ? [target[field]] : [target.selector, target.namespaceSelector],
  );
  const keys = selectors.flatMap(({ matchLabels = {}, matchExpressions = [] }) => {
    return [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  });
  return [...new Set(keys)].sort();
}

/** One thing wrong with an input, such as `spec.source.maxAge: must be a duration`. */
export interface Problem {
  path: readonly PropertyKey[];
  message: string;
}

export function fieldName(path: readonly PropertyKey[]): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at ? "." : ""}${String(key)}`)).join("");
}

export function describeProblem({ path, message }: Problem): string {
  return path.length > 0 ? `${fieldName(path)}: ${message}` : message;
}

/** Compares kinds. The group is ignored if either side lacks it, as an Event's reference may have no apiVersion. */
export function isKind(kind: TargetKind, other: Partial<GroupKind>): boolean {
  return (
    kind.kind.toLowerCase() === other.kind?.toLowerCase() &&
    (kind.group === undefined || other.group === undefined || kind.group === other.group)
  );
}
