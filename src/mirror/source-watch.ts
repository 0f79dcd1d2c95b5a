/**
 * The Events of one namespace. Unlike an informer it has no store, since `default` can hold a great many and we need each
 * only once. Its watch starts from a version taken before the list, and the two run side by side: nothing falls between
 * them, and new Events need not wait for a long list. That some come twice does no harm.
 */
import { EVENT, POD } from "../api/kinds.ts";
import { PROGRAM } from "../api/names.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import { eventSchema, toSource } from "../api/source.ts";
import { hasCode } from "../kube/errors.ts";
import type { Collection, ListWatch, WatchEvent } from "../kube/list-watch.ts";
import { isOlder, Reflector, type ReflectorOptions } from "../kube/reflector.ts";
import { systemClock, sleep } from "../runtime/clock.ts";
import { ControllerLoop } from "../runtime/controller-loop.ts";
import { runAll, type Runnable } from "../runtime/runnable.ts";
import { isAbout } from "./admit.ts";
import type { Feed, MirrorController } from "./controller.ts";

export interface SourceHandlers {
  controller: Pick<MirrorController, "enqueue" | "hasCapacity">;
  /** A list waits for this before it begins. */
  beforeList: () => Promise<unknown>;
  /** etcd may have lost Events, and ours with them. */
  onReset: () => void;
}

const POLL_MS = 20;
const PAUSED = new Error("Too much is waiting to be mirrored, so the watch pauses. If this lasts, raise --qps");

/**
 * For each namespace that the policies read, the Events to ask for. Field selectors have no OR, so one watch can serve
 * every policy only by leaving out what none of them admits: our own Events, and usually those about Pods. A watch for
 * each reason would cost the API server more: Events have no watch cache, so it decodes them all whatever the selector.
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
  /** It has one key, so that calls for a list during a list add up to one more. */
  readonly #lists: ControllerLoop;
  #hasVersion = false;
  #listFailed = false;

  constructor(options: ReflectorOptions, handlers: SourceHandlers) {
    this.#options = options;
    this.#handlers = handlers;
    this.#lists = new ControllerLoop({
      clock: options.clock,
      workers: 1,
      workersPerFlow: 1,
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
          // If we can go on from where we were, we also see the versions that were overwritten meanwhile.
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

  /** Queues a whole list. */
  requestList(): void {
    if (this.#hasVersion) this.#lists.queue.add({ key: "list", flow: "" });
  }

  async #list(signal: AbortSignal): Promise<undefined> {
    try {
      await this.#handlers.beforeList();
      for await (const { items } of this.#options.listWatch.list(signal)) {
        for (const item of items) {
          if (!this.#handlers.controller.hasCapacity("list")) await this.#waitForCapacity("list", signal);
          this.#enqueue(item, true);
        }
      }
      this.#listFailed = false;
    } catch (error) {
      this.#listFailed = true;
      // An expired list is routine. What it had offered costs nothing the second time, so it gets further.
      if (!signal.aborted && !hasCode(error, 410)) this.#options.reporter.error(this.reflector.name, error);
      throw error;
    }
  }

  /** What we do not read stays with the API server. If the watch ends meanwhile, the next goes on from where we were. */
  async *#paced(events: AsyncIterable<WatchEvent>, signal: AbortSignal): AsyncIterable<WatchEvent> {
    for await (const event of events) {
      yield event;
      if (this.#handlers.controller.hasCapacity("watch")) continue;
      this.#options.reporter.error(this.reflector.name, PAUSED);
      await this.#waitForCapacity("watch", signal);
    }
  }

  async #waitForCapacity(feed: Feed, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !this.#handlers.controller.hasCapacity(feed)) {
      // A restart would drop all that waits, so this must not pass for being stuck.
      if (feed === "watch") this.reflector.noteProgress();
      await sleep(this.#options.clock, POLL_MS, signal);
    }
  }

  /** One Event that we cannot make sense of must not stop the rest. */
  #enqueue(object: unknown, backlog: boolean): void {
    const { data, error } = eventSchema.safeParse(object);
    if (error) this.#options.reporter.error(this.reflector.name, error);
    else this.#handlers.controller.enqueue(toSource(data, systemClock.wallTime()), backlog);
  }
}
