/**
 * A cache of the Events that we wrote. It is refreshed by a list at each resync, because Events expire, get deleted,
 * and are written by earlier leaders. We do not watch them: to serve that watch, the API server would have to decode
 * every Event in the cluster.
 */
import { EventEmitter } from "node:events";
import pRetry from "p-retry";
import { getOrCompute } from "../api/collections.ts";
import { EVENT } from "../api/kinds.ts";
import { fromEvent, type Mirror } from "../api/mirror.ts";
import { MIRROR_SELECTOR } from "../api/names.ts";
import type { Reporter } from "../api/reporter.ts";
import { eventSchema } from "../api/source.ts";
import type { Sender } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { pages } from "../kube/list-watch.ts";
import { lengthOfStrings } from "../message/text.ts";
import { repeat, type Clock } from "../runtime/clock.ts";
import type { Bucket } from "../runtime/rate-limiter.ts";
import type { Runnable } from "../runtime/runnable.ts";

export interface ListedEvent {
  event: Mirror;
  resourceVersion: string;
}

export interface StoredEvent extends ListedEvent {
  /** When we last read or wrote the Event, by the monotonic clock. */
  knownAt: number;
  /** The token bucket that enforces `mirror.minInterval` for this Event. */
  writes?: Bucket;
}

/** Which of our Events a store keeps, and how much of them. */
export interface Scope {
  name: string;
  fieldSelector?: string;
  includes: (event: Mirror) => boolean;
  maxBytes: number;
  maxBytesPerNamespace: number;
  /** Given a namespace's Events from the oldest write to the newest, the groups in which to forget them, in order. */
  evictionOrder: (events: readonly Mirror[], nowMs: number) => Mirror[][];
}

export interface StoreParts {
  lister: Sender;
  clock: Clock;
  reporter: Reporter;
  resyncIntervalMs: number;
}

interface Notifications {
  /** Emitted after each list, and when an Event is new, changed or gone, but not when a read finds it as it was. */
  change: [namespace: string];
  /** Emitted when a list begins, with a promise that resolves when the list has succeeded or failed. */
  list: [listed: Promise<void>];
}

/** One namespace's part of the store. */
interface Shelf {
  bytes: number;
  /** By name, from the oldest write to the newest. */
  events: Map<string, StoredEvent>;
}

/** A full namespace is cut back by this share at once, so that the eviction order is seldom computed. */
const EVICTED_SHARE = 0.1;
const POLL_MS = 1000;
const FIRST_LIST_RETRY_MS = 15_000;

/** Every Event that has our labels, in one namespace or in all. */
export async function* listOurEvents(
  client: Sender,
  namespace?: string,
  fieldSelector?: string,
): AsyncIterable<ListedEvent> {
  const collection = { resource: EVENT, namespace, query: { labelSelector: MIRROR_SELECTOR, fieldSelector } };
  for await (const { items } of pages(client, collection)) yield* [...items].flatMap((item) => parseOurs(item) ?? []);
}

export function parseOurs(object: unknown): ListedEvent | undefined {
  const parsed = eventSchema.parse(object);
  const event = fromEvent(parsed);
  return event && { event, resourceVersion: parsed.metadata.resourceVersion ?? "" };
}

/** The store is bounded, since a tenant can put our labels on any number of Events. The fullest namespace gives way. */
export class EventStore extends EventEmitter<Notifications> implements Runnable {
  /** A whole list has been stored since `run` was called. */
  hasSynced = false;
  readonly #scope: Scope;
  readonly #parts: StoreParts;
  readonly #shelves = new Map<string, Shelf>();
  #bytes = 0;
  #listDueAt = 0;

  constructor(scope: Scope, parts: StoreParts) {
    super();
    this.#scope = scope;
    this.#parts = parts;
  }

