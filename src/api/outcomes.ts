/** How a source ended for one policy and target. Logs, metrics and `explain` all use these words. */
export const OUTCOMES = [
  "Mirrored",
  "Unchanged",
  "DryRun",
  "TooOld",
  "TooLarge",
  "TooManyTargets",
  "PatternTooSlow",
  "ExpressionFailed",
  "NoTargetNamed",
  "NotAtFault",
  "InvalidTarget",
  "KindNotSelected",
  "UnknownKind",
  "NotSelected",
  "OptedOut",
  "TargetNotFound",
  "TargetReplaced",
  "OwnerNotFound",
  "NodeNotFound",
  "NoPodsOnNode",
  "TextNamesObject",
  "Ambiguous",
  "NamespaceGone",
  "Forbidden",
  "Deferred",
  "Superseded",
  "Rejected",
] as const;

export type Outcome = (typeof OUTCOMES)[number];

/** An outcome, and for people why it came about and what would change it. */
export interface Verdict {
  outcome: Outcome;
  why?: string;
}

export const SUPERSEDED: Verdict = {
  outcome: "Superseded",
  why: "the policy was changed or deleted while this waited",
};
