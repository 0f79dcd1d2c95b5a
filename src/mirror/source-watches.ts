/** The source watches that the policies need, and every reason to list the sources again. */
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
/** The least time between the lists that a late watch of targets causes. */
const STALE_GAP_MS = 15_000;
/** A tenant can make the list of mirrors as long as it likes. */
const MIRRORS_PATIENCE_MS = 10_000;

export class SourceWatches implements Runnable {
  readonly #parts: SourceWatchesParts;
  readonly #watches = new RunnableSet<SourceWatch>();
  #policies: readonly MirrorPolicy[] = [];
  /** A list of sources waits for this, so that a source that is mirrored already costs no request. */
  #mirrorsListed = Promise.resolve();
  #servedStale = false;
  #staleDueAt = 0;

  constructor(parts: SourceWatchesParts) {
    this.#parts = parts;
    parts.objects.onStale(() => (this.#servedStale = true));
    // The resync mends what no watch of ours reports: a deleted or edited mirror, an opt-out withdrawn, a refusal lifted.
    parts.events.mirrors.onList((listed) => {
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

  /** One watch for each source namespace, however many policies read it. A new policy sees the sources that exist. */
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

  /** A source may have met an object that was out of date. */
  readonly #listIfStale = (): void => {
    const now = this.#parts.clock.now();
    if (!this.#servedStale || now < this.#staleDueAt) return;
    [this.#servedStale, this.#staleDueAt] = [false, now + STALE_GAP_MS];
    this.requestLists();
  };
}
