/**
 * Lists and watches the Events in one namespace. Unlike an informer it keeps no cache, because `default` can hold a
 * great many Events and each is needed only once. The watch starts from a resourceVersion taken before the list and
 * runs alongside it, so no Event is missed and new Events do not wait for a long list. Receiving an Event twice is
 * harmless.
 */
import { EVENT, POD } from "../api/kinds.ts";
import { PROGRAM } from "../api/names.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import { eventSchema, toSource } from "../api/source.ts";
import { hasCode } from "../kube/errors.ts";
import type { Collection, ListWatch, WatchEvent } from "../kube/list-watch.ts";
import { isOlder, Reflector, type ReflectorOptions } from "../kube/reflector.ts";
import { sleep } from "../runtime/clock.ts";
import { ControllerLoop } from "../runtime/controller-loop.ts";
import { runAll, type Runnable } from "../runtime/runnable.ts";
import { isAbout } from "./admit.ts";
import type { MirrorController } from "./controller.ts";

export interface SourceHandlers {
  controller: Pick<MirrorController, "enqueue" | "hasRoom">;
  /** Each list of sources starts only after this resolves. */
  beforeList: () => Promise<unknown>;
  /** Called when etcd may have been restored, in which case some of our own Events may be gone too. */
  onReset: () => void;
}

const POLL_MS = 20;
const PAUSED = new Error(
  "Events are arriving faster than they can be parsed, so the watch pauses. If this lasts, narrow the policies' sources",
);

/**
 * Returns the Events to request from each source namespace. Field selectors have no OR, so a watch shared by all
 * policies can exclude only what none of them admits: our own Events, and usually Events about Pods. One watch per
 * reason would cost the API server more, because Events have no watch cache and it decodes all of them for every watch.
 */
export function sourceCollections(policies: readonly MirrorPolicy[]): Collection[] {
  const wantsPods = new Map<string, boolean>();
  for (const { spec, sourceKinds } of policies) {
    const pods = sourceKinds.some((kind) => isAbout(POD, kind));
    for (const namespace of spec.source.namespaces) wantsPods.set(namespace, pods || Boolean(wantsPods.get(namespace)));
  }
  return Array.from(wantsPods, ([namespace, pods]) => {
    const fieldSelector = `reportingComponent!=${PROGRAM}${pods ? "" : ",involvedObject.kind!=Pod"}`;
    return { resource: EVENT, namespace, query: { fieldSelector } };
  });
}

export class SourceWatch implements Runnable {
  readonly reflector: Reflector;
  readonly #options: ReflectorOptions;
  readonly #handlers: SourceHandlers;
  /** Runs the lists. It has a single key, so any number of requests made during a list cause just one more list. */
  readonly #lists: ControllerLoop;
  #hasVersion = false;
  #listFailed = false;

  constructor(options: ReflectorOptions, handlers: SourceHandlers) {
    this.#options = options;
    this.#handlers = handlers;
    this.#lists = new ControllerLoop({
      clock: options.clock,
      workers: 1,
      reconcile: (_, signal): Promise<undefined> => this.#list(signal),
    });
    const watch: ListWatch["watch"] = async (version, signal) =>
      this.#paced(await options.listWatch.watch(version, signal), signal);
    this.reflector = new Reflector(
      { ...options, listWatch: { ...options.listWatch, watch } },
      {
        resume: async (signal, lastVersion): Promise<string> => {
          const version = await options.listWatch.currentVersion(signal);
          if (lastVersion !== undefined) handlers.onReset();
          this.#hasVersion = true;
          this.requestList();
          // Resume from the last resourceVersion where possible, to also see Events that were overwritten meanwhile.
          return lastVersion === undefined || isOlder(version, lastVersion) ? version : lastVersion;
        },
        onEvent: (object, deleted): void => {
          if (!deleted) this.#enqueue(object, false);
        },
      },
    );
  }

  get healthy(): boolean {
    return this.reflector.healthy && !this.#listFailed;
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, this.reflector, this.#lists);
  }

  requestList(): void {
    if (this.#hasVersion) this.#lists.queue.add({ key: "list", flow: "" });
  }

  async #list(signal: AbortSignal): Promise<undefined> {
    try {
      await this.#handlers.beforeList();
      for await (const { items } of this.#options.listWatch.list(signal)) {
        for (const item of items) {
          if (!this.#handlers.controller.hasRoom(true)) await this.#waitForRoom(true, signal);
          this.#enqueue(item, true);
        }
      }
      this.#listFailed = false;
    } catch (error) {
      this.#listFailed = true;
      // An expired continue token (410) is routine. The retry gets further, because sources that are already mirrored
      // cost no requests.
      if (!signal.aborted && !hasCode(error, 410)) this.#options.reporter.error(this.reflector.name, error);
      throw error;
    }
  }

  /**
   * Stops reading the watch while the controller is full. Nothing is lost: if the API server closes the watch
   * meanwhile, the next one resumes from the last Event that we read.
   */
  async *#paced(events: AsyncIterable<WatchEvent>, signal: AbortSignal): AsyncIterable<WatchEvent> {
    for await (const event of events) {
      yield event;
      if (this.#handlers.controller.hasRoom(false)) continue;
      this.#options.reporter.error(this.reflector.name, PAUSED);
      await this.#waitForRoom(false, signal);
    }
  }

  async #waitForRoom(backlog: boolean, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !this.#handlers.controller.hasRoom(backlog)) {
      // A paused watch must not fail the liveness probe, because a restart would drop everything that is queued.
      if (!backlog) this.reflector.noteProgress();
      await sleep(this.#options.clock, POLL_MS, signal);
    }
  }

  /** A malformed Event is logged and skipped, so that it cannot stop the watch. */
  #enqueue(object: unknown, backlog: boolean): void {
    const { data, error } = eventSchema.safeParse(object);
    if (error) this.#options.reporter.error(this.reflector.name, error);
    else this.#handlers.controller.enqueue(toSource(data, this.#options.clock.wallTime()), backlog);
  }
}
