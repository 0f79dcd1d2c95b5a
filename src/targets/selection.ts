/** Decides whether a policy may tell an object. All selectors and opt-outs are applied here, for mirrors and holds alike. */
import { NAMESPACE } from "../api/kinds.ts";
import type { LiveObject, Target } from "../api/live-object.ts";
import { IGNORE_ANNOTATION } from "../api/names.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { Owner } from "../api/owner.ts";
import type { Policy } from "../api/policy.ts";
import { selects } from "../api/selector.ts";
import { topOwnerOf, type Readers } from "./owners.ts";

/** Only the fields that are given are checked, so a caller can stop at the first refusal and save the later reads. */
export interface Known {
  namespace?: LiveObject;
  object?: LiveObject;
  topOwner?: Owner;
}

/** An object that is about to get an Event. */
export interface Recipient {
  target: Target;
  live: LiveObject;
  /** The object is told as the owner of a selected object, so `target.selector` does not apply to it. */
  isOwner: boolean;
}

/** Why the policy must not tell this object. Undefined if it may. */
export function refusalOf({ spec: { target } }: Policy, { namespace, object, topOwner }: Known): Verdict | undefined {
  if (namespace?.optedOut) return optedOut("namespace");
  if (namespace && !selects(target.namespaceSelector, namespace.labels)) {
    return { outcome: "NotSelected", why: "the namespace's labels do not match target.namespaceSelector" };
  }
  if (object?.optedOut) return optedOut("object");
  if (object && !selects(target.selector, object.labels)) {
    return { outcome: "NotSelected", why: "the object's labels do not match target.selector" };
  }
  return topOwner?.live.optedOut ? optedOut(`top owner, ${topOwner.target.kind} ${topOwner.target.name},`) : undefined;
}

/** Checks the namespace, reading it unless the cache has it from `since` or later. */
export async function readRefusalOfNamespace(
  policy: Policy,
  name: string,
  { objects }: Readers,
  since: number,
): Promise<Verdict | undefined> {
  const namespace = await objects.get({ resource: NAMESPACE, namespace: "", name }, { since });
  return namespace ? refusalOf(policy, { namespace }) : { outcome: "NamespaceGone", why: "there is no such namespace" };
}

/** Checks the recipient, its namespace and its top owner, reading those that the cache has only from before `since`. */
export async function readRefusalOf(
  policy: Policy,
  { target, live, isOwner }: Recipient,
  readers: Readers,
  since: number,
): Promise<Verdict | undefined> {
  const start = isOwner ? { uid: "", controller: { ...target, uid: live.uid } } : live;
  return (
    (await readRefusalOfNamespace(policy, target.namespace, readers, since)) ??
    refusalOf(policy, { object: isOwner ? undefined : live }) ??
    refusalOf(policy, { topOwner: await topOwnerOf(start, target.namespace, readers, { since }) })
  );
}

function optedOut(who: string): Verdict {
  return { outcome: "OptedOut", why: `the ${who} has the annotation ${IGNORE_ANNOTATION}: "true"` };
}
