/** The one writer of Events in tenants' namespaces. Its store saves requests; the API server's conflicts keep it right. */
import pRetry from "p-retry";
import { EVENT } from "../api/kinds.ts";
import { fromEvent, toEvent, type Mirror } from "../api/mirror.ts";
import { MIRROR_SELECTOR } from "../api/names.ts";
import { eventSchema } from "../api/source.ts";
import type { Sender } from "../kube/client.ts";
import { ApiError, hasCode, ifNotFound, TerminalError } from "../kube/errors.ts";
import { pages } from "../kube/list-watch.ts";
import type { Clock } from "../runtime/clock.ts";
import { takeToken, waitForToken } from "../runtime/rate-limiter.ts";
import { EventStore, type StoredEvent } from "./event-store.ts";

/** Given the stored Event, if there is one: what it should be, or nothing if it is right as it is. */
export type Mutate = (stored: Mirror | undefined) => Mirror | undefined;

const WRITE_BURST = 5;
const MAX_CONFLICTS = 3;

/** Every Event that bears our labels, in one namespace or in all. */
export async function* listMirrors(client: Sender, namespace?: string): AsyncIterable<Omit<StoredEvent, "knownAt">> {
  const collection = { resource: EVENT, namespace, query: { labelSelector: MIRROR_SELECTOR } };
  for await (const { items } of pages(client, collection)) yield* items.flatMap((item) => parse(item) ?? []);
}

export class EventWriter {
  readonly store = new EventStore();
  readonly #client: Sender;
  readonly #clock: Clock;

  constructor(client: Sender, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
  }

  /**
   * Returns how long `minIntervalMs` puts the write off, or 0 when it is done or was not needed. On a 409, someone else
   * has written the Event, or we did and the response was lost: we read it, and `mutate` is asked again.
   */
  async createOrUpdate(namespace: string, name: string, minIntervalMs: number, mutate: Mutate): Promise<number> {
    let stored = this.store.get(namespace, name);
    for (let conflicts = 0; ; conflicts++) {
      const mirror = mutate(stored?.mirror);
      if (!mirror) return 0;
      const waitMs = waitForToken(stored?.writes, this.#clock.now(), minIntervalMs, WRITE_BURST);
      if (waitMs > 0) return waitMs;

      try {
        const resourceVersion = await this.#write(mirror, stored?.resourceVersion);
        const now = this.#clock.now();
        this.store.set({
          mirror,
          resourceVersion,
          knownAt: now,
          writes: takeToken(stored?.writes, now, minIntervalMs),
        });
        return 0;
      } catch (error) {
        const isConflict = hasCode(error, 409) || (stored !== undefined && hasCode(error, 404));
        if (!isConflict || conflicts === MAX_CONFLICTS) throw explained(error, namespace);
        stored = await this.#read(namespace, name);
      }
    }
  }

  /** Brings the store up to date: Events expire, get deleted, and are written by earlier leaders. */
  async refresh(lister: Sender, signal: AbortSignal): Promise<void> {
    const startedAt = this.#clock.now();
    const list = async (): Promise<void> => {
      for await (const listed of listMirrors(lister)) {
        const known = this.store.get(listed.mirror.target.namespace, listed.mirror.name);
        if (!known || known.knownAt < startedAt) this.#remember(listed);
      }
    };
    const shouldRetry = ({ error }: { error: Error }): boolean => !hasCode(error, 403, 429);
    await pRetry(list, { retries: 3, minTimeout: 250, maxRetryTime: 5000, randomize: true, signal, shouldRetry });
    for (const { mirror, knownAt } of this.store.values()) {
      if (knownAt < startedAt) this.store.delete(mirror.target.namespace, mirror.name);
    }
    this.store.hasSynced = true;
  }

  /** Events allow create on update, so a PUT also brings back one that has expired. */
  async #write(mirror: Mirror, resourceVersion: string | undefined): Promise<string> {
    const response = await this.#client.send({
      ...(resourceVersion ? { verb: "update", name: mirror.name } : { verb: "create" }),
      resource: EVENT,
      namespace: mirror.target.namespace,
      body: toEvent(mirror, resourceVersion),
      metadataOnly: true,
    });
    return (response as { metadata: { resourceVersion: string } }).metadata.resourceVersion;
  }

  async #read(namespace: string, name: string): Promise<StoredEvent | undefined> {
    const object = await this.#client.send({ verb: "get", resource: EVENT, namespace, name }).catch(ifNotFound);
    const found = object === undefined ? undefined : parse(object);
    if (found) return this.#remember(found);
    this.store.delete(namespace, name);
    if (object === undefined) return undefined;
    const why = `The Event ${namespace}/${name} is not ours, and has the name that the mirror needs. Delete it`;
    throw new TerminalError("Rejected", why);
  }

  #remember({ mirror, resourceVersion }: Omit<StoredEvent, "knownAt">): StoredEvent {
    const { writes } = this.store.get(mirror.target.namespace, mirror.name) ?? {};
    const stored = { mirror, resourceVersion, knownAt: this.#clock.now(), writes };
    this.store.set(stored);
    return stored;
  }
}

function parse(object: unknown): Omit<StoredEvent, "knownAt"> | undefined {
  const event = eventSchema.parse(object);
  const mirror = fromEvent(event);
  return mirror && { mirror, resourceVersion: event.metadata.resourceVersion ?? "" };
}

function explained(error: unknown, namespace: string): unknown {
  const isGone = hasCode(error, 404) || (error instanceof ApiError && error.causes.includes("NamespaceTerminating"));
  return isGone ? new TerminalError("NamespaceGone", `The namespace ${namespace} is gone or terminating`) : error;
}
