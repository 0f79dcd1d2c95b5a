/** The words for what a node is waiting for. They may name any tenant's objects, unless the `Reader` has a namespace. */
import { age } from "../../api/age.ts";
import { distinct } from "../../api/collections.ts";
import { formatTime } from "../../api/source.ts";
import { cutToBytes, printable, withoutColours } from "../../message/text.ts";
import type { Block } from "../assess/block.ts";
import { isDue } from "../assess/due.ts";
import type { AssessedNode } from "../assess/nodes.ts";
import { MOVING_MS, type ReachedLimit, type Roll } from "../assess/roll.ts";
import type { EvictionWait, RemovalWait, TurnWait, Wait } from "../assess/waits.ts";
import { isInitialized } from "../model/node.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";
import type { Remark } from "../model/remarks.ts";
import { MINIMUM_NOT_CHECKED } from "./idle.ts";
import { describeStay } from "./stays.ts";
import { listed, nameFor, NAMES_LISTED, nounFor, paragraphOf, plural, type Reader } from "./words.ts";

const QUOTE_BYTES = 1024;

export interface WaitWords {
  /** Completes the sentence "The node waits for …". */
  what: string;
  /** Further sentences, which say what to do. */
  detail: string;
}

export function waitMessage({ what, detail }: WaitWords): string {
  return paragraphOf([`The node waits for ${what}.`, detail]);
}

/** The source reads like `Warning FailedDraining on Node/node-1`. */
export function describeEvidence({ label, subject, message }: Remark): { source: string; message: string } {
  return { source: quoted(`${label} on ${subject}`), message: quoted(message) };
}

/** Untrusted text, as one bounded line that cannot drive a terminal. */
function quoted(text: string): string {
  return cutToBytes(printable(withoutColours(text)), QUOTE_BYTES);
}

export function describeWait(wait: Wait, reader: Reader): WaitWords {
  switch (wait.reason) {
    case "Holders":
      return { what: listed(holderNames(wait.blocks, reader), 5), detail: "" };
    case "NodeDown":
      return {
        what: "a kubelet that is not ready",
        detail:
          `It has not been Ready${wait.sinceMs === undefined ? "" : ` since ${formatTime(wait.sinceMs)}`}, so no kubelet ` +
          "confirms the end of its pods or frees its volumes. Bring the node back. Only if the machine is certainly off, " +
          "give it the taint node.kubernetes.io/out-of-service=nodeshutdown:NoExecute instead.",
      };
    case "Volumes":
      return {
        what: "volumes to detach",
        detail:
          `${wait.isKarpenterWaiting ? "Karpenter is" : "The tool that drained it may be"} waiting for ` +
          `${listed(wait.volumes, NAMES_LISTED) || "them"}. See kubectl get volumeattachments, and the logs of the CSI driver.`,
      };
    case "Instance":
      return {
        what: "the cloud provider to terminate the machine",
        detail: "If this lasts, look for termination protection or a lifecycle hook.",
      };
    case "PoolLimit":
      return {
        what: `room within the limits of NodePool ${wait.limit.pool}`,
        detail: `The pool cannot start a replacement, because it ${describeLimit(wait.limit)}. Raise spec.limits.${wait.limit.resource}.`,
      };
    case "Replacement":
      return {
        what: "a replacement",
        detail:
          "Karpenter has chosen it, and waits for a new node to start. If this lasts, see kubectl get nodeclaims.",
      };
    case "Protected":
      return {
        what: `the removal of the Node's annotation ${wait.annotation}`,
        detail: "Someone wants this node kept. Once they agree, remove the annotation.",
      };
    case "PoolBudget":
      return describePoolBudget(wait, reader);
    case "Karpenter":
      return { what: "Karpenter, which objects", detail: karpenterSays(wait.message, reader) };
    case "Eviction":
      return { what: "pods to be evicted or to stop", detail: describeEviction(wait, reader) };
    case "Turn":
    case "Unexplained":
      return describeTurn(wait, reader);
    case "PoolPolicy":
    case "ConsolidateAfter":
    case "Needed":
    case "Undecided":
      return describeStay(wait, reader);
    case "Removal":
      if (wait.due.isReboot) {
        return { what: "the end of its reboot", detail: "Karpenter has drained it for a reboot, and will keep it." };
      }
      return { what: "removal", detail: describeRemoval(wait, reader) };
  }
}

function describeRemoval({ due, awaitedPods, isStalled, webhooks }: RemovalWait, reader: Reader): string {
  const isCordoned = due.state === "Cordoned";
  const tool = due.drainedBy ?? (isCordoned ? "the upgrade or reboot tool that cordoned it, if any," : "that tool");
  return paragraphOf([
    "It has no pods left to evict.",
    `Whoever drained it has yet to ${isCordoned ? "remove or uncordon" : "remove"} it.`,
    awaitedPods.length > 0
      ? `Cluster API first waits for the finished ${namesOfObjects(awaitedPods, reader)} to be deleted.`
      : "",
    isStalled
      ? `${due.sinceMs === undefined ? "If it stays" : "After this long"}, ${tool} may be stuck: see its status and its logs before you touch the node.`
      : "",
    isStalled && webhooks.length > 0
      ? `It may still be retrying an eviction that the webhook ${listed(webhooks, NAMES_LISTED)} refuses, even of a pod that has since moved.`
      : "",
  ]);
}

