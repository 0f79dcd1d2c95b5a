/**
 * Reads the metadata of targets, owners and namespaces, and remembers a bounded number of them.
 *
 * An answer is reused in two cases: it was read after the question arose, or a watch on its kind has vouched for it
 * since. The second is why a repeating source costs one request and still notices a recreated pod.
 */
import { setTimeout } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { SECRET, spell, type Resource } from "../api/kinds.ts";
import { metadataSchema, toLiveObject, type LiveObject, type Metadata } from "../api/live-object.ts";
import type { Client } from "../kube/client.ts";
import { ApiError, hasCode } from "../kube/errors.ts";
import { pages } from "../kube/list.ts";
import { systemClock } from "../runtime/clock.ts";
import { KnownObjects, type Answer, type Entry } from "./known-objects.ts";

/** Says whether a watch is reporting every change of a kind. The token changes whenever it may have missed some. */
export interface Witness {
  token(resource: Resource): object | undefined;
}

export interface Question {
  resource: Resource;
  /** Empty for a cluster-scoped kind. */
  namespace: string;
  name: string;
  /** A read that began at or after this time of the system clock is live enough. */
  since: number;
  /** Other names of this kind and namespace that will be asked for soon. */
  upcoming?: () => Iterable<string>;
}

/** A list under way, and the names that the watch has reported since it began: for those, it may be out of date. */
interface Listing {
  /** Questions wait for this. A list that nobody asked for has none, and a slow one is not awaited to its end. */
  worthWaiting?: Promise<unknown>;
  changed: Set<string>;
}

interface ListOrder extends Pick<Question, "resource" | "namespace">, Pick<Listing, "changed"> {
  /** How many objects it may read. */
  allowance: number;
  /** It stops once it has these. */
  wanted?: Set<string>;
}

const PAGE_SIZE = 250;
/** From this many names, one list is cheaper than a read of each, as long as it is not far longer than they are many. */
const LIST_FROM = 8;
const LISTED_PER_NAME = 10;
const LIST_PATIENCE_MS = 2000;

export class Objects {
  readonly #client: Client;
  readonly #witness?: Witness;
  readonly #known = new KnownObjects();
  /** So that a missing RBAC rule costs a request every few seconds, not one for each Event. */
  readonly #denials = new LRUCache<string, ApiError>({ max: 4096, ttl: 5000 });
  readonly #listings = new Map<string, Listing>();
  readonly #notWorthListing = new LRUCache<string, true>({ max: 4096, ttl: 3000 });

  constructor(client: Client, witness?: Witness) {
    this.#client = client;
    this.#witness = witness;
  }

