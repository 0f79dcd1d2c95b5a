import { Reflector, type ReflectorOptions } from "./reflector.ts";

export interface InformerOptions<T> extends ReflectorOptions {
  /** Cuts an object down to what is kept of it. */
  transform: (object: unknown) => T;
  /** Called once the store holds the change. A list calls it for every key, old and new. */
  onChange?: (key: string) => void;
}

/** Every object of a collection, kept current by a reflector. Keys are `namespace/name`, or the name alone. */
export class Informer<T> {
  readonly reflector: Reflector;
  store = new Map<string, T>();
  /** The store has held a whole list. It may be out of date unless the reflector is healthy too. */
  hasSynced = false;
  readonly #options: InformerOptions<T>;

  constructor(options: InformerOptions<T>) {
    this.#options = options;
    this.reflector = new Reflector(options, {
      relist: (signal): Promise<string> => this.list(signal),
      onEvent: (object, deleted): void => {
        const key = keyOf(object);
        if (deleted) this.store.delete(key);
        else this.store.set(key, options.transform(object));
        options.onChange?.(key);
      },
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.reflector.run(signal);
  }

  /** Replaces the store, and returns the list's version. A command that needs no watch calls this in place of `run`. */
  async list(signal?: AbortSignal): Promise<string> {
    const { listWatch, transform, onChange } = this.#options;
    const listed = new Map<string, T>();
    let version = "";
    for await (const { items, resourceVersion } of listWatch.list(signal)) {
      for (const item of items) listed.set(keyOf(item), transform(item));
      version = resourceVersion;
    }

    const keys = new Set([...this.store.keys(), ...listed.keys()]);
    this.store = listed;
    this.hasSynced = true;
    for (const key of keys) onChange?.(key);
    return version;
  }
}

function keyOf(object: unknown): string {
  const { namespace, name } = (object as { metadata: { namespace?: string; name: string } }).metadata;
  return namespace ? `${namespace}/${name}` : name;
}
