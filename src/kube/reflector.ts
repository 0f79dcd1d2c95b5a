/**
 * Lists and then watches one collection, like client-go's Reflector. When a watch ends, the next one resumes from the
 * last resourceVersion. The collection is listed again whenever resuming could miss a change:
 *
 * - after a 410, which means that the server no longer has that resourceVersion;
 * - when the server's resourceVersion has gone backwards, because etcd was wiped or restored. The server accepts a
 *   watch from a future resourceVersion and stays silent, so we check its current one before each watch;
 * - when that check failed, because a restored etcd may have passed our resourceVersion by the time it responds;
 * - after a watch event that cannot be parsed, because resuming would deliver it again.
 */
import { EventEmitter, once } from "node:events";
import type { Reporter, WatchEnd } from "../api/reporter.ts";
import { backoffMs, retryAfterOf, sleep, type Clock } from "../runtime/clock.ts";
import { ConnectionError, hasCode, isExpiry, TimeoutError } from "./errors.ts";
import type { Collection, ListWatch, WatchEvent } from "./list-watch.ts";

export interface ReflectorOptions {
  listWatch: ListWatch;
  clock: Clock;
  reporter: Reporter;
  /** The operator works without this watch. If it is forbidden, it is retried rarely and no error is logged. */
  optional?: boolean;
}

export interface ReflectorHandlers {
  /**
   * Lists the collection, or starts a list that runs alongside the watch, and returns the resourceVersion to watch
   * from. `lastVersion` is set if the previous watch had not expired, in which case etcd may have been restored and
   * lost changes up to that version.
   */
  resume: (signal: AbortSignal, lastVersion?: string) => Promise<string>;
  onEvent: (object: unknown, deleted: boolean) => void;
}

const MAX_BACKOFF_MS = 8000;
const MAX_REFUSED_BACKOFF_MS = 10 * 60_000;
/** A watch that ends sooner than this counts as a failure, even if it ended without an error. */
const MIN_HEALTHY_WATCH_MS = 1000;

export class Reflector {
  readonly collection: Collection;
  /** True from a successful watch request until a failure. A routine restart of the watch does not clear it. */
  healthy = false;
  readonly #events = new EventEmitter<{ attempt: [] }>();
  /** Resolves when the first attempt to list and watch has succeeded or failed. */
  readonly firstAttempt = once(this.#events, "attempt");
  readonly #options: ReflectorOptions;
  readonly #handlers: ReflectorHandlers;
  #version?: string;
  /** The server's resourceVersion at the last check. It is ahead of `#version` while the watch gets no events. */
  #serverVersion = "";
  /** When `resume` last returned. Undefined while a relist is needed. */
  #unbrokenSince?: number;
  #activeAt: number;

  constructor(options: ReflectorOptions, handlers: ReflectorHandlers) {
    this.collection = options.listWatch.collection;
    this.#options = options;
    this.#handlers = handlers;
    this.#activeAt = options.clock.now();
  }

  get name(): string {
    const { resource, namespace } = this.collection;
    return `watch of ${resource.plural}${namespace ? ` in ${namespace}` : ""}`;
  }

  /** The monotonic time since which the handlers have received every change. Infinity while the watch is down. */
  get currentSince(): number {
    return (this.healthy ? this.#unbrokenSince : undefined) ?? Infinity;
  }

  /** The time since the reflector last started an attempt or made progress, for the liveness probe. */
  get idleMs(): number {
    return this.#options.clock.now() - this.#activeAt;
  }

  /** Called for each page of a list, so that the liveness probe does not mistake a long list for a hang. */
  noteProgress(): void {
    this.#activeAt = this.#options.clock.now();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, reporter, optional } = this.#options;
    for (let failures = 0; ;) {
      const startedAt = (this.#activeAt = clock.now());
      let error: unknown;
      const reason = await this.#listAndWatch(signal).catch((failure: unknown): WatchEnd => {
        error = failure;
        return isExpiry(error) ? "expired" : "error";
      });
      this.#events.emit("attempt");
      if (signal.aborted) return;

      if (reason === "expired") this.#version = this.#unbrokenSince = undefined;
      const wasHealthy = this.healthy && clock.now() - startedAt > MIN_HEALTHY_WATCH_MS;
      failures = wasHealthy ? 0 : failures + 1;
      if (reason === "error" || failures > 3) this.healthy = false;

      const isRefused = optional && hasCode(error, 403, 405);
      if (!isRefused) reporter.watchEnded(this.collection.resource.plural, reason);
      if (!isRefused && reason === "error") reporter.error(this.name, error);
      if (wasHealthy && reason !== "error") continue;
      const maxMs = isRefused ? MAX_REFUSED_BACKOFF_MS : MAX_BACKOFF_MS;
      await sleep(clock, (retryAfterOf(error) ?? 0) + backoffMs(failures, maxMs), signal);
    }
  }

  async #listAndWatch(signal: AbortSignal): Promise<WatchEnd> {
    const { listWatch, clock, reporter } = this.#options;
    if (this.#version === undefined || this.#unbrokenSince === undefined) {
      this.#serverVersion = this.#version = await this.#handlers.resume(signal, this.#version);
      this.#unbrokenSince = clock.now();
    } else if (await this.#hasGoneBackwards(this.#version, signal)) {
      this.#unbrokenSince = undefined;
      reporter.log("warn", { part: this.name }, "The resourceVersion has gone backwards, so we list again");
      return "reset";
    }

    const events = await listWatch.watch(this.#version, signal);
    this.healthy = true;
    this.#events.emit("attempt");
    try {
      for await (const event of events) this.#handle(event);
    } catch (error) {
      if (!(error instanceof ConnectionError || error instanceof TimeoutError)) this.#version = undefined;
      throw error;
    }
    return "timeout";
  }

  async #hasGoneBackwards(version: string, signal: AbortSignal): Promise<boolean> {
    const previous = this.#serverVersion;
    try {
      this.#serverVersion = await this.#options.listWatch.currentVersion(signal);
    } catch (error) {
      // A 429 shows that the server is up but overloaded, so do not add to its load with a relist.
      if (!hasCode(error, 429)) this.#unbrokenSince = undefined;
      throw error;
    }
    return isOlder(this.#serverVersion, version) || isOlder(this.#serverVersion, previous);
  }

  #handle({ type, object }: WatchEvent): void {
    this.#version = object.metadata.resourceVersion;
    try {
      if (type !== "BOOKMARK") this.#handlers.onEvent(object, type === "DELETED");
    } catch (error) {
      // Skip this event. Retrying it would fail again, and would block all later events.
      this.#options.reporter.error(this.name, error);
    }
  }
}

/** Compares resourceVersions. Returns false unless both are numbers, as an aggregated API may use other strings. */
export function isOlder(version: string, than: string): boolean {
  return /^\d+$/.test(version) && /^\d+$/.test(than) && BigInt(version) < BigInt(than);
}
