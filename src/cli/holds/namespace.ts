/** Looks up the namespace of `-n`, because a misspelt one has no holds and would pass for an all-clear. */
import { NAMESPACE } from "../../api/kinds.ts";
import { metadataOf } from "../../api/live-object.ts";
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { pages } from "../../kube/list-watch.ts";
import { UsageError } from "../errors.ts";
import type { Snapshot } from "./question.ts";

export const NO_LABELS = "You cannot read namespaces, so -L shows nothing.";

/** Returns the namespace's labels by its name, or undefined if we may not read it. Throws if it does not exist. */
export async function readNamespace(client: Client, name: string): Promise<Snapshot["namespaceLabels"] | undefined> {
  const request = { resource: NAMESPACE, metadataOnly: true };
  const get = (): Promise<unknown> => client.send({ ...request, verb: "get", name });
  const list = async (): Promise<unknown> => {
    for await (const { items } of pages(client, { ...request, query: { fieldSelector: `metadata.name=${name}` } })) {
      const [found] = items;
      if (found) return found;
    }
    return undefined;
  };

  // A tenant may have only the right to get their own namespace, and a reader of the cluster only the right to list.
  for (const read of [get, list]) {
    try {
      const found = await read();
      if (found) return new Map([[name, metadataOf(found).labels]]);
    } catch (error) {
      if (hasCode(error, 403)) continue;
      if (!hasCode(error, 404)) throw error;
    }
    throw new UsageError(`There is no namespace ${name}`);
  }
  return undefined;
}
