/**
 * What we know of namespaces, targets and owners. Namespaces have an informer. Each target kind has a list and a
 * watch of its metadata too, but into a bounded store: that is why a mirror costs one request, and a cluster of any size
 * fits. What the store lacks is read when it is asked for, and so is everything while its watch is down.
 */
import { isDeepStrictEqual } from "node:util";
import { NAMESPACE, type Resource } from "../api/kinds.ts";
import { metadataOf, toLiveObject, type LiveObject } from "../api/live-object.ts";
import { labelKeysOf, type Policy } from "../api/policy.ts";
import type { Reporter } from "../api/reporter.ts";
import type { Client } from "../kube/client.ts";
import { Informer } from "../kube/informer.ts";
import { listWatch } from "../kube/list-watch.ts";
import { Reflector, type ReflectorOptions } from "../kube/reflector.ts";
import { sleep, waitAtMost, type Clock } from "../runtime/clock.ts";
import { runAll, RunnableSet, type Runnable } from "../runtime/runnable.ts";
import type { ObjectKey, ObjectReader, ReadOptions } from "./reader.ts";

export interface ObjectCacheParts {
  reader: ObjectReader;
  /** For the watches. */
  client: Client;
  clock: Clock;
  reporter: Reporter;
  /** Labels of namespaces to keep beside those that the policies read. */
  namespaceLabels?: readonly string[];
}

interface KindWatch extends Runnable {
  reflector: Reflector;
  /** Resolves when the latest list has ended, well or badly. */
  listed: Promise<void>;
}

const SYNC_PATIENCE_MS = 2000;

export class ObjectCache implements Runnable {
  readonly #parts: ObjectCacheParts;
  readonly #watches = new RunnableSet<KindWatch>();
  /** One at most. It is replaced when the policies come to read other labels. */
  readonly #namespaces = new RunnableSet<Informer<LiveObject>>();
  #informer?: Informer<LiveObject>;
  readonly #namespaceHandlers: ((name: string, exists: boolean) => void)[] = [];
  readonly #staleHandlers: (() => void)[] = [];

  constructor(parts: ObjectCacheParts) {
    this.#parts = parts;
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, this.#watches, this.#namespaces);
  }

  /** One watch for each target kind, however many policies share it. */
  follow(policies: readonly Policy[]): void {
    // Of both selectors, since the reader also answers for the namespaces that the informer lacks.
    this.#parts.reader.keepLabels(labelKeysOf(policies));
    const resources = policies.flatMap(({ kinds, type }) =>
      type === "hold" ? [] : kinds.flatMap(({ resource }) => resource ?? []),
    );
    this.#watches.keep(new Map(resources.map((resource) => [keyOf(resource), (): KindWatch => this.#watch(resource)])));

    const keys = [...labelKeysOf(policies, "namespaceSelector"), ...(this.#parts.namespaceLabels ?? [])];
    const informer = (): Informer<LiveObject> =>
      new Informer({
        ...this.#optionsFor(NAMESPACE),
        transform: (object) => toLiveObject(NAMESPACE.kind, metadataOf(object), keys),
        onChange: (name, before, after): void => {
          if (!isDeepStrictEqual(before, after))
            for (const handler of this.#namespaceHandlers) handler(name, Boolean(after));
        },
      });
    this.#namespaces.keep(new Map(policies.length > 0 ? [[keys.join(), informer]] : []));
    this.#informer = this.#namespaces.get(keys.join());
  }

  /** `handler` hears when a namespace comes, goes, or changes in what we keep of it. */
  onNamespace(handler: (name: string, exists: boolean) => void): void {
    this.#namespaceHandlers.push(handler);
  }

  /** However old it is. */
  lastSeenNamespace(name: string): LiveObject | undefined {
    return this.#informer?.store.get(name);
  }

  /** `handler` hears when something that we served may have been out of date already. */
  onStale(handler: () => void): void {
    this.#staleHandlers.push(handler);
  }

  /** Waits only briefly, since without the watches we are slower and no less right. */
  waitForSync(): Promise<void> {
    const attempts = Promise.all([
      this.#informer?.reflector.firstAttempt,
      ...this.#watches.values().map((watch) => watch.reflector.firstAttempt.then(() => watch.listed)),
    ]);
    return waitAtMost(this.#parts.clock, SYNC_PATIENCE_MS, attempts);
  }

  /** The namespaces, if the informer is current. One that is missing may only be too new. */
  get namespaces(): ReadonlyMap<string, LiveObject> | undefined {
    const informer = this.#informer;
    return informer && informer.reflector.currentSince < Infinity ? informer.store : undefined;
  }

  get(key: ObjectKey, { since }: ReadOptions): Promise<LiveObject | undefined> {
    const namespace = key.resource === NAMESPACE ? this.namespaces?.get(key.name) : undefined;
    if (namespace) return Promise.resolve(namespace);
    const watchedSince = this.#watches.get(keyOf(key.resource))?.reflector.currentSince ?? Infinity;
    return this.#parts.reader.get(key, { since: Math.min(since, watchedSince) });
  }

  lastSeen(key: ObjectKey): LiveObject | undefined {
    return this.#parts.reader.lastSeen(key);
  }

  /** The list runs beside the watch. What was stored before is older than the new `currentSince`, and so is not used. */
  #watch(resource: Resource): KindWatch {
    const { reader, client, clock } = this.#parts;
    const options = this.#optionsFor(resource);
    const reportStale = (): void => {
      for (const handler of this.#staleHandlers) handler();
    };
    const reflector = new Reflector(options, {
      resume: async (signal, lastVersion): Promise<string> => {
        const version = await options.listWatch.currentVersion(signal);
        if (lastVersion !== undefined) reportStale();
        // In a moment, once `currentSince` has been set. If it fails, objects are read one by one.
        watch.listed = sleep(clock, 0)
          .then(() => reader.fill(client, resource, { signal }))
          .catch(() => undefined);
        return version;
      },
      onEvent: (object, deleted): void => {
        if (reader.update(resource, metadataOf(object), deleted)) reportStale();
      },
    });
    const watch = { reflector, listed: Promise.resolve(), run: reflector.run.bind(reflector) };
    return watch;
  }

  /** Optional, since to grant only `get` on a kind is a fair choice. It costs a read for each repeat. */
  #optionsFor(resource: Resource): ReflectorOptions {
    const { client, clock, reporter } = this.#parts;
    return { listWatch: listWatch(client, { resource, metadataOnly: true }), clock, reporter, optional: true };
  }
}

function keyOf({ apiVersion, plural }: Resource): string {
  return `${apiVersion}/${plural}`;
}
