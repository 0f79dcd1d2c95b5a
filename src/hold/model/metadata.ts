/** The parts that Nodes, Pods and PDBs have in common. A saved file can contain anything, so every object is parsed. */
import * as z from "zod";
import type { LiveObject } from "../../api/live-object.ts";

export const text = z.string().nullish();
export const count = z.number().default(0);
export const strings = z.record(z.string(), z.string()).optional();

const condition = z.object({ type: z.string(), status: z.string(), reason: text, lastTransitionTime: text });
export const conditions = z.array(condition).nullish();
type Condition = z.output<typeof condition>;

const ownerReference = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
});

export const metadata = z.object({
  name: z.string(),
  namespace: z.string().default("default"),
  uid: z.string().optional(),
  generation: count,
  creationTimestamp: text,
  deletionTimestamp: text,
  deletionGracePeriodSeconds: z.number().nullish(),
  labels: strings,
  annotations: strings,
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(ownerReference).optional(),
});

/** What Pods and PDBs, the two kinds that can hold a node, have in common. */
export interface TenantObject extends LiveObject {
  namespace: string;
  name: string;
}

export function conditionOf(all: readonly Condition[] | null | undefined, type: string): Condition | undefined {
  return all?.find((it) => it.type === type);
}
