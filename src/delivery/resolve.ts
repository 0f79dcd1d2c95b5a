/** From a notice to the live object that gets it. It only reads, so `explain` uses it as it is. */
import { NAMESPACE, type Resource } from "../api/kinds.ts";
import type { LiveObject } from "../api/live-object.ts";
import { skip, type Notice, type Skip } from "../api/notice.ts";
import { sinceCreation } from "./merge.ts";
import { ancestryOf, type Readers } from "./owners.ts";
import { namespaceRefusal, targetRefusal } from "./select.ts";
import { wordingForOwner } from "./wording.ts";

/** A notice whose target exists, is selected and has not opted out. */
export type Resolved = Notice & { live: LiveObject };

export interface Lookup extends Readers {
  /** When the notice's source was received. What was read before that counts only if a watch has kept it current. */
  since: number;
  /** The names that other notices are about to ask for, so that one list can answer for many. */
  waiting: (resource: Resource, namespace: string) => Iterable<string>;
}

/** The notice, and one more for its target's owner if the policy asks for that. They are delivered independently. */
export function withOwner(notice: Notice): Notice[] {
  return notice.policy.spec.target.owner === "Top" ? [notice, { ...notice, toOwner: true }] : [notice];
}

export async function resolve(notice: Notice, lookup: Lookup): Promise<(Resolved | Skip)[]> {
  const resolved = await resolveTarget(notice, lookup);
  if (!notice.toOwner) return [resolved];
  // The notice for the target itself reports why it does not hear.
  return resolved.action === "skip" ? [] : resolveOwner(resolved, lookup);
}

async function resolveTarget(notice: Notice, { objects, since, waiting }: Lookup): Promise<Resolved | Skip> {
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

  const live = notice.live ?? (await read(resource, target.namespace, target.name));
  if (!live?.uid) return skip(notice, { outcome: "TargetNotFound", why: "there is no such object" }, target);
  const refused = targetRefusal(notice, live);
  return refused ? skip(notice, refused, target) : { ...notice, live };
}

async function resolveOwner(child: Resolved, readers: Readers): Promise<(Resolved | Skip)[]> {
  const { subject, target } = child;
  const { top, missing } = await ancestryOf(child.live, target.namespace, readers);
  const results: (Resolved | Skip)[] = [];
  if (missing) {
    const owner = {
      apiVersion: missing.apiVersion,
      kind: missing.kind,
      namespace: target.namespace,
      name: missing.name,
    };
    results.push(skip(child, { outcome: "OwnerNotFound", why: "the owner reference points at nothing" }, owner));
  }
  if (!top) return results;
  if (subject?.kind === top.target.kind && subject.name === top.target.name && subject.namespace === target.namespace) {
    return results;
  }

  const wording = wordingForOwner(child.wording, target);
  const seen = sinceCreation(child.seen, child.live.createdMs);
  const notice: Resolved = { ...child, ...top, wording, seen, toOwner: false, isOwner: true, expectedUid: undefined };
  const refused = targetRefusal(notice, top.live);
  return [...results, refused ? skip(notice, refused, top.target) : notice];
}
