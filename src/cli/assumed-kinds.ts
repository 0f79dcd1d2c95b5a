/** Replaces API discovery for the commands that run without a cluster. */
import { assumedResource, BUILT_IN, findSpelled, parseSpelling, spell, type Resource } from "../api/kinds.ts";
import type { PolicySpec } from "../api/policy-schema.ts";
import type { ObjectRef } from "../api/source.ts";
import { targetSpellingsIn } from "../policy/compile.ts";
import { nearest } from "./input/problems.ts";

/** The built-in kinds that `BUILT_IN` omits, by API version, each written as `Kind` or `Kind:shortName`. */
const NAMESPACED = {
  v1: "Endpoints:ep LimitRange:limits PodTemplate ResourceQuota:quota",
  "apps/v1": "ControllerRevision",
  "coordination.k8s.io/v1": "Lease",
  "discovery.k8s.io/v1": "EndpointSlice",
  "rbac.authorization.k8s.io/v1": "Role RoleBinding",
  "storage.k8s.io/v1": "CSIStorageCapacity",
};

const CLUSTER_SCOPED = {
  v1: "ComponentStatus:cs",
  "admissionregistration.k8s.io/v1":
    "MutatingWebhookConfiguration ValidatingWebhookConfiguration " +
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
  "apiextensions.k8s.io/v1": "CustomResourceDefinition:crd",
  "apiregistration.k8s.io/v1": "APIService",
  "certificates.k8s.io/v1": "CertificateSigningRequest:csr",
  "flowcontrol.apiserver.k8s.io/v1": "FlowSchema PriorityLevelConfiguration",
  "networking.k8s.io/v1": "IngressClass IPAddress:ip ServiceCIDR",
  "node.k8s.io/v1": "RuntimeClass",
  "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding",
  "scheduling.k8s.io/v1": "PriorityClass:pc",
  "storage.k8s.io/v1": "CSIDriver CSINode StorageClass:sc VolumeAttachment VolumeAttributesClass:vac",
};

const KNOWN: readonly Resource[] = [...BUILT_IN, ...tabled(NAMESPACED, true), ...tabled(CLUSTER_SCOPED, false)];

/**
 * The built-in kinds, plus an assumed custom resource for every other kind that the policy names. `seen` are object
 * references from Events, which supply the exact name and version of such a kind.
 */
export function assumedResources(spec: PolicySpec, seen: readonly ObjectRef[] = []): Resource[] {
  const resources = [...KNOWN, ...seen.map(({ apiVersion, kind }) => assumedResource(apiVersion, kind))];
  for (const spelling of targetSpellingsIn(spec)) {
    const { word, group } = parseSpelling(spelling);
    // A CRD's group has a dot in it, so `Deploymnet.apps` is a mistake on any cluster.
    if (findSpelled(resources, spelling) || group?.includes(".") === false) continue;
    const kind = word === word.toLowerCase() ? word.replace(/ies$/, "y").replace(/(?<!s)s$/, "") : word;
    const plural = word.toLowerCase();
    resources.push({ apiVersion: "", group: group ?? "", kind, plural, namespaced: true, shortNames: [] });
  }
  return resources;
}

/** A warning for a kind that is not built in, and that we therefore only assume to exist. */
export function doubtAbout(spelling: string): string | undefined {
  if (findSpelled(KNOWN, spelling)) return undefined;
  const guess = nearest(spelling, [...KNOWN.map(({ kind }) => kind), ...KNOWN.map(spell)]);
  return `${spelling} is not built in, so only a cluster can confirm it${guess ? `; did you mean ${guess}?` : ""}`;
}

function tabled(table: Record<string, string>, namespaced: boolean): Resource[] {
  return Object.entries(table).flatMap(([apiVersion, kinds]) =>
    kinds.split(" ").map((entry) => {
      const [kind = "", ...shortNames] = entry.split(":");
      return { ...assumedResource(apiVersion, kind), namespaced, shortNames };
    }),
  );
}
