/** Paged lists and watches of one collection. */
import { setImmediate } from "node:timers/promises";
import type { V1ObjectMeta, V1Status } from "@kubernetes/client-node";
import * as z from "zod";
import { MAX_OBJECT_BYTES, type Client, type Sender } from "./client.ts";
import { ApiError, ConnectionError, hasCode, isBusy, isExpiry, ResponseTooLargeError } from "./errors.ts";
import type { ApiRequest } from "./request.ts";

/** A set of objects that can be listed or watched. */
export type Collection = Pick<
  ApiRequest,
  "resource" | "namespace" | "query" | "metadataOnly" | "decodeProtobuf" | "signal"
>;

export interface Page {
  /** Read it once and do not keep it, since it may hold the whole response. */
  items: Iterable<unknown>;
  resourceVersion: string;
}

export interface WatchEvent {
  type: string;
  object: { metadata: Required<Pick<V1ObjectMeta, "resourceVersion">> };
}

/** What a reflector needs of the API server. */
export interface ListWatch {
  collection: Collection;
  list(signal?: AbortSignal): AsyncIterable<Page>;
  /** The collection's current resourceVersion. A watch that starts from it sees only later changes. */
  currentVersion(signal: AbortSignal): Promise<string>;
  /** Resolves once the server has accepted the watch. */
  watch(version: string, signal: AbortSignal): Promise<AsyncIterable<WatchEvent>>;
}

const PAGE_SIZE = 500;
const FIRST_PAGE_SIZE = 100;
/** The page size we aim for. Objects vary widely in size, so each page's limit is derived from the previous page. */
const PAGE_BYTES = 512 * 1024;
/** Protobuf is decoded one object at a time, so a page can be larger. etcd counts all remaining keys for every page. */
const PROTOBUF_PAGE_BYTES = 3 * 1024 * 1024;
const MAX_PAGE_BYTES = 6 * 1024 * 1024;
/**
 * A watch of Events gets no bookmarks, so an idle watch looks the same as a dead connection. We ask the server to end
 * each watch after 30 to 40 s, and treat one that stays open longer as dead.
 */
const MIN_WATCH_SECONDS = 30;
const GRACE_SECONDS = 5;

const listSchema = z.object({
  metadata: z.object({ resourceVersion: z.string().default(""), continue: z.string().optional() }),
  items: z.custom<Iterable<unknown>>((items) => Symbol.iterator in Object(items)).nullish(),
});

/**
 * Lists a collection page by page. The next page is requested only when the caller has consumed the previous one.
 * Throws a 410 if the caller is so slow that the continue token expires.
 */
export async function* pages(client: Sender, collection: Collection): AsyncIterable<Page> {
  let { query } = collection;
  let pageBytes = PROTOBUF_PAGE_BYTES;
  let bytes = 0;
  const onSize = (size: number): number => (bytes = size);
  for (let limit = FIRST_PAGE_SIZE; ;) {
    let response: unknown;
    try {
      const maxBytes = limit === 1 ? MAX_OBJECT_BYTES : MAX_PAGE_BYTES;
      const retries = query?.continue ? isTransient : isBusy;
      response = await client.send({
        ...collection,
        verb: "list",
        query: { ...query, limit },
        maxBytes,
        onSize,
        retries,
      });
    } catch (error) {
      if (!(error instanceof ResponseTooLargeError) || limit === 1) throw error;
      limit = Math.ceil(limit / 8);
      // The objects' sizes are uneven, so later pages need more headroom too.
      pageBytes = Math.max(pageBytes / 2, PAGE_BYTES);
      // A list with resourceVersion 0 is served from the watch cache, which ignores `limit`.
      query = { ...query, resourceVersion: undefined };
      continue;
    }
    const { metadata, items } = listSchema.parse(response);
    // The items of a JSON page have all been decoded at once.
    if (Array.isArray(items)) pageBytes = PAGE_BYTES;
    yield { items: items ?? [], resourceVersion: metadata.resourceVersion };
    if (!metadata.continue) return;
    query = { ...query, resourceVersion: undefined, continue: metadata.continue };
    limit = Math.min(Math.ceil((limit * pageBytes) / bytes), limit * 5, PAGE_SIZE);
  }
}

/** Requests each page before handing over the previous one, so that the API server and the caller work side by side. */
export async function* onePageAhead(source: AsyncIterable<Page>): AsyncIterable<Page> {
  const iterator = source[Symbol.asyncIterator]();
  for (let current = await iterator.next(); !current.done;) {
    const next = iterator.next();
    // A failure is thrown below, unless the caller has stopped by then.
    next.catch(() => undefined);
    // The request is written to its socket only once the event loop has had a turn.
    await setImmediate();
    yield current.value;
    current = await next;
  }
}

/**
 * The errors that are retried after the first page. Failing there would restart the list, and a long list might never
 * finish. So we also retry what a proxy causes without a Retry-After: a 5xx or a reset connection.
 */
function isTransient(error: unknown): boolean {
  if (error instanceof ConnectionError) return error.code === "ECONNRESET";
  return !isExpiry(error) && (isBusy(error) || hasCode(error, 500, 502, 503, 504));
}

export function listWatch(client: Client, collection: Collection): ListWatch {
  return {
    collection,
    list: (signal) => pages(client, { ...collection, signal }),

    // The selectors are left out, so that the server stops after reading one object.
    async currentVersion(signal): Promise<string> {
      const request: ApiRequest = { ...collection, verb: "list", metadataOnly: true, query: { limit: 1 }, signal };
      return listSchema.parse(await client.send(request)).metadata.resourceVersion;
    },

    async watch(resourceVersion, signal): Promise<AsyncIterable<WatchEvent>> {
      const timeoutSeconds = MIN_WATCH_SECONDS + Math.floor(Math.random() * 10);
      const query = { ...collection.query, resourceVersion, allowWatchBookmarks: "true", timeoutSeconds };
      const timeoutMs = (timeoutSeconds + GRACE_SECONDS) * 1000;
      const request: ApiRequest = { ...collection, verb: "watch", query, timeoutMs, signal };
      return eventsIn(await client.stream(request), request);
    },
  };
}

async function* eventsIn(lines: AsyncIterable<string>, request: ApiRequest): AsyncIterable<WatchEvent> {
  for await (const line of lines) {
    const event = JSON.parse(line) as WatchEvent & { object: V1Status };
    // A watch reports errors, such as 410 Gone, as an event inside its 200 response.
    if (event.type === "ERROR") throw new ApiError(request, event.object.code ?? 500, event.object);
    yield event;
  }
}
