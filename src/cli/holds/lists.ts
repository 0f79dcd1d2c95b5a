/** The command's lists on the API server. */
import pMap from "p-map";
import { PDB } from "../../api/kinds.ts";
import { toPdb } from "../../hold/model/pdb.ts";
import type { Pod } from "../../hold/model/pod.ts";
import type { Sender } from "../../kube/client.ts";
import { hasCode, ResponseTooLargeError } from "../../kube/errors.ts";
import { onePageAhead, pages, type Collection } from "../../kube/list-watch.ts";
import { PODS } from "../../kube/protobuf.ts";
import type { Progress } from "../output/progress.ts";
import { number } from "../output/terminal.ts";
import type { PodSource } from "./pods.ts";
import { CONCURRENT_LISTS, type PodReader } from "./question.ts";

/** Lists a collection page by page, and keeps only what `transform` returns for each object. */
export type List = <T>(collection: Collection, transform: (object: unknown) => T | T[] | undefined) => Promise<T[]>;

const FROM_CACHE = { resourceVersion: "0" };

export function lister(client: Sender, progress: Progress): List {
  const counts = new Map<string, number>();
  return async <T>(collection: Collection, transform: (object: unknown) => T | T[] | undefined) => {
    const { plural } = collection.resource;
    const kept: T[] = [];
    for await (const { items } of onePageAhead(pages(client, collection))) {
      const results = Array.from(items, transform);
      kept.push(...results.flatMap((result) => result ?? []));
      const count = (counts.get(plural) ?? 0) + results.length;
      counts.set(plural, count);
      progress(() => `Reading ${plural}: ${number(count)}`);
    }
    return kept;
  };
}

export function livePods(client: Sender, toPod: PodReader, progress: Progress): PodSource {
  const list = lister(client, progress);
  return {
    pdbsIn: (namespace) => list({ resource: PDB, namespace }, toPdb).catch(ifRefused),
    podsIn: (namespace, isKept, { isCached } = {}) =>
      list({ ...PODS, namespace, query: isCached ? FROM_CACHE : undefined }, (object) => {
        const pod = toPod(object);
        return isKept(pod) ? pod : undefined;
      }),
    podsOn: (nodeNames) => cachedPodsOn(nodeNames, client, toPod, progress),
  };
}

class TooLargeForOnePage extends Error {}

/**
 * Only the API server's watch cache, which `resourceVersion=0` selects, has an index by node. Without it, each of these
 * lists would scan every pod in etcd. That is where `pages` turns if a response is too large, so we give up instead.
 */
async function cachedPodsOn(
  names: readonly string[],
  client: Sender,
  toPod: PodReader,
  progress: Progress,
): Promise<Pod[] | undefined> {
  const send: Sender["send"] = (request) =>
    client.send(request).catch((error: unknown) => {
      throw error instanceof ResponseTooLargeError ? new TooLargeForOnePage() : error;
    });
  const list = lister({ send }, progress);
  const podsOn = (name: string): Promise<Pod[]> =>
    list({ ...PODS, query: { fieldSelector: `spec.nodeName=${name}`, ...FROM_CACHE } }, toPod);
  try {
    return (await pMap(names, podsOn, { concurrency: CONCURRENT_LISTS })).flat();
  } catch (error) {
    if (error instanceof TooLargeForOnePage) return undefined;
    throw error;
  }
}

export function ifRefused(error: unknown): undefined {
  if (hasCode(error, 403, 404)) return undefined;
  throw error;
}
