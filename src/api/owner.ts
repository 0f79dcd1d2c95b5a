/** The chain of controllers above an object, such as Pod → ReplicaSet → Deployment. */
import type { Resource } from "./kinds.ts";
import type { LiveObject, OwnerRef, Target } from "./live-object.ts";
import type { Policy } from "./policy.ts";

export interface Owner {
  target: Target;
  resource: Resource;
  live: LiveObject;
  /** We cannot read this owner, and know it only from an owner reference. It may have an opt-out, or its own owner. */
  unreadable: boolean;
}

export interface Ancestry {
  /** The highest controller that we can see. It is absent if the object has no controller, or that one is gone. */
  top?: Owner;
  /** The controllers between the object and `top`, the nearest first. */
  between: Owner[];
  /** The owner reference at which the chain broke off, because the object that it names no longer exists. */
  missing?: OwnerRef;
}

/** Records that a policy was refused a read of this kind, so that its status can name the missing RBAC rule. */
export type OnUnreadable = (policy: Policy, resource: Resource, namespace: string) => void;
