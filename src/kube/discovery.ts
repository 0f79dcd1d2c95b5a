/** Which kinds the cluster serves. Aggregated discovery gives them all in two requests, even with an API down. */
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { BUILT_IN, findSpelled, groupOf, type Resource } from "../api/kinds.ts";
import { sleep, systemClock } from "../runtime/clock.ts";
import type { Sender } from "./client.ts";
import type { Endpoint } from "./request.ts";

const ACCEPT = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(",");

/** However many Events name a kind that we do not know, we ask no more often than this. */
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
  /** Groups that are registered and do not answer. */
  unavailable: ReadonlySet<string> = new Set();
  /** What we know may be out of date, so the next question refreshes it. */
  isStale = false;
  readonly #client: Sender;
  readonly #unserved = new LRUCache<string, true>({ max: 1024, ttl: RECHECK_UNSERVED_MS });
  #nextRefresh?: Promise<void>;
  #refreshedAt = -Infinity;

  constructor(client: Sender) {
    this.#client = client;
  }

  /**
   * Makes sure that `resources` knows these kinds if the cluster did when we last asked. For those that are `needed`,
   * we ask again as long as it does not.
   */
  learn(spellings: readonly string[], needed = spellings): Promise<void> {
    const wanted = this.resources === BUILT_IN ? spellings : needed;
    return this.#seek(wanted.filter((spelling) => !findSpelled(this.resources, spelling)));
  }

  /** The kind that a reference names, in its preferred version, or nothing if the cluster has no such kind. */
  async resolve(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const group = groupOf(apiVersion);
    const isIt = (resource: Resource): boolean => resource.kind === kind && resource.group === group;
    // A version that is new to us may have replaced the one that we know.
    const isKnown = this.resources.some((it) => isIt(it) && it.apiVersion === apiVersion);
    if (!BUILT_IN.some(isIt)) await this.#seek(isKnown ? [] : [`${apiVersion} ${kind}`]);
    const resource = this.resources.find(isIt);
    if (!resource && this.unavailable.has(group)) throw new ApiUnavailableError(group);
    return resource;
  }

  /** The built-in kinds never change, so until others have been needed there is nothing to doubt. */
  invalidate(): void {
    this.isStale = this.resources !== BUILT_IN;
  }

  /** The server has answered that it does not serve this. */
  noteUnserved({ apiVersion, plural }: Endpoint): void {
    if (this.resources.some((it) => it.apiVersion === apiVersion && it.plural === plural)) this.invalidate();
  }

  /** Waits for a refresh that begins after this call, unless we looked for the same kinds a moment ago. */
  async #seek(missing: readonly string[]): Promise<void> {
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
