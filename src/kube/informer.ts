import type { KubernetesObject } from "@kubernetes/client-node";
import { onePageAhead } from "./list-watch.ts";
import { Reflector, type ReflectorOptions } from "./reflector.ts";

export interface InformerOptions<T> extends ReflectorOptions {
  /** Reduces an object to the fields that we cache. Returns undefined to leave the object out of the store. */
  transform: (object: unknown) => T | undefined;
  /** Called after the store has been updated. A relist calls it for every key, changed or not. */
  onChange?: (key: string, before: T | undefined, after: T | undefined) => void;
}

/**
 * A cache of one collection, which a reflector keeps up to date. Keys are `namespace/name`, or `name` for
 * cluster-scoped objects. The informer in @kubernetes/client-node is not used, because it lists without paging, keeps
 * whole objects and stops on most errors.
 */
export class Informer<T> {
  readonly reflector: Reflector;
  readonly store = new Map<string, T>();
  /** True once a list has completed. The store can still be out of date while the reflector is unhealthy. */
  hasSynced = false;
  readonly #options: InformerOptions<T>;

  constructor(options: InformerOptions<T>) {
    this.#options = options;
    this.reflector = new Reflector(options, {
      resume: (signal): Promise<string> => this.list(signal),
      onEvent: (object, deleted): void => {
        this.#put(keyOf(object), deleted ? undefined : options.transform(object));
      },
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.reflector.run(signal);
  }

  /**
   * Lists the collection into the store and returns the list's resourceVersion. The store is updated in place, so that
   * memory use does not double. A command that needs no watch calls this instead of `run`.
   */
  async list(signal?: AbortSignal): Promise<string> {
    const { listWatch, transform, reporter } = this.#options;
    const gone = new Set(this.store.keys());
    let version = "";
    for await (const { items, resourceVersion } of onePageAhead(listWatch.list(signal))) {
      for (const item of items) {
        gone.delete(keyOf(item));
        try {
          this.#put(keyOf(item), transform(item));
        } catch (error) {
          reporter.error(this.reflector.name, error);
        }
      }
      version = resourceVersion;
      this.reflector.noteProgress();
    }
    for (const key of gone) this.#put(key, undefined);
    this.hasSynced = true;
    return version;
  }

  #put(key: string, after: T | undefined): void {
    const before = this.store.get(key);
    if (after === undefined) this.store.delete(key);
    else this.store.set(key, after);
    this.#options.onChange?.(key, before, after);
  }
}

function keyOf(object: unknown): string {
  const { namespace, name = "" } = (object as Required<KubernetesObject>).metadata;
  return namespace ? `${namespace}/${name}` : name;
}
