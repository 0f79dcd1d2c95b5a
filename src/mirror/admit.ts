import { groupOf, pluralOf } from "../api/kinds.ts";
import type { MirrorPolicy, SourceKind } from "../api/policy.ts";
import type { Source } from "../api/source.ts";

/**
 * Returns the policy field that excludes this Event, or undefined if the policy admits it. `source.when` can be slow,
 * so `Analysis` checks it later.
 */
export function excludedBy(source: Source, { spec, sourceKinds }: MirrorPolicy): string | undefined {
  const { namespaces, reasons, components, types } = spec.source;
  // Mirroring one of our own Events would loop for ever.
  if (source.ours) return "source";
  if (!namespaces.includes(source.namespace)) return "source.namespaces";
  if (!allows(reasons, source.reason)) return "source.reasons";
  if (!allows(components, source.component) && !allows(components, source.reportingComponent)) {
    return "source.components";
  }
  if (!allows(types, source.type)) return "source.types";
  const hasKind =
    sourceKinds.length > 0
      ? sourceKinds.some((kind) => isAbout(source.subject, kind))
      : isStoredAwayFromTenants(source);
  return hasKind ? undefined : "source.kinds";
}

function allows(list: readonly string[], value: string): boolean {
  return list.length === 0 || list.includes(value);
}

/**
 * Whether an Event's subject has this kind. An Event can outlive its subject's CRD, so a kind that the policy gives in
 * the plural matches even when API discovery no longer knows it.
 */
export function isAbout(subject: { apiVersion: string; kind: string }, { word, group, kind }: SourceKind): boolean {
  if (group !== undefined && group !== groupOf(subject.apiVersion)) return false;
  return subject.kind === kind || word === subject.kind.toLowerCase() || (!kind && word === pluralOf(subject.kind));
}

function isStoredAwayFromTenants({ namespace, subject }: Source): boolean {
  return subject.namespace === "" || (namespace === "default" && subject.kind !== "Pod");
}
