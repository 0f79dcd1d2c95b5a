/** The objects that explain a node's wait or a caution. Only the command reads them. */
import * as z from "zod";
import { metadata } from "./metadata.ts";
import type { NodePool } from "./node-pool.ts";
import type { EventRemark, Remark } from "./remarks.ts";
import { workloadKey } from "./workload.ts";

/** A field is absent if its objects were not read. The rules then do without them, and say what was not checked. */
export interface Context {
  pools?: NodePool[];
  events?: EventRemark[];
  /** The conditions and annotations of Nodes, NodeClaims and NodePools. */
  remarks?: Remark[];
  /** The names of the admission webhooks on `pods/eviction`. */
  webhooks?: string[];
  autoscalers?: Autoscaler[];
}

/** A HorizontalPodAutoscaler. */
export interface Autoscaler {
  namespace: string;
  name: string;
  /** The `workloadKey` of the workload that it scales. */
  workload: string;
  minReplicas: number;
}

const words = z.array(z.string()).default([]);
const webhookRule = z.object({ apiGroups: words, operations: words, resources: words });
const webhooksSchema = z.object({
  metadata,
  webhooks: z.array(z.object({ name: z.string(), rules: z.array(webhookRule).nullish() })).nullish(),
});

const autoscalerSchema = z.object({
  metadata,
  spec: z.object({
    minReplicas: z.number().default(1),
    scaleTargetRef: z.object({ kind: z.string(), name: z.string() }),
  }),
});

/** The names of the webhooks in one webhook configuration that intercept evictions. */
export function toEvictionWebhooks(object: unknown): string[] {
  const { metadata, webhooks } = webhooksSchema.parse(object);
  const covers = (listed: string[], word: string): boolean => listed.includes(word) || listed.includes("*");
  const seesEvictions = ({ apiGroups, operations, resources }: z.output<typeof webhookRule>): boolean =>
    covers(apiGroups, "") &&
    covers(operations, "CREATE") &&
    // In `resources`, a bare `*` does not cover subresources.
    resources.some((it) => /^(pods|\*)\/(eviction|\*)$/.test(it));
  return (webhooks ?? [])
    .filter(({ rules }) => rules?.some(seesEvictions))
    .map(({ name }) => (name.includes(metadata.name) ? name : `${name} (in ${metadata.name})`));
}

export function toAutoscaler(object: unknown): Autoscaler {
  const { metadata, spec } = autoscalerSchema.parse(object);
  const { namespace, name } = metadata;
  return { namespace, name, workload: workloadKey(spec.scaleTargetRef), minReplicas: spec.minReplicas };
}
