/**
 * What to tell the user of an operator whose PDB holds a node. Such a PDB guards a quorum or the last copy of some data.
 * An edit to it is either reverted by the operator or puts the data at risk, so no advice here suggests one.
 */
import { byName } from "../../api/collections.ts";
import type { Block } from "../assess/block.ts";
import { isTransitioning } from "../assess/coverage.ts";
import {
  canSwitchOver,
  CNPG_LABELS,
  guardsCnpgPrimary,
  knownOperatorOf,
  postgresReplicasOf,
  podLabelOf,
  SPILO_LABELS,
  type OperatorId,
  type PostgresLabels,
} from "../assess/operators.ts";
import type { Pdb } from "../model/pdb.ts";
import { hasToGo } from "./pods.ts";
import { unreadyReasonOf } from "./unready-pods.ts";
import type { Topic } from "./words.ts";

export interface OperatorAdvice {
  name: string;
  /** Undefined if we know no more than to make the change in the owner. */
  cure: (topic: Topic, pdb: Pdb) => string | undefined;
  /** For a PDB that steps aside: what the operator does during a drain. The words follow the operator's name. */
  inDrain?: (block: Block) => string;
}

export const OPERATOR_ADVICE: Record<OperatorId, OperatorAdvice> = {
  cloudNativePg: {
    name: "CloudNativePG",
    inDrain: () => "switches over to a replica when the node is cordoned, if every instance is ready",
    cure(topic, pdb): string {
      if (!guardsCnpgPrimary(pdb))
        return "It lets one replica go at a time, once the Cluster's other instances are ready.";
      return canSwitchOver(topic.lead, CNPG_LABELS)
        ? `Switch over to a replica, with kubectl cnpg promote.${unlessCordoned(topic, "Cordoning the node does that too.")}`
        : withoutReplica(
            topic,
            CNPG_LABELS,
            "the Cluster's instances, or set its enablePDB: false and accept the downtime",
          );
    },
  },
  zalando: {
    name: "Zalando Postgres",
    inDrain: (block) =>
      canSwitchOver(block, SPILO_LABELS)
        ? "switches over to a replica when the node is cordoned, within its maintenance window"
        : "restarts the lone master when the node is cordoned, which is downtime",
    cure(topic, pdb): string {
      if (podLabelOf(pdb, "critical-operation")) return "Wait for the cluster's bootstrap or major upgrade to end.";
      return canSwitchOver(topic.lead, SPILO_LABELS)
        ? `Switch over to a replica, with patronictl switchover.${unlessCordoned(topic, "Cordoning the node does that too, within the cluster's maintenance window.")}`
        : withoutReplica(topic, SPILO_LABELS, "the postgresql resource's numberOfInstances, and then switch over");
    },
  },
  strimzi: {
    name: "Strimzi",
    cure({ lead: { pod, due } }): string | undefined {
      // Strimzi's manual rolling update does not apply to its Deployments, such as the Kafka Bridge.
      if (pod.controller?.kind === "ReplicaSet") return undefined;
      return (
        `Once every pod is ready${due.node.cordon ? "" : " and the node is cordoned"}, have Strimzi move the pod, ` +
        'with its Drain Cleaner or the annotation strimzi.io/manual-rolling-update: "true" on the pod.'
      );
    },
  },
  eck: {
    name: "ECK",
    // With two master-eligible nodes ECK allows an eviction, but the quorum needs both. So we advise three.
    cure: () =>
      "Bring the Elasticsearch cluster back to green. If the data or ingest role has only one node, add a second; " +
      "if the master role has only one, make it three.",
  },
  rook: {
    name: "Rook",
    cure: () =>
      "Bring back any Ceph daemon that is down, and wait for Ceph to recover, one failure domain at a time; see ceph status.",
  },
  longhornInstanceManager: {
    name: "Longhorn",
    inDrain: () =>
      "lifts it in a drain, once the node's volumes are detached and it holds no last healthy replica, which we cannot see",
    // We name this value of node-drain-policy because some of the others let the last replica go with the node.
    cure: (topic) =>
      "Let the node's volumes detach, and move their replicas off the node, as Longhorn's node-drain-policy " +
      `block-for-eviction-if-contains-last-replica does.${unlessCordoned(topic, "Longhorn acts only once the node is cordoned and drained.")}`,
  },
  longhornCsi: {
    name: "Longhorn",
    cure: () => "Make sure that another replica of this CSI component is ready on another node.",
  },
  kubeVirtMachine: {
    name: "KubeVirt",
    inDrain: () => "migrates the virtual machine on an eviction, if it can migrate, which we cannot see",
    cure(topic): string {
      if (!hasToGo(topic)) return "If the virtual machine can be live-migrated, migrate it.";
      return `Migrate or stop the virtual machine.${topic.lead.due.drainer.attemptsEviction ? "" : " Draining the node starts a migration."}`;
    },
  },
  kubeVirtComponent: {
    name: "KubeVirt",
    cure: () => "Make sure that every replica of this KubeVirt component is ready, and that some run on other nodes.",
  },
};

/** Undefined unless an operator that we know manages the PDB. */
export function operatorOf(pdb: Pdb): OperatorAdvice | undefined {
  const id = knownOperatorOf(pdb);
  return id && OPERATOR_ADVICE[id];
}

/** Says why no Postgres replica can take over, and what to do. `howToAdd` names the field that adds a replica. */
function withoutReplica({ lead, name }: Topic, labels: PostgresLabels, howToAdd: string): string {
  const replicas = postgresReplicasOf(lead, labels).sort(byName);
  const [replica] = replicas;
  if (!replica) return `No replica is ready on another node. Raise ${howToAdd}.`;
  const starting = replicas.find((pod) => pod.unready && isTransitioning(pod, lead.tenant.nowMs));
  if (starting) return `The replica ${name(starting.name)} is not ready yet: look again in two minutes.`;
  return replica.unready
    ? `The replica ${name(replica.name)} is not ready (${unreadyReasonOf(replica, lead.tenant.nowMs)}): repair it first. Failing that, raise ${howToAdd}.`
    : `The replica ${name(replica.name)} is on this node or on a cordoned one: move it to a node that stays. Failing that, raise ${howToAdd}.`;
}

/** These operators react to a cordon, and Karpenter never cordons a node, so the user may have to. */
function unlessCordoned({ lead }: Topic, sentence: string): string {
  return lead.due.node.cordon ? "" : ` ${sentence}`;
}
