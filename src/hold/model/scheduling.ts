/** What a pod needs from a node, reduced to the constraints that the check for consolidation understands. */
import * as z from "zod";
import { LIMITS } from "../../api/limits.ts";
import { type metadata, strings, text } from "./metadata.ts";
import { container, containerStatus, requestsOf, resourceList, type Resources } from "./resources.ts";

export const HOSTNAME_LABEL = "kubernetes.io/hostname";
export const ZONE_LABEL = "topology.kubernetes.io/zone";
/** The key of a requirement that comes from `matchFields`, and so tests the node's name. No label can have this key. */
export const NODE_NAME = "field:metadata.name";

/** Nothing here is particular to one pod, so the pods of a workload can share one copy. Empty lists are left out. */
export interface Scheduling {
  requests: Resources;
  tolerations?: Toleration[];
  /** The node selector and the node affinity. A node must meet all of them. */
  nodeRequirements?: Requirement[];
  /** Such as `TCP/8080`. The address is left out, so the same port on two addresses counts as a conflict. */
  hostPorts?: string[];
  terms?: PodTerm[];
  /** The pod has a negative priority or deletion cost, so Karpenter may count a node with only such pods as empty. */
  mayBeCostless?: true;
  /** A constraint that the fields above do not express. */
  unsupported?: "PodAffinity" | "TopologyKey" | "ResourceClaim";
  /** The spec is invalid or over the size limit, so we do not even know what the pod means for its neighbours. */
  isUnread?: true;
}

export const UNREAD_SCHEDULING: Scheduling = { requests: {}, isUnread: true };

/** An anti-affinity term or a topology spread constraint: a rule about where certain other pods are. */
export interface PodTerm {
  type: "AntiAffinity" | "PreferredAntiAffinity" | "Spread";
  topologyKey: string;
  selector: Requirement[];
  /** Absent for all namespaces. A `namespaceSelector` counts as all, because we do not read namespaces' labels. */
  namespaces?: string[];
}

const list = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const requirement = z.object({
  key: z.string(),
  operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
  values: z.array(z.string()).nullish(),
});
export type Requirement = z.output<typeof requirement>;

const toleration = z.object({ key: text, operator: text, value: text, effect: text });
export type Toleration = z.output<typeof toleration>;

const nodeTerm = z.object({ matchExpressions: list(requirement), matchFields: list(requirement) });
const podTerm = z.object({
  topologyKey: z.string(),
  labelSelector: z.object({ matchLabels: strings, matchExpressions: list(requirement) }).nullish(),
  namespaces: list(z.string()),
  namespaceSelector: z.object({}).nullish(),
});
const podAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: list(podTerm),
  preferredDuringSchedulingIgnoredDuringExecution: list(z.object({ podAffinityTerm: podTerm })),
});
const nodeAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z.object({ nodeSelectorTerms: list(nodeTerm) }).nullish(),
  preferredDuringSchedulingIgnoredDuringExecution: list(z.object({ preference: nodeTerm })),
});
const containers = list(
  container.extend({ ports: list(z.object({ hostPort: z.number().nullish(), protocol: text })) }),
);

const podSchema = z.object({
  spec: z.object({
    containers,
    initContainers: containers,
    resources: container.shape.resources,
    overhead: resourceList.nullish(),
    resourceClaims: list(z.unknown()),
    priority: z.number().nullish(),
    nodeSelector: strings,
    tolerations: list(toleration),
    topologySpreadConstraints: list(podTerm),
    affinity: z
      .object({
        nodeAffinity: nodeAffinity.nullish(),
        podAffinity: podAffinity.nullish(),
        podAntiAffinity: podAffinity.nullish(),
      })
      .nullish(),
  }),
  status: z
    .object({ containerStatuses: list(containerStatus), initContainerStatuses: list(containerStatus) })
    .nullish(),
});
type Spec = z.output<typeof podSchema>["spec"];

type Metadata = z.output<typeof metadata>;

