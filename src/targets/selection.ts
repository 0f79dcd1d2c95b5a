/** Decides whether a policy may tell an object. All selectors and opt-outs are applied here, for mirrors and holds alike. */
import type { LiveObject, Target } from "../api/live-object.ts";
import { IGNORE_ANNOTATION } from "../api/names.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { Owner } from "../api/owner.ts";
import type { Policy } from "../api/policy.ts";
import { selects } from "../api/selector.ts";
import { topOwnerOf, type Readers } from "./owners.ts";
import { namespaceKey } from "./reader.ts";

/** Only the fields that are given are checked, so a caller can stop at the first refusal and save the later reads. */
export interface Known {
  namespace?: LiveObject;
  object?: LiveObject;
  topOwner?: Owner;
  /** The reason of the Event that we would write. Without it, only an opt-out from every Event counts. */
  reason?: string;
}

/** An object that is about to get an Event. */
export interface Recipient {
  target: Target;
  live: LiveObject;
  /** The object is told as the owner of a selected object, so `target.selector` does not apply to it. */
  isOwner: boolean;
}

/** Why the policy must not tell this object. Undefined if it may. */
export function refusalOf({ spec: { target } }: Policy, known: Known): Verdict | undefined {
  const { namespace, object, topOwner, reason } = known;
  const unselected = (
    whose: string,
    field: "selector" | "namespaceSelector",
    live?: LiveObject,
  ): Verdict | undefined =>
    live && !selects(target[field], live.labels)
      ? { outcome: "NotSelected", why: `the ${whose}'s labels do not match target.${field}` }
      : undefined;
  return (
    optOutOf("namespace", namespace, reason) ??
    unselected("namespace", "namespaceSelector", namespace) ??
    optOutOf("object", object, reason) ??
    unselected("object", "selector", object) ??
    (topOwner && optOutOf(`top owner, ${topOwner.target.kind} ${topOwner.target.name},`, topOwner.live, reason))
  );
}

/** Checks the namespace, reading it unless the cache has it from `since` or later. */
export async function readRefusalOfNamespace(
  policy: Policy,
  name: string,
  reason: string,
  { objects }: Readers,
  since: number,
): Promise<Verdict | undefined> {
  const namespace = await objects.get(namespaceKey(name), since);
  return namespace
    ? refusalOf(policy, { namespace, reason })
    : { outcome: "NamespaceGone", why: "there is no such namespace" };
}

/** Checks the recipient, its namespace and its top owner, reading those that the cache has only from before `since`. */
export async function readRefusalOf(
  policy: Policy,
  { target, live, isOwner }: Recipient,
  reason: string,
  readers: Readers,
  since: number,
): Promise<Verdict | undefined> {
  const start = isOwner ? { uid: "", controller: { ...target, uid: live.uid } } : live;
  const refusal =
    (await readRefusalOfNamespace(policy, target.namespace, reason, readers, since)) ??
    refusalOf(policy, { object: isOwner ? undefined : live, reason });
  if (refusal) return refusal;
  return refusalOfOwner(policy, await topOwnerOf(start, target.namespace, readers, { since }), reason, readers);
}

/** If we may not read the owner, we cannot see its opt-out. That is recorded for the policy's status. */
export function refusalOfOwner(
  policy: Policy,
  topOwner: Owner | undefined,
  reason: string,
  { unreadable }: Readers,
): Verdict | undefined {
  if (topOwner?.unreadable) unreadable?.(policy, topOwner.resource, topOwner.target.namespace);
  return refusalOf(policy, { topOwner, reason });
}

export function optOutOf(who: string, live: LiveObject | undefined, reason: string | undefined): Verdict | undefined {
  if (!live?.optedOut) return undefined;
  if (live.optedOut === true) {
    return { outcome: "OptedOut", why: `the ${who} has the annotation ${IGNORE_ANNOTATION}: "true"` };
  }
  if (reason === undefined || !live.optedOut.includes(reason)) return undefined;
  return { outcome: "OptedOut", why: `the ${who} lists ${reason} in the annotation ${IGNORE_ANNOTATION}` };
}
