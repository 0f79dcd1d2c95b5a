/**
 * The cache of namespaces, targets and owners. Namespaces have an ordinary informer. Each target kind has a watch of its
 * metadata that feeds a store of bounded size, so that a mirror usually costs only its write, in a cluster of any size.
 * An object that the store lacks is read on demand, and so is every object while its kind's watch is down.
 */
import { EventEmitter } from "node:events";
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
import type { ObjectKey, ObjectReader } from "./reader.ts";

export interface ObjectCacheParts {
  reader: ObjectReader;
  /** The client for the lists and watches. */
  client: Client;
  clock: Clock;
  reporter: Reporter;
  /** The keys of namespace labels to keep for the metrics, in addition to those that the policies' selectors read. */
  namespaceLabels?: readonly string[];
}

interface KindWatch extends Runnable {
  reflector: Reflector;
  /** Resolves when the latest list has succeeded or failed. */
  listed: Promise<void>;
}

interface Notifications {
  /** A namespace was created or deleted, or its opt-out or a label that we keep has changed. */
  namespace: [name: string, wasDeleted: boolean];
  /** An answer that the cache has already given may have been out of date. */
  stale: [];
}

const SYNC_PATIENCE_MS = 2000;

export class ObjectCache extends EventEmitter<Notifications> implements Runnable {
  readonly #parts: ObjectCacheParts;
  readonly #watches = new RunnableSet<KindWatch>();
  /** Has at most one informer, which is replaced when the policies start to read different labels. */
  readonly #namespaces = new RunnableSet<Informer<LiveObject>>();
  #informer?: Informer<LiveObject>;

  constructor(parts: ObjectCacheParts) {
    super();
    this.#parts = parts;
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, this.#watches, this.#namespaces);
  }

  /** Runs one watch for each kind that the mirror policies target, however many policies share it. */
  follow(policies: readonly Policy[]): void {
    // The reader needs the keys of namespace selectors too, because it reads the namespaces that the informer lacks.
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
          if (isDeepStrictEqual(before, after)) return;
          // A new UID means that the namespace was deleted and created again while our watch was down.
          const wasDeleted = before !== undefined && before.uid !== after?.uid;
          this.emit("namespace", name, wasDeleted);
        },
      });
    this.#namespaces.keep(new Map(policies.length > 0 ? [[keys.join(), informer]] : []));
    this.#informer = this.#namespaces.get(keys.join());
  }

  /** The cached namespace, however old that may be. */
  lastSeenNamespace(name: string): LiveObject | undefined {
    return this.#informer?.store.get(name);
  }

  /** Waits briefly for the first lists. Without them objects are read one by one, which is slower but still correct. */
  waitForSync(): Promise<void> {
    const attempts = Promise.all([
      this.#informer?.reflector.firstAttempt,
      ...this.#watches.values().map((watch) => watch.reflector.firstAttempt.then(() => watch.listed)),
    ]);
    return waitAtMost(this.#parts.clock, SYNC_PATIENCE_MS, attempts);
  }

  /** The namespaces, if the informer is current. A namespace that is missing here may just have been created. */
  get namespaces(): ReadonlyMap<string, LiveObject> | undefined {
    const informer = this.#informer;
    return informer && informer.reflector.currentSince < Infinity ? informer.store : undefined;
  }

  get(key: ObjectKey, since: number): Promise<LiveObject | undefined> {
    const namespace = key.resource === NAMESPACE ? this.namespaces?.get(key.name) : undefined;
    if (namespace) return Promise.resolve(namespace);
    const watchedSince = this.#watches.get(keyOf(key.resource))?.reflector.currentSince ?? Infinity;
    return this.#parts.reader.get(key, Math.min(since, watchedSince));
  }

  lastSeen(key: ObjectKey): LiveObject | undefined {
    return this.#parts.reader.lastSeen(key);
  }

  /** The list runs alongside the watch. Entries from an earlier watch predate the new `currentSince`, so `get` ignores them. */
  #watch(resource: Resource): KindWatch {
    const { reader, client, clock } = this.#parts;
    const options = this.#optionsFor(resource);
    const reflector = new Reflector(options, {
      resume: async (signal, lastVersion): Promise<string> => {
        const version = await options.listWatch.currentVersion(signal);
        if (lastVersion !== undefined) this.emit("stale");
        // The list starts on the next tick, after the reflector has set `currentSince`. If it fails, we read on demand.
        watch.listed = sleep(clock, 0)
          .then(() => reader.fill(client, resource, { signal }))
          .catch(() => undefined);
        return version;
      },
      onEvent: (object, deleted): void => {
        if (reader.update(resource, metadataOf(object), deleted)) this.emit("stale");
      },
    });
    const watch = { reflector, listed: Promise.resolve(), run: reflector.run.bind(reflector) };
    return watch;
  }

  /** The watches are optional, because a user may grant only `get` on a kind. Each repeat of an Event then costs a read. */
  #optionsFor(resource: Resource): ReflectorOptions {
    const { client, clock, reporter } = this.#parts;
    return { listWatch: listWatch(client, { resource, metadataOnly: true }), clock, reporter, optional: true };
  }
}

function keyOf({ apiVersion, plural }: Resource): string {
  return `${apiVersion}/${plural}`;
}
