/** Works out the reason and the message of a policy's Ready condition. */
import type { Readiness } from "../api/conditions.ts";
import {
  CLAIM_KINDS,
  EVENT,
  findSpelled,
  isClaim,
  NAMESPACE,
  NODE,
  NODE_CLAIM,
  NODE_POOL,
  PDB,
  POD,
  SECRET,
  type Resource,
} from "../api/kinds.ts";
import { FIELDS_ANNOTATION, GROUP } from "../api/names.ts";
import { describeProblem, reportsUnderutilized, type Policy, type Problem } from "../api/policy.ts";
import type { Discovery } from "../kube/discovery.ts";
import type { Permissions } from "../kube/permissions.ts";
import { rbacRule, type Verb } from "../kube/request.ts";

/** An RBAC permission that a policy requires. */
interface Need {
  /** The policy field that requires the permission. */
  field: string;
  resource: Resource;
  verbs: Verb[];
  /** Optional verbs that save requests. They are included in the rule that we suggest. */
  helpful?: Verb[];
  namespace?: string;
}

export interface DeniedRead {
  resource: Resource;
  /** Empty for a cluster-scoped kind. */
  namespace: string;
}

export const NEEDS_RULE = "needs the RBAC rule";
const HOW_TO_GRANT = `A ClusterRole labelled ${GROUP}/aggregate-to-event-mirror: "true" adds its rules to ours`;
const MESSAGE_LENGTH = 1024;

export function invalid(problems: readonly Problem[]): Readiness {
  return { reason: "InvalidSpec", message: joined(problems.map(describeProblem)) };
}

export function outdated(lost: readonly string[]): Readiness {
  return {
    reason: "OutdatedCRD",
    message: joined([
      `The cluster's CRD dropped ${lost.join(" and ")}, so this policy writes nothing`,
      "Update the CRD (kubectl apply -f crds), then apply the policy again",
      `If you removed the field on purpose, remove it from the annotation ${FIELDS_ANNOTATION} too`,
    ]),
  };
}

export function notSynced(resources: string): Readiness {
  return {
    reason: "NotSynced",
    message: `Waiting to read ${resources}. Until then, holds that depend on them are neither reported nor ended. If this lasts, see the logs.`,
  };
}

export async function readinessOf(policy: Policy, discovery: Discovery, permissions: Permissions): Promise<Readiness> {
  if (policy.spec.suspend) return { reason: "Suspended", message: "Nothing is mirrored until spec.suspend is false." };

  const unknown = unknownKinds(policy, discovery).map(describeProblem);
  if (nodeFinderOf(policy)) await discovery.learn(CLAIM_KINDS, []);
  const missing: string[] = [];
  // Sequential on purpose: no mirror waits for these reviews, and in parallel each would open a connection.
  for (const need of needsOf(policy, discovery.resources)) missing.push(...(await missingRule(need, permissions)));
  if (missing.length > 0) missing.push(HOW_TO_GRANT);
  if (unknown.length + missing.length > 0) {
    return { reason: unknown.length > 0 ? "UnknownKind" : "Forbidden", message: joined([...unknown, ...missing]) };
  }

  if (policy.type === "hold") {
    const nodes = `nodes that are ${policy.holds.states.join(", ")}`;
    return policy.spec.dryRun
      ? { reason: "DryRun", message: `Logging who holds ${nodes}, and writing nothing.` }
      : { reason: "Active", message: `Telling who holds ${nodes}.` };
  }
  const where = policy.spec.source.namespaces.join(", ");
  // An unserved source kind is only a note, because one policy may be used on clusters with and without Karpenter.
  const unserved = policy.spec.source.kinds.filter((_, at) => !policy.sourceKinds[at]?.kind);
  const notes = unserved.length > 0 ? [`Of spec.source.kinds, the cluster does not serve ${unserved.join(", ")}`] : [];
  return policy.spec.dryRun
    ? {
        reason: "DryRun",
        message: joined([`Logging what would be mirrored from ${where}, and writing nothing`, ...notes]),
      }
    : { reason: "Active", message: joined([`Mirroring Events from ${where}`, ...notes]) };
}

/**
 * The policy stays ready. Any tenant can give a pod an owner of a new kind, and that must not raise the platform's alert
 * or fail its deployment.
 */
