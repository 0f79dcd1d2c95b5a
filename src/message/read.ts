/** Finds every reference in a text. */
import { LIMITS } from "../api/limits.ts";
import type { PresetName } from "../api/policy-schema.ts";
import type { MirrorPolicy } from "../api/policy.ts";
import type { Reference } from "../api/reference.ts";
import type { ObjectRef, Source } from "../api/source.ts";
import { pairsIn, type Pair } from "./pairs.ts";
import { readAll } from "./pattern.ts";
import { clusterAutoscaler } from "./presets/cluster-autoscaler.ts";
import { karpenter } from "./presets/karpenter.ts";
import { kubectlDrain } from "./presets/kubectl-drain.ts";
import { nvsentinel } from "./presets/nvsentinel.ts";
import { printable, withoutColours } from "./text.ts";

export interface Reading {
  text: string;
  subject: ObjectRef;
  /** All that we can see, whether or not the policy looks for them: these are what tenants must not learn. */
  references: Reference[];
  /** Each bare `a/b` that is a reference too if `a` is a namespace. */
  pairs: Pair[];
  /** The `a` of those, once each. */
  maybeNamespaces: string[];
  /** The references that the policy's own finders take for targets. */
  chosen: Reference[];
  /** A pattern stopped at the limit, so the rest of the text may hold references that we have not seen. */
  incomplete: boolean;
}

type Found = readonly (readonly [PresetName, Reference[]])[];

/** What a text holds whatever the policy. */
export interface Scan {
  text: string;
  byEmitters: Found;
  pairs: Pair[];
}

/** For the short fields, such as the reason, which the API server lets hold any text too. */
export function readField(value: string, source: Source, policy: MirrorPolicy): Reading {
  return read(scan(value), source, policy);
}

export function scan(value: string): Scan {
  const text = printable(withoutColours(value));
  const byEmitters: Found = [
    ["karpenter", karpenter(text)],
    ["cluster-autoscaler", clusterAutoscaler(text)],
    ["kubectl-drain", [...kubectlDrain(text), ...nvsentinel(text)]],
  ];
  return { text, byEmitters, pairs: pairsIn(text) };
}

export function read({ text, byEmitters, pairs }: Scan, source: Source, policy: MirrorPolicy): Reading {
  const byPresets: Found = [...byEmitters, ["generic", policy.readGeneric(text)]];
  const byPattern = readAll(policy.patterns, text);
  const byPatterns = byPattern.flat();
  const wanted = byPresets.flatMap(([preset, found]) => (policy.spec.find.presets.includes(preset) ? found : []));
  const references = [
    ...byPresets.flatMap(([, found]) => found),
    ...byPatterns,
    ...mentionsOf(source.subject, text),
    ...mentionsOf(source.related, text),
  ];
  const maybeNamespaces = maybeNamespacesIn(pairs, references);
  return {
    text,
    subject: source.subject,
    references: [...references, ...pairs.filter(({ namespace }) => !maybeNamespaces.includes(namespace))],
    pairs: pairs.filter(({ namespace }) => maybeNamespaces.includes(namespace)),
    maybeNamespaces,
    chosen: [...wanted.filter(({ mentionOnly }) => !mentionOnly), ...byPatterns],
    incomplete: byPattern.some((found) => found.length > LIMITS.targetsPerSource),
  };
}

/** A word that a reference has for its namespace needs no asking, and so most texts need none. */
function maybeNamespacesIn(pairs: readonly Pair[], references: readonly Reference[]): string[] {
  const known = new Set(references.map(({ namespace }) => namespace));
  const open = pairs.filter(({ namespace }) => namespace && !known.has(namespace));
  const words = new Set([
    ...open.map(({ namespace }) => namespace),
    ...open.flatMap(({ alternatives }) => alternatives).filter((word) => !known.has(word)),
  ]);
  return [...words].slice(0, LIMITS.namespaceLookupsPerText);
}

/** Where the Event's own fields say that `namespace/name` is an object, the text needs no kind's word to say so. */
function mentionsOf(object: ObjectRef | undefined, text: string): Reference[] {
  // A search for a longer needle could take quadratic time.
  if (!object?.namespace || !object.name || object.namespace.length > 63 || object.name.length > 253) return [];
  const { kind, namespace, name } = object;
  const pair = `${namespace}/${name}`;
  const mentions: Reference[] = [];
  for (let start = text.indexOf(pair); start >= 0; start = text.indexOf(pair, start + pair.length)) {
    // `a/x` in `team-a/x` is someone else's.
    if (/[-\w]/.test(text[start - 1] ?? "")) continue;
    mentions.push({ kind, namespace, name, start, end: start + pair.length, mentionOnly: true });
  }
  return mentions;
}
