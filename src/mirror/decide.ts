/**
 * Decides which objects get a mirror of a source, and with what text. It does no I/O: cluster state comes in as
 * `Facts`.
 */
import { groupOf, isClaim, POD } from "../api/kinds.ts";
import { LIMITS } from "../api/limits.ts";
import type { LiveObject } from "../api/live-object.ts";
import { isSubdomain } from "../api/names.ts";
import type { Verdict } from "../api/outcomes.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { Origin } from "../api/reporter.ts";
import type { Source } from "../api/source.ts";
import type { IsNamespace } from "../message/redact.ts";
import { refusalOf } from "../targets/selection.ts";
import { excludedBy } from "./admit.ts";
import { Analysis } from "./analysis.ts";
import { addresseeOf, isSubject, TOO_MANY_TARGETS, type Addressee, type Candidate, type Found } from "./find.ts";
import { skip, type Notice, type Skip } from "./notice.ts";
import { maybeNamespacesInFields, subjectFor, wordings } from "./wording.ts";

export interface Facts {
  /** The current time. If it is absent, `source.maxAge` is not checked. */
  nowMs?: number;
  /**
   * The cached namespaces. They let us drop a target early if its namespace is not selected or has opted out. `resolve`
   * checks the namespace again before the write.
   */
  namespaces?: ReadonlyMap<string, LiveObject>;
  /**
   * Tells redaction whether a word is a namespace. The cache in `namespaces` cannot answer that, because it may lack a
   * namespace that was just created.
   */
  isNamespace?: IsNamespace;
}

/**
 * Asks the caller which of these words are namespaces, which redaction needs to know. The caller then calls `decide`
 * again.
 */
export interface NamespaceQuestion extends Origin<MirrorPolicy> {
  action: "ask";
  words: string[];
}

/** Asks the caller to list the pods on the node that the source is about, and to pass them to `decideOnNode`. */
export interface NodeSearch extends Origin<MirrorPolicy> {
  action: "search";
  source: Source;
  found: Found;
  /**
   * `names` looks for pods that the message names without a namespace. `all` takes every pod, for `find.podsOnNode`.
   */
  seek: "names" | "all";
}

/** Asks the caller to read the references that `find.subjectRefs` names, and to pass them to `decideOnReferences`. */
export interface SubjectRead extends Origin<MirrorPolicy> {
  action: "read";
  source: Source;
  found: Found;
}

export type Decision = Notice | NamespaceQuestion | NodeSearch | SubjectRead | Skip;

/** Returns no decisions if the policy does not admit the Event, and at least one otherwise. */
export function decide(
  source: Source,
  policy: MirrorPolicy,
  facts: Facts = {},
  analysis: Analysis = new Analysis(source),
): Decision[] {
  if (excludedBy(source, policy)) return [];
  const origin = { policy, source };
  const passes = analysis.passesWhen(policy);
  if (passes !== true) return passes ? [skip(origin, passes)] : [];

  if (facts.nowMs !== undefined && facts.nowMs - source.seen.lastMs > policy.maxAgeMs) {
    const why = `last seen more than ${policy.spec.source.maxAge} ago; raise source.maxAge`;
    return [skip(origin, { outcome: "TooOld", why })];
  }
  const found = analysis.find(policy);
  if ("outcome" in found) return [skip(origin, found)];

  const words = maybeNamespacesOf(source, policy, found).filter((word) => facts.isNamespace?.(word) === undefined);
  if (words.length > 0) return [{ action: "ask", ...origin, words }];

  const decisions = [...address(origin, found, found.addressees, facts), ...nodeSearches(source, policy, found, facts)];
  if (policy.spec.find.subjectRefs?.length) decisions.push({ action: "read", ...origin, found });
  const why = "no finder found an object; see find.presets, find.patterns, find.podsOnNode and target.kinds";
  return decisions.length > 0 ? decisions : [skip(origin, { outcome: "NoTargetNamed", why })];
}