/** The API server adds these to every pod. They do not matter, because pods are only ever packed on Ready nodes. */
const DEFAULT_TOLERATIONS = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/** `staysOnNode` means that the pod has a node and will never move, so only what affects its neighbours is kept. */
export function toScheduling(pod: unknown, { namespace, annotations }: Metadata, staysOnNode: boolean): Scheduling {
  const parsed = podSchema.safeParse(pod).data;
  if (!parsed) return UNREAD_SCHEDULING;
  const { spec, status } = parsed;
  const requests = requestsOf(spec, status ? [...status.initContainerStatuses, ...status.containerStatuses] : []);
  const terms = termsOf(spec, namespace);
  const scheduling: Scheduling = { requests, hostPorts: unlessEmpty(hostPortsOf(spec)), terms: unlessEmpty(terms) };

  // Each pod of a DaemonSet has an affinity for its own node, which would keep the pods from sharing one copy.
  if (!staysOnNode) {
    const deletionCost = Number(annotations?.["controller.kubernetes.io/pod-deletion-cost"]);
    scheduling.tolerations = unlessEmpty(
      spec.tolerations.filter(({ key }) => !DEFAULT_TOLERATIONS.includes(key ?? "")),
    );
    scheduling.nodeRequirements = unlessEmpty(nodeRequirementsOf(spec));
    scheduling.mayBeCostless = deletionCost < 0 || (spec.priority ?? 0) < 0 || undefined;
    scheduling.unsupported = unsupportedIn(spec, terms);
  }
  if (JSON.stringify(scheduling).length <= LIMITS.schedulingBytes) return scheduling;
  const isSmall = JSON.stringify(requests).length <= LIMITS.schedulingBytes;
  return { requests: isSmall ? requests : { cpu: requests.cpu ?? 0, memory: requests.memory ?? 0 }, isUnread: true };
}

/**
 * Karpenter would rather launch a node than give up a preference, or try any required term but the first. So
 * preferences count as requirements, and the other terms do not count.
 */
function nodeRequirementsOf({ nodeSelector, affinity }: Spec): Requirement[] {
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const preferred = affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const fromTerms = [...required.slice(0, 1), ...preferred.map(({ preference }) => preference)].flatMap((term) => [
    ...term.matchExpressions,
    ...term.matchFields.map((field) => ({ ...field, key: NODE_NAME })),
  ]);
  return [...asRequirements(nodeSelector), ...fromTerms];
}

function termsOf({ affinity, topologySpreadConstraints }: Spec, namespace: string): PodTerm[] {
  const reduce = (type: PodTerm["type"], term: z.output<typeof podTerm>): PodTerm[] => {
    const { topologyKey, labelSelector, namespaceSelector } = term;
    if (!labelSelector) return [];
    const selector = [...asRequirements(labelSelector.matchLabels), ...labelSelector.matchExpressions];
    const namespaces = namespaceSelector ? undefined : (unlessEmpty(term.namespaces) ?? [namespace]);
    return [{ type, topologyKey, selector, namespaces }];
  };
  const required = affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const preferred = affinity?.podAntiAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  return [
    ...required.flatMap((term) => reduce("AntiAffinity", term)),
    ...preferred.flatMap(({ podAffinityTerm }) => reduce("PreferredAntiAffinity", podAffinityTerm)),
    ...topologySpreadConstraints.flatMap((term) => reduce("Spread", term)),
  ];
}

/** We understand anti-affinity by hostname, and a spread over zones. */
export function isSupported({ type, topologyKey }: PodTerm): boolean {
  return topologyKey === (type === "Spread" ? ZONE_LABEL : HOSTNAME_LABEL);
}

function unsupportedIn({ affinity, resourceClaims }: Spec, terms: PodTerm[]): Scheduling["unsupported"] {
  if (Object.values(affinity?.podAffinity ?? {}).some((some) => some.length > 0)) return "PodAffinity";
  if (!terms.every(isSupported)) return "TopologyKey";
  return resourceClaims.length > 0 ? "ResourceClaim" : undefined;
}

function hostPortsOf({ containers, initContainers }: Spec): string[] {
  return [...initContainers, ...containers]
    .flatMap(({ ports }) => ports)
    .flatMap(({ hostPort, protocol }) => (hostPort ? `${protocol ?? "TCP"}/${hostPort}` : []));
}

function asRequirements(labels: Record<string, string> = {}): Requirement[] {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
}

function unlessEmpty<T>(items: T[]): T[] | undefined {
  // The copy has no spare capacity, which an array from `filter` or `flatMap` does.
  return items.length > 0 ? items.slice() : undefined;
}
