/**
 * The only code that writes Events in tenants' namespaces. It caches what it wrote, to save requests. If the cache is
 * out of date, the API server answers with a conflict, and the writer reads the Event and tries again.
 */
import { isDeepStrictEqual } from "node:util";
import { getOrCompute } from "../api/collections.ts";
import { EVENT } from "../api/kinds.ts";
import { isHoldEvent, toEvent, type Mirror } from "../api/mirror.ts";
import { PROGRAM } from "../api/names.ts";
import type { Sender } from "../kube/client.ts";
import { ApiError, hasCode, ifNotFound, TerminalError } from "../kube/errors.ts";
import type { Clock } from "../runtime/clock.ts";
import { takeToken, waitForToken } from "../runtime/rate-limiter.ts";
import { historiesIn, holdEvictionOrder, standingEvent } from "./hold-events.ts";
import { EventStore, parseOurs, type Scope, type StoredEvent, type StoreParts } from "./store.ts";

/** Takes the stored Event, if there is one. Returns the Event to write, or undefined if no write is needed. */
export type Mutate = (stored: Mirror | undefined) => Mirror | undefined;

const WRITE_BURST = 5;
const MAX_CONFLICTS = 3;
const MIB = 1024 * 1024;

const MIRRORS: Scope = {
  name: "mirrors",
  includes: (event) => !isHoldEvent(event),
  maxBytes: 40 * MIB,
  maxBytesPerNamespace: 40 * MIB,
  evictionOrder: (events) => events.map((event) => [event]),
};

/** Hold Events have their own store, so that mirrors cannot evict our only record of who is still owed a HoldEnded. */
const HOLD_EVENTS: Scope = {
  name: "hold Events",
  fieldSelector: `source=${PROGRAM}`,
  includes: isHoldEvent,
  maxBytes: 64 * MIB,
  maxBytesPerNamespace: 16 * MIB,
  evictionOrder: holdEvictionOrder,
};

/** The write methods return 0 when done, or else the milliseconds for which `minIntervalMs` postpones the write. */
export class EventWriter {
  /** Each store is run by the controller that reads it, and only while that controller has policies. */
  readonly mirrors: EventStore;
  readonly holds: EventStore;
  readonly #client: Sender;
  readonly #clock: Clock;
  /** By namespace, the names of the hold Events whose write got no clear answer, and so may have been stored. */
  readonly #unconfirmed = new Map<string, Set<string>>();

  constructor(parts: StoreParts & { client: Sender }) {
    this.#client = parts.client;
    this.#clock = parts.clock;
    this.mirrors = new EventStore(MIRRORS, parts);
    this.holds = new EventStore(HOLD_EVENTS, parts);
  }

  /** Writes the Event exactly as given, replacing the stored one. */
  replace(event: Mirror, minIntervalMs: number): Promise<number> {
    const store = isHoldEvent(event) ? this.holds : this.mirrors;
    return this.#write(store, event.target.namespace, event.name, minIntervalMs, (stored) =>
      stored && isDeepStrictEqual(toEvent(stored), toEvent(event)) ? undefined : event,
    );
  }

  /**
   * Writes a HoldEnded, if the API server confirms that the Event named `toldName` still stands. The store can be wrong
   * about that: the Event may have gone with its namespace, or a list may not have brought its HoldEnded yet.
   */
  async endHold(toldName: string, end: Mirror, minIntervalMs: number): Promise<number | "NotStanding"> {
    const { namespace } = end.target;
    const told = await this.#readHold(namespace, toldName);
    const isStanding = (earlierEnd: Mirror | undefined): boolean => {
      const [history = []] = historiesIn([told ?? [], earlierEnd ?? []].flat(), this.#clock.wallTime()).values();
      return standingEvent(history) !== undefined;
    };
    const waitMs = await this.#write(this.holds, namespace, end.name, minIntervalMs, (stored) =>
      isStanding(stored) ? end : undefined,
    );
    return waitMs > 0 || this.holds.get(namespace, end.name)?.event === end ? waitMs : "NotStanding";
  }

  /** Writes a mirror whose content depends on the stored one. */
  createOrUpdate(namespace: string, name: string, minIntervalMs: number, mutate: Mutate): Promise<number> {
    return this.#write(this.mirrors, namespace, name, minIntervalMs, mutate);
  }

  /**
   * Reads the hold Events whose write got no clear answer. We cannot wait for a conflict to correct the store, because
   * the hold may end before we write that Event again, and then its HoldEnded would never be sent.
   */
  async confirmHolds(namespace: string): Promise<void> {
    for (const name of this.#unconfirmed.get(namespace) ?? []) await this.#readHold(namespace, name);
    this.#unconfirmed.delete(namespace);
  }

  /** For a namespace that has been deleted, and its Events with it. */
  forgetNamespace(namespace: string): void {
    for (const store of [this.mirrors, this.holds]) store.deleteNamespace(namespace);
    this.#unconfirmed.delete(namespace);
  }

  /** A 409 means that someone else has written the Event, or that we did and lost the response. */
  async #write(store: EventStore, namespace: string, name: string, everyMs: number, mutate: Mutate): Promise<number> {
    let stored = store.get(namespace, name);
    for (let conflicts = 0; ; conflicts++) {
      const event = mutate(stored?.event);
      if (!event) return 0;
      const waitMs = waitForToken(stored?.writes, this.#clock.now(), everyMs, WRITE_BURST);
      if (waitMs > 0) return waitMs;

      try {
        // Events allow create on update, so a PUT also recreates one that has expired.
        const response = await this.#client.send({
          verb: stored ? "update" : "create",
          resource: EVENT,
          namespace,
          name: stored && name,
          body: toEvent(event, stored?.resourceVersion),
          metadataOnly: true,
        });
        const { resourceVersion } = (response as { metadata: { resourceVersion: string } }).metadata;
        store.set({ event, resourceVersion }, takeToken(stored?.writes, this.#clock.now(), everyMs));
        return 0;
      } catch (error) {
        const isRefused = error instanceof ApiError && error.code < 500;
        if (!isRefused && store === this.holds) getOrCompute(this.#unconfirmed, namespace, () => new Set()).add(name);
        const isConflict = hasCode(error, 409) || (stored !== undefined && hasCode(error, 404));
        if (!isConflict || conflicts === MAX_CONFLICTS) throw explained(error, namespace);
        stored = await this.#read(store, namespace, name);
      }
    }
  }

  /** Undefined if the Event is gone, or is not ours. */
  async #readHold(namespace: string, name: string): Promise<Mirror | undefined> {
    const stored = await this.#read(this.holds, namespace, name).catch((error: unknown) => {
      if (!(error instanceof TerminalError)) throw error;
    });
    return stored?.event;
  }

  /** Asks the API server, and brings the store up to date with the answer. */
  async #read(store: EventStore, namespace: string, name: string): Promise<StoredEvent | undefined> {
    const object = await this.#client.send({ verb: "get", resource: EVENT, namespace, name }).catch(ifNotFound);
    const found = object === undefined ? undefined : parseOurs(object);
    if (found) return store.set(found);
    store.delete(namespace, name);
    if (object === undefined) return undefined;
    const why = `The Event ${namespace}/${name} is not ours, and has the name that ours needs. Delete it`;
    throw new TerminalError("Rejected", why);
  }
}

function explained(error: unknown, namespace: string): unknown {
  const isGone = hasCode(error, 404) || (error instanceof ApiError && error.causes.includes("NamespaceTerminating"));
  return isGone ? new TerminalError("NamespaceGone", `The namespace ${namespace} is gone or terminating`) : error;
}
