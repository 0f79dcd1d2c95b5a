/**
 * Detects fields that an outdated CRD has pruned from a policy. The API server silently drops fields that its CRD
 * lacks, and the policy can then do far more than was meant: without `holds`, it mirrors every Event. Annotations are
 * never pruned, so a manifest lists the fields that it sets in `eventmirror.dev/fields`, and we look for each of them.
 */
import * as z from "zod";
import { FIELDS_ANNOTATION } from "../api/names.ts";
import type { StoredPolicy } from "../api/policy-schema.ts";

/**
 * The fields that some released CRD lacks. Any other name in the annotation is ignored: it is a field that cannot have
 * been pruned, a typo, or a field of a later version, and none of those should stop a policy that works.
 */
export const PRUNABLE_FIELDS = [
  "spec.holds",
  "spec.holds.allNodes",
  "spec.holds.drainer",
  "spec.holds.underutilizedAfter",
  "spec.source.when",
  "spec.find.podsOnNode.resources",
  "spec.find.subjectRefs",
  "spec.mirror.repeatEvery",
];

export function prunableFieldsIn(spec: unknown): string[] {
  const child = (parent: unknown, key: string): unknown => (parent as Record<string, unknown> | undefined)?.[key];
  return PRUNABLE_FIELDS.filter((field) => field.split(".").reduce(child, { spec }) !== undefined);
}

/** The fields that the annotation lists and the stored spec lacks. A missing parent stands for its children. */
export function lostFields({ metadata, spec }: StoredPolicy): string[] {
  const listed: string[] = metadata.annotations?.[FIELDS_ANNOTATION]?.match(/\bspec\.[\w.[\]]+/g) ?? [];
  const stored = prunableFieldsIn(spec);
  const lost = PRUNABLE_FIELDS.filter((field) => listed.includes(field) && !stored.includes(field));
  return lost.filter((field) => !lost.some((parent) => field.startsWith(`${parent}.`)));
}

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const withBareHolds = z.object({ spec: z.object({ holds: z.null() }) });

/**
 * The spec, with a bare `holds:` put back so that validation refuses it. `kubectl apply` drops nulls before the API
 * server sees them, and only its annotation shows that the manifest had one.
 */
export function specAsApplied({ metadata, spec }: StoredPolicy): unknown {
  try {
    const isBare = withBareHolds.safeParse(JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? "{}")).success;
    return isBare ? { holds: null, ...(spec as object) } : spec;
  } catch {
    // Anyone who edits the policy can put any text in the annotation.
    return spec;
  }
}
