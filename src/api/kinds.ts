export interface GroupKind {
  group: string;
  kind: string;
}

/** A kind as the API server serves it. */
export interface Resource extends GroupKind {
  apiVersion: string;
  plural: string;
  namespaced: boolean;
  shortNames: readonly string[];
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

function builtIn(apiVersion: string, kind: string, plural: string, ...shortNames: string[]): Resource {
  return { apiVersion, group: groupOf(apiVersion), kind, plural, namespaced: true, shortNames };
}

function clusterScoped(resource: Resource): Resource {
  return { ...resource, namespaced: false };
}

export const POD = builtIn("v1", "Pod", "pods", "po");
export const PDB = builtIn("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", "pdb");
export const EVENT = builtIn("v1", "Event", "events", "ev");
export const SECRET = builtIn("v1", "Secret", "secrets");
export const NAMESPACE = clusterScoped(builtIn("v1", "Namespace", "namespaces", "ns"));
export const NODE = clusterScoped(builtIn("v1", "Node", "nodes", "no"));

/** Kinds that every supported cluster serves, so they need no discovery and are known without a cluster. */
export const BUILT_IN: readonly Resource[] = [
  POD,
  PDB,
  SECRET,
  NAMESPACE,
  NODE,
  clusterScoped(builtIn("v1", "PersistentVolume", "persistentvolumes", "pv")),
  builtIn("v1", "ConfigMap", "configmaps", "cm"),
  builtIn("v1", "PersistentVolumeClaim", "persistentvolumeclaims", "pvc"),
  builtIn("v1", "ReplicationController", "replicationcontrollers", "rc"),
  builtIn("v1", "Service", "services", "svc"),
  builtIn("v1", "ServiceAccount", "serviceaccounts", "sa"),
  builtIn("apps/v1", "DaemonSet", "daemonsets", "ds"),
  builtIn("apps/v1", "Deployment", "deployments", "deploy"),
  builtIn("apps/v1", "ReplicaSet", "replicasets", "rs"),
  builtIn("apps/v1", "StatefulSet", "statefulsets", "sts"),
  builtIn("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", "hpa"),
  builtIn("batch/v1", "CronJob", "cronjobs", "cj"),
  builtIn("batch/v1", "Job", "jobs"),
  builtIn("networking.k8s.io/v1", "Ingress", "ingresses", "ing"),
  builtIn("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", "netpol"),
];

export const CLAIM_API_VERSION = "karpenter.sh/v1";
export const NODE_CLAIM = clusterScoped(builtIn(CLAIM_API_VERSION, "NodeClaim", "nodeclaims"));
export const NODE_POOL = clusterScoped(builtIn(CLAIM_API_VERSION, "NodePool", "nodepools"));
/** The kinds that Karpenter uses to represent a Node: NodeClaim, and Machine before v0.32. */
export const CLAIM_KINDS = ["NodeClaim", "Machine"];

export function isClaim(kind: string, group: string): boolean {
  return CLAIM_KINDS.includes(kind) && ["", groupOf(CLAIM_API_VERSION)].includes(group);
}

/** The plural that a kind has by convention. */
export function pluralOf(kind: string): string {
  const stem = kind.toLowerCase().replace(/(?<![aeiou])y$/, "ie");
  return `${stem.replace(/(s|x|ch|sh)$/, "$1e")}s`;
}

/** There is no discovery without a cluster, so a kind that is not built in is assumed to be namespaced. */
export function assumedResource(apiVersion: string, kind: string): Resource {
  const known = BUILT_IN.find((it) => it.kind === kind && it.group === groupOf(apiVersion));
  return known ?? builtIn(apiVersion, kind, pluralOf(kind));
}

/** Splits a "spelling", which is a kind as typed for kubectl: `Service`, `Deployment.apps` or `deployments.v1.apps`. */
export function parseSpelling(spelling: string): { word: string; group?: string } {
  const [word = "", ...rest] = spelling.split(".");
  if (rest.length === 0) return { word };
  if (/^v\d+((alpha|beta)\d+)?$/.test(rest[0] ?? "")) rest.shift();
  return { word, group: rest.join(".") };
}

/** Finds the resource that kubectl would choose for this kind, plural or short name. */
export function findSpelled<T extends Resource>(resources: readonly T[], spelling: string): T | undefined {
  const { word, group } = parseSpelling(spelling.toLowerCase());
  return resources.find(
    (resource) =>
      (group === undefined || group === resource.group) &&
      (word === resource.kind.toLowerCase() || word === resource.plural || resource.shortNames.includes(word)),
  );
}

export function spell({ kind, group }: GroupKind): string {
  return group ? `${kind}.${group}` : kind;
}
