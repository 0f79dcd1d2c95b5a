import type { Origin } from "../api/reporter.ts";

/** Whether this work was deferred. Asked without a target, whether any of the source's work under that policy was. */
export type IsDue = (origin: Origin) => boolean;

const EVERY_TARGET = "";

/**
 * The work that found no room and has to be listed again. Only its names are kept, by whoever had no room. They go down
 * to the target: otherwise the first targets of a large source would take the room each time, and the last never get in.
 */
export class DeferredSources {
  readonly #byTenant = new Map<string, Map<string, Set<string>>>();

  add(tenant: string, origin: Origin): void {
    const sources = this.#byTenant.get(tenant) ?? new Map<string, Set<string>>();
    sources.set(sourceKey(origin), (sources.get(sourceKey(origin)) ?? new Set<string>()).add(targetKey(origin)));
    this.#byTenant.set(tenant, sources);
  }

  /** Takes out the work of each tenant that has room again. Nothing if there is none. */
  takeDue(hasRoom: (tenant: string) => boolean): IsDue | undefined {
    const due = new Map<string, Set<string>>();
    for (const [tenant, sources] of this.#byTenant) {
      if (!hasRoom(tenant)) continue;
      this.#byTenant.delete(tenant);
      for (const [key, targets] of sources) {
        const others = due.get(key);
        if (!others) due.set(key, targets);
        else for (const target of targets) others.add(target);
      }
    }
    if (due.size === 0) return undefined;
    return (origin) => {
      const targets = due.get(sourceKey(origin));
      return targets !== undefined && (!origin.target || targets.has(EVERY_TARGET) || targets.has(targetKey(origin)));
    };
  }

  clear(): void {
    this.#byTenant.clear();
  }
}

function sourceKey({ policy, source }: Origin): string {
  return [policy.name, source.namespace, source.name].join("/");
}

function targetKey({ target }: Origin): string {
  return target ? [target.kind, target.namespace, target.name].join("/") : EVERY_TARGET;
}
