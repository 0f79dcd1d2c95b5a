/** The pods on one node, listed when a source asks and kept only long enough for its twin. */
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { CLAIM_API_VERSION, POD } from "../api/kinds.ts";
import { metadataOf, pick, sizeOf, toLiveObject, type LiveObject } from "../api/live-object.ts";
import { isSubdomain } from "../api/names.ts";
import { labelKeysOf, type Policy } from "../api/policy.ts";
import type { Labels } from "../api/selector.ts";
import type { ObjectRef } from "../api/source.ts";
import type { Sender } from "../kube/client.ts";
import type { Discovery } from "../kube/discovery.ts";
import { ifNoSuchObject } from "../kube/errors.ts";
import { pages } from "../kube/list-watch.ts";
import type { Clock } from "../runtime/clock.ts";
import type { NodeSearch } from "./decide.ts";

export interface PodOnNode {
  namespace: string;
  name: string;
  /** Only those that a policy reads. */
  annotations: Labels;
  terminating?: boolean;
  live: LiveObject;
}

interface Listing {
  pods: Promise<PodOnNode[]>;
  listedAt: number;
  subjectKind: string;
  reason: string;
}

const claimSchema = z.object({ status: z.object({ nodeName: z.string().optional() }).optional() });

const TWIN_WINDOW_MS = 10_000;
const CACHE_BYTES = 8 * 1024 * 1024;

export class NodePods {
  readonly #client: Sender;
  readonly #discovery: Discovery;
  readonly #clock: Clock;
  readonly #listings = new LRUCache<string, Listing>({ maxSize: CACHE_BYTES, ttl: TWIN_WINDOW_MS, ttlAutopurge: true });
  /** A claim keeps its node for life, and may be gone before its last Event is read. */
  readonly #claims = new LRUCache<string, string>({ max: 10_000, ttl: 10 * 60_000 });

  constructor(client: Sender, discovery: Discovery, clock: Clock) {
    this.#client = client;
    this.#discovery = discovery;
    this.#clock = clock;
  }

  /** The pods, with what `policies` read of them. Nothing for a claim that has no node, or is gone, or whose CRD is. */
  async find(
    { source, seek }: NodeSearch,
    policies: readonly Policy[],
    since: number,
  ): Promise<PodOnNode[] | undefined> {
    const { subject, reason } = source;
    const node = subject.kind === "Node" ? subject.name : await this.#nodeOf(subject);
    if (!node) return undefined;

    // A bare name may be a finished pod's, or be shared with one.
    const selector = `spec.nodeName=${node}${seek === "all" ? ",status.phase!=Succeeded,status.phase!=Failed" : ""}`;
    const labels = labelKeysOf(policies, "selector");
    const annotations = [
      ...new Set(policies.flatMap(({ spec }) => Object.keys(spec.find.podsOnNode?.annotations ?? {}))),
    ];
    const key = JSON.stringify([selector, labels, annotations]);
    const earlier = this.#listings.get(key);
    const isTwin = earlier?.reason === reason && earlier.subjectKind !== subject.kind;
    if (earlier && (isTwin || earlier.listedAt >= since)) return earlier.pods;

    const listedAt = this.#clock.now();
    const listing = { pods: this.#list(selector, labels, annotations), listedAt, subjectKind: subject.kind, reason };
    this.#listings.set(key, listing, { size: key.length });
    try {
      const pods = await listing.pods;
      this.#listings.set(key, listing, {
        size: pods.reduce((size, { live }) => size + 300 + sizeOf(live), key.length),
      });
      return pods;
    } catch (error) {
      this.#listings.delete(key);
      throw error;
    }
  }

  async #list(fieldSelector: string, labels: string[], annotations: string[]): Promise<PodOnNode[]> {
    // Version 0 is answered from the API server's index by node. Otherwise, before 1.31, etcd reads every pod.
    const collection = { resource: POD, metadataOnly: true, query: { fieldSelector, resourceVersion: "0" } };
    const pods: PodOnNode[] = [];
    for await (const { items } of pages(this.#client, collection)) {
      for (const metadata of items.map(metadataOf)) {
        const { namespace = "", name } = metadata;
        const live = toLiveObject(POD.kind, metadata, labels);
        const terminating = Boolean(metadata.deletionTimestamp);
        pods.push({ namespace, name, annotations: pick(metadata.annotations, annotations), terminating, live });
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
