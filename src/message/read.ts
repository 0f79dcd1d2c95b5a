/** Runs the presets and a policy's patterns over a message, to find every place where it names an object. */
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
import { withoutXidProcess } from "./xid.ts";

export interface Reading {
  text: string;
  /** Every reference found, including by presets that the policy has turned off. All of them count for redaction. */
  references: Reference[];
  /** Each `a/b` that also counts as a reference if `a` turns out to be a namespace. */
  pairs: Pair[];
  /** The distinct words in `pairs` that must be looked up to see whether they are namespaces. */
  maybeNamespaces: string[];
  /** The references that become targets, because the policy's own presets or patterns found them. */
  chosen: Reference[];
  /** A pattern stopped at the limit, so the rest of the text may hold references that we have not seen. */
  incomplete: boolean;
}

type Found = readonly (readonly [PresetName, Reference[]])[];

/** The results of parsing a text that do not depend on the policy, and so can be shared between policies. */
export interface Scan {
  text: string;
  byEmitters: Found;
  pairs: Pair[];
}

/** Reads a field such as `reason`. The API server allows any text there too, so it also needs redaction. */
export function readField(value: string, source: Source, policy: MirrorPolicy): Reading {
  return read(scan(value), source, policy);
}

export function scan(value: string): Scan {
  const text = withoutXidProcess(printable(withoutColours(value)));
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
    references: [...references, ...pairs.filter(({ namespace }) => !maybeNamespaces.includes(namespace))],
    pairs: pairs.filter(({ namespace }) => maybeNamespaces.includes(namespace)),
    maybeNamespaces,
    chosen: [...wanted.filter(({ mentionOnly }) => !mentionOnly), ...byPatterns],
    incomplete: byPattern.some((found) => found.length > LIMITS.targetsPerSource),
  };
}

/** The words to look up as namespaces. A word that is already the namespace of a reference needs no lookup. */
function maybeNamespacesIn(pairs: readonly Pair[], references: readonly Reference[]): string[] {
  const known = new Set(references.map(({ namespace }) => namespace));
  const open = pairs.filter(({ namespace }) => namespace && !known.has(namespace));
  const words = new Set([
    ...open.map(({ namespace }) => namespace),
    ...open.flatMap(({ alternatives }) => alternatives).filter((word) => !known.has(word)),
  ]);
  return [...words].slice(0, LIMITS.namespaceLookupsPerText);
}

/** Finds the `namespace/name` of the Event's `involvedObject` or `related` in the text, even with no kind before it. */
function mentionsOf(object: ObjectRef | undefined, text: string): Reference[] {
  // No valid name is longer, and searching for a very long string could take quadratic time.
  if (!object?.namespace || !object.name || object.namespace.length > 63 || object.name.length > 253) return [];
  const { kind, namespace, name } = object;
  const pair = `${namespace}/${name}`;
  const mentions: Reference[] = [];
  for (let start = text.indexOf(pair); start >= 0; start = text.indexOf(pair, start + pair.length)) {
    // `a/x` inside `team-a/x` is a different object.
    if (/[-\w]/.test(text[start - 1] ?? "")) continue;
    mentions.push({ kind, namespace, name, start, end: start + pair.length, mentionOnly: true });
  }
  return mentions;
}
