/** A watch that outlives cuts, restarts, expiry and silence. */
import * as z from "zod";
import { backoffMs, sleep, systemClock } from "../runtime/clock.ts";
import type { Client } from "./client.ts";
import { ApiError, hasCode, retryAfterOf } from "./errors.ts";
import type { Collection } from "./list.ts";
import type { ApiRequest } from "./request.ts";

export type RestartReason = "timeout" | "expired" | "error";

export interface WatchHandlers {
  /** Called at the start and after each expiry, when changes may have been missed. Returns the version to go on from. */
  sync: () => Promise<string>;
  /** The watch reads no further until this is done. */
  onChange: (object: unknown, deleted: boolean) => Promise<void> | void;
  onConnect?: () => void;
  /** We can do without this watch, so a server that does not allow it is asked only seldom. */
  optional?: boolean;
}

/** Told each time that a watch ends and will start again. */
export type WatchObserver = (watch: Watch, reason: RestartReason, error?: unknown) => void;

/**
 * A quiet watch of Events gets no bookmarks, so it looks just like a dead one. We have the server end each watch after
 * 30 to 40 s, and take a longer silence for death.
 */
const MIN_WATCH_SECONDS = 30;
const SILENCE_GRACE_SECONDS = 5;
const MAX_BACKOFF_MS = 8000;
const MAX_REFUSED_BACKOFF_MS = 10 * 60_000;
/** A watch that ends sooner than this is no sign of health, whatever its status. */
const SETTLED_MS = 1000;

const lineSchema = z.object({ type: z.string(), object: z.unknown() });
const versionSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });
const failureSchema = z.object({ code: z.number().catch(500) });

export class Watch {
  readonly collection: Collection;
  /** From a successful connection until a failure. A routine restart leaves it true. */
  healthy = false;
  readonly #client: Client;
  readonly #handlers: WatchHandlers;
  readonly #observer: WatchObserver;
  #version?: string;
  #activeAt = systemClock.now();
  #handling = false;

  constructor(client: Client, collection: Collection, handlers: WatchHandlers, observer: WatchObserver) {
    this.#client = client;
    this.collection = collection;
    this.#handlers = handlers;
    this.#observer = observer;
  }

  /** How long since it last heard or tried anything. Waiting for its consumer does not count. */
  get idleMs(): number {
    return this.#handling ? 0 : systemClock.now() - this.#activeAt;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; ;) {
      const startedAt = (this.#activeAt = systemClock.now());
      const error = await this.#follow(signal).catch((failure: unknown) => failure);
      if (signal.aborted) return;

      const expired = isExpiry(error);
      if (expired) this.#version = undefined;
      const settled = systemClock.now() - startedAt > SETTLED_MS && this.healthy;
      failures = settled ? 0 : failures + 1;
      const reason = expired ? "expired" : error === undefined ? "timeout" : "error";
      if (reason === "error" || failures > 3) this.healthy = false;
      this.#observer(this, reason, error);

      if (settled && reason !== "error") continue;
      const maxMs = this.#handlers.optional && isRefusal(error) ? MAX_REFUSED_BACKOFF_MS : MAX_BACKOFF_MS;
      await sleep(systemClock, (retryAfterOf(error) ?? 0) + backoffMs(failures, maxMs), signal);
    }
  }

  async #follow(signal: AbortSignal): Promise<void> {
    this.#version ??= await this.#handlers.sync();
    const timeoutSeconds = MIN_WATCH_SECONDS + Math.floor(Math.random() * 10);
    const request: ApiRequest = {
      ...this.collection,
      verb: "watch",
      signal,
      query: { ...this.collection.query, resourceVersion: this.#version, allowWatchBookmarks: "true", timeoutSeconds },
    };
    const timeoutMs = (timeoutSeconds + SILENCE_GRACE_SECONDS) * 1000;
    const lines = await this.#client.stream({ ...request, timeoutMs });
    this.healthy = true;
    this.#handlers.onConnect?.();

    for await (const line of lines) {
      const { type, object } = lineSchema.parse(JSON.parse(line));
      // A 410 arrives like this, inside a 200 response.
      if (type === "ERROR") throw new ApiError(request, failureSchema.parse(object).code, object);
      const { resourceVersion } = versionSchema.parse(object).metadata;

      this.#handling = true;
      try {
        if (type !== "BOOKMARK") await this.#handlers.onChange(object, type === "DELETED");
      } finally {
        this.#handling = false;
        this.#activeAt = systemClock.now();
      }
      // Only now, so that a change that was not handled comes again.
      this.#version = resourceVersion;
    }
  }
}

/** RBAC forbids the watch, or the API has no such verb. */
export function isRefusal(error: unknown): boolean {
  return hasCode(error, 403, 405);
}

/** The version is too old for the server or, after etcd was restored from a backup, too new. */
function isExpiry(error: unknown): boolean {
  return hasCode(error, 410) || (error instanceof ApiError && error.causes.includes("ResourceVersionTooLarge"));
}
