/** Whether the object that we read is the one meant, is selected by the policy, and wants to hear. */
import type { LiveObject } from "../api/live-object.ts";
import { IGNORE_ANNOTATION } from "../api/names.ts";
import type { Notice } from "../api/notice.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { Policy } from "../api/policy.ts";
import { selects } from "../api/selector.ts";
import type { Seen } from "../api/source.ts";

/** The emitter's clock and the API server's may differ a little. */
const CLOCK_TOLERANCE_MS = 5000;

export function existedBy(live: LiveObject, { lastMs }: Seen): boolean {
  return live.createdMs <= lastMs + CLOCK_TOLERANCE_MS;
}

/** Why nothing in this namespace hears from this policy, if that is so. */
export function namespaceRefusal(policy: Policy, namespace: LiveObject): Verdict | undefined {
  if (namespace.optedOut) return optedOut("namespace");
  if (selects(policy.spec.target.namespaceSelector, namespace.labels)) return undefined;
  return { outcome: "NotSelected", why: "the namespace's labels do not match target.namespaceSelector" };
}

/** Why this object does not hear, if that is so. */
export function targetRefusal({ policy, seen, expectedUid, isOwner }: Notice, live: LiveObject): Verdict | undefined {
  if (expectedUid !== undefined && expectedUid !== live.uid && expectedUid !== live.staticUid) {
    return { outcome: "TargetReplaced", why: "the object of that name has another uid than related gives" };
  }
  if (!existedBy(live, seen)) {
    return { outcome: "TargetReplaced", why: "the object of that name was created after the source was last seen" };
  }
  if (live.optedOut) return optedOut("object");
  if (isOwner || selects(policy.spec.target.selector, live.labels)) return undefined;
  return { outcome: "NotSelected", why: "the object's labels do not match target.selector" };
}

export function optedOut(who: string): Verdict {
  return { outcome: "OptedOut", why: `the ${who} has the annotation ${IGNORE_ANNOTATION}: "true"` };
}
