/** The parts that Nodes, Pods and PDBs have in common. A saved file can contain anything, so every object is parsed. */
import * as z from "zod";
import { groupOf } from "../../api/kinds.ts";
import type { LiveObject, OwnerRef } from "../../api/live-object.ts";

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

/** A tool that applies an object from Git or a chart, and therefore undoes any edit that is made in the cluster. */
export type Deployer = "Argo CD" | "Flux" | "Helm";

/** What Pods and PDBs, the two kinds that can hold a node, have in common. */
export interface TenantObject extends LiveObject {
  namespace: string;
  name: string;
  deployer?: Deployer;
}

export function deployerOf(object: z.output<typeof metadata>): Deployer | undefined {
  const { namespace, name, labels = {}, annotations = {} } = object;
  // Controllers copy this annotation onto the objects that they create, so it counts only if it names this object.
  const isTracked = annotations["argocd.argoproj.io/tracking-id"]?.endsWith(`:${namespace}/${name}`) ?? false;
  if (isTracked || "argocd.argoproj.io/instance" in labels) return "Argo CD";
  if ("kustomize.toolkit.fluxcd.io/name" in labels || "helm.toolkit.fluxcd.io/name" in labels) return "Flux";
  return "meta.helm.sh/release-name" in annotations ? "Helm" : undefined;
}

/** Whether a reference is to a custom resource, as opposed to one of Kubernetes' own workloads or a PDB. */
export function isCustomResource({ apiVersion }: Pick<OwnerRef, "apiVersion">): boolean {
  return !["", "apps", "batch", "policy"].includes(groupOf(apiVersion));
}

export function conditionOf(all: readonly Condition[] | null | undefined, type: string): Condition | undefined {
  return all?.find((it) => it.type === type);
}
