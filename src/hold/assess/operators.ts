/**
 * The operators whose PDBs we recognise, and how each behaves in a drain, as read in that operator's source. What to
 * tell their users is in advice/operators.ts.
 */
import { groupOf } from "../../api/kinds.ts";
import type { OwnerRef } from "../../api/live-object.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";
import type { Block } from "./block.ts";
import { isSchedulable } from "./due.ts";
import type { Tenant } from "./tenant.ts";

type OwnerKind = Pick<OwnerRef, "apiVersion" | "kind">;

interface KnownOperator {
  manages: (object: Pod | Pdb, owners: readonly OwnerKind[]) => boolean;
  /** A PDB "steps aside" if its operator moves the pod, or lifts the PDB, by itself once a drain has begun. */
  stepsAside?: (block: Block, pdb: Pdb) => boolean;
  /** Karpenter's taint is enough to make the PDB step aside. The other operators need a cordon or an eviction. */
  reactsToKarpenterTaint?: boolean;
}

/** The labels that give a Postgres pod's cluster, and its role in that cluster. */
export interface PostgresLabels {
  cluster: string;
  role: string;
}

export const CNPG_LABELS: PostgresLabels = { cluster: "cnpg.io/cluster", role: "cnpg.io/instanceRole" };
export const SPILO_LABELS: PostgresLabels = { cluster: "cluster-name", role: "spilo-role" };

const OPERATORS = {
  cloudNativePg: {
    manages: (_, owners) =>
      owners.some((it) => it.kind === "Cluster" && groupOf(it.apiVersion) === "postgresql.cnpg.io"),
    stepsAside: (block, pdb) => guardsCnpgPrimary(pdb) && canSwitchOver(block, CNPG_LABELS),
    reactsToKarpenterTaint: true,
  },
  zalando: {
    manages: (it) =>
      podLabelOf(it, "cluster-name") !== undefined &&
      (podLabelOf(it, "application") === "spilo" || podLabelOf(it, "spilo-role") === "master"),
    stepsAside: (_, pdb) => podLabelOf(pdb, "spilo-role") === "master",
  },
  strimzi: {
    manages: ({ labels }) => labels["app.kubernetes.io/managed-by"] === "strimzi-cluster-operator",
  },
  eck: {
    manages: (_, owners) => owners.some((it) => groupOf(it.apiVersion) === "elasticsearch.k8s.elastic.co"),
  },
  rook: {
    manages: ({ name }, owners) => owners.some((it) => it.kind === "CephCluster") || name.startsWith("rook-ceph-"),
  },
  longhornInstanceManager: {
    manages: (it) => podLabelOf(it, "longhorn.io/component") === "instance-manager",
    stepsAside: () => true,
  },
  longhornCsi: {
    manages: (it) =>
      it.namespace.includes("longhorn") &&
      /^csi-(attacher|provisioner)$/.test(it.name) &&
      podLabelOf(it, "app") === it.name,
  },
  kubeVirtMachine: {
    manages: (_, owners) => owners.some((it) => it.kind === "VirtualMachineInstance"),
    stepsAside: () => true,
  },
  kubeVirtComponent: {
    manages: ({ labels }) => labels["app.kubernetes.io/managed-by"] === "virt-operator",
  },
} satisfies Record<string, KnownOperator>;

export type OperatorId = keyof typeof OPERATORS;
const OPERATOR_IDS = Object.keys(OPERATORS) as OperatorId[];

/** `owners` are those at every level, if they have been read. */
export function knownOperatorOf(object: Pod | Pdb, owners?: readonly OwnerKind[]): OperatorId | undefined {
  const known = owners ?? [object.controller, object.marks?.otherOwner].filter((it) => it !== undefined);
  return OPERATOR_IDS.find((id) => OPERATORS[id].manages(object, known));
}

/** Whether a PDB that refuses evictions today will be out of the way when the node's drain comes. */
export function willStepAside(block: Block): boolean {
  const { due, holder, cause } = block;
  if (holder.kind === "Pod" || cause === "BudgetsOverlap") return false;
  const willBeCordoned = due.state === "NotDue" && due.drainer.cordonsFirst;
  // At an expiry, and in a drift with a terminationGracePeriod, Karpenter taints the node although a PDB refuses.
  const willBeTainted = due.state === "Expiring" || (due.state === "NotDue" && due.claim?.graceMs !== undefined);
  const id = willBeCordoned || willBeTainted ? knownOperatorOf(holder) : undefined;
  if (!id) return false;
  const { stepsAside, reactsToKarpenterTaint = false }: KnownOperator = OPERATORS[id];
  return (willBeCordoned || reactsToKarpenterTaint) && stepsAside?.(block, holder) === true;
}

/** Whether the pod runs to completion. Some operators' pods have `restartPolicy: Never` and yet run for ever. */
export function canFinish(pod: Pod, tenant: Tenant): boolean {
  if (pod.template.neverFinishes) return false;
  return pod.controller?.kind === "Job" || !tenant.ownershipOf(pod).operator;
}

/** The value that a pod has for this label, or that a PDB's selector requires. */
export function podLabelOf(object: Pod | Pdb, label: string): string | undefined {
  return (object.kind === "Pod" ? object.labels : object.selector.matchLabels)?.[label];
}

/** The PDB's name is only a last resort, because the name of a CloudNativePG Cluster can itself end in `-primary`. */
export function guardsCnpgPrimary(pdb: Pdb): boolean {
  const role = podLabelOf(pdb, CNPG_LABELS.role) ?? podLabelOf(pdb, "role");
  return role ? role === "primary" : pdb.name.endsWith("-primary");
}

/** The replicas in the Postgres cluster of the blocked pod. */
export function postgresReplicasOf({ pod, tenant }: Block, { cluster, role }: PostgresLabels): Pod[] {
  return tenant.podsLabelled(cluster, pod.labels[cluster]).filter(({ labels }) => labels[role] === "replica");
}

/** Whether a replica could take over from the blocked pod: it is ready, and on another node that is staying. */
export function canSwitchOver(block: Block, labels: PostgresLabels): boolean {
  const { cluster } = block.tenant;
  return postgresReplicasOf(block, labels).some(({ unready, nodeName }) => {
    const node = cluster.nodes.get(nodeName);
    return !unready && nodeName !== block.pod.nodeName && node && isSchedulable(node, cluster.claimOf(node));
  });
}
