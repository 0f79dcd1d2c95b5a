/**
 * Looks up the live object that a notice is for, and applies selectors and opt-outs. It writes nothing, so `explain`
 * uses it too.
 */
import type { LiveObject } from "../api/live-object.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { Seen } from "../api/source.ts";
import { refusalOf, refusalOfOwner, readRefusalOfNamespace } from "../targets/selection.ts";
import { ancestryOf, topOwnerOf, type AsOf, type Readers } from "../targets/owners.ts";
import { wordingForOwner } from "./identity.ts";
import { sinceCreation } from "./merge.ts";
import { skip, type Notice, type Resolved, type Skip } from "./notice.ts";

export interface Lookup extends Readers {
  /**
   * Whether the stored mirror already includes this notice. If so, the target's owner is not read to check for an
   * opt-out.
   */
  isWritten?: (resolved: Resolved) => boolean;
}

/** Allows for skew between the clock of the Event's emitter and that of the API server. */
const CLOCK_TOLERANCE_MS = 5000;
/**
 * How long a read of an owner is reused: briefly enough for a new opt-out to apply at once, while a burst of sources
 * about one workload still costs few reads.
 */
const OWNER_REUSE_MS = 1000;

export function existedBy(live: LiveObject, { lastMs }: Seen): boolean {
  return live.createdMs <= lastMs + CLOCK_TOLERANCE_MS;
}

/**
 * `since` is when the source arrived. An object cached before then is read again, unless a watch has kept it current.
 */
export async function resolve(notice: Notice, lookup: Lookup, since: number): Promise<(Resolved | Skip)[]> {
  const { policy, target } = notice;
  const found = await resolveTarget(notice, lookup, since);
  const asOf = { since, toleranceMs: OWNER_REUSE_MS };
  const skips: Skip[] = [];
  if (notice.recipient === "owner") {
    const owner = found.action === "skip" ? undefined : await resolveOwner(found, lookup, asOf, skips);
    if (owner) return [...skips, owner];
    // There is no owner to notify. With `Top` the target already has its own notice; with `Only` this notice falls back
    // to the target.
    if (policy.spec.target.owner === "Top") return skips;
  }

  if (found.action === "skip" || !found.live.controller || lookup.isWritten?.(found)) return [...skips, found];
  const topOwner = await topOwnerOf(found.live, target.namespace, lookup, asOf);
  const refused = refusalOfOwner(policy, topOwner, notice.wording.reason, lookup);
  return [...skips, refused ? skip(notice, refused, target) : found];
}

async function resolveTarget(notice: Notice, lookup: Lookup, since: number): Promise<Resolved | Skip> {
  const { policy, resource, target } = notice;
  const { reason } = notice.wording;
  const unwanted = await readRefusalOfNamespace(policy, target.namespace, reason, lookup, since);
  // A namespace taken from a message may never have existed, so NamespaceGone would be misleading.
  if (unwanted?.outcome === "NamespaceGone" && !notice.live) {
    return skip(notice, { ...unwanted, outcome: "TargetNotFound" }, target);
  }
  if (unwanted) return skip(notice, unwanted, target);

  const live =
    notice.live ?? (await lookup.objects.get({ resource, namespace: target.namespace, name: target.name }, since));
  if (!live?.uid) return skip(notice, { outcome: "TargetNotFound", why: "there is no such object" }, target);
  const refused = checkNotReplaced(notice, live) ?? refusalOf(policy, { object: live, reason });
  return refused ? skip(notice, refused, target) : { ...notice, live };
}

/**
 * Returns undefined if there is no owner to notify. If an owner in the chain no longer exists, a skip for it is added
 * to `skips`.
 */
async function resolveOwner(
  child: Resolved,
  lookup: Lookup,
  asOf: AsOf,
  skips: Skip[],
): Promise<Resolved | Skip | undefined> {
  const { policy, subject, target } = child;
  const { namespace } = target;
  const { top, missing } = await ancestryOf(child.live, namespace, lookup, asOf);
  if (missing) {
    const gone = { apiVersion: missing.apiVersion, kind: missing.kind, namespace, name: missing.name };
    skips.push(
      skip(child, { outcome: "OwnerNotFound", why: "the owner that ownerReferences names does not exist" }, gone),
    );
  }
  if (!top) return undefined;
  if (subject.kind === top.target.kind && subject.name === top.target.name && subject.namespace === namespace) {
    return undefined;
  }

  const wording = wordingForOwner(child.wording, target);
  const seen = sinceCreation(child.seen, child.live.createdMs);
  const { resource, live } = top;
  const notice: Resolved = { ...child, target: top.target, resource, live, wording, seen, expectedUid: undefined };
  const refused = checkNotReplaced(notice, live) ?? refusalOfOwner(policy, top, wording.reason, lookup);
  return refused ? skip(notice, refused, top.target) : notice;
}

/** Returns a verdict if the live object has the right name but is not the object that the source was about. */
function checkNotReplaced({ seen, expectedUid }: Notice, live: LiveObject): Verdict | undefined {
  if (expectedUid !== undefined && expectedUid !== live.uid && expectedUid !== live.staticUid) {
    return {
      outcome: "TargetReplaced",
      why: "the object of that name has a different UID from the one in the reference to it",
    };
  }
  if (existedBy(live, seen)) return undefined;
  return { outcome: "TargetReplaced", why: "the object of that name was created after the source was last seen" };
}
