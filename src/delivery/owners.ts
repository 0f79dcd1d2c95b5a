import type { Target } from "../api/notice.ts";
import { SECRET, type Resource } from "../api/kinds.ts";
import type { LiveObject, OwnerRef } from "../api/live-object.ts";
import { isObjectName } from "../api/names.ts";
import type { Discovery } from "../kube/discovery.ts";
import { ApiError, hasCode, TimeoutError } from "../kube/errors.ts";
import type { ObjectReader } from "../kube/object-reader.ts";
import type { Clock } from "../runtime/clock.ts";

export interface Readers {
  objects: Pick<ObjectReader, "get" | "lastSeen">;
  discovery: Pick<Discovery, "resolve">;
  clock: Clock;
}

export interface Owner {
  target: Target;
  resource: Resource;
  live: LiveObject;
}

export interface Ancestry {
  /** The highest controller that we can see. */
  top?: Owner;
  /** The uids of those between the start and the top. */
  between: string[];
  /** A reference on the way up whose object is gone. */
  missing?: OwnerRef;
}

/** No controller in use nests anywhere near this deep. */
const MAX_DEPTH = 10;
/** Owners seldom change, and one has many pods. */
const REUSE_MS = 30_000;
/** An opt-out should count at once, and a run of sources about one workload should still cost few reads. */
const TOP_REUSE_MS = 1000;

/** Walks up the controlling owners in `namespace`. It ends below a cluster-scoped owner, and before a cycle repeats. */
export async function ancestryOf(start: LiveObject, namespace: string, readers: Readers): Promise<Ancestry> {
  const visited = new Set([start.uid]);
  const between: string[] = [];
  let top: Owner | undefined;

  for (let next = start.controller; next && !visited.has(next.uid) && visited.size <= MAX_DEPTH;) {
    visited.add(next.uid);
    const resource = await readers.discovery.resolve(next.apiVersion, next.kind);
    if (resource && !resource.namespaced) break;
    const live = resource && isObjectName(next.name) ? await readOwner(next, resource, namespace, readers) : undefined;
    if (!resource || !live?.uid || live.uid !== next.uid) return { top, between, missing: next };

    if (top) between.push(top.live.uid);
    top = {
      resource,
      live,
      target: { apiVersion: resource.apiVersion, kind: resource.kind, namespace, name: next.name },
    };
    next = live.controller;
  }
  return { top, between };
}

/** The top owner as it was about `since`. An opt-out drops a notice, so it has to be no older than that. */
export async function currentTop({ target, live }: Owner, readers: Readers, since: number): Promise<LiveObject> {
  const recent = await rechecked(target, live, readers, since - TOP_REUSE_MS);
  return recent.optedOut ? rechecked(target, recent, readers, since) : recent;
}

/** The top owner, if it has opted out. One that cannot be read counts as we last saw it, or else silences nobody. */
export async function optedOutOwnerOf(
  pod: LiveObject,
  namespace: string,
  { objects, discovery, clock }: Readers,
  since: number,
): Promise<Target | undefined> {
  const readers = { objects: orLastSeen(objects), discovery, clock };
  try {
    const { top } = await ancestryOf(pod, namespace, readers);
    return top && (await currentTop(top, readers, since)).optedOut ? top.target : undefined;
  } catch (error) {
    if (hasCode(error, 429)) throw error;
    return undefined;
  }
}

/** The object as it is now, or as it was if it is gone. A read made at or after `since` counts as now. */
export async function rechecked(
  target: Target,
  was: LiveObject,
  readers: Readers,
  since = readers.clock.now(),
): Promise<LiveObject> {
  const resource = await readers.discovery.resolve(target.apiVersion, target.kind);
  if (!resource?.namespaced || !isObjectName(target.name)) return was;
  const live = await readOwner({ ...target, uid: was.uid }, resource, target.namespace, readers, since);
  return live && (live.staticUid ?? live.uid) === (was.staticUid ?? was.uid) ? live : was;
}

/**
 * Answers a failed read with what was last seen, for one walk. After a timeout it tries no other read, since each would
 * wait as long. It throws a 429, which is retried, and a lost right, under which we would never see an opt-out removed.
 */
function orLastSeen(objects: Readers["objects"]): Readers["objects"] {
  let timeout: TimeoutError | undefined;
  return {
    lastSeen: (key) => objects.lastSeen(key),
    async get(key, options): Promise<LiveObject | undefined> {
      try {
        if (timeout) throw timeout;
        return await objects.get(key, options);
      } catch (error) {
        if (error instanceof TimeoutError) timeout = error;
        const lastSeen = objects.lastSeen(key);
        if (!lastSeen || (error instanceof ApiError && (error.code === 429 || error.isRbac))) throw error;
        return lastSeen;
      }
    },
  };
}

/** An owner that we may not read is the last that we can see, and its reference has all that a mirror needs. */
async function readOwner(
  { name, uid }: OwnerRef,
  resource: Resource,
  namespace: string,
  { objects, clock }: Readers,
  since = clock.now() - REUSE_MS,
): Promise<LiveObject | undefined> {
  const unread: LiveObject = { uid, createdMs: 0, labels: {}, optedOut: false, isUnread: true };
  if (resource === SECRET) return unread;
  const now = clock.now();
  try {
    const remembered = await objects.get({ resource, namespace, name }, { since });
    return remembered?.uid === uid ? remembered : await objects.get({ resource, namespace, name }, { since: now });
  } catch (error) {
    if (hasCode(error, 403)) return unread;
    throw error;
  }
}
