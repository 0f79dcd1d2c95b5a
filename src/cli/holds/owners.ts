/** Owners for the command, which looks them up in whole lists. For thousands of holds, single reads would be too slow. */
import { getOrCompute } from "../../api/collections.ts";
import type { Resource } from "../../api/kinds.ts";
import { toLiveObject, type LiveObject } from "../../api/live-object.ts";
import * as z from "zod";
import { metadata } from "../../hold/model/metadata.ts";
import type { Pod } from "../../hold/model/pod.ts";
import { scalableKindOf, toReplicas } from "../../hold/model/workload.ts";
import type { OwnerSource } from "../../hold/owner-reader.ts";
import { walkOwners, type OwnerLookup } from "../../targets/owners.ts";

export interface ListedOwner {
  /** `NAMESPACE/NAME`. */
  key: string;
  live: LiveObject;
  replicas?: number;
}

export interface OwnerLists {
  resolve: OwnerLookup["resolve"];
  /** All objects of a kind, or at least those in this namespace. Undefined if we cannot read the kind. */
  list: (resource: Resource, namespace: string, needsSpec: boolean) => Promise<readonly ListedOwner[] | undefined>;
  /** Whether a list is complete, so that an owner which it lacks is gone. A file may simply have left it out. */
  isComplete: boolean;
}

const objectSchema = z.object({ metadata });

export function toListedOwner(kind: string, object: unknown): ListedOwner {
  const parsed = objectSchema.parse(object).metadata;
  return {
    key: `${parsed.namespace}/${parsed.name}`,
    live: toLiveObject(kind, parsed, []),
    replicas: toReplicas(object),
  };
}

export function listedOwnerSource({ resolve, list, isComplete }: OwnerLists): OwnerSource {
  const indexes = new Map<readonly ListedOwner[], Map<string, ListedOwner>>();
  const find = async (
    resource: Resource,
    namespace: string,
    name: string,
    needsSpec: boolean,
  ): Promise<ListedOwner | "Unreadable" | undefined> => {
    const owners = await list(resource, namespace, needsSpec);
    const index = owners && getOrCompute(indexes, owners, () => new Map(owners.map((it) => [it.key, it])));
    return index?.get(`${namespace}/${name}`) ?? (index && isComplete ? undefined : "Unreadable");
  };
  const get: OwnerLookup["get"] = async (resource, { namespace, name }, uid) => {
    const found = await find(resource, namespace, name, false);
    // An object in a manifest that was never applied has no UID.
    return typeof found === "object" ? { ...found.live, uid: found.live.uid || uid } : found;
  };

  return {
    hasLists: true,
    ancestryOf: (object) => walkOwners(object, object.namespace, { resolve, get }),
    async replicasOf(pod: Pod): Promise<number | undefined> {
      const resource = scalableKindOf(pod);
      const found = resource && (await find(resource, pod.namespace, pod.controller?.name ?? "", true));
      return typeof found === "object" ? found.replicas : undefined;
    },
  };
}
