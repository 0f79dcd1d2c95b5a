/** What controllers return. */
import type { Resource } from "./kinds.ts";
import type { LiveObject } from "./live-object.ts";
import type { Verdict } from "./outcomes.ts";
import type { Origin } from "./reporter.ts";
import type { ObjectRef, Seen } from "./source.ts";

export interface Target {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

/** What an Event of ours says, without the bracket that names the subject. */
export interface Wording {
  component: string;
  type: string;
  reason: string;
  text: string;
  /** With the target's uid, it gives the Event's name. So notices that agree on it become one Event. */
  identity: string;
}

/** A notice is something that a controller asks delivery to tell one object. It holds nothing of another tenant's. */
export interface Notice extends Origin {
  action: "deliver";
  target: Target;
  /** How to read the target, unless it is `live`. */
  resource?: Resource;
  wording: Wording;
  /** Has only a kind when the subject is not this tenant's to know. Without one, the message has no bracket. */
  subject?: ObjectRef;
  seen: Seen;
  /** The uid that the source gave for the target, if any. */
  expectedUid?: string;
  /** The target, if the controller has it already. Then it is not read, and need not exist any more. */
  live?: LiveObject;
  /** `live` may be old, so the target's opt-out is read again if the target can be. */
  recheck?: boolean;
  /** It is for the target's top owner, whom delivery finds. */
  toOwner?: boolean;
  /** The target is an owner, and hears because an object of its own was selected. */
  isOwner?: boolean;
  /** It is the whole truth, and replaces the stored Event. Other notices are merged into it. */
  replaces?: boolean;
}

/** Work that ends with no Event. */
export interface Skip extends Origin, Verdict {
  action: "skip";
}

/** Keeps only the source's name: whatever holds a skip must not keep a large message alive. */
export function skip({ policy, source }: Origin, { outcome, why }: Verdict, target?: Target): Skip {
  return { action: "skip", policy, source: { namespace: source.namespace, name: source.name }, target, outcome, why };
}
