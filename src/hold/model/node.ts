/** Nodes and NodeClaims, reduced to the fields that the rules read. */
import * as z from "zod";
import { goDurationMs } from "../../api/duration.ts";
import type { Labels } from "../../api/selector.ts";
import { parseTime } from "../../api/source.ts";
import { conditionOf, conditions, metadata, text } from "./metadata.ts";
import { resourceList, type Resources } from "./resources.ts";

export const DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";
export const SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
export const CORDON_TAINT = "node.kubernetes.io/unschedulable";
export const NODE_POOL_LABEL = "karpenter.sh/nodepool";

/** Karpenter lets the drain before a reboot take at least this long. */
const MIN_REBOOT_GRACE_MS = 5000;

/** The labels that name a node's pool, under Karpenter and the managed services. The first that a node has counts. */
const POOL_LABELS = [
  NODE_POOL_LABEL,
  "eks.amazonaws.com/nodegroup",
  "cloud.google.com/gke-nodepool",
  "kubernetes.azure.com/agentpool",
  "alpha.eksctl.io/nodegroup-name",
  "kops.k8s.io/instancegroup",
  "doks.digitalocean.com/node-pool",
  "lke.linode.com/pool-id",
  "k8s.scaleway.com/pool-name",
  "worker.gardener.cloud/pool",
  "hypershift.openshift.io/nodePool",
  "agentpool",
];

export interface Node {
  name: string;
  labels: Labels;
  providerId?: string;
  isKarpenterNode: boolean;
  isClusterApiNode: boolean;
  /** The Node itself, not a pod on it, has Karpenter's do-not-disrupt annotation. */
  doNotDisrupt: boolean;
  scaleDownDisabled: boolean;
  /** The 33 of the kubelet's version v1.33.2. */
  kubeletMinor?: number;
  /** The Ready condition is True. A node without that condition is neither ready nor down. */
  isReady: boolean;
  /** Present while the Ready condition is False or Unknown. */
  down?: { sinceMs?: number };
  deletedMs?: number;
  /** When cluster-autoscaler tainted the node to delete it. */
  scaledDownMs?: number;
  /** Present while the node is cordoned. Only the taint records since when, and the taint can be missing. */
  cordon?: { sinceMs?: number };
  /** Present while cluster-autoscaler's taint says that it finds the node unneeded. */
  deletionCandidate?: { sinceMs?: number };
  allocatable: Resources;
  taints: Taint[];
  hasCsiDriver: boolean;
  attachedVolumes?: string[];
}

export interface Taint {
  key: string;
  value: string;
  effect: string;
}

export interface NodeClaim {
  name: string;
  nodeName?: string;
  providerId?: string;
  createdMs: number;
  deletedMs?: number;
  driftedMs?: number;
  /** The creation time plus `spec.expireAfter`. */
  expiresMs?: number;
  /** `spec.terminationGracePeriod`: how long Karpenter lets a drain take before it deletes pods by force. */
  graceMs?: number;
  /** When that grace period runs out. Karpenter records it once the drain has begun. */
  terminatesMs?: number;
  /** Karpenter has chosen the node for disruption, and set the condition DisruptionReason. */
  isChosen: boolean;
  chosenMs?: number;
  /** It was chosen because it is unhealthy, for Karpenter's node repair. */
  isChosenForRepair: boolean;
  /** Present while Karpenter reboots the node. It drains the node first, but neither cordons nor deletes it. */
  reboot?: { sinceMs: number; drainEndsMs?: number; isDrained: boolean };
  /** No pod has come or gone for the pool's `consolidateAfter`. It does not mean that Karpenter wants the node gone. */
  isConsolidatable: boolean;
  /** The node is drained, and Karpenter is waiting for its volumes to detach. */
  awaitsVolumes: boolean;
  isInstanceTerminating: boolean;
}

export interface NodeWithClaim {
  node: Node;
  claim?: NodeClaim;
}

const nodeSchema = z.object({
  metadata,
  spec: z
    .object({
      providerID: z.string().optional(),
      unschedulable: z.boolean().optional(),
      taints: z.array(z.object({ key: z.string(), value: text, effect: text, timeAdded: text })).nullish(),
    })
    .default({}),
  status: z
    .object({
      conditions,
      allocatable: resourceList.nullish(),
      volumesAttached: z.array(z.object({ name: z.string() })).nullish(),
      nodeInfo: z.object({ kubeletVersion: text }).nullish(),
    })
    .default({}),
});

const claimSchema = z.object({
  apiVersion: z.literal("karpenter.sh/v1", "must be karpenter.sh/v1, which Karpenter serves from 1.0").optional(),
  metadata,
  spec: z.object({ expireAfter: text, terminationGracePeriod: text }).default({}),
  status: z.object({ nodeName: z.string().optional(), providerID: z.string().optional(), conditions }).default({}),
});

