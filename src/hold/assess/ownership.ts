/**
 * Whose object is it? The answer changes every cure. No table can list every operator, so any sign of one makes an
 * object "managed", and advice to change or end an object is given only where there is no such sign.
 */
import type { LiveObject, OwnerRef } from "../../api/live-object.ts";
import { isCustomResource, type Deployer, type Marks } from "../../api/marks.ts";
import { ownedPartOf, type ClusterView } from "../model/cluster.ts";
import type { Pdb } from "../model/pdb.ts";
import type { Pod } from "../model/pod.ts";
import { knownOperatorOf, type OperatorId } from "./operators.ts";
import type { Tenant } from "./tenant.ts";

export interface KnownOwner extends Omit<OwnerRef, "uid"> {
  marks?: Marks;
  /** False if we know the owner only from a reference to it, so that it may have marks or an owner of its own. */
  isRead: boolean;
}

export interface Ownership {
  /** The highest owner that we know of, which is the place for any change. */
  top?: KnownOwner;
  isManaged: boolean;
  /** The operator, if it is one that we know. */
  operator?: OperatorId;
  /** The kind of the highest custom resource among the owners. */
  customKind?: string;
  /** The operator or controller that the label `app.kubernetes.io/managed-by` names, on the object or an owner. */
  labelledManager?: string;
  isAddOn: boolean;
  deployer?: Deployer;
  /** Reading the owners failed, so the object may be managed although we see no sign of it. */
  isInDoubt: boolean;
}

/** Use `tenant.ownershipOf`, which remembers the result. */
export function ownershipOf(object: Pod | Pdb, tenant: Tenant): Ownership {
  const owners = ownersOf(object, tenant.cluster);
  const top = owners.at(-1);
  const marks = [object, ...owners].flatMap((it) => it.marks ?? []);
  // Some operators leave no mark on their pods, and show only in the PDB that they make for them.
  const pdbs = object.kind === "Pod" ? tenant.pdbsOf(object) : [];
  const operator = knownOperatorOf(object, owners) ?? pdbs.map((pdb) => knownOperatorOf(pdb)).find(Boolean);
  const customKind = owners.findLast(isCustomResource)?.kind;
  const labelledManager = marks.find(({ managedBy }) => managedBy)?.managedBy;
  const isAddOn = marks.some((it) => it.isAddOn);
  // Kubernetes' own controllers create no PDBs, so whatever gave one an owner is an operator.
  const isOwnedPdb = object.kind !== "Pod" && object.owner !== undefined;
  return {
    top,
    isManaged: isAddOn || isOwnedPdb || (operator ?? customKind ?? labelledManager) !== undefined,
    operator,
    customKind,
    labelledManager,
    isAddOn,
    deployer: top?.marks?.deployer ?? object.marks?.deployer,
    isInDoubt: object.controller !== undefined && !tenant.cluster.ancestryOf(ownedPartOf(object)),
  };
}

/** Whether the pod is, or may be, an operator's. */
export function mayBeManaged(pod: Pod, tenant: Tenant): boolean {
  const { isManaged, isInDoubt } = tenant.ownershipOf(pod);
  return isManaged || isInDoubt;
}

/** Whether nothing would recreate the pod. Some operators do recreate pods of which they are not the controller. */
export function isOrphan(pod: Pod, tenant: Tenant): boolean {
  return !pod.controller && !pod.marks?.otherOwner && !tenant.ownershipOf(pod).isManaged;
}

/** Whether the pod has an identity or data of its own, as a member of a database or a quorum has. */
export function isMember({ controller, template }: Pod): boolean {
  return controller?.kind === "StatefulSet" || template.hasClaim;
}

/** The slow shutdown of such a pod may be what protects its peers. */
export function mayHoldState(pod: Pod): boolean {
  return isMember(pod) || pod.template.preStopContainer !== undefined;
}

/** Whether we may advise deleting the pod or shortening its shutdown. */
export function isSafeToEnd(pod: Pod, tenant: Tenant): boolean {
  const hasManagedPdb = tenant.pdbsOf(pod).some((pdb) => tenant.ownershipOf(pdb).isManaged);
  return !mayHoldState(pod) && !mayBeManaged(pod, tenant) && !hasManagedPdb;
}

/** The owners above an object, the nearest first. */
function ownersOf(object: Pod | Pdb, cluster: ClusterView): KnownOwner[] {
  const owned = ownedPartOf(object);
  const ancestry = cluster.ancestryOf(owned);
  const walked = ancestry?.top ? [...ancestry.between, ancestry.top] : [];
  const owners = walked.map(({ target, live, unreadable }): KnownOwner => {
    return {
      apiVersion: target.apiVersion,
      kind: target.kind,
      name: target.name,
      marks: live.marks,
      isRead: !unreadable,
    };
  });

  // The walk follows only controllers, and stops below one that is cluster-scoped or that it cannot find.
  const levels: Pick<LiveObject, "controller" | "marks">[] = [object, ...walked.map(({ live }) => live)];
  const unfollowed = [
    levels.at(-1)?.controller,
    ...(owners.some(isCustomResource) ? levels.slice(-1) : levels).map(({ marks }) => marks?.otherOwner),
  ];
  const beyond = unfollowed.find((it) => it && isCustomResource(it));
  if (beyond) return [...owners, { ...beyond, isRead: false }];

  // A static pod's Node is no place for a change, and neither is a pod's controller that has been deleted.
  const isNoPlace = object.kind === "Pod" && (object.template.isStatic || ancestry !== undefined);
  return owners.length > 0 || !owned.controller || isNoPlace ? owners : [{ ...owned.controller, isRead: false }];
}