  /** Nothing if there is no such object. */
  async read(question: Question): Promise<LiveObject | undefined> {
    const { resource, namespace, name } = question;
    if (resource.kind === SECRET.kind && resource.group === SECRET.group) throw new Error("A Secret is never read");
    const key = keyOf(resource, namespace, name);

    let entry = this.#usable(key, question);
    const listing = entry
      ? undefined
      : (this.#listings.get(keyOf(resource, namespace, "")) ?? this.#startList(question));
    if (listing?.worthWaiting) {
      await listing.worthWaiting;
      entry = this.#usable(key, question);
    }
    entry ??= this.#startGet(question);

    try {
      const answer = await entry.answer;
      entry.toldUid = answer?.uid ?? "";
      entry.toldAtMs = Date.now();
      return answer;
    } catch (error) {
      if (this.#known.peek(key) === entry) this.#known.delete(key);
      throw error;
    }
  }

  /**
   * Takes in a change that a watch saw. Returns true if the watch was late: this object existed already when we last
   * answered for its name with something else.
   */
  observe(resource: Resource, metadata: Metadata, deleted: boolean): boolean {
    this.#listings.get(keyOf(resource, metadata.namespace, ""))?.changed.add(metadata.name);
    const entry = this.#known.peek(keyOf(resource, metadata.namespace, metadata.name));
    if (!entry) return false;
    const live = deleted ? undefined : toLiveObject(resource.kind, metadata);
    entry.answer = live;
    if (!live || entry.toldUid === undefined || entry.toldUid === live.uid) return false;
    entry.toldUid = undefined;
    return live.createdMs <= entry.toldAtMs;
  }

  /** Reads up to `most` objects ahead of the questions, if a watch will keep the answers true. */
  readAhead(resource: Resource, namespace: string, most: number): void {
    if (!this.#witness?.token(resource) || this.#listings.has(keyOf(resource, namespace, ""))) return;
    this.#beginListing(resource, namespace, most);
  }

  forgetDenials(): void {
    this.#denials.clear();
  }

  #usable(key: string, { resource, since }: Question): Entry | undefined {
    const entry = this.#known.get(key);
    if (!entry) return undefined;
    const vouchedFor = entry.token !== undefined && entry.token === this.#witness?.token(resource);
    return vouchedFor || entry.readAt >= since ? entry : undefined;
  }

  #startGet({ resource, namespace, name }: Question): Entry {
    const scope = keyOf(resource, namespace, "");
    const denial = this.#denials.get(scope);
    if (denial) throw denial;

    const answer = this.#client.send({ verb: "get", resource, namespace, name, metadataOnly: true }).then(
      (object) => toLiveObject(resource.kind, metadataSchema.parse(object).metadata),
      (error: unknown) => {
        if (error instanceof ApiError && error.isRbac) this.#denials.set(scope, error);
        if (hasCode(error, 404)) return undefined;
        throw error;
      },
    );
    // In place before the answer, so that a change that the watch sees meanwhile takes precedence.
    const entry = { answer, readAt: systemClock.now(), token: this.#witness?.token(resource), toldAtMs: 0 };
    this.#known.set(keyOf(resource, namespace, name), entry);
    return entry;
  }

  #startList(question: Question): Listing | undefined {
    const { resource, namespace, name, upcoming } = question;
    const scope = keyOf(resource, namespace, "");
    if (!upcoming || this.#notWorthListing.has(scope)) return undefined;
    const wanted = new Set([name]);
    for (const other of upcoming()) if (!this.#usable(scope + other, question)) wanted.add(other);
    if (wanted.size < LIST_FROM) return undefined;
    return this.#beginListing(resource, namespace, wanted.size * LISTED_PER_NAME, wanted);
  }

  #beginListing(resource: Resource, namespace: string, allowance: number, wanted?: Set<string>): Listing {
    const scope = keyOf(resource, namespace, "");
    const changed = new Set<string>();
    const done = this.#list({ resource, namespace, allowance, wanted, changed })
      // What it did not find is read alone, and that read reports the cause.
      .catch(() => false)
      .then((foundAll) => {
        if (!foundAll && wanted) this.#notWorthListing.set(scope, true);
        this.#listings.delete(scope);
      });
    const worthWaiting = wanted && Promise.race([done, setTimeout(LIST_PATIENCE_MS, undefined, { ref: false })]);
    const listing = { changed, worthWaiting };
    this.#listings.set(scope, listing);
    return listing;
  }

  /** Returns false if it gave up, because the namespace holds more than the allowance. */
  async #list({ resource, namespace, allowance, wanted, changed }: ListOrder): Promise<boolean> {
    const scope = keyOf(resource, namespace, "");
    const [readAt, token] = [systemClock.now(), this.#witness?.token(resource)];
    const remember = (name: string, answer: Answer, isWanted: boolean): void => {
      const isOvertaken = (this.#known.peek(scope + name)?.readAt ?? 0) > readAt;
      if (isOvertaken || changed.has(name)) return;
      const entry = { answer, readAt, token, toldAtMs: 0 };
      if (isWanted) this.#known.set(scope + name, entry);
      else this.#known.setNeighbour(scope + name, entry);
    };

    const pageSize = wanted ? PAGE_SIZE : Math.min(allowance, PAGE_SIZE);
    for await (const { items, isLast } of pages(this.#client, { resource, namespace, metadataOnly: true }, pageSize)) {
      for (const item of items) {
        const { metadata } = metadataSchema.parse(item);
        remember(metadata.name, toLiveObject(resource.kind, metadata), wanted?.delete(metadata.name) ?? false);
      }
      if (isLast) for (const missing of wanted ?? []) remember(missing, undefined, true);
      if (isLast || wanted?.size === 0) return true;
      if ((allowance -= items.length) <= 0) break;
    }
    return false;
  }
}

function keyOf(resource: Resource, namespace: string, name: string): string {
  return `${spell(resource)}/${namespace}/${name}`;
}
