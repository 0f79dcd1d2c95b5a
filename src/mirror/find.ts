/**
 * Finds the objects that a source names. The result depends only on a policy's `find` and `target.kinds`, so policies
 * that agree on those share it.
 */
import { getOrCompute } from "../api/collections.ts";
import { groupOf, POD, SECRET, spell, type Resource } from "../api/kinds.ts";
import { LIMITS } from "../api/limits.ts";
import type { LiveObject, Target } from "../api/live-object.ts";
import { isNamespaceName, isObjectName, isSubdomain } from "../api/names.ts";
import type { Verdict } from "../api/outcomes.ts";
import { isKind, type MirrorPolicy } from "../api/policy.ts";
import type { ObjectRef, Source } from "../api/source.ts";
import { PatternTooSlowError } from "../message/pattern.ts";
import { read, type Reading, type Scan } from "../message/read.ts";
import { redactor, referencesIn, type IsNamespace, type Reader } from "../message/redact.ts";
import { cutToBytes, printable } from "../message/text.ts";

/** An object as the source names it, before its kind has been matched with an API resource. */
export interface Candidate extends Reader {
  apiVersion?: string;
  group?: string;
  uid?: string;
}

/** A candidate with its API resource, or with the reason why it cannot be a target. */
export type Addressee = { candidate: Candidate; target: Target; live?: LiveObject } & (
  { resource: Resource; refusal?: undefined } | { resource?: undefined; refusal: Verdict }
);

/** A pod name that the message gives without a namespace. */
export interface BareName {
  name: string;
  /** The namespaces that the pod may be in, if the message lists them. */
  within?: ReadonlySet<string>;
  /** How many different pods with this name the message refers to. */
  pods: number;
}

export interface Redaction {
  /** The message names some object, whether or not that object is a target. */
  namesObject: boolean;
  /** Returns the message as one target may see it, without other tenants' objects. */
  redact: (reader: Reader) => string;
}

export interface Found {
  addressees: Addressee[];
  /** Pod names without a namespace. A name is left out if the message also gives it with one. */
  bareNames: BareName[];
  /** Each word before a `/` that might be a namespace. Redaction needs to know which of them are. */
  maybeNamespaces: readonly string[];
  redaction: (isNamespace?: IsNamespace) => Redaction;
}

export const TOO_MANY_TARGETS: Verdict = {
  outcome: "TooManyTargets",
  why: `the source has more than the limit of ${LIMITS.targetsPerSource} targets`,
};

const NOT_AT_FAULT: Verdict = {
  outcome: "NotAtFault",
  why: "Karpenter has a node for this pod, and only waits for that node to be initialized",
};

/** Returns a verdict if the source exceeds a limit. `scanned` is not called for a message that is too large. */
export function find(source: Source, policy: MirrorPolicy, scanned: () => Scan): Found | Verdict {
  if (Buffer.byteLength(source.message) > LIMITS.messageBytes) {
    return { outcome: "TooLarge", why: `the message is over the limit of ${LIMITS.messageBytes / 1024} KiB` };
  }
  let reading: Reading;
  try {
    reading = read(scanned(), source, policy);
  } catch (error) {
    if (error instanceof PatternTooSlowError) return { outcome: "PatternTooSlow", why: error.message };
    throw error;
  }

  const [candidates, bareNames] = [candidatesOf(source, policy, reading), bareNamesIn(reading)];
  if (candidates.length + bareNames.length > LIMITS.targetsPerSource || reading.incomplete) return TOO_MANY_TARGETS;
  const blameless = new Set(reading.references.filter((reference) => reference.blameless).map(keyOf));
  return {
    addressees: candidates.map((candidate) => {
      const addressee = addresseeOf(candidate, policy);
      return blameless.has(keyOf(candidate))
        ? { candidate, target: addressee.target, refusal: NOT_AT_FAULT }
        : addressee;
    }),
    bareNames,
    maybeNamespaces: reading.maybeNamespaces,
    redaction: redactions(reading),
  };
}

