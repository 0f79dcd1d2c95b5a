/** Builders with defaults, so that a story or a test states only what matters to it. */
import { randomBytes } from "node:crypto";
import type { KubeEvent, KubeObject, ObjectMeta } from "./api.ts";

export function unique(prefix: string): string {
  return `${prefix}-${randomBytes(5).toString("hex")}`;
}

export function secondsFromNow(seconds: number): string {
  return new Date(Date.now() + seconds * 1000).toISOString().replace(/\.\d+/, "");
}

export function aNamespace(name: string, metadata: Partial<ObjectMeta> = {}): KubeObject {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, ...metadata } };
}

export function aPod(
  namespace: string,
  name: string,
  { node, ...metadata }: Partial<ObjectMeta> & { node?: string } = {},
): KubeObject {
  const spec = { nodeName: node, containers: [{ name: "main", image: "example.invalid/main" }] };
  return { apiVersion: "v1", kind: "Pod", metadata: { namespace, name, ...metadata }, spec };
}

export function aPdb(namespace: string, name: string): KubeObject {
  const spec = { maxUnavailable: 0, selector: { matchLabels: { app: name } } };
  return { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { namespace, name }, spec };
}

export function aPolicy(name: string, spec: object = {}): KubeObject {
  return { apiVersion: "eventmirror.dev/v1alpha1", kind: "EventMirrorPolicy", metadata: { name }, spec };
}

export function aCustomKind(apiVersion: string, kind: string, scope: string): KubeObject {
  const [group = "", version] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    // A group under k8s.io is refused without this annotation.
    metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved, for tests" } },
    spec: { group, scope, names: { kind, plural }, versions: [{ name: version, served: true, storage: true, schema }] },
  };
}

export function aNodeClaim(name: string, nodeName?: string): KubeObject {
  return { apiVersion: "karpenter.sh/v1", kind: "NodeClaim", metadata: { name }, status: { nodeName } };
}

export function onNode(name: string): KubeEvent["involvedObject"] {
  return { apiVersion: "v1", kind: "Node", name };
}

export function onNodeClaim(name: string): KubeEvent["involvedObject"] {
  return { apiVersion: "karpenter.sh/v1", kind: "NodeClaim", name };
}

/** Karpenter's DisruptionBlocked on a Node, seen just now, unless `fields` say otherwise. */
export function anEvent(message: string, fields: Partial<KubeEvent> = {}): KubeEvent {
  const now = secondsFromNow(0);
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace: "default", name: unique("source") },
    involvedObject: onNode("node-1"),
    reason: "DisruptionBlocked",
    type: "Normal",
    message,
    source: { component: "karpenter" },
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
    ...fields,
  };
}

/** What Karpenter says today of a pod or a PDB that holds a node. */
export function blockedBy({ kind, metadata: { namespace = "", name } }: KubeObject): string {
  return kind === "Pod"
    ? `Pod has "karpenter.sh/do-not-disrupt" annotation (Pod=${namespace}/${name})`
    : `Pdb prevents pod evictions (PodDisruptionBudget=[${namespace}/${name}])`;
}
