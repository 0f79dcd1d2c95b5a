/**
 * How a source ended for one policy and target. Logs, metrics and `explain` all use these words, and
 * docs/reference.md is made from their comments.
 */
export const OUTCOMES = [
  /** The mirror was written. */
  "Mirrored",
  /** The mirror was already up to date. */
  "Unchanged",
  /** The mirror would have been written, but this is a dry run. */
  "DryRun",
  /** The Event is older than `source.maxAge`. */
  "TooOld",
  /** The Event's message is over the size limit. */
  "TooLarge",
  /** The Event has more targets than the limit allows. */
  "TooManyTargets",
  /** The policy's patterns ran out of time. Look for a `.*` that can run past the next match. */
  "PatternTooSlow",
  /** `source.when` failed on this Event, or ran out of time. */
  "ExpressionFailed",
  /** The Event names no object that `find` recognises. This is normal for most Events about Nodes. */
  "NoTargetNamed",
  /** Karpenter's message names the pod, but Karpenter is only waiting for the pod's new node to start. */
  "NotAtFault",
  /** The name or namespace found in the Event is not a valid one. */
  "InvalidTarget",
  /** The object's kind is not in `target.kinds`. */
  "KindNotSelected",
  /** The cluster has no such namespaced kind, or the API that serves it is down. */
  "UnknownKind",
  /** `target.selector` or `target.namespaceSelector` does not match. */
  "NotSelected",
  /** The tenant has opted out with the annotation `eventmirror.dev/ignore`. */
  "OptedOut",
  /** The object does not exist. */
  "TargetNotFound",
  /** The Event was about an earlier object of the same name. */
  "TargetReplaced",
  /** An owner is gone, so the highest owner that still exists is told, or `find.subjectRefs` stops there. */
  "OwnerNotFound",
  /** `find.subjectRefs` needs the object that the Event is about, and that is gone or has been replaced. */
  "SubjectNotFound",
  /** The policy needs the pods on a node, but the Event is not about a Node or a NodeClaim that has one. */
  "NodeNotFound",
  /** No pod on the node matches `find.podsOnNode`. */
  "NoPodsOnNode",
  /** `find.podsOnNode` would show one tenant's name to all. Leave `{{message}}` out of `mirror.message`. */
  "TextNamesObject",
  /** The Event gives no namespace, and two pods on the node have that name. */
  "Ambiguous",
  /** The namespace is terminating or gone. */
  "NamespaceGone",
  /** An RBAC rule is missing, and the log names it. The mirror is retried until the rule is granted. */
  "Forbidden",
  /** Only in `explain`: the answer needs a lookup that failed, or that is not possible without a cluster. */
  "Deferred",
  /** Too much work was waiting, so this was dropped. The Events are listed again once there is room. */
  "Shed",
  /** The policy changed while the Event was queued. The new version of the policy processes the Event again. */
  "Superseded",
  /** The write was refused or kept failing, and the log says why. Each resync tries again. */
  "Rejected",
] as const;

export type Outcome = (typeof OUTCOMES)[number];

/** An outcome, with an explanation for the user of what caused it and what would change it. */
export interface Verdict {
  outcome: Outcome;
  why?: string;
}

export const SHED: Verdict = {
  outcome: "Shed",
  why: "too much work is waiting, so this was dropped; the source Events will be listed again once there is room",
};

export const SUPERSEDED: Verdict = {
  outcome: "Superseded",
  why: "the policy was changed or deleted while the Event was queued",
};