function karpenterSays(message: string, { namespace }: Reader): string {
  return namespace ? "Its words can name any namespace, so -n leaves them out." : `Karpenter says: ${quoted(message)}`;
}

function describeTurn(wait: TurnWait, reader: Reader): WaitWords {
  const { reason, due, roll, expiresMs, refusal } = wait;
  const isUninitialized = roll !== undefined && !isInitialized(due.node);
  const findings = [
    isUninitialized
      ? "Karpenter replaces a node only once it is initialized, and this one is not: see its NodeClaim's conditions."
      : "",
    describeChecks(wait, reader),
    ...(roll ? describeFaults(roll) : []),
    expiresMs ? `It ${expiresMs > reader.nowMs ? "expires" : "expired"} at ${formatTime(expiresMs)}.` : "",
  ];
  if (due.state === "Underutilized") {
    const isKarpenter = due.underuse?.autoscaler === "karpenter";
    return {
      what: `${isKarpenter ? "Karpenter" : "cluster-autoscaler"} to come to it`,
      detail: paragraphOf([
        ...findings,
        "It could go, though perhaps not together with the other underused nodes.",
        !isKarpenter && due.underuse?.shownBy === "Packing" ? MINIMUM_NOT_CHECKED : "",
        refusal ? `Karpenter recently declined to consolidate it. ${karpenterSays(refusal, reader)}` : "",
      ]),
    };
  }
  if (reason === "Turn") return { what: roll ? "Karpenter to come to it" : "expiry", detail: paragraphOf(findings) };
  return {
    what: "something that we could not identify",
    detail: paragraphOf([
      `We see no node being replaced in the last ${age(MOVING_MS)}, and found no ${isUninitialized ? "holder" : "cause"} on this node.`,
      ...findings,
      "Look next at kubectl get nodeclaims, at the NodePool's conditions, and at Karpenter's logs.",
    ]),
  };
}

function describeChecks({ roll, unchecked, unjudgedPdbs }: TurnWait, reader: Reader): string {
  const checks: [what: string, wasSkipped: boolean][] = [
    ["its pods", false],
    ["their PDBs", unchecked.pdbs],
  ];
  if (roll) checks.push(["its NodePool's budgets", unchecked.pool], ["Karpenter's Events", unchecked.events]);
  const namesOf = (wasSkipped: boolean): string =>
    listed(
      checks.flatMap(([what, it]) => (it === wasSkipped ? what : [])),
      checks.length,
    );
  const withoutStatus = namesOfObjects(unjudgedPdbs, reader);
  return paragraphOf([
    `We checked ${namesOf(false)}${namesOf(true) && `, but ${namesOf(true)} were not checked`}.`,
    withoutStatus && `There is no status yet on the PDB ${withoutStatus}, which may hold it.`,
  ]);
}

function describeFaults({ unlaunched, exceeded }: Roll): string[] {
  const claims = unlaunched.map(({ name }) => name);
  const pools = exceeded.map((limit) => `NodePool ${limit.pool} ${describeLimit(limit)}`);
  return [
    claims.length > 0
      ? `Drift stops in every pool while a NodeClaim has no providerID, and ${listed(claims, NAMES_LISTED)} ` +
        `${claims.length > 1 ? "have" : "has"} not launched for over a minute.`
      : "",
    pools.length > 0
      ? `A pool that is above its limits can stop drift in all pools: ${listed(pools, NAMES_LISTED)}.`
      : "",
  ];
}

function describeLimit({ resource, limit, used }: ReachedLimit): string {
  return `has ${used} ${resource} against a limit of ${limit}`;
}

function describeEviction(wait: EvictionWait, reader: Reader): string {
  const { due, evictable, terminating, overdue, pinned, isStalled } = wait;
  const withClaim = overdue.filter(({ template }) => template.hasClaim);
  const volumes = listed(due.node.attachedVolumes ?? [], NAMES_LISTED);
  const counts = [
    evictable.length > 0 ? `${plural(evictable.length, "pod has", "pods have")} yet to be evicted` : "",
    terminating.length > 0 ? `${plural(terminating.length, "pod is", "pods are")} shutting down` : "",
  ];
  return paragraphOf([
    `${counts.filter(Boolean).join(", and ")}.`,
    due.isReboot ? "Karpenter is draining the node in order to reboot it." : "",
    pinned.length > 0
      ? `${namesOfObjects(pinned, reader)} started after the cordon without tolerating it, which only a pod that sets nodeName can. ` +
        "Each eviction brings such a pod back, until its owner removes nodeName from the pod template."
      : "",
    overdue.length > 0
      ? `The grace period of ${namesOfObjects(overdue, reader)} is over, so see the kubelet's logs.`
      : "",
    withClaim.length > 0
      ? `The kubelet may be unable to unmount the volumes of ${namesOfObjects(withClaim, reader)}${volumes && ` (the node has ${volumes})`}.`
      : "",
    isStalled ? describeStalledDrain(wait, reader) : "",
  ]);
}