export function withUnreadableOwners(readiness: Readiness, denied: readonly DeniedRead[]): Readiness {
  if (denied.length === 0) return readiness;
  const rules = denied.map(({ resource }) => rbacRule(resource, ["get"])).sort();
  const missing = `Seeing the opt-outs, owners and references of some owners ${NEEDS_RULE} ${rules.join(" and ")}`;
  return { ...readiness, message: joined([readiness.message.slice(0, -1), missing, HOW_TO_GRANT]) };
}

export function unknownKinds(
  policy: Policy,
  { resources, unavailable }: Pick<Discovery, "resources" | "unavailable">,
): Problem[] {
  return policy.kinds.flatMap(({ spelling, group, resource }, at) => {
    if (resource) return [];
    const message = findSpelled(resources, spelling)
      ? `${spelling} is cluster-scoped, and a target must be namespaced`
      : group !== undefined && unavailable.has(group)
        ? `the API group of ${spelling} is not answering; see kubectl get apiservices`
        : `the cluster serves no kind ${spelling}; see kubectl api-resources`;
    return [{ path: ["spec", "target", "kinds", at], message }];
  });
}

function needsOf(policy: Policy, served: readonly Resource[]): Need[] {
  const { spec, kinds } = policy;
  const helpful: Verb[] = ["list", "watch"];
  const verbs: Verb[] = ["list", "watch"];
  const needs: Need[] = spec.holds
    ? [NODE, NODE_CLAIM, POD, PDB].map((resource) => ({ field: "spec.holds", resource, verbs }))
    : spec.source.namespaces.map((namespace) => ({
        field: "spec.source.namespaces",
        resource: EVENT,
        verbs,
        namespace,
      }));
  if (reportsUnderutilized(policy)) {
    needs.push({ field: "Underutilized in spec.holds.states", resource: NODE_POOL, verbs });
  }
  // The hold controller lists its own Events to learn which holds it has already reported.
  if (spec.holds) needs.push({ field: "spec.holds", resource: EVENT, verbs: ["list"] });
  for (const { resource } of kinds) {
    if (resource) needs.push({ field: "spec.target.kinds", resource, verbs: ["get"], helpful });
  }
  needs.push({ field: "spec.target", resource: NAMESPACE, verbs: ["get"], helpful });
  const field = nodeFinderOf({ spec });
  if (field && policy.type === "mirror") {
    const { sourceKinds } = policy;
    needs.push({ field, resource: POD, verbs: ["list"] });
    for (const resource of served.filter(({ kind, group }) => isClaim(kind, group))) {
      const isAdmitted = sourceKinds.length === 0 || sourceKinds.some(({ kind }) => kind === resource.kind);
      if (isAdmitted) needs.push({ field, resource, verbs: ["get"] });
    }
  }
  for (const spelling of spec.find.subjectRefs?.length ? spec.source.kinds : []) {
    const resource = findSpelled(served, spelling);
    if (resource && resource !== SECRET) needs.push({ field: "spec.find.subjectRefs", resource, verbs: ["get"] });
  }
  if (!spec.dryRun) needs.push({ field: "spec.mirror", resource: EVENT, verbs: ["get", "create", "update"] });
  return needs;
}

/** The policy field, if any, that requires listing the pods on a node. */
function nodeFinderOf({ spec: { find } }: Pick<Policy, "spec">): string | undefined {
  if (find.podsOnNode) return "spec.find.podsOnNode";
  return find.patterns.some(({ regex }) => !regex.includes("<namespace>")) ? "spec.find.patterns" : undefined;
}

async function missingRule(
  { field, resource, verbs, helpful = [], namespace }: Need,
  permissions: Permissions,
): Promise<string[]> {
  const denied: Verb[] = [];
  for (const verb of verbs) if (!(await permissions.allows(verb, resource, namespace))) denied.push(verb);
  if (denied.length === 0) return [];
  return [
    `${field} ${NEEDS_RULE} ${rbacRule(resource, [...denied, ...helpful])}${namespace ? ` in ${namespace}` : ""}`,
  ];
}

function joined(sentences: readonly string[]): string {
  const message = `${sentences.join(". ")}.`;
  return message.length > MESSAGE_LENGTH ? `${message.slice(0, MESSAGE_LENGTH - 3)}...` : message;
}
