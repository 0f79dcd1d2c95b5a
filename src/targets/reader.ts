/** The metadata of targets and owners, in a store that is bounded by bytes. What it lacks is read from the API server. */
import { LRUCache } from "lru-cache";
import { NAMESPACE, SECRET, type Resource } from "../api/kinds.ts";
import { metadataOf, sizeOf, toLiveObject, type LiveObject, type Metadata } from "../api/live-object.ts";
import type { Sender } from "../kube/client.ts";
import { ApiError, ifNoSuchObject } from "../kube/errors.ts";
import { pages, type Collection } from "../kube/list-watch.ts";
import type { Clock } from "../runtime/clock.ts";

export interface ObjectKey {
  resource: Resource;
  /** Empty for a cluster-scoped kind. */
  namespace: string;
  name: string;
}

export function namespaceKey(name: string): ObjectKey {
  return { resource: NAMESPACE, namespace: "", name };
}

interface Entry {
  /** Undefined if there is no such object. */
  object: LiveObject | undefined | Promise<LiveObject | undefined>;
  readAt: number;
  /** While a read is under way: the object that the store had before it. */
  lastSeen?: LiveObject;
  /** The UID in our last answer for this name (empty for "not found"), and the time of day of that answer. */
  served?: { uid: string; atMs: number };
}

const CACHE_BYTES = 12 * 1024 * 1024;
/** A list stops after this many objects, which is about as many as the store has room for. */
const MAX_LISTED = 20_000;
/** The `readAt` of an entry after a failed read. `get` never uses such an entry, but `lastSeen` does. */
const NEVER = -Infinity;

export class ObjectReader {
  readonly #client: Sender;
  readonly #clock: Clock;
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (entry, key): number => {
      const object = lastSeenIn(entry);
      return 100 + key.length + (object ? sizeOf(object) : 0);
    },
  });
  /** Recent RBAC denials by kind and namespace, so that a missing RBAC rule costs a request every few seconds, not one for each Event. */
  readonly #denials = new LRUCache<string, ApiError>({ max: 4096, ttl: 5000 });
  #labelKeys: readonly string[] = [];
  #validFrom = 0;

  constructor(client: Sender, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
  }

  /** Sets the label keys to keep of each object. A new key invalidates the cache, whose entries lack that label. */
  keepLabels(keys: readonly string[]): void {
    if (keys.some((key) => !this.#labelKeys.includes(key))) this.#validFrom = this.#clock.now();
    this.#labelKeys = keys;
  }

  /** Undefined if there is no such object. A cached one is used only if read at or after `since` (monotonic time). */
  async get(key: ObjectKey, since: number): Promise<LiveObject | undefined> {
    const { resource, namespace, name } = key;
    if (resource.kind === SECRET.kind && resource.group === SECRET.group) throw new Error("A Secret is never read");
    const id = scopeOf(resource, namespace) + name;
    const known = this.#entries.get(id);
    const entry = known && known.readAt >= Math.max(since, this.#validFrom) ? known : this.#startGet(key);
    const object = await entry.object;
    // The watch may have replaced the entry while we waited.
    (this.#entries.peek(id) ?? entry).served = { uid: object?.uid ?? "", atMs: this.#clock.wallTime() };
    return object;
  }

  /** The cached object, however old. This makes no request. */
  lastSeen({ resource, namespace, name }: ObjectKey): LiveObject | undefined {
    return lastSeenIn(this.#entries.get(scopeOf(resource, namespace) + name));
  }

  /** Lists a kind into the store. `lister` is a separate client, so that the list does not use up the reads' rate limit. */
  async fill(lister: Sender, resource: Resource, where: Pick<Collection, "namespace" | "signal">): Promise<void> {
    const readAt = this.#clock.now();
    let listed = 0;
    for await (const { items } of pages(lister, { ...where, resource, metadataOnly: true })) {
      for (const metadata of Array.from(items, metadataOf)) {
        listed++;
        const key = scopeOf(resource, metadata.namespace ?? "") + metadata.name;
        const known = this.#entries.peek(key);
        // A watch or a read may have brought something newer meanwhile.
        if (known && known.readAt > readAt) continue;
        const object = toLiveObject(resource.kind, metadata, this.#labelKeys);
        this.#entries.set(key, { object, readAt, served: known?.served });
      }
      if (listed >= MAX_LISTED) return;
    }
  }

  /**
   * Applies a change from a watch. Returns true if the watch was late, that is, if this object already existed when we
   * last answered "not found" for its name, or answered with an earlier object of that name.
   */
  update(resource: Resource, metadata: Metadata, deleted: boolean): boolean {
    const key = scopeOf(resource, metadata.namespace ?? "") + metadata.name;
    const { served } = this.#entries.peek(key) ?? {};
    const object = deleted ? undefined : toLiveObject(resource.kind, metadata, this.#labelKeys);
    const wasLate = object !== undefined && served !== undefined && served.uid !== object.uid;
    this.#entries.set(key, { object, readAt: this.#clock.now(), served: wasLate ? undefined : served });
    return wasLate && object.createdMs <= served.atMs;
  }

  #startGet({ resource, namespace, name }: ObjectKey): Entry {
    const scope = scopeOf(resource, namespace);
    const denial = this.#denials.get(scope);
    if (denial) throw denial;

    const isLatest = (): boolean => this.#entries.peek(scope + name) === entry;
    const read = async (): Promise<LiveObject | undefined> => {
      try {
        // We bypass the API server's watch cache. With several API servers, that can answer stale data or wait for 3 s.
        const request = { verb: "get", resource, namespace, name, metadataOnly: true } as const;
        const found = await this.#client.send(request).catch(ifNoSuchObject);
        const object = found === undefined ? found : toLiveObject(resource.kind, metadataOf(found), this.#labelKeys);
        if (isLatest()) this.#entries.set(scope + name, Object.assign(entry, { object, lastSeen: undefined }));
        return object;
      } catch (error) {
        if (error instanceof ApiError && error.isRbac) this.#denials.set(scope, error);
        if (isLatest()) this.#entries.set(scope + name, { object: entry.lastSeen, readAt: NEVER });
        throw error;
      }
    };
    // The entry is stored before the response comes, so that a change from the watch in the meantime can replace it.
    const lastSeen = lastSeenIn(this.#entries.peek(scope + name));
    const entry: Entry = { readAt: this.#clock.now(), object: read(), lastSeen };
    this.#entries.set(scope + name, entry);
    return entry;
  }
}

function lastSeenIn(entry: Entry | undefined): LiveObject | undefined {
  return entry?.object instanceof Promise ? entry.lastSeen : entry?.object;
}

function scopeOf({ apiVersion, plural }: Resource, namespace: string): string {
  return `${apiVersion}/${plural}/${namespace}/`;
}
