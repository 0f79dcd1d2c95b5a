/** The words for why an autoscaler keeps a node that is not due. */
import { age } from "../../api/age.ts";
import type { Stay } from "../assess/consolidation/stays.ts";
import type { Constraint, Doubt } from "../assess/consolidation/verdict.ts";
import type { WaitWords } from "./waits.ts";
import { nameFor, paragraphOf, type Reader } from "./words.ts";

const POLICIES = {
  Static: "has spec.replicas, so Karpenter never consolidates its nodes",
  Never: "has consolidateAfter: Never",
  WhenEmpty: "has consolidationPolicy: WhenEmpty, and this node is not empty",
};

const CONSTRAINTS: Record<Constraint, string> = {
  PodAffinity: "has pod affinity",
  TopologyKey: "has anti-affinity or a topology spread of a kind that we do not check",
  ResourceClaim: "has a resource claim",
  SpreadSibling: "has a topology spread over zones, and a sibling in its zone",
  LocalVolume: "has a volume claim, and the volume may be tied to this node",
  Unread: "has scheduling constraints that are invalid, or too large to check",
};

const RISKS = {
  ConsolidateAfter: "pods came or went there too recently",
  VolumeLimit: "it may be at its limit of attached volumes",
};

export function describeStay(stay: Stay, reader: Reader): WaitWords {
  switch (stay.reason) {
    case "PoolPolicy":
      return {
        what: `a change to the policy of NodePool ${stay.pool}`,
        detail: `The pool ${POLICIES[stay.policy]}.`,
      };
    case "ConsolidateAfter":
      return {
        what: `the consolidateAfter of NodePool ${stay.pool} to pass`,
        detail: `Karpenter has not marked it Consolidatable, which it does once no pod has come or gone for ${age(stay.consolidateAfterMs)}.`,
      };
    case "Needed":
      if (stay.cause === "HalfRequested") {
        return {
          what: "its requests to fall",
          detail: `At least half of its ${stay.resource} is requested, so by default cluster-autoscaler keeps it.`,
        };
      }
      return {
        what: "room on other nodes",
        detail: paragraphOf([
          `We found no room for pod ${nameFor(reader, stay.pod)}.`,
          stay.hasProtectedPods
            ? "Some of its pods are protected, so Karpenter has not looked for a cheaper node."
            : "",
        ]),
      };
    case "Undecided":
      return { what: "a decision that we cannot predict", detail: describeDoubt(stay, reader) };
  }
}

function describeDoubt(doubt: Doubt, reader: Reader): string {
  switch (doubt.cause) {
    case "NoNodeClaim":
      return "We could not read its NodeClaim.";
    case "NoNodePool":
      return "We could not read its NodePool.";
    case "Chosen":
      return "Karpenter has already chosen it.";
    case "PoolNotReady":
      return `NodePool ${doubt.pool} is not Ready. See its conditions.`;
    case "UnknownPolicy":
      return `NodePool ${doubt.pool} has consolidationPolicy: ${doubt.policy}, whose rules we do not apply.`;
    case "Constraint":
      return `Pod ${nameFor(reader, doubt.pod)} ${CONSTRAINTS[doubt.constraint]}.`;
    case "Destination":
      return `Pod ${nameFor(reader, doubt.pod)} needs the room on ${doubt.node}, but Karpenter may not use that node: ${RISKS[doubt.risk]}.`;
    case "Nominated":
      return `Pod ${nameFor(reader, doubt.pod)} is waiting for a node, and may be given this one.`;
    case "Stranded":
      return `Pod ${nameFor(reader, doubt.pod)} is on a draining node and fits nowhere else, which can stop all consolidation.`;
  }
}
