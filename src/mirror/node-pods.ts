/** Lists the pods on a node, for `find.podsOnNode` and for pod names that come without a namespace. */
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { distinct } from "../api/collections.ts";
import { CLAIM_API_VERSION, POD } from "../api/kinds.ts";
import { metadataOf, pick, toLiveObject, type LiveObject } from "../api/live-object.ts";
import { isSubdomain } from "../api/names.ts";
import { labelKeysOf, type MirrorPolicy } from "../api/policy.ts";
import type { Labels } from "../api/selector.ts";
import type { ObjectRef } from "../api/source.ts";
import type { Sender } from "../kube/client.ts";
import type { Discovery } from "../kube/discovery.ts";
import { ifNoSuchObject } from "../kube/errors.ts";
import { pages } from "../kube/list-watch.ts";
import type { NodeSearch } from "./decide.ts";

export interface PodOnNode {
  namespace: string;
  name: string;
  /** Only the annotations that some policy selects on. */
  annotations: Labels;
  /** Those of the resources that some policy selects on which the pod requests. */
  resources?: string[];
  terminating?: boolean;
  live: LiveObject;
}

const claimSchema = z.object({ status: z.object({ nodeName: z.string().optional() }).optional() });

interface Container {
  resources?: { requests?: Labels };
}

interface PodSpec extends Container {
  containers?: Container[];
  initContainers?: Container[];
}

/** A `*` at the end of `wanted` stands for any ending, because each way of partitioning a GPU has its own name. */
function requests(pod: unknown, wanted: string): boolean {
  const isWanted = (name: string): boolean =>
    wanted.endsWith("*") ? name.startsWith(wanted.slice(0, -1)) : name === wanted;
  const { spec } = pod as { spec: PodSpec };
  // The API server copies a limit to a missing request, so limits need not be read.
  return [spec, ...(spec.containers ?? []), ...(spec.initContainers ?? [])]
    .flatMap(({ resources }) => Object.entries(resources?.requests ?? {}))
    .some(([name, quantity]) => isWanted(name) && Number.parseFloat(quantity) > 0);
}

export class NodePods {
  readonly #client: Sender;
  readonly #discovery: Discovery;
  /**
   * Node names by NodeClaim. A NodeClaim never changes its node, and may be deleted before we process its last Event.
   */
  readonly #claims = new LRUCache<string, string>({ max: 10_000, ttl: 10 * 60_000 });

  constructor(client: Sender, discovery: Discovery) {
    this.#client = client;
    this.#discovery = discovery;
  }

  /**
   * Returns the pods, with the labels, annotations and resources that `policies` use. Returns undefined for a NodeClaim that has
   * no node or no longer exists.
   */
  async find(
    { source: { subject }, seek }: NodeSearch,
    policies: readonly MirrorPolicy[],
  ): Promise<PodOnNode[] | undefined> {
    const node = subject.kind === "Node" ? subject.name : await this.#nodeOf(subject);
    if (!node) return undefined;

    // A search by name includes finished pods, because the message may mean one of them and not a running pod of the
    // same name.
    const fieldSelector = `spec.nodeName=${node}${seek === "all" ? ",status.phase!=Succeeded,status.phase!=Failed" : ""}`;
    const labels = labelKeysOf(policies, "selector");
    const annotations = policies.flatMap(({ spec }) => Object.keys(spec.find.podsOnNode?.annotations ?? {}));
    const resources = distinct(policies.flatMap(({ spec }) => spec.find.podsOnNode?.resources ?? []));
    const metadataOnly = resources.length === 0;
    // With resourceVersion 0 the API server answers from its watch cache, which is indexed by node. Without it,
    // Kubernetes before 1.31 reads every pod from etcd.
    const collection = { resource: POD, metadataOnly, query: { fieldSelector, resourceVersion: "0" } };
    const pods: PodOnNode[] = [];
    for await (const { items } of pages(this.#client, collection)) {
      for (const pod of items) {
        const metadata = metadataOf(pod);
        const { namespace = "", name } = metadata;
        const live = toLiveObject(POD.kind, metadata, labels);
        const terminating = Boolean(metadata.deletionTimestamp);
        pods.push({
          namespace,
          name,
          annotations: pick(metadata.annotations, annotations),
          resources: resources.filter((resource) => requests(pod, resource)),
          terminating,
          live,
        });
      }
    }
    return pods;
  }

  async #nodeOf({ kind, name, uid }: ObjectRef): Promise<string | undefined> {
    const key = `${kind}/${name}/${uid.slice(0, 64)}`;
    const remembered = this.#claims.get(key);
    if (remembered) return remembered;

    const resource = await this.#discovery.resolve(CLAIM_API_VERSION, kind);
    const claim = resource && (await this.#client.send({ verb: "get", resource, name }).catch(ifNoSuchObject));
    const node = claimSchema.safeParse(claim).data?.status?.nodeName;
    if (!node || !isSubdomain(node)) return undefined;
    this.#claims.set(key, node);
    return node;
  }
}
