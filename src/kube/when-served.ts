import { sleep, type Clock } from "../runtime/clock.ts";
import { ApiError, ifNotFound } from "./errors.ts";
import type { ListWatch, Page, WatchEvent } from "./list-watch.ts";

const NO_VERSION = "0";
const RECHECK_MS = 10_000;

/** Wraps the ListWatch of a custom resource. While its CRD is not installed, the collection appears empty. */
export function whenServed(plain: ListWatch, clock: Clock): ListWatch {
  let isServed = true;

  async function* list(signal?: AbortSignal): AsyncIterable<Page> {
    isServed = true;
    try {
      yield* plain.list(signal);
    } catch (error) {
      ifNotFound(error);
      isServed = false;
      yield { items: [], resourceVersion: NO_VERSION };
    }
  }

  async function* quiet(signal: AbortSignal): AsyncIterable<WatchEvent> {
    await sleep(clock, RECHECK_MS, signal);
    yield* [];
  }

  return {
    collection: plain.collection,
    list,
    watch: (version, signal) => (isServed ? plain.watch(version, signal) : Promise.resolve(quiet(signal))),
    async currentVersion(signal): Promise<string> {
      const version = await plain.currentVersion(signal).catch(ifNotFound);
      if (isServed === (version !== undefined)) return version ?? NO_VERSION;
      // A 410 makes the reflector list again.
      throw new ApiError({ ...plain.collection, verb: "watch" }, 410, "its CRD was installed or removed");
    },
  };
}
