/** What becomes of a source under one policy. */
import type { Resource } from "../api/kinds.ts";
import type { LiveObject, Target } from "../api/live-object.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { Origin } from "../api/reporter.ts";
import type { ObjectRef, Seen } from "../api/source.ts";
import type { Wording } from "./identity.ts";

/** A notice is what one source has to tell one object, on its way into a mirror. It holds nothing of another tenant's. */
export interface Notice extends Origin<MirrorPolicy> {
  action: "deliver";
  target: Target;
  resource: Resource;
  /** The target itself, or its top owner, who is still to be found. */
  recipient: "target" | "owner";
  wording: Wording;
  /** Has only a kind when the subject is not this tenant's to know. */
  subject: ObjectRef;
  seen: Seen;
  /** The uid that the source gave for the target, if any. */
  expectedUid?: string;
  /** The target, if it came from a list of the node's pods. Then it is not read again. */
  live?: LiveObject;
}

/** A notice whose target exists, is selected and has not opted out. */
export type Resolved = Notice & { live: LiveObject };

/** Work that ends with no Event. */
export interface Skip extends Origin<MirrorPolicy>, Verdict {
  action: "skip";
}

/** Keeps only the source's name: whatever holds a skip must not keep a large message alive. */
export function skip({ policy, source }: Origin<MirrorPolicy>, { outcome, why }: Verdict, target?: Target): Skip {
  return { action: "skip", policy, source: { namespace: source.namespace, name: source.name }, target, outcome, why };
}