export function toNode(object: unknown): Node {
  const { metadata, spec, status } = nodeSchema.parse(object);
  const { labels = {}, annotations = {}, finalizers = [] } = metadata;
  const taint = (key: string): NonNullable<typeof spec.taints>[number] | undefined =>
    spec.taints?.find((it) => it.key === key);
  const candidate = taint("DeletionCandidateOfClusterAutoscaler");
  const ready = conditionOf(status.conditions, "Ready");
  return {
    name: metadata.name,
    labels,
    providerId: spec.providerID,
    isKarpenterNode: finalizers.includes("karpenter.sh/termination") || NODE_POOL_LABEL in labels,
    isClusterApiNode: "cluster.x-k8s.io/machine" in annotations,
    doNotDisrupt: annotations[DO_NOT_DISRUPT] === "true",
    scaleDownDisabled: annotations[SCALE_DOWN_DISABLED] === "true",
    kubeletMinor: Number(/^v?1\.(\d+)/.exec(status.nodeInfo?.kubeletVersion ?? "")?.[1]) || undefined,
    isReady: ready?.status === "True",
    down: ready && ready.status !== "True" ? { sinceMs: parseTime(ready.lastTransitionTime) } : undefined,
    deletedMs: parseTime(metadata.deletionTimestamp),
    scaledDownMs: unixTimeMs(taint("ToBeDeletedByClusterAutoscaler")?.value),
    deletionCandidate: candidate && { sinceMs: unixTimeMs(candidate.value) },
    allocatable: status.allocatable ?? {},
    taints: spec.taints?.map(({ key, value, effect }) => ({ key, value: value ?? "", effect: effect ?? "" })) ?? [],
    hasCsiDriver: "csi.volume.kubernetes.io/nodeid" in annotations,
    cordon: spec.unschedulable ? { sinceMs: parseTime(taint(CORDON_TAINT)?.timeAdded) } : undefined,
    attachedVolumes: status.volumesAttached?.map(({ name }) => name),
  };
}

/** cluster-autoscaler dates its taints by their value, in Unix seconds. */
function unixTimeMs(value: string | null | undefined): number | undefined {
  return /^\d{1,11}$/.test(value ?? "") ? Number(value) * 1000 : undefined;
}

export function toNodeClaim(object: unknown): NodeClaim {
  const claim = claimSchema.parse(object);
  const { metadata, spec, status } = claim;
  const createdMs = parseTime(metadata.creationTimestamp);
  const is = (type: string, value: string): boolean => conditionOf(status.conditions, type)?.status === value;
  // `expireAfter: Never` does not parse as a duration, which leaves the expiry undefined.
  const lifeMs = goDurationMs(spec.expireAfter);
  const chosen = is("DisruptionReason", "True") ? conditionOf(status.conditions, "DisruptionReason") : undefined;
  return {
    name: metadata.name,
    nodeName: status.nodeName,
    providerId: status.providerID,
    createdMs: createdMs ?? 0,
    deletedMs: parseTime(metadata.deletionTimestamp),
    driftedMs: is("Drifted", "True")
      ? (parseTime(conditionOf(status.conditions, "Drifted")?.lastTransitionTime) ?? createdMs)
      : undefined,
    expiresMs: lifeMs === undefined || createdMs === undefined ? undefined : createdMs + lifeMs,
    graceMs: goDurationMs(spec.terminationGracePeriod),
    terminatesMs: parseTime(metadata.annotations?.["karpenter.sh/nodeclaim-termination-timestamp"]),
    isChosen: chosen !== undefined,
    chosenMs: parseTime(chosen?.lastTransitionTime),
    isChosenForRepair: chosen?.reason === "Unhealthy",
    reboot: rebootOf(claim),
    isConsolidatable: is("Consolidatable", "True"),
    awaitsVolumes: is("VolumesDetached", "Unknown"),
    isInstanceTerminating: is("InstanceTerminating", "True"),
  };
}

/** As in Karpenter's pkg/controllers/nodeclaim/reboot. The condition keeps the time of the request until the end. */
function rebootOf({ metadata, status }: z.output<typeof claimSchema>): NodeClaim["reboot"] {
  const rebooting = conditionOf(status.conditions, "Rebooting");
  if (rebooting?.status !== "True") return undefined;
  const sinceMs = parseTime(rebooting.lastTransitionTime) ?? parseTime(metadata.creationTimestamp) ?? 0;
  const graceMs = goDurationMs(metadata.annotations?.["karpenter.sh/reboot-termination-grace-period"]);
  return {
    sinceMs,
    drainEndsMs: graceMs === undefined ? undefined : sinceMs + Math.max(graceMs, MIN_REBOOT_GRACE_MS),
    isDrained: rebooting.reason === "RebootIssued",
  };
}

/** Karpenter disrupts a node, and counts it towards a NodePool budget, only once it has this label. */
export function isInitialized({ labels }: Node): boolean {
  return labels["karpenter.sh/initialized"] === "true";
}

export function poolOf({ labels }: Node): string | undefined {
  return POOL_LABELS.map((label) => labels[label]).find(Boolean);
}