/** The words to look up as possible namespaces. There are none if the source has no target to show its text to. */
function maybeNamespacesOf(
  source: Source,
  policy: MirrorPolicy,
  { addressees, bareNames, maybeNamespaces }: Found,
): string[] {
  const { podsOnNode, subjectRefs = [] } = policy.spec.find;
  const hasReader =
    podsOnNode ?? (subjectRefs.length > 0 || bareNames.length > 0 || addressees.some(({ resource }) => resource));
  return hasReader ? [...(policy.showsMessage ? maybeNamespaces : []), ...maybeNamespacesInFields(source, policy)] : [];
}

/** Builds a notice for each object, or a skip that says why the object gets no mirror. */
export function address(
  origin: { policy: MirrorPolicy; source: Source },
  found: Found,
  addressees: readonly Addressee[],
  { namespaces, isNamespace }: Facts,
): (Notice | Skip)[] {
  const { policy, source } = origin;
  const { redact } = found.redaction(isNamespace);
  let wordingFor: ReturnType<typeof wordings> | undefined;

  return addressees.map((addressee) => {
    const { target, resource, candidate, live } = addressee;
    if (!resource) return skip(origin, addressee.refusal, target);
    const namespace = namespaces?.get(target.namespace);
    const refused = refusalOf(policy, { namespace });
    if (refused) return skip(origin, refused, target);

    wordingFor ??= wordings(source, policy, isNamespace);
    return {
      action: "deliver",
      policy,
      // Keep only the source's name, so that a waiting notice does not hold a large message in memory.
      source: { namespace: source.namespace, name: source.name },
      target,
      resource,
      recipient: "target",
      wording: wordingFor(target, redact(candidate)),
      subject: subjectFor(source, target.namespace),
      seen: source.seen,
      expectedUid: candidate.uid,
      live,
    };
  });
}

export function decideOnReferences(
  read: SubjectRead,
  references: Candidate[] | Verdict,
  facts: Facts,
): (Notice | Skip)[] {
  if (!Array.isArray(references)) return [skip(read, references)];
  if (references.length > LIMITS.targetsPerSource) return [skip(read, TOO_MANY_TARGETS)];
  const others = references.filter((reference) => !isSubject(reference, read.source.subject));
  return address(
    read,
    read.found,
    others.map((reference) => addresseeOf(reference, read.policy)),
    facts,
  );
}

function nodeSearches(source: Source, policy: MirrorPolicy, found: Found, { isNamespace }: Facts): Decision[] {
  const seekAll = policy.spec.find.podsOnNode !== undefined;
  if (!seekAll && found.bareNames.length === 0) return [];
  const onNode = hasNode(source);
  const seekNames = onNode && found.bareNames.length > 0;
  if (!seekNames && !seekAll) return [];

  const refuse = (verdict: Verdict): Skip => skip({ policy, source }, verdict);
  if (!policy.kinds.some(({ resource }) => resource === POD)) {
    return [refuse({ outcome: "KindNotSelected", why: "add Pod to target.kinds" })];
  }
  if (!onNode) {
    return [refuse({ outcome: "NodeNotFound", why: "find.podsOnNode needs an Event about a Node or a NodeClaim" })];
  }

  const decisions: Decision[] = seekNames ? [{ action: "search", seek: "names", source, policy, found }] : [];
  if (seekAll && policy.showsMessage && found.redaction(isNamespace).namesObject) {
    const why = "every tenant on the node would read that name; leave {{message}} out of mirror.message";
    decisions.push(refuse({ outcome: "TextNamesObject", why }));
  } else if (seekAll) {
    decisions.push({ action: "search", seek: "all", source, policy, found });
  }
  return decisions;
}

function hasNode({ subject }: Source): boolean {
  const { kind, apiVersion, namespace, name } = subject;
  return (kind === "Node" || (isClaim(kind, groupOf(apiVersion)) && namespace === "")) && isSubdomain(name);
}
