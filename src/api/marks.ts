/** The labels, annotations and owner references that say who manages an object, and so where it can be changed. */
import { groupOf } from "./kinds.ts";
import type { Metadata, OwnerRef } from "./live-object.ts";

/** The longest valid label value. */
const MAX_LABEL_LENGTH = 63;

/** A tool that applies an object from Git or a chart, and therefore undoes any edit that is made in the cluster. */
export type Deployer = "Argo CD" | "Flux" | "Helm";

export interface Marks {
  /** The label `app.kubernetes.io/managed-by`, if its value names an operator or a controller. */
  managedBy?: string;
  /** The cluster's provider installs the object with Kubernetes' addon-manager, which undoes any edit. */
  isAddOn: boolean;
  deployer?: Deployer;
  /** An owner that is not the controller, a custom resource if there is one. Many operators set only such a reference. */
  otherOwner?: OwnerRef;
}

/** Undefined for an object without any marks, which most are. */
export function marksOf(metadata: Metadata, otherOwner: OwnerRef | undefined): Marks | undefined {
  const manager = metadata.labels?.["app.kubernetes.io/managed-by"]?.slice(0, MAX_LABEL_LENGTH);
  const managedBy = manager && /operator|controller/i.test(manager) ? manager : undefined;
  const isAddOn = metadata.labels?.["addonmanager.kubernetes.io/mode"] === "Reconcile";
  const deployer = deployerOf(metadata);
  return (managedBy ?? deployer ?? otherOwner ?? isAddOn) ? { managedBy, isAddOn, deployer, otherOwner } : undefined;
}

/** Whether a reference is to a custom resource, as opposed to one of Kubernetes' own workloads or a PDB. */
export function isCustomResource({ apiVersion }: Pick<OwnerRef, "apiVersion">): boolean {
  return !["", "apps", "batch", "policy"].includes(groupOf(apiVersion));
}

function deployerOf({ namespace = "", name, labels = {}, annotations = {} }: Metadata): Deployer | undefined {
  // Controllers copy this annotation onto the objects that they create, so it counts only if it names this object.
  const isTracked = annotations["argocd.argoproj.io/tracking-id"]?.endsWith(`:${namespace}/${name}`) ?? false;
  if (isTracked || "argocd.argoproj.io/instance" in labels) return "Argo CD";
  if ("kustomize.toolkit.fluxcd.io/name" in labels || "helm.toolkit.fluxcd.io/name" in labels) return "Flux";
  return "meta.helm.sh/release-name" in annotations ? "Helm" : undefined;
}
