import type { Origin } from "../api/reporter.ts";

/** The work that found no room and has to be listed again. Only its names are kept, by whoever had no room. */
export class DeferredSources {
  readonly #byTenant = new Map<string, Set<string>>();

  add(tenant: string, origin: Origin): void {
    this.#byTenant.set(tenant, (this.#byTenant.get(tenant) ?? new Set<string>()).add(keyOf(origin)));
  }

  /** Takes out the work of each tenant that has room again, and returns a test for it. Nothing if there is none. */
  takeDue(hasRoom: (tenant: string) => boolean): ((origin: Origin) => boolean) | undefined {
    const due = new Set<string>();
    for (const [tenant, keys] of this.#byTenant) {
      if (!hasRoom(tenant)) continue;
      this.#byTenant.delete(tenant);
      for (const key of keys) due.add(key);
    }
    return due.size > 0 ? (origin): boolean => due.has(keyOf(origin)) : undefined;
  }

  clear(): void {
    this.#byTenant.clear();
  }
}

function keyOf({ policy, source }: Origin): string {
  return [policy.name, source.namespace, source.name].join("/");
}
