import { isObjectName } from "../../api/names.ts";
import type { Sender } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { ancestryOf, type Readers } from "../../targets/owners.ts";
import { scalableKindOf, toReplicas } from "../model/workload.ts";
import type { OwnerSource } from "../owner-reader.ts";

/** The operator reads owners one by one, through the cache that it also uses for their opt-outs. */
export function apiOwnerSource(readers: Readers, client: Sender): OwnerSource {
  return {
    ancestryOf: (pod) => ancestryOf(pod, pod.namespace, readers),
    async replicasOf(pod): Promise<number | undefined> {
      const [resource, name = ""] = [scalableKindOf(pod), pod.controller?.name];
      if (!resource || !isObjectName(name)) return undefined;
      try {
        return toReplicas(await client.send({ verb: "get", resource, namespace: pod.namespace, name }));
      } catch (error) {
        if (hasCode(error, 403, 404)) return undefined;
        throw error;
      }
    },
  };
}
