/** The workloads that own pods. */
import * as z from "zod";
import { BUILT_IN, type Resource } from "../../api/kinds.ts";
import type { Pod } from "./pod.ts";

/** The kinds of controller whose `spec.replicas` the disruption controller can always read. */
const SCALABLE = BUILT_IN.filter(({ kind }) => ["ReplicaSet", "StatefulSet", "ReplicationController"].includes(kind));

const scaleSchema = z.object({ spec: z.object({ replicas: z.number().default(1) }).prefault({}) });

/** `spec.replicas` of a Deployment, ReplicaSet, StatefulSet or ReplicationController. */
export function toReplicas(object: unknown): number {
  return scaleSchema.parse(object).spec.replicas;
}

/** The kind of a pod's controller, if that is one with a `spec.replicas`. */
export function scalableKindOf({ controller }: Pod): Resource | undefined {
  return SCALABLE.find(({ kind, apiVersion }) => kind === controller?.kind && apiVersion === controller.apiVersion);
}

/** The name of the Deployment behind a ReplicaSet's pod. */
export function deploymentOf(pod: Pod): string | undefined {
  return replicaSetOwnerOf(pod, "pod-template-hash");
}

/**
 * A key that a workload's pods share within their namespace, such as `Deployment/web`. It stays the same through a
 * rollout of a Deployment or an Argo Rollout, and needs no request to the API server.
 */
export function workloadKeyOf(pod: Pod): string {
  const deployment = deploymentOf(pod);
  const rollout = replicaSetOwnerOf(pod, "rollouts-pod-template-hash");
  if (rollout) return workloadKey({ kind: "Rollout", name: rollout });
  return workloadKey(deployment ? { kind: "Deployment", name: deployment } : (pod.controller ?? pod));
}

export function workloadKey({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}

/** A ReplicaSet is named `OWNER-HASH`, and its pods carry that hash in a label. */
function replicaSetOwnerOf({ controller, labels }: Pod, hashLabel: string): string | undefined {
  const suffix = `-${labels[hashLabel] ?? ""}`;
  return controller?.kind === "ReplicaSet" && controller.name.endsWith(suffix)
    ? controller.name.slice(0, -suffix.length)
    : undefined;
}
