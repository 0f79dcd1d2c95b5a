/** Maps each reason of a policy's `Ready` condition to its status. The comments are copied into docs/reference.md. */
export const READY_REASONS = {
  /** The policy is working. */
  Active: "True",
  /** The policy logs what it would write, and writes nothing. */
  DryRun: "True",
  /** The policy is valid and switched off. */
  Suspended: "True",
  /** The policy has `holds`, and the operator has not yet synced the resources that the message names. */
  NotSynced: "False",
  /** The policy does nothing, because the field that the message names is wrong. */
  InvalidSpec: "False",
  /** A target kind is unknown, cluster-scoped or unavailable. The other kinds keep working. */
  UnknownKind: "False",
  /** The operator lacks the RBAC rule in the message. The parts of the policy that do not need it keep working. */
  Forbidden: "False",
  /** The policy does nothing, because the cluster's CRD dropped the field that the message names. */
  OutdatedCRD: "False",
} as const;

export type ReadyReason = keyof typeof READY_REASONS;

export interface Readiness {
  reason: ReadyReason;
  message: string;
}
