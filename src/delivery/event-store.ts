import type { Mirror } from "../api/mirror.ts";
import { lengthOfStrings } from "../message/text.ts";
import type { Bucket } from "../runtime/rate-limiter.ts";

export interface StoredEvent {
  mirror: Mirror;
  resourceVersion: string;
  /** By the clock: when we read or wrote it. */
  knownAt: number;
  /** For `mirror.minInterval`. */
  writes?: Bucket;
}

interface Tenant {
  bytes: number;
  /** By name, the least recently set first. */
  events: Map<string, StoredEvent>;
}

const MAX_BYTES = 40 * 1024 * 1024;

/**
 * Our Events as we last saw them. Anyone can put our labels on any number of Events in their own namespace, so when the
 * store is full, the namespace that holds the most gives way.
 */
export class EventStore {
  readonly #tenants = new Map<string, Tenant>();
  /** It has held a whole list. */
  hasSynced = false;
  readonly #handlers: ((event: Mirror) => void)[] = [];
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(maxBytes = MAX_BYTES) {
    this.#maxBytes = maxBytes;
  }

  get(namespace: string, name: string): StoredEvent | undefined {
    return this.#tenants.get(namespace)?.events.get(name);
  }

  /** `handler` hears of each Event that is set or deleted. */
  onChange(handler: (event: Mirror) => void): void {
    this.#handlers.push(handler);
  }

  namespaces(): Iterable<string> {
    return this.#tenants.keys();
  }

  *in(namespace: string): Iterable<Mirror> {
    for (const { mirror } of this.#tenants.get(namespace)?.events.values() ?? []) yield mirror;
  }

  *values(): Iterable<StoredEvent> {
    for (const { events } of this.#tenants.values()) yield* events.values();
  }

  set(event: StoredEvent): void {
    const { target, name } = event.mirror;
    this.delete(target.namespace, name);
    const tenant = this.#tenants.get(target.namespace) ?? { bytes: 0, events: new Map<string, StoredEvent>() };
    this.#tenants.set(target.namespace, tenant);
    tenant.events.set(name, event);
    this.#account(tenant, event, 1);

    while (this.#bytes > this.#maxBytes) {
      const [namespace, { events }] = [...this.#tenants].reduce((a, b) => (b[1].bytes > a[1].bytes ? b : a));
      const [oldest = ""] = events.keys();
      this.delete(namespace, oldest);
    }
  }

  delete(namespace: string, name: string): void {
    const tenant = this.#tenants.get(namespace);
    const event = tenant?.events.get(name);
    if (!tenant || !event) return;
    tenant.events.delete(name);
    this.#account(tenant, event, -1);
    if (tenant.events.size === 0) this.#tenants.delete(namespace);
  }

  #account(tenant: Tenant, event: StoredEvent, sign: 1 | -1): void {
    const bytes = sign * sizeOf(event);
    tenant.bytes += bytes;
    this.#bytes += bytes;
    for (const handler of this.#handlers) handler(event.mirror);
  }
}

function sizeOf({ mirror }: StoredEvent): number {
  return 600 + lengthOfStrings(mirror, mirror.target, mirror.state, mirror.state.subject);
}
