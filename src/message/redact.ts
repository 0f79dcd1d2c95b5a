/**
 * Redaction keeps one tenant's object names out of another tenant's mirror. The message is divided into parts, each
 * running from one reference to the next. A target always gets the lead-in, which is the text before the first
 * reference. It also gets:
 *
 * - from a list that a preset knows, its own entry without separators, so that reordering the list changes nothing;
 * - from a list in square brackets, its own item and the text after the list;
 * - from any other text, the parts that belong to its namespace.
 *
 * Every reference counts, however the target was found and whether or not the object exists.
 */
import { groupBy } from "../api/collections.ts";
import type { Reference, Span } from "../api/reference.ts";
import { isBetweenItems, tidied, withCut, type Cut } from "./tidy.ts";
import type { Reading } from "./read.ts";

/** The target for which a message is redacted. */
export interface Reader {
  namespace: string;
  name: string;
  kind: string;
  /** True if this name, where the text has it without a namespace, is known to mean this object. */
  ownsBareName?: boolean;
}

/** Whether a namespace of this name exists. Undefined if it has not been looked up. */
export type IsNamespace = (word: string) => boolean | undefined;

/** The text from one reference to the next, and who may read it. */
interface Part extends Span {
  audience: string;
  /** The position at which the object names in this part end. */
  namesEnd: number;
  /** True if a preset or pattern identified the kind, as opposed to an unexplained `a/b`. */
  hasKind?: boolean;
}

const NOBODY = "";

/** No mirror's message is longer than this, so gathering stops here. */
const MAX_LENGTH = 1024;

/** All references that count for redaction. To be safe, `a/b` counts unless `a` is known not to be a namespace. */
export function referencesIn({ references, pairs, maybeNamespaces }: Reading, isNamespace?: IsNamespace): Reference[] {
  const mayBeNamespace = (word: string): boolean => !maybeNamespaces.includes(word) || isNamespace?.(word) !== false;
  const confirmed = pairs.flatMap((pair) => {
    const namespace = [pair.namespace, ...pair.alternatives].find(mayBeNamespace);
    return namespace === undefined ? [] : [{ ...pair, namespace }];
  });
  return [...references, ...confirmed];
}

/** Divides the text once, and returns the function that redacts it for each reader. */
export function redactor({ text }: Reading, references: readonly Reference[]): (reader: Reader) => string {
  const parts = divide(text, references);
  const byAudience = groupBy(parts, ({ audience }) => audience);
  const entries = new Map<string, Reference>();
  for (const reference of references) {
    const key = `${audienceOf(reference)} ${reference.kind} ${reference.name}`;
    if (reference.excerpt && !entries.has(key)) entries.set(key, reference);
  }

  return ({ namespace, name, kind, ownsBareName }) => {
    const own = [audienceOf({ namespace, name })];
    if (ownsBareName) own.push(audienceOf({ name }));
    const entry = own.map((audience) => entries.get(`${audience} ${kind} ${name}`)).find(Boolean);

    const [qualified = [], bare] = own.map((audience) => byAudience.get(audience));
    const ownParts = bare ? [...qualified, ...bare].sort((a, b) => a.start - b.start) : qualified;
    return gather(text, entry?.excerpt ?? [{ start: 0, end: text.length }], parts, ownParts) + (entry?.remark ?? "");
  };
}

/** Concatenates the text within `spans` that the reader may see: any lead-in, and the reader's `ownParts`. */
function gather(text: string, spans: readonly Span[], parts: readonly Part[], ownParts: readonly Part[]): string {
  let result = "";
  let reached = 0;
  let cuts = 0;
  const skipTo = (end: number, span: Span): void => {
    const start = Math.max(reached, span.start);
    if (start >= end || result.length >= MAX_LENGTH) return;
    result = withCut(result, cutAt(text, parts, { start, end }, end < span.end));
    reached = end;
    cuts++;
  };
  const take = (part: Span, span: Span): void => {
    const [start, end] = [Math.max(part.start, span.start, reached), Math.min(part.end, span.end)];
    skipTo(start, span);
    result += text.slice(start, Math.max(start, end));
    reached = Math.max(reached, end);
  };

  for (const span of spans) {
    // Every entry of a list may see the list's lead-in, even if that is within another tenant's part.
    const first = parts[firstEndingAfter(parts, span.start)];
    if (first && first.namesEnd <= span.start) take(first, span);
    for (let at = firstEndingAfter(ownParts, span.start); result.length < MAX_LENGTH; at++) {
      const part = ownParts[at];
      if (!part || part.start >= span.end) break;
      take(part, span);
    }
    skipTo(span.end, span);
  }
  if (result.length < MAX_LENGTH) return cuts > 0 ? tidied(result) : result.trim();
  return result.slice(0, MAX_LENGTH).trim();
}

function cutAt(text: string, parts: readonly Part[], { start, end }: Span, goesOn: boolean): Cut {
  const [first, last] = [firstEndingAfter(parts, start), firstEndingAfter(parts, end - 1)];
  const nameEnd = parts[first - 1]?.namesEnd ?? 0;
  // The cut must be marked in `a/x needs pod b/y; pod a/z is fine`, or the result would say that a/x needs a/z.
  const mayBeList = nameEnd === 0 || /^[-\w]+\/[-\w.]+$/.test(text.slice(start, parts[first]?.namesEnd));
  return {
    ending: text.slice(parts[last]?.namesEnd, end),
    followsName: nameEnd > 0 && isBetweenItems(text.slice(nameEnd, start)),
    isItems: goesOn && mayBeList && parts[first]?.hasKind === true,
  };
}

/** Who may read a reference's part: its namespace or, if it has none, only the pod that turns out to have that name. */
function audienceOf({ namespace, name }: Pick<Reference, "namespace" | "name">): string {
  return namespace === undefined ? `pod ${name}` : `namespace ${namespace}`;
}

function divide(text: string, references: readonly Reference[]): Part[] {
  const sorted = references.toSorted((a, b) => a.start - b.start);
  // The lead-in contains no reference. It has no audience of its own, and `gather` shows it to every reader.
  const parts: Part[] = [{ start: 0, end: sorted[0]?.start ?? text.length, audience: NOBODY, namesEnd: 0 }];

  // References can overlap. A part that starts inside several is shown only if they all have the same audience.
  let open: Reference[] = [];
  sorted.forEach((reference, at) => {
    open = [...open.filter(({ end }) => end > reference.start), reference];
    const end = sorted[at + 1]?.start ?? text.length;
    if (end === reference.start) return;
    const namesEnd = Math.max(...open.map((other) => other.end));
    const hasKind = open.some(({ kind }) => kind !== "");
    parts.push({ start: reference.start, end, audience: sharedAudience(open), namesEnd, hasKind });
  });
  return parts;
}

function sharedAudience(overlapping: readonly Reference[]): string {
  const qualified = overlapping.filter(({ namespace }) => namespace !== undefined);
  const unexplained = overlapping.filter(
    ({ namespace, name }) => namespace === undefined && !qualified.some((other) => other.name === name),
  );
  const [audience = NOBODY, ...others] = [...qualified, ...unexplained].map(audienceOf);
  return others.every((other) => other === audience) ? audience : NOBODY;
}

function firstEndingAfter(parts: readonly Part[], position: number): number {
  let [low, high] = [0, parts.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((parts[middle]?.end ?? Infinity) > position) high = middle;
    else low = middle + 1;
  }
  return low;
}