function describeStalledDrain({ due, evictable, working, webhooks }: EvictionWait, reader: Reader): string {
  const withEmptyDir = evictable.filter(({ template }) => template.emptyDirs.length > 0);
  const bare = evictable.filter(({ controller }) => !controller);
  const machines = evictable.filter(({ controller }) => controller?.kind === "VirtualMachineInstance");
  // Only its owner knows what a pod can lose, so the command that we print has no flag that overrides kubectl's checks.
  const needsOwners = bare.length + withEmptyDir.length + working.length > 0;
  const isCordoned = due.state === "Cordoned";
  return paragraphOf([
    `${due.sinceMs === undefined ? "If they stay" : "After this long"}, the drain${due.drainedBy ? ` by ${due.drainedBy}` : ""} has stopped, was refused, or never began.`,
    webhooks.length > 0
      ? `The webhook ${listed(webhooks, NAMES_LISTED)} can refuse an eviction, also by being down. If the drain's error names it, ` +
        "have its owner act, or, only if its server has been uninstalled, delete its configuration."
      : "",
    machines.length > 0 ? `For ${namesOfObjects(machines, reader)}, migrate or stop the virtual machine.` : "",
    bare.length > 0
      ? `Without a controller, ${namesOfObjects(bare, reader)} may not come back, so kubectl drain needs --force.`
      : "",
    withEmptyDir.length > 0 && isCordoned
      ? `For ${namesOfObjects(withEmptyDir, reader)}, whose emptyDir data would be lost, kubectl drain needs --delete-emptydir-data.`
      : "",
    working.length > 0 ? `Let ${namesOfObjects(working, reader)} finish, since an eviction loses a job's work.` : "",
    isCordoned
      ? `To go on${needsOwners ? ", once those pods have finished or their owners have moved them" : ""}: kubectl drain ${due.node.name} --ignore-daemonsets.`
      : `See the logs of ${due.drainedBy ?? "the tool that is draining it"}.`,
    isCordoned && due.node.isClusterApiNode ? "If Cluster API is draining it, see its Machine's conditions." : "",
  ]);
}

function describePoolBudget(wait: Extract<Wait, { reason: "PoolBudget" }>, reader: Reader): WaitWords {
  const { pool, exhausted, disruption } = wait;
  const { budget, allowed, total, usedBy, untilMs, hasInvalidSchedule } = exhausted;
  const what = `the budget of NodePool ${pool}`;
  const setting = `nodes: ${budget.nodes}${budget.schedule ? `, schedule: ${budget.schedule}` : ""}`;
  if (hasInvalidSchedule) {
    return { what, detail: `Karpenter cannot read the schedule (${setting}), and allows nothing until that is fixed.` };
  }
  const until = untilMs === undefined ? "" : ` until ${formatTime(untilMs)}`;
  if (allowed === 0) {
    return {
      what: `${what}, which allows no ${disruption ? "consolidation" : "drift"}${until}`,
      detail: `That is set in the NodePool's spec.disruption.budgets (${setting}).`,
    };
  }

  // The nodes that have holders come first, since they are the ones that someone can act on.
  const isHeld = ({ blocks }: AssessedNode): number => Number(blocks.some(({ due }) => isDue(due)));
  const shown = usedBy.toSorted((a, b) => isHeld(b) - isHeld(a)).slice(0, NAMES_LISTED);
  const more = usedBy.length > NAMES_LISTED ? [`${usedBy.length - NAMES_LISTED} more`] : [];
  const first = usedBy.length > 1 ? "those go" : `${usedBy[0]?.node.name ?? ""} goes`;
  return {
    what: `${what}, used by ${[...shown.map((it) => describeBudgetUser(it, reader)), ...more].join("; ")}`,
    detail: `The budget allows ${allowed} of ${plural(total, "node")} at a time${until} (${setting}), so ${first} first.`,
  };
}

function describeBudgetUser({ node, blocks }: AssessedNode, reader: Reader): string {
  const holders = distinct(blocks.filter(({ due }) => isDue(due)).map(({ holder }) => nameFor(reader, holder))).sort();
  if (holders.length > 0) return `${node.name}, which ${listed(holders, 2)} ${holders.length > 1 ? "hold" : "holds"}`;
  return node.isReady ? node.name : `${node.name}, which is not Ready`;
}

function holderNames(blocks: readonly Block[], reader: Reader): string[] {
  return distinct(blocks.map(({ holder }) => `${nounFor(holder.kind)} ${nameFor(reader, holder)}`)).sort();
}

function namesOfObjects(objects: readonly (Pod | Pdb)[], reader: Reader): string {
  return listed(distinct(objects.map((it) => nameFor(reader, it))), NAMES_LISTED);
}
