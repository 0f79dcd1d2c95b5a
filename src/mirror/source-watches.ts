/**
 * Runs a `SourceWatch` for each namespace that the policies read, and decides when the sources must be listed again.
 */
import type { MirrorPolicy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import type { EventWriter } from "../events/writer.ts";
import type { Client } from "../kube/client.ts";
import { listWatch, type Collection } from "../kube/list-watch.ts";
import { repeat, waitAtMost, type Clock } from "../runtime/clock.ts";
import { runAll, RunnableSet, type Runnable } from "../runtime/runnable.ts";
import type { ObjectCache } from "../targets/cache.ts";
import type { MirrorController } from "./controller.ts";
import { sourceCollections, SourceWatch } from "./source-watch.ts";

export interface SourceWatchesParts {
  client: Client;
  controller: MirrorController;
  objects: ObjectCache;
  events: EventWriter;
  clock: Clock;
  reporter: Reporter;
}

const POLL_MS = 1000;
/** The minimum interval between relists that are caused by a lagging watch of targets. */
const STALE_GAP_MS = 15_000;
/** How long a list of sources waits for the list of mirrors, which a tenant can make arbitrarily long. */
const MIRRORS_PATIENCE_MS = 10_000;

export class SourceWatches implements Runnable {
  readonly #parts: SourceWatchesParts;
  readonly #watches = new RunnableSet<SourceWatch>();
  #policies: readonly MirrorPolicy[] = [];
  /** Sources are listed after the stored mirrors, so that a source that is already mirrored costs no request. */
  #mirrorsListed = Promise.resolve();
  #servedStale = false;
  #staleDueAt = 0;

  constructor(parts: SourceWatchesParts) {
    this.#parts = parts;
    parts.objects.on("stale", () => (this.#servedStale = true));
    // The periodic resync catches what we do not watch for, such as a deleted or edited mirror or a withdrawn opt-out.
    parts.events.mirrors.on("list", (listed) => {
      this.#mirrorsListed = waitAtMost(parts.clock, MIRRORS_PATIENCE_MS, listed);
      this.requestLists();
    });
  }

  run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#parts;
    return runAll(signal, this.#watches, this.#parts.events.mirrors, (group) =>
      repeat(clock, POLL_MS, group, this.#listIfStale),
    );
  }

  values(): SourceWatch[] {
    return this.#watches.values();
  }

  /**
   * Starts and stops watches to match the policies. A new policy causes a list, so that it sees the existing sources.
   */
  follow(policies: readonly MirrorPolicy[]): void {
    const started = policies.filter((policy) => !this.#policies.includes(policy));
    this.#policies = policies;
    const wanted = sourceCollections(policies).map((collection): [string, () => SourceWatch] => [
      JSON.stringify([collection.namespace, collection.query]),
      (): SourceWatch => this.#newWatch(collection),
    ]);
    this.#watches.keep(new Map(wanted));
    for (const watch of this.values()) {
      const { namespace = "" } = watch.reflector.collection;
      if (started.some(({ spec }) => spec.source.namespaces.includes(namespace))) watch.requestList();
    }
  }

  requestLists(): void {
    for (const watch of this.values()) watch.requestList();
  }

  #newWatch(collection: Collection): SourceWatch {
    const { client, controller, objects, events, clock, reporter } = this.#parts;
    return new SourceWatch(
      { listWatch: listWatch(client, collection), clock, reporter },
      {
        controller,
        beforeList: () => Promise.all([objects.waitForSync(), this.#mirrorsListed]),
        onReset: (): void => {
          for (const store of [events.mirrors, events.holds]) store.requestList();
        },
      },
    );
  }

  /** Relists the sources if the cache of targets has served a stale object, which may have misdirected a mirror. */
  readonly #listIfStale = (): void => {
    const now = this.#parts.clock.now();
    if (!this.#servedStale || now < this.#staleDueAt) return;
    [this.#servedStale, this.#staleDueAt] = [false, now + STALE_GAP_MS];
    this.requestLists();
  };
}
