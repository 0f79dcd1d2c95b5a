/** The results of applying one policy to one source: a notice or a skip. */
import type { Resource } from "../api/kinds.ts";
import type { LiveObject, Target } from "../api/live-object.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { Origin } from "../api/reporter.ts";
import type { ObjectRef, Seen } from "../api/source.ts";
import type { Wording } from "./identity.ts";

/**
 * A notice is what one source has to tell one object, before it is merged into a mirror. Its text is already redacted
 * for that object's namespace.
 */
export interface Notice extends Origin<MirrorPolicy> {
  action: "deliver";
  target: Target;
  resource: Resource;
  /** Whether the mirror goes on the target itself or on its top owner, which `resolve` looks up later. */
  recipient: "target" | "owner";
  wording: Wording;
  /** The object that the source is about. Only its kind is kept if it is in another tenant's namespace. */
  subject: ObjectRef;
  seen: Seen;
  /** The target's UID, if the source gave one in `related`. */
  expectedUid?: string;
  /** The target's metadata, if it came with a list of the node's pods. The target is then not read again. */
  live?: LiveObject;
}

/** A notice whose target exists, is selected and has not opted out. */
export type Resolved = Notice & { live: LiveObject };

/** A source or target that gets no mirror, with the outcome that says why. */
export interface Skip extends Origin<MirrorPolicy>, Verdict {
  action: "skip";
}

/** Keeps only the source's name, so that a skip does not hold a large message in memory. */
export function skip({ policy, source }: Origin<MirrorPolicy>, { outcome, why }: Verdict, target?: Target): Skip {
  return { action: "skip", policy, source: { namespace: source.namespace, name: source.name }, target, outcome, why };
}
