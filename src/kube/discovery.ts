/**
 * Caches which kinds the cluster serves. Aggregated discovery lists them all in two requests, and still works while an
 * aggregated API is down.
 */
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { BUILT_IN, findSpelled, groupOf, type Resource } from "../api/kinds.ts";
import { sleep, systemClock } from "../runtime/clock.ts";
import type { Sender } from "./client.ts";
import type { Endpoint } from "./request.ts";

const ACCEPT = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(",");

/** The shortest time between two refreshes, however many Events name an unknown kind. */
const MIN_REFRESH_MS = 3000;
const RECHECK_UNSERVED_MS = 5000;

const resourceSchema = z.object({
  resource: z.string(),
  scope: z.string(),
  responseKind: z.object({ kind: z.string() }).nullish(),
  shortNames: z.array(z.string()).default([]),
});

const groupsSchema = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string().default("") }),
      versions: z
        .array(
          z.object({
            version: z.string(),
            freshness: z.string().optional(),
            resources: z.array(resourceSchema).default([]),
          }),
        )
        .default([]),
    }),
  ),
});

export class ApiUnavailableError extends Error {
  override readonly name = "ApiUnavailableError";

  constructor(group: string) {
    super(`The API group ${group} is not answering. See kubectl get apiservices`);
  }
}

export class Discovery {
  /** In kubectl's order of preference, as of the last refresh. */
  resources: readonly Resource[] = BUILT_IN;
  /** API groups that are registered but not responding. */
  unavailable: ReadonlySet<string> = new Set();
  /** True if `resources` may be out of date. The next lookup then refreshes it. */
  isStale = false;
  readonly #client: Sender;
  readonly #unserved = new LRUCache<string, true>({ max: 1024, ttl: RECHECK_UNSERVED_MS });
  #nextRefresh?: Promise<void>;
  #refreshedAt = -Infinity;

  constructor(client: Sender) {
    this.#client = client;
  }

  /**
   * Refreshes `resources` if it may lack some of these kinds, which are written as for kubectl. Any missing kind
   * triggers the first discovery. After that, only a missing kind in `needed` triggers another.
   */
  learn(spellings: readonly string[], needed = spellings): Promise<void> {
    const wanted = this.resources === BUILT_IN ? spellings : needed;
    return this.#refreshFor(wanted.filter((spelling) => !findSpelled(this.resources, spelling)));
  }

  /** Resolves an object reference's kind to the cluster's preferred version. Undefined if the kind is not served. */
  async resolve(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const group = groupOf(apiVersion);
    const isIt = (resource: Resource): boolean => resource.kind === kind && resource.group === group;
    // An apiVersion that we have not seen may have replaced the one that we cached.
    const isKnown = this.resources.some((it) => isIt(it) && it.apiVersion === apiVersion);
    if (!BUILT_IN.some(isIt)) await this.#refreshFor(isKnown ? [] : [`${apiVersion} ${kind}`]);
    const resource = this.resources.find(isIt);
    if (!resource && this.unavailable.has(group)) throw new ApiUnavailableError(group);
    return resource;
  }

  /** Marks the cache as stale, unless it has only the built-in kinds, which never change. */
  invalidate(): void {
    this.isStale = this.resources !== BUILT_IN;
  }

  /** Called when the API server answers 404 for a whole resource type. */
  noteUnserved({ apiVersion, plural }: Endpoint): void {
    if (this.resources.some((it) => it.apiVersion === apiVersion && it.plural === plural)) this.invalidate();
  }

  /**
   * Waits for a refresh that starts after this call, unless a recent refresh has already failed to find these kinds.
   */
  async #refreshFor(missing: readonly string[]): Promise<void> {
    if (!this.isStale && missing.every((kind) => this.#unserved.has(kind))) return;
    await (this.#nextRefresh ??= sleep(systemClock, this.#refreshedAt + MIN_REFRESH_MS - systemClock.now()).then(() => {
      [this.#nextRefresh, this.#refreshedAt] = [undefined, systemClock.now()];
      return this.#load();
    }));
    for (const kind of missing) this.#unserved.set(kind, true);
  }

  async #load(): Promise<void> {
    const answers = await Promise.all(
      ["/api", "/apis"].map((path) =>
        this.#client.send({ verb: "get", resource: { apiVersion: "v1", plural: "" }, raw: { path, accept: ACCEPT } }),
      ),
    );
    const resources = [...BUILT_IN];
    const unavailable = new Set<string>();
    for (const { metadata, versions } of answers.flatMap((answer) => groupsSchema.parse(answer).items)) {
      const group = metadata.name;
      for (const { version, freshness, resources: served } of versions) {
        if (freshness === "Stale") {
          unavailable.add(group);
          continue;
        }
        const apiVersion = group ? `${group}/${version}` : version;
        for (const { resource: plural, scope, responseKind, shortNames } of served) {
          if (!responseKind) continue;
          resources.push({
            group,
            apiVersion,
            kind: responseKind.kind,
            plural,
            shortNames,
            namespaced: scope === "Namespaced",
          });
        }
      }
    }
    this.resources = resources;
    this.unavailable = unavailable;
    this.isStale = false;
  }
}
