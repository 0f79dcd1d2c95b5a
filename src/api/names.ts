/** Public names. Users' manifests and stored objects depend on them, so they must not change. */

export const PROGRAM = "event-mirror";

export const GROUP = "eventmirror.dev";
export const VERSION = "v1alpha1";
export const POLICY_API_VERSION = `${GROUP}/${VERSION}`;
export const POLICY_KIND = "EventMirrorPolicy";
export const POLICY_PLURAL = "eventmirrorpolicies";
export const POLICIES = { apiVersion: POLICY_API_VERSION, plural: POLICY_PLURAL };

export const MANAGED_BY_LABEL = "app.kubernetes.io/managed-by";
export const POLICY_LABEL = `${GROUP}/policy`;
export const IGNORE_ANNOTATION = `${GROUP}/ignore`;
/** On a mirror: the `mirror.repeatEvery` that it was written under, by which its last timestamp may lag. */
export const REPEAT_EVERY_ANNOTATION = `${GROUP}/repeat-every`;
/** A policy annotation that lists the fields its manifest sets, so that we can detect when an old CRD prunes one. */
export const FIELDS_ANNOTATION = `${GROUP}/fields`;

/** The label selector for the Events that we wrote. */
export const MIRROR_SELECTOR = `${MANAGED_BY_LABEL}=${PROGRAM},${POLICY_LABEL}`;

/** The values of `--drainer` and `holds.drainer`: tools whose drain rules can be applied instead of plain eviction. */
export const NAMED_DRAINERS = ["kubectl-drain", "cluster-autoscaler"] as const;
export type NamedDrainer = (typeof NAMED_DRAINERS)[number];

/** Converts a Kubernetes label key to a Prometheus label name, the way kube-state-metrics does. */
export function labelNameOf(key: string): string {
  return `label_${key.replace(/\W/g, "_").replace(/([a-z\d])([A-Z])/g, "$1_$2")}`.toLowerCase();
}

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
export const DNS_LABEL = new RegExp(`^${LABEL}$`);
export const DNS_SUBDOMAIN = new RegExp(`^${LABEL}([.]${LABEL})*$`);

export function isNamespaceName(name: string): boolean {
  return name.length <= 63 && DNS_LABEL.test(name);
}

export function isSubdomain(name: string): boolean {
  return name.length <= 253 && DNS_SUBDOMAIN.test(name);
}

/**
 * Whether we accept this as an object's name: a DNS subdomain, plus the capitals and `_:@+=~` that kinds like Role allow.
 */
export function isObjectName(name: string): boolean {
  return name.length <= 253 && /^[\w.:@+=~-]+$/.test(name) && name !== "." && name !== "..";
}