/** Caches redactions, so that policies that agree on which words are namespaces split the message only once. */
function redactions(reading: Reading): Found["redaction"] {
  const byAnswers = new Map<string, Redaction>();
  return (isNamespace) => {
    const answers = reading.maybeNamespaces.filter((word) => isNamespace?.(word) === false).join();
    return getOrCompute(byAnswers, answers, () => {
      const references = referencesIn(reading, isNamespace);
      let redact: Redaction["redact"] | undefined;
      return {
        namesObject: references.length > 0,
        redact: (reader): string => (redact ??= redactor(reading, references))(reader),
      };
    });
  };
}

function keyOf({ kind, namespace = "", name }: { kind: string; namespace?: string; name: string }): string {
  return `${kind} ${namespace} ${name}`;
}

/** A subject is never its own target. */
export function isSubject({ kind, namespace, name }: Candidate, subject: ObjectRef): boolean {
  return kind === subject.kind && namespace === subject.namespace && name === subject.name;
}

function candidatesOf({ subject, related }: Source, policy: MirrorPolicy, { chosen }: Reading): Candidate[] {
  const found = new Map<string, Candidate>();
  const add = (candidate: Candidate): void => {
    const key = keyOf(candidate);
    if (!isSubject(candidate, subject) && !found.has(key)) found.set(key, candidate);
  };

  // Add `related` first, because it may carry a UID that the same name in the message lacks.
  if (policy.spec.find.related && related?.namespace && related.kind !== "Node") {
    const { apiVersion, kind, namespace, name, uid } = related;
    const group = apiVersion ? groupOf(apiVersion) : undefined;
    add({ apiVersion, kind, group, namespace, name, uid: cutToBytes(uid, 253) || undefined, ownsBareName: true });
  }
  for (const { kind, group, namespace, name } of chosen) {
    if (namespace !== undefined) add({ kind, group, namespace, name });
  }
  return [...found.values()];
}

function bareNamesIn({ chosen }: Reading): BareName[] {
  const names = new Map<string, BareName>();
  for (const { namespace, name, within } of chosen) {
    if (namespace !== undefined) continue;
    const earlier = names.get(name);
    if (!earlier) names.set(name, { name, within, pods: 1 });
    else if (within) earlier.pods++;
  }
  for (const { namespace, kind, name } of chosen) {
    if (namespace !== undefined && kind === POD.kind) names.delete(name);
  }
  return [...names.values()];
}

export function addresseeOf(candidate: Candidate, policy: MirrorPolicy): Addressee {
  const kind = policy.kinds.find((selected) => isKind(selected, candidate));
  const resource = kind?.resource;
  const target: Target = {
    apiVersion: resource?.apiVersion ?? shortened(candidate.apiVersion ?? ""),
    kind: resource?.kind ?? shortened(candidate.kind),
    namespace: shortened(candidate.namespace),
    name: shortened(candidate.name),
  };
  const refuse = (outcome: Verdict["outcome"], why: string): Addressee => ({
    candidate,
    target,
    refusal: { outcome, why },
  });

  if (!isPossible(candidate)) {
    const why =
      "no object can have that kind, name or namespace; check the Event's related field, find.subjectRefs, or what find.patterns captures";
    return refuse("InvalidTarget", why);
  }
  if (!kind) {
    const spelling = spell({ kind: target.kind, group: shortened(candidate.group ?? "") });
    const why = spelling === SECRET.kind ? "a Secret is never a target" : `add ${spelling} to target.kinds`;
    return refuse("KindNotSelected", why);
  }
  if (resource) return { candidate, target, resource };
  return refuse("UnknownKind", `the cluster serves no namespaced kind ${kind.spelling}; check target.kinds`);
}

/** Whether an object could have this name. Names go into request URLs, so `../secrets/x` must be refused here. */
function isPossible({ kind, namespace, name }: Candidate): boolean {
  return kind !== "" && isNamespaceName(namespace) && (kind === POD.kind ? isSubdomain(name) : isObjectName(name));
}

function shortened(untrusted: string): string {
  return printable(cutToBytes(untrusted, 253));
}
