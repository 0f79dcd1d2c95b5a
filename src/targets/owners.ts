/** Follows an object's controller references up to its top owner. */
import { SECRET, type Resource } from "../api/kinds.ts";
import type { LiveObject, OwnerRef, Target } from "../api/live-object.ts";
import { isObjectName } from "../api/names.ts";
import type { Ancestry, OnUnreadable, Owner } from "../api/owner.ts";
import type { Discovery } from "../kube/discovery.ts";
import { ApiError, hasCode, TimeoutError } from "../kube/errors.ts";
import type { Clock } from "../runtime/clock.ts";
import type { ObjectReader } from "./reader.ts";

export interface Readers {
  objects: Pick<ObjectReader, "get" | "lastSeen">;
  discovery: Pick<Discovery, "resolve">;
  clock: Clock;
  unreadable?: OnUnreadable;
}

/** How a walk finds each owner. */
export interface OwnerLookup {
  resolve: (apiVersion: string, kind: string) => Promise<Resource | undefined>;
  /** Undefined if no object has this name. `uid` is the one that the owner reference gives. */
  get: (resource: Resource, target: Target, uid: string) => Promise<LiveObject | "Unreadable" | undefined>;
}

/** How recently the top owner must have been read, by the monotonic clock. */
export interface AsOf {
  since: number;
  /** A read that is older by up to this much is good enough, unless it shows an opt-out, which drops the work for good. */
  toleranceMs?: number;
}

type Child = Pick<LiveObject, "uid" | "controller">;

/** Real chains of owners are far shorter than this. */
const MAX_DEPTH = 10;
/** How long a cached owner is reused. An object seldom gets a new owner, and when it does the old one is usually gone. */
const REUSE_MS = 10 * 60_000;

/**
 * Owners are cached, so this usually costs no request. With `asOf`, the top owner is read again to see its opt-out,
 * which costs one. Throws if a read fails with anything but a 403.
 */
export async function ancestryOf(start: Child, namespace: string, readers: Readers, asOf?: AsOf): Promise<Ancestry> {
  const startedAt = readers.clock.now();
  const cached = await walkOwners(start, namespace, lookupIn(readers, startedAt - REUSE_MS));
  const { top: was, between, missing } = cached;
  if (!missing) {
    if (!was || was.unreadable || !asOf) return cached;
    const since = asOf.since - (was.live.optedOut ? 0 : (asOf.toleranceMs ?? 0));
    const top = await readOwner(was.resource, was.target, was.live.uid, lookupIn(readers, since));
    if (top && top.live.controller?.uid === was.live.controller?.uid) return { top, between };
  }
  // The cached chain is broken or has changed, so all of it is read again.
  return walkOwners(start, namespace, lookupIn(readers, startedAt));
}

/**
 * The top owner, for checking its opt-out. If a read fails, we go by the owner as we last saw it. If we never saw it,
 * we assume that it has not opted out. Only a 429 is thrown, so that the caller retries.
 */
export async function topOwnerOf(
  start: Child,
  namespace: string,
  { objects, discovery, clock }: Readers,
  asOf: AsOf,
): Promise<Owner | undefined> {
  try {
    return (await ancestryOf(start, namespace, { objects: orLastSeen(objects), discovery, clock }, asOf)).top;
  } catch (error) {
    if (hasCode(error, 429)) throw error;
    return undefined;
  }
}

/** The walk stops below a cluster-scoped owner, which cannot be a target, and before it would go round a cycle. */
export async function walkOwners(start: Child, namespace: string, lookup: OwnerLookup): Promise<Ancestry> {
  const visited = new Set([start.uid]);
  const between: Owner[] = [];
  let top: Owner | undefined;
  let next: OwnerRef | undefined = start.controller;

  while (next && !visited.has(next.uid) && visited.size <= MAX_DEPTH) {
    const { name, uid } = next;
    visited.add(uid);
    const resource = await lookup.resolve(next.apiVersion, next.kind);
    if (resource && !resource.namespaced) break;
    if (!resource || !uid || !isObjectName(name)) return { top, between, missing: next };
    const target = { apiVersion: resource.apiVersion, kind: resource.kind, namespace, name };
    const owner = await readOwner(resource, target, uid, lookup);
    if (!owner) return { top, between, missing: next };

    if (top) between.push(top);
    top = owner;
    next = owner.live.controller;
  }
  return { top, between };
}

/** Undefined if the owner is gone. An unreadable owner can still be told, since its reference has all that an Event needs. */
async function readOwner(
  resource: Resource,
  target: Target,
  uid: string,
  lookup: OwnerLookup,
): Promise<Owner | undefined> {
  const live = resource === SECRET ? "Unreadable" : await lookup.get(resource, target, uid);
  if (live === "Unreadable") {
    return { target, resource, live: { uid, createdMs: 0, labels: {}, optedOut: false }, unreadable: true };
  }
  return live?.uid === uid ? { target, resource, live, unreadable: false } : undefined;
}

function lookupIn({ objects, discovery }: Readers, since: number): OwnerLookup {
  return {
    resolve: (apiVersion, kind) => discovery.resolve(apiVersion, kind),
    get: (resource, { namespace, name }) =>
      objects.get({ resource, namespace, name }, since).catch((error: unknown) => {
        if (hasCode(error, 403)) return "Unreadable";
        throw error;
      }),
  };
}

/**
 * Wraps the reader for one walk, so that a failed read is answered from the cache, however old. After one timeout it
 * tries no further read, since each would take as long. Two errors are still thrown: a 429, which the caller retries,
 * and an RBAC denial, because without the right to read we would never see a cached opt-out being removed.
 */
function orLastSeen(objects: Readers["objects"]): Readers["objects"] {
  let timeout: TimeoutError | undefined;
  return {
    lastSeen: (key) => objects.lastSeen(key),
    async get(key, since): Promise<LiveObject | undefined> {
      try {
        if (timeout) throw timeout;
        return await objects.get(key, since);
      } catch (error) {
        if (error instanceof TimeoutError) timeout = error;
        const lastSeen = objects.lastSeen(key);
        if (!lastSeen || (error instanceof ApiError && (error.code === 429 || error.isRbac))) throw error;
        return lastSeen;
      }
    },
  };
}
