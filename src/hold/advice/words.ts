/** The types and phrases that all advice is built from. */
import type { Block, Blocks } from "../assess/block.ts";

/** The blocks that one message describes together: those of one PDB, or those of pods that need the same advice. */
export interface Topic {
  blocks: Blocks;
  /** The most urgent of the blocks. The message takes its cause and its examples from this one. */
  lead: Block;
  /** Formats an object's name, shortened if the Event would otherwise be too long. */
  name: (name: string) => string;
  /** Formats a list of names in the same way. `total` is the length of the whole list, if `first` is only its start. */
  names: (first: readonly string[], total?: number) => string;
}

export interface Advice {
  /** A clause that says why the node is held. It must not contain an age, which would change all the time. */
  why: string;
  /** The sentences that say what to do. Empty strings are dropped. */
  cure: string[];
  /** The tenant has nothing to do but wait. Such advice never replaces advice that asks for something. */
  isOnlyWaiting?: boolean;
}

/** The most names that one sentence lists. */
export const NAMES_LISTED = 3;

/** `a`, `a and b`, or `a, b and 3 more`. */
export function listed(items: readonly string[], most: number, total = items.length): string {
  const shown = total > most ? [...items.slice(0, most), `${total - most} more`] : items;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1) ?? ""}` : shown.join("");
}

/** `1 pod`, or `2 pods`. */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** Joins sentences, and drops the empty ones. */
export function paragraphOf(sentences: readonly string[]): string {
  return sentences.filter(Boolean).join(" ");
}

export function qualifiedName({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

/** Who reads the words about a wait. With a `namespace`, they name nothing of any other. */
export interface Reader {
  nowMs: number;
  namespace?: string;
}

export function nameFor(reader: Reader, object: { namespace: string; name: string }): string {
  return (reader.namespace ?? object.namespace) === object.namespace ? qualifiedName(object) : "<in another namespace>";
}

/** How a message refers to an object of this kind. */
export function nounFor(kind: string): string {
  if (kind === "PodDisruptionBudget") return "PDB";
  return kind === "Pod" ? "pod" : kind;
}

/** The name cluster-autoscaler keeps its small letter at the start of a sentence. */
export function capitalised(clause: string): string {
  return clause.replace(/^[a-z](?!luster-)/, (first) => first.toUpperCase());
}
