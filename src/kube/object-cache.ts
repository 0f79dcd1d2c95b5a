/**
 * What delivery knows of namespaces, targets and owners. Namespaces have an informer. Other objects are read when they
 * are asked for, and a metadata watch on each target kind keeps those current: that is why a repeating source costs one
 * request and still notices a recreated pod. While a watch is down, objects are read afresh.
 */
import { NAMESPACE, type Resource } from "../api/kinds.ts";
import { metadataOf, toLiveObject, type LiveObject } from "../api/live-object.ts";
import { labelKeysOf, type Policy } from "../api/policy.ts";
import type { Recorder } from "../api/recorder.ts";
import { waitAtMost, type Clock } from "../runtime/clock.ts";
import { runAll, RunnableSet, type Runnable } from "../runtime/runnable.ts";
import type { Client } from "./client.ts";
import { Informer } from "./informer.ts";
import { listWatch } from "./list-watch.ts";
import type { ObjectKey, ObjectReader, ReadOptions } from "./object-reader.ts";
import { Reflector, type ReflectorOptions } from "./reflector.ts";

export interface ObjectCacheParts {
  reader: ObjectReader;
  /** For the watches. */
  client: Client;
  clock: Clock;
  recorder: Recorder;
}

const SYNC_PATIENCE_MS = 2000;

export class ObjectCache implements Runnable {
  readonly #parts: ObjectCacheParts;
  readonly #watches = new RunnableSet<Reflector>();
  /** One at most. It is replaced when the policies come to read other labels. */
  readonly #namespaces = new RunnableSet<Informer<LiveObject>>();
  readonly #staleHandlers: (() => void)[] = [];

  constructor(parts: ObjectCacheParts) {
    this.#parts = parts;
  }

  run(signal: AbortSignal): Promise<void> {
    return runAll(signal, this.#watches, this.#namespaces);
  }

  /** One watch for each target kind, however many policies share it. */
  follow(policies: readonly Policy[]): void {
    this.#parts.reader.keepLabels(labelKeysOf(policies, "selector"));
    const resources = policies.flatMap(({ kinds }) => kinds.flatMap(({ resource }) => resource ?? []));
    this.#watches.keep(new Map(resources.map((resource) => [keyOf(resource), (): Reflector => this.#watch(resource)])));

    const keys = labelKeysOf(policies, "namespaceSelector");
    const informer = (): Informer<LiveObject> =>
      new Informer({
        ...this.#optionsFor(NAMESPACE),
        transform: (object) => toLiveObject(NAMESPACE.kind, metadataOf(object), keys),
      });
    this.#namespaces.keep(new Map(policies.length > 0 ? [[keys.join(), informer]] : []));
  }

  /** `handler` hears when something that we served may have been out of date already. */
  onStale(handler: () => void): void {
    this.#staleHandlers.push(handler);
  }

  /** Waits only briefly, since without the watches we are slower and no less right. */
  waitForSync(): Promise<void> {
    const reflectors = [...this.#watches.values(), ...this.#namespaces.values().map(({ reflector }) => reflector)];
    const attempts = Promise.all(reflectors.map(({ firstAttempt }) => firstAttempt));
    return waitAtMost(this.#parts.clock, SYNC_PATIENCE_MS, attempts);
  }

  /** The namespaces, if the informer is current. One that is missing may only be too new. */
  get namespaces(): ReadonlyMap<string, LiveObject> | undefined {
    const [informer] = this.#namespaces.values();
    return informer && informer.reflector.currentSince < Infinity ? informer.store : undefined;
  }

  get(key: ObjectKey, { since, waiting }: ReadOptions): Promise<LiveObject | undefined> {
    const namespace = key.resource === NAMESPACE ? this.namespaces?.get(key.name) : undefined;
    if (namespace) return Promise.resolve(namespace);
    const watchedSince = this.#watches.get(keyOf(key.resource))?.currentSince ?? Infinity;
    return this.#parts.reader.get(key, { since: Math.min(since, watchedSince), waiting });
  }

  /** It lists nothing: a new `currentSince` is enough to have every object read again. */
  #watch(resource: Resource): Reflector {
    const options = this.#optionsFor(resource);
    const reportStale = (): void => {
      for (const handler of this.#staleHandlers) handler();
    };
    return new Reflector(options, {
      relist: async (signal, lastVersion): Promise<string> => {
        const version = await options.listWatch.currentVersion(signal);
        if (lastVersion !== undefined) reportStale();
        return version;
      },
      onEvent: (object, deleted): void => {
        if (this.#parts.reader.update(resource, metadataOf(object), deleted)) reportStale();
      },
    });
  }

  /** Optional, since to grant only `get` on a kind is a fair choice. It costs a read for each repeat. */
  #optionsFor(resource: Resource): ReflectorOptions {
    const { client, clock, recorder } = this.#parts;
    return { listWatch: listWatch(client, { resource, metadataOnly: true }), clock, recorder, optional: true };
  }
}

function keyOf({ apiVersion, plural }: Resource): string {
  return `${apiVersion}/${plural}`;
}
