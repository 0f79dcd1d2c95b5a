/** From a notice to the live object that gets it. It only reads, so `explain` uses it as it is. */
import { NAMESPACE, POD, type Resource } from "../api/kinds.ts";
import type { LiveObject } from "../api/live-object.ts";
import { skip, type Notice, type Skip } from "../api/notice.ts";
import { sinceCreation } from "./merge.ts";
import { ancestryOf, currentTop, optedOutOwnerOf, rechecked, type Readers } from "./owners.ts";
import { namespaceRefusal, optedOut, targetRefusal } from "./select.ts";
import { wordingForOwner } from "./wording.ts";

/** A notice whose target exists, is selected and has not opted out. */
export type Resolved = Notice & { live: LiveObject };

export interface Lookup extends Readers {
  /** When the notice's source was received. What was read before that counts only if a watch has kept it current. */
  since: number;
  /** The names that other notices are about to ask for, so that one list can answer for many. */
  waiting: (resource: Resource, namespace: string) => Iterable<string>;
}

/** The notices that `target.owner` makes of one. They are delivered independently. */
export function withOwner(notice: Notice): Notice[] {
  const forOwner = { ...notice, toOwner: true };
  return { None: [notice], Top: [notice, forOwner], Only: [forOwner] }[notice.policy.spec.target.owner];
}

export async function resolve(notice: Notice, lookup: Lookup): Promise<(Resolved | Skip)[]> {
  const resolved = await resolveTarget(notice, lookup);
  if (!notice.toOwner) return [await unlessOwnerOptedOut(resolved, lookup)];
  const { owner, skips } = resolved.action === "skip" ? { skips: [] } : await resolveOwner(resolved, lookup);
  // With `Top`, the target has a notice of its own. With `Only`, this one goes to it where there is no owner to tell.
  if (!owner && notice.policy.spec.target.owner === "Only")
    return [...skips, await unlessOwnerOptedOut(resolved, lookup)];
  return owner ? [...skips, owner] : skips;
}

async function resolveTarget(notice: Notice, lookup: Lookup): Promise<Resolved | Skip> {
  const { objects, since, waiting } = lookup;
  const { policy, resource, target } = notice;
  const read = (kind: Resource, namespace: string, name: string): Promise<LiveObject | undefined> =>
    objects.get({ resource: kind, namespace, name }, { since, waiting: () => waiting(kind, namespace) });

  const namespace = await read(NAMESPACE, "", target.namespace);
  if (!namespace) {
    return skip(
      notice,
      { outcome: notice.live ? "NamespaceGone" : "TargetNotFound", why: "there is no such namespace" },
      target,
    );
  }
  const unwanted = namespaceRefusal(policy, namespace);
  if (unwanted) return skip(notice, unwanted, target);

  const known = notice.live && notice.recheck ? await rechecked(target, notice.live, lookup) : notice.live;
  const live = known ?? (resource && (await read(resource, target.namespace, target.name)));
  if (!live?.uid) return skip(notice, { outcome: "TargetNotFound", why: "there is no such object" }, target);
  const refused = targetRefusal(notice, live);
  return refused ? skip(notice, refused, target) : { ...notice, live };
}

/** A top owner's opt-out covers its pods, under a policy that reads owners anyway. */
async function unlessOwnerOptedOut(result: Resolved | Skip, lookup: Lookup): Promise<Resolved | Skip> {
  if (result.action === "skip" || result.policy.spec.target.owner === "None") return result;
  const { target, live } = result;
  const owner = target.kind === POD.kind && (await optedOutOwnerOf(live, target.namespace, lookup, lookup.since));
  return owner ? skip(result, optedOut(`pod's owner, ${owner.kind} ${owner.name},`), target) : result;
}

async function resolveOwner(child: Resolved, lookup: Lookup): Promise<{ owner?: Resolved | Skip; skips: Skip[] }> {
  const { subject, target } = child;
  const { namespace } = target;
  const { top, missing } = await ancestryOf(child.live, namespace, lookup);
  const gone = missing && { apiVersion: missing.apiVersion, kind: missing.kind, namespace, name: missing.name };
  const skips = gone
    ? [skip(child, { outcome: "OwnerNotFound", why: "the owner reference points at nothing" }, gone)]
    : [];
  if (
    !top ||
    (subject?.kind === top.target.kind && subject.name === top.target.name && subject.namespace === namespace)
  ) {
    return { skips };
  }

  const wording = wordingForOwner(child.wording, target);
  const seen = sinceCreation(child.seen, child.live.createdMs);
  const notice: Resolved = { ...child, ...top, wording, seen, toOwner: false, isOwner: true, expectedUid: undefined };
  const refused = targetRefusal(notice, await currentTop(top, lookup, lookup.since));
  return { owner: refused ? skip(notice, refused, top.target) : notice, skips };
}
