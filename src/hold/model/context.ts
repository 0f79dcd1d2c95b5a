/** The objects that explain a node's wait or a caution. None of them decides who holds a node. */
import * as z from "zod";
import { eventSchema, toSource } from "../../api/source.ts";
import { metadata } from "./metadata.ts";
import type { NodePool } from "./node-pool.ts";
import { workloadKey } from "./workload.ts";

/** A field is absent if its objects were not read. The rules then do without them, and say what was not checked. */
export interface Context {
  pools?: NodePool[];
  events?: KarpenterObjection[];
  /** The names of the admission webhooks on `pods/eviction`. */
  webhooks?: string[];
  autoscalers?: Autoscaler[];
}

/** A DisruptionBlocked Event whose cause is neither a pod nor a PDB. */
export interface KarpenterObjection {
  /** `Node/NAME` or `NodeClaim/NAME`. */
  subject: string;
  message: string;
  lastMs: number;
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

/** Karpenter's wordings for a blocking pod or PDB, in all versions. We skip these, since we work the holders out. */
const BLAMES_HOLDER =
  /^(?:Cannot disrupt \w+: )?(?:pod\b.* annotation|pdbs?\b.* prevents? pod evictions|.*multiple PDBs)/i;
const MESSAGE_LENGTH = 1024;

export function toKarpenterObjection(object: unknown, nowMs: number): KarpenterObjection | undefined {
  const event = eventSchema.safeParse(object).data;
  if (event?.reason !== "DisruptionBlocked") return undefined;
  const { subject, message, seen, ours } = toSource(event, nowMs);
  const start = message.slice(0, MESSAGE_LENGTH);
  if (ours || BLAMES_HOLDER.test(start)) return undefined;
  return { subject: `${subject.kind}/${subject.name}`, message: start, lastMs: seen.lastMs };
}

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
