/** The only writer of mirrors. What it remembers saves requests; the API server's conflicts keep it right. */
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { EVENT } from "../api/kinds.ts";
import { fromEvent, toEvent, type Mirror } from "../api/mirror.ts";
import { MIRROR_SELECTOR } from "../api/names.ts";
import { eventSchema } from "../api/source.ts";
import type { Client } from "../kube/client.ts";
import { ApiError, hasCode, ifNotFound } from "../kube/errors.ts";
import { pages } from "../kube/list.ts";
import { FULL_BUCKET, takeToken, waitForToken, type Bucket } from "../runtime/rate-limiter.ts";
import { systemClock } from "../runtime/clock.ts";

/** The stored mirror was not what we remembered. We know better now, so merge again. */
export class StaleMirrorError extends Error {
  override readonly name = "StaleMirrorError";
}

export class NameTakenError extends Error {
  override readonly name = "NameTakenError";

  constructor(namespace: string, name: string) {
    super(`The Event ${namespace}/${name} is not ours, and has the name that the mirror needs. Delete it`);
  }
}

export class NamespaceGoneError extends Error {
  override readonly name = "NamespaceGoneError";
}

export interface StoredMirror {
  mirror: Mirror;
  resourceVersion: string;
}

interface Known extends StoredMirror {
  knownAt: number;
  /** For `mirror.minInterval`. */
  writes: Bucket;
}

const WRITES_AT_ONCE = 5;
const writtenSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });

/** Every mirror in a namespace, or in all of them. */
export async function* listMirrors(client: Client, namespace?: string): AsyncIterable<StoredMirror> {
  for await (const { items } of pages(client, {
    resource: EVENT,
    namespace,
    query: { labelSelector: MIRROR_SELECTOR },
  })) {
    for (const item of items) {
      const stored = toStored(item);
      if (stored) yield stored;
    }
  }
}

function toStored(object: unknown): StoredMirror | undefined {
  const event = eventSchema.parse(object);
  const mirror = fromEvent(event);
  return mirror && { mirror, resourceVersion: event.metadata.resourceVersion ?? "" };
}

export class Mirrors {
  readonly #client: Client;
  readonly #known = new LRUCache<string, Known>({
    maxSize: 40 * 1024 * 1024,
    // Anyone may put our labels on an Event of any size.
    maxEntrySize: 8 * 1024,
    sizeCalculation: ({ mirror }): number => 600 + lengthOf(mirror, mirror.target, mirror.state, mirror.state.subject),
  });

  constructor(client: Client) {
    this.#client = client;
  }

  recall(namespace: string, name: string): Mirror | undefined {
    return this.#known.get(`${namespace}/${name}`)?.mirror;
  }

  *all(): Iterable<Mirror> {
    for (const { mirror } of this.#known.values()) yield mirror;
  }

  /** How long `mirror.minInterval` keeps this mirror from being written. */
  waitMs(mirror: Mirror, intervalMs: number): number {
    const known = this.#known.peek(keyOf(mirror));
    return waitForToken(known?.writes ?? FULL_BUCKET, systemClock.now(), intervalMs, WRITES_AT_ONCE);
  }

  /** Brings what we remember up to date: mirrors expire, get deleted, and are written by earlier leaders. */
  async refresh(reader: Client): Promise<void> {
    const startedAt = systemClock.now();
    const isOlder = (known: Known | undefined): boolean => !known || known.knownAt < startedAt;
    for await (const stored of listMirrors(reader)) {
      if (isOlder(this.#known.peek(keyOf(stored.mirror)))) this.#remember(stored);
    }
    for (const [key, known] of [...this.#known.entries()]) if (isOlder(known)) this.#known.delete(key);
  }

  /** `mirror` must have been merged with what `recall` gives, in the same tick. */
  async write(mirror: Mirror, intervalMs: number): Promise<void> {
    const { namespace } = mirror.target;
    const version = this.#known.peek(keyOf(mirror))?.resourceVersion;
    // An update creates an Event that has expired, so that too is one request.

    let answer: unknown;
    try {
      answer = await this.#client.send({
        verb: version ? "update" : "create",
        resource: EVENT,
        namespace,
        name: version && mirror.name,
        body: toEvent(mirror, version),
        metadataOnly: true,
      });
    } catch (error) {
      throw await this.#explain(error, mirror, version !== undefined);
    }
    this.#remember({ mirror, resourceVersion: writtenSchema.parse(answer).metadata.resourceVersion }, intervalMs);
  }

  async #explain(error: unknown, mirror: Mirror, wasUpdate: boolean): Promise<unknown> {
    const { namespace } = mirror.target;
    if (hasCode(error, 409) || (wasUpdate && hasCode(error, 404))) {
      const object = await this.#client
        .send({ verb: "get", resource: EVENT, namespace, name: mirror.name })
        .catch(ifNotFound);
      const stored = object === undefined ? undefined : toStored(object);
      if (stored) this.#remember(stored);
      else this.#known.delete(keyOf(mirror));
      if (object !== undefined && !this.#known.has(keyOf(mirror))) return new NameTakenError(namespace, mirror.name);
      return new StaleMirrorError(`The mirror ${namespace}/${mirror.name} keeps changing under us`, { cause: error });
    }
    if (hasCode(error, 404) || (error instanceof ApiError && error.causes.includes("NamespaceTerminating"))) {
      return new NamespaceGoneError(`The namespace ${namespace} is gone or terminating`, { cause: error });
    }
    return error;
  }

  #remember({ mirror, resourceVersion }: StoredMirror, writtenAtIntervalMs?: number): void {
    const key = keyOf(mirror);
    const now = systemClock.now();
    let writes = this.#known.peek(key)?.writes ?? FULL_BUCKET;
    if (writtenAtIntervalMs !== undefined) writes = takeToken(writes, now, writtenAtIntervalMs);
    this.#known.set(key, { mirror, resourceVersion, knownAt: now, writes });
  }
}

function keyOf({ target, name }: Mirror): string {
  return `${target.namespace}/${name}`;
}

function lengthOf(...records: object[]): number {
  let length = 0;
  for (const record of records) {
    for (const value of Object.values(record)) if (typeof value === "string") length += value.length;
  }
  return length;
}
