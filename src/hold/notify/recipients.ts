/** Who hears of which blocks: each holder, and the top owner of each pod concerned. */
import { getOrCompute } from "../../api/collections.ts";
import { PDB, POD } from "../../api/kinds.ts";
import { eventUidOf, type LiveObject, type OwnerRef } from "../../api/live-object.ts";
import type { HoldPolicy } from "../../api/policy.ts";
import { targetKey } from "../../events/hold-events.ts";
import { optOutOf, refusalOf, type Recipient } from "../../targets/selection.ts";
import type { Block } from "../assess/block.ts";
import { isCustomResource } from "../../api/marks.ts";
import { isDue } from "../assess/due.ts";
import { workloadKeyOf } from "../model/workload.ts";
import type { TimedBlock } from "./clocks.ts";

export interface HoldRecipient extends Recipient {
  blocks: TimedBlock[];
  /** Blocks that it must not hear of now, because of the policy, an opt-out or our own doubt. They have not ended. */
  suppressed: Block[];
}

/** The result is keyed by `targetKey`. `doubtful` are blocks that nobody is to be told of yet. */
export function recipientsOf(
  policy: HoldPolicy,
  blocks: readonly TimedBlock[],
  doubtful: readonly Block[],
): Map<string, HoldRecipient> {
  const byUid = new Map<string, HoldRecipient>();
  const add = (
    { target, live }: Omit<Recipient, "isOwner">,
    isOwner: boolean,
    block: TimedBlock,
    hears: boolean,
  ): void => {
    const recipient = getOrCompute(byUid, live.uid, () => ({ target, live, isOwner, blocks: [], suppressed: [] }));
    // A pod can be both a holder and the owner of other holders, as a Spark driver is.
    recipient.isOwner ||= isOwner;
    (hears ? recipient.blocks : recipient.suppressed).push(block);
  };

  for (const [index, block] of [...blocks, ...doubtful].entries()) {
    const { holder, pod, tenant } = block;
    const { kind, namespace, name } = holder;
    const resource = kind === "Pod" ? POD : PDB;
    const mayTell = index < blocks.length && policy.kinds.some((it) => it.resource === resource);
    const { owner: mode } = policy.spec.target;
    const ancestry = tenant.cluster.ancestryOf(pod);

    // The holder's own selectors and opt-out are checked just before the write, so that a refusal gets an outcome.
    const target = { apiVersion: resource.apiVersion, kind, namespace, name };
    add({ target, live: holder }, false, block, mayTell && !(mode === "Only" && mayHaveOwner(block)));
    if ((mode === "None" && !isPodOnIdleNode(block)) || !ancestry?.top) continue;
    // The owner hears only if the policy selects the holder, and neither the holder nor the pod has opted out.
    const reason = isDue(block.due) ? "HoldingNode" : "WouldHoldNode";
    const refusal = refusalOf(policy, { object: holder, reason }) ?? optOutOf("pod", pod, reason);
    add(ancestry.top, true, block, mayTell && !refusal);
  }
  return new Map(Array.from(byUid.values(), (it) => [recipientKey(it.target.name, it.live), it]));
}

/**
 * For a block on an Underutilized node, whether this recipient is the one that gets an Event for it: the PDB, or else the
 * pod's top owner, whatever `target.owner` says. The others hear of it only in place of a false `HoldEnded`.
 */
export function isFirstToHear(policy: HoldPolicy, { live }: HoldRecipient, block: Block): boolean {
  if (block.holder.kind !== "Pod" && policy.spec.target.owner !== "Only") return live.uid === block.holder.uid;
  return live.uid !== block.holder.uid || !mayHaveOwner(block);
}

function isPodOnIdleNode({ holder, due }: Block): boolean {
  return holder.kind === "Pod" && due.state === "Underutilized";
}

function mayHaveOwner({ pod, tenant }: Block): boolean {
  const ancestry = tenant.cluster.ancestryOf(pod);
  return pod.controller !== undefined && (!ancestry || ancestry.top !== undefined);
}

export function recipientKey(name: string, live: LiveObject): string {
  return targetKey({ name, uid: eventUidOf(live) });
}

/**
 * Returns a test for an object that was told as an owner, and is not the top owner of any of these blocks' pods now.
 * It may still own one, if we cannot see the whole chain of owners. `workloads` are those that it was told of, if known.
 */
export function mayStillOwn(blocks: readonly Block[]): (owner: OwnerRef, workloads?: readonly string[]) => boolean {
  /** The UIDs of intermediate owners, which we may have notified at a time when we could not read above them. */
  const intermediate = new Set<string>();
  /** The kinds above which we cannot read, and the workloads under those. */
  const blindSpots = new Map<string, Pick<OwnerRef, "apiVersion" | "kind">>();
  const unresolvedWorkloads = new Set<string>();
  for (const { pod, tenant } of blocks) {
    if (!pod.controller) continue;
    const ancestry = tenant.cluster.ancestryOf(pod);
    for (const uid of ancestry?.between.map(({ live }) => live.uid) ?? [pod.controller.uid]) intermediate.add(uid);
    // An owner can look missing only because its API is unavailable for a moment. Pods are always available.
    if (ancestry?.missing && ancestry.missing.kind !== "Pod") intermediate.add(ancestry.missing.uid);
    const blindSpot = ancestry ? ancestry.top?.unreadable && ancestry.top.target : pod.controller;
    if (!blindSpot) continue;
    blindSpots.set(blindSpot.kind, blindSpot);
    unresolvedWorkloads.add(workloadKeyOf(pod));
  }

  return (owner, workloads) => {
    if (intermediate.has(owner.uid)) return true;
    if (owner.kind === "Pod") return false;
    if (workloads) return workloads.some((workload) => unresolvedWorkloads.has(workload));
    // Nothing owns its own kind, and Kubernetes' own workloads do not own custom resources.
    return [...blindSpots.values()].some(
      (below) => owner.kind !== below.kind && (isCustomResource(owner) || !isCustomResource(below)),
    );
  };
}