  /** A store that has stopped can be run again. */
  run(signal: AbortSignal): Promise<void> {
    const { clock, reporter, resyncIntervalMs } = this.#parts;
    this.hasSynced = false;
    this.requestList();
    return repeat(clock, POLL_MS, signal, async () => {
      if (clock.now() < this.#listDueAt) return;
      this.#listDueAt = clock.now() + resyncIntervalMs;
      const listed = this.#list(signal).catch((error: unknown) => {
        if (signal.aborted) return;
        reporter.error(`list of ${this.#scope.name}`, error);
        if (!this.hasSynced) this.#listDueAt = clock.now() + FIRST_LIST_RETRY_MS;
      });
      this.emit("list", listed);
      await listed;
    });
  }

  requestList(): void {
    this.#listDueAt = 0;
  }

  get(namespace: string, name: string): StoredEvent | undefined {
    return this.#shelves.get(namespace)?.events.get(name);
  }

  namespaces(): Iterable<string> {
    return this.#shelves.keys();
  }

  *in(namespace: string): Iterable<Mirror> {
    for (const { event } of this.#shelves.get(namespace)?.events.values() ?? []) yield event;
  }

  *values(): Iterable<Mirror> {
    for (const namespace of this.namespaces()) yield* this.in(namespace);
  }

  set({ event, resourceVersion }: ListedEvent, writes?: Bucket): StoredEvent {
    const { namespace } = event.target;
    const before = this.get(namespace, event.name);
    const stored = { event, resourceVersion, knownAt: this.#parts.clock.now(), writes: writes ?? before?.writes };
    this.#remove(namespace, event.name);
    const shelf = getOrCompute(this.#shelves, namespace, () => ({ bytes: 0, events: new Map() }));
    shelf.events.set(event.name, stored);
    const bytes = sizeOf(event);
    shelf.bytes += bytes;
    this.#bytes += bytes;

    if (shelf.bytes > this.#scope.maxBytesPerNamespace) this.#evict(namespace, shelf, event);
    if (this.#bytes > this.#scope.maxBytes) {
      const [fullest, shelf] = [...this.#shelves].reduce((a, b) => (b[1].bytes > a[1].bytes ? b : a));
      this.#evict(fullest, shelf, event);
    }
    if (before?.resourceVersion !== resourceVersion) this.emit("change", namespace);
    return stored;
  }

  delete(namespace: string, name: string): void {
    this.#remove(namespace, name);
    this.emit("change", namespace);
  }

  deleteNamespace(namespace: string): void {
    for (const { name } of [...this.in(namespace)]) this.#remove(namespace, name);
  }

  async #list(signal: AbortSignal): Promise<void> {
    const { lister, clock } = this.#parts;
    const startedAt = clock.now();
    const list = async (): Promise<void> => {
      for await (const listed of listOurEvents(lister, undefined, this.#scope.fieldSelector)) {
        const known = this.get(listed.event.target.namespace, listed.event.name);
        if (this.#scope.includes(listed.event) && (!known || known.knownAt < startedAt)) this.set(listed);
      }
    };
    const shouldRetry = ({ error }: { error: Error }): boolean => !hasCode(error, 403, 429);
    await pRetry(list, { retries: 3, minTimeout: 250, maxRetryTime: 5000, randomize: true, signal, shouldRetry });
    for (const [namespace, { events }] of this.#shelves) {
      for (const [name, { knownAt }] of events) if (knownAt < startedAt) this.delete(namespace, name);
    }
    this.hasSynced = true;
    for (const namespace of this.namespaces()) this.emit("change", namespace);
  }

  /** The group of the `newest` Event goes last, because a list may be about to bring the rest of that group. */
  #evict(namespace: string, shelf: Shelf, newest: Mirror): void {
    const goalBytes = shelf.bytes * (1 - EVICTED_SHARE);
    const groups = this.#scope.evictionOrder([...this.in(namespace)], this.#parts.clock.wallTime());
    const isNewest = (group: readonly Mirror[]): number => Number(group.includes(newest));
    for (const group of groups.sort((a, b) => isNewest(a) - isNewest(b))) {
      if (shelf.bytes <= goalBytes) return;
      for (const { name } of group) this.#remove(namespace, name);
    }
  }

  #remove(namespace: string, name: string): void {
    const shelf = this.#shelves.get(namespace);
    const stored = shelf?.events.get(name);
    if (!shelf || !stored) return;
    const bytes = sizeOf(stored.event);
    shelf.bytes -= bytes;
    this.#bytes -= bytes;
    shelf.events.delete(name);
    if (shelf.events.size === 0) this.#shelves.delete(namespace);
  }
}

/** A rough size in memory. */
function sizeOf(event: Mirror): number {
  return 600 + lengthOfStrings(event, event.target, event.state, event.state.subject, event.annotations ?? {});
}
