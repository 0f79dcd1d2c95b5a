import type { V1SelfSubjectAccessReview } from "@kubernetes/client-node";
import { LRUCache } from "lru-cache";
import { groupOf } from "../api/kinds.ts";
import type { Wire } from "../api/wire.ts";
import type { Sender } from "./client.ts";
import type { ApiRequest, Endpoint, Verb } from "./request.ts";

type Review = Wire<V1SelfSubjectAccessReview>;

const REVIEW = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };

const RECHECK_DENIAL_MS = 5000;

/** Caches SelfSubjectAccessReviews. "Allowed" is kept until `invalidate` is called, and "denied" for a few seconds. */
export class Permissions {
  /** True if RBAC has denied a request that the cache says is allowed. `invalidate` resets it. */
  isStale = false;
  readonly #client: Sender;
  /** Caches results and not promises, so that a review that hangs blocks only its own caller. */
  readonly #answers = new LRUCache<string, boolean>({ max: 4096 });

  constructor(client: Sender) {
    this.#client = client;
  }

  /** Without `namespace`, checks for the permission in all namespaces. */
  async allows(verb: Verb, resource: Endpoint, namespace?: string): Promise<boolean> {
    const key = keyOf(verb, resource, namespace);
    const known = this.#answers.get(key);
    if (known !== undefined) return known;

    const resourceAttributes = { verb, group: groupOf(resource.apiVersion), resource: resource.plural, namespace };
    const body: Review = {
      apiVersion: REVIEW.apiVersion,
      kind: "SelfSubjectAccessReview",
      spec: { resourceAttributes },
    };
    const review = (await this.#client.send({ verb: "create", resource: REVIEW, body })) as Review;
    const allowed = review.status?.allowed === true;
    this.#answers.set(key, allowed, { ttl: allowed ? 0 : RECHECK_DENIAL_MS });
    return allowed;
  }

  noteDenial({ verb, resource, namespace }: ApiRequest): void {
    this.isStale ||= [namespace, undefined].some((scope) => this.#answers.get(keyOf(verb, resource, scope)));
  }

  invalidate(): void {
    this.#answers.clear();
    this.isStale = false;
  }
}

function keyOf(verb: Verb, { apiVersion, plural }: Endpoint, namespace = ""): string {
  return `${verb} ${plural}.${groupOf(apiVersion)} ${namespace}`;
}
