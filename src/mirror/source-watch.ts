/**
 * The Events of one namespace. Unlike an informer it has no store, since `default` can hold a great many and we need each
 * only once. Its watch starts from a version taken before the list, and the two run side by side: nothing falls between
 * them, and new Events need not wait for a long list. That some come twice does no harm.
 */
import { EVENT, POD } from "../api/kinds.ts";
import { PROGRAM } from "../api/names.ts";
import type { Policy } from "../api/policy.ts";
import { eventSchema, toSource, type Source } from "../api/source.ts";
import { hasCode } from "../kube/errors.ts";
import type { Collection } from "../kube/list-watch.ts";
import { isOlder, Reflector, type ReflectorOptions } from "../kube/reflector.ts";
import { ControllerLoop } from "../runtime/controller-loop.ts";
import { runAll, type Runnable } from "../runtime/runnable.ts";
import { isAbout } from "./admit.ts";

export interface SourceHandlers {
  /** `backlog` says that the source came from a list. */
  onSource: (source: Source, backlog: boolean) => void;
  /** A list waits for this before it begins. */
  beforeList: () => Promise<void>;
  /** And for this before each source, unless it returns nothing. */
  room: () => Promise<void> | undefined;
  /** etcd may have lost Events, and mirrors with them. */
  onReset: () => void;
}

/**
 * For each namespace that the policies read, the Events to ask for. Field selectors have no OR, so one watch can serve
 * every policy only by leaving out what none of them admits: our own Events, and usually those about Pods. A watch for
 * each reason would cost the API server more: Events have no watch cache, so it decodes them all whatever the selector.
 */
export function sourceCollections(policies: readonly Policy[]): Collection[] {
  const wantsPods = new Map<string, boolean>();
  for (const { spec, sourceKinds } of policies.filter((policy) => !policy.spec.holds)) {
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
      reconcile: (_, signal): Promise<undefined> => this.#listAll(signal),
    });
    this.reflector = new Reflector(options, {
      resume: async (signal, lastVersion): Promise<string> => {
        const version = await options.listWatch.currentVersion(signal);
        if (lastVersion !== undefined) handlers.onReset();
        this.#hasVersion = true;
        this.requestList();
        // If we can go on from where we were, we also see the versions that were overwritten meanwhile.
        return lastVersion === undefined || isOlder(version, lastVersion) ? version : lastVersion;
      },
      onEvent: (object, deleted): void => {
        const source = deleted ? undefined : this.#parse(object);
        if (source) handlers.onSource(source, false);
      },
    });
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

  async list(onSource: (source: Source) => void, signal: AbortSignal): Promise<void> {
    for await (const { items } of this.#options.listWatch.list(signal)) {
      for (const item of items) {
        const room = this.#handlers.room();
        if (room) await room;
        const source = this.#parse(item);
        if (source) onSource(source);
      }
    }
  }

  async #listAll(signal: AbortSignal): Promise<undefined> {
    try {
      await this.#handlers.beforeList();
      await this.list((source) => {
        this.#handlers.onSource(source, true);
      }, signal);
      this.#listFailed = false;
    } catch (error) {
      this.#listFailed = true;
      // An expired list is routine. What it had offered costs nothing the second time, so it gets further.
      if (!signal.aborted && !hasCode(error, 410)) this.#options.reporter.error(this.reflector.name, error);
      throw error;
    }
  }

  /** One Event that we cannot make sense of must not stop the rest. */
  #parse(object: unknown): Source | undefined {
    const { data, error } = eventSchema.safeParse(object);
    if (error) this.#options.reporter.error(this.reflector.name, error);
    return data && toSource(data, Date.now());
  }
}
